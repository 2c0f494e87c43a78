//! An in-kernel profiler for Ascend NPU superkernels.
//!
//! This is the runtime that a superkernel graph compiler links: it gives each device a buffer,
//! patches its address into launches, and drains what the cores log into files that the `skprof`
//! command reads. `include/skprof.h` has the same calls for C and C++.
//!
//! ```
//! use skprof::Node;
//!
//! // Off unless ASCEND_PROF_SK_ON is set. Everything below works either way.
//! let _ = skprof::init();
//!
//! let nodes = [Node::kernel("MatMulV3", 24), Node::other(), Node::kernel("Gelu", 48)];
//! let name = skprof::superkernel_name(7, "mlp", &nodes);
//! let device_args = None; // A compiler passes the launch's args, which are patched.
//! skprof::register_superkernel("48_1", 7, &name, &nodes, device_args)?;
//! assert_eq!(skprof::find_node("48_1", 7, 2), Some((b"Gelu".to_vec(), 48)));
//!
//! {
//!     let _step = skprof::range("decode");
//!     skprof::graph_launch("48_1", 0);
//! }
//! skprof::shutdown()?;
//! # Ok::<(), skprof::Error>(())
//! ```

// Each layer uses only those before it.
mod error;
mod os;

mod device;

mod recorder;

mod api;
mod capi;

#[cfg(skprof_preload)]
mod preload;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use api::*;
pub use error::{Error, ErrorKind};
pub use recorder::{LiveBatch, LogLevel, Node, Record, Subscription};
pub use skprof_formats::data::{CoreKind, KernelType};
