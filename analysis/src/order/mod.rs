//! What must run before what.
//!
//! There are two orders. The *program* needs what its streams and events say. The *queues* of a
//! superkernel enforce that and often more, and the difference is what fusion serialised.

mod awaits;
mod leads;
mod program;
mod queues;

pub use self::awaits::{Awaits, Notifiers};
pub use self::leads::Leads;
pub use self::program::ProgramOrder;
pub use self::queues::{Half, QueuedKernel, queued_kernels};
