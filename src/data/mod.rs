//! Plain data that every other layer shares. Time is in integer nanoseconds throughout.

mod clock;
mod error;
mod graph;
mod host;
mod identity;
mod loss;
mod name;
mod names;
mod queues;
mod record;
#[cfg(feature = "cli")]
mod recording;
mod status;
mod tensor;
mod unrecorded;

pub use clock::{Anchor, Window};
pub use error::{FileError, IoContext};
#[cfg(skprof_preload)]
pub use graph::{FusedInto, GraphTask, GraphTaskKind, Placement};
pub use graph::{Graph, one_a_line};
pub use host::{CallArguments, HostEvent, HostEventKind};
pub use identity::{DeviceInfo, OWN_SLOT_VARIABLE, ProcessInfo, STOCK_SLOT_VARIABLE};
pub use loss::{Gap, GapCause, Loss};
pub use name::{Name, printable};
pub use names::{KernelType, Names, Node, Superkernel};
pub use queues::{EarlyStartBits, EventValue, QueueTask, Queues, SyncKind};
pub use record::Record;
#[cfg(feature = "cli")]
pub use recording::{ALL_TIME, Batch, HostBatch, Recording, RecordingKind, Source};
pub use skprof_kernel_abi::{Chip, CoreKind};
pub use status::{Error, ErrorKind};
pub use tensor::Tensor;
pub use unrecorded::UnrecordedCause;
