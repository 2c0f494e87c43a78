//! A simulated Ascend device and a simulated LLM decode to run on it.
//!
//! - [`Workload`] describes a decode, compiles it to [`Graph`]s and times it as a [`Schedule`] of
//!   [`Launch`]es, which are also the truth that tests compare with.
//! - [`job::Job`] is a rougher decode on several ranks, on which conclusions are tested.
//! - [`Machine`] is the ACL runtime: devices, contexts, memory, graph capture, and injected faults.
//! - [`Cores`] runs launches. It learns the buffer's address from patched device args alone.
//!
//! ```
//! use skprof_sim::Workload;
//!
//! let workload = Workload { superkernels: 637, ..Workload::default() };
//! let records: usize = workload.launches(1).map(|launch| launch.events.len()).sum();
//! assert_eq!(records / 1000, 91);
//! ```
//!
//! This crate is a part of skprof and has no stable interface.

pub mod job;

mod args;
mod cache;
mod contexts;
mod cores;
mod faults;
mod graph;
mod launch;
mod layer;
mod machine;
mod memory;
mod names;
mod part;
mod per_kind;
mod schedule;
mod tensor;
mod workload;

pub use contexts::{Context, DeviceState, ResetHook};
pub use cores::{Cores, Kernel, Visibility};
pub use faults::{Call, Faults};
pub use graph::{Graph, MAIN_STREAM, Node, Superkernel};
pub use launch::{Event, Launch};
pub use layer::KernelType;
pub use machine::{AclResult, Machine, Traffic, code, host_clock_ns};
pub use per_kind::{KINDS, PerKind};
pub use schedule::Schedule;
pub use tensor::{Role, Tensor};
pub use workload::{Plants, Workload};

/// Locks a mutex. A test that failed while it held one should not fail others with it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
