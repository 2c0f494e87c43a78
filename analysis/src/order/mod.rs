//! What must run before what.
//!
//! There are two orders. The *program* needs what its streams and events say. The *queues* of a
//! superkernel enforce that and often more, and the difference is what fusion serialised.

mod program;
mod queues;

pub use self::program::ProgramOrder;
pub use self::queues::{Half, queued_kernels};
