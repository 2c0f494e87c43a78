//! An in-kernel profiler for Ascend NPU superkernels.

mod data;
mod format;

#[cfg(feature = "cli")]
mod analysis;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod clock;
#[cfg(feature = "cli")]
mod compare;
#[cfg(feature = "cli")]
mod export;
#[cfg(feature = "cli")]
mod input;
#[cfg(feature = "cli")]
mod report;
#[cfg(any(all(test, feature = "cli"), feature = "internals"))]
mod testing;

pub use data::{CoreKind, KernelType, Record};
