//! Plain data.

mod clock;
mod error;
mod graph;
mod host;
mod identity;
mod ids;
mod loss;
mod name;
mod names;
mod queues;
mod record;
#[cfg(feature = "read")]
mod recording;
mod snapshot;
mod tensor;
mod time;
mod unrecorded;

pub use clock::{Anchor, Window};
pub use error::{FileError, IoContext};
pub use graph::{FusedInto, Graph, GraphTask, GraphTaskKind, PackedGraph, Placement, one_a_line};
pub use host::{CallArguments, HostEvent, HostEventKind};
pub use identity::{DeviceInfo, OWN_SLOT_VARIABLE, ProcessInfo, STOCK_SLOT_VARIABLE};
pub use ids::{CoreId, ModelIndex, NodeId, Rank, ScopeId, SuperkernelKey};
pub use loss::{Gap, GapCause, Loss};
pub use name::{Name, printable, printable_lines};
pub use names::{KernelType, Model, Names, Node, Superkernel, kernel_type, kernels_differ};
pub use queues::{EarlyStartBits, EventValue, QueueTask, Queues, SyncKind};
pub use record::Record;
#[cfg(feature = "read")]
pub use recording::{
    ALL_TIME, Batch, Extent, HostBatch, Recording, RecordingHeader, RecordingKind, Source,
};
pub use skprof_kernel_abi::{Chip, CoreKind};
pub use snapshot::{Exception, SaveReason, Snapshot, shared_hang_ns};
pub use tensor::Tensor;
pub use time::{DeviceTime, HostTime, Span, WallTime};
pub use unrecorded::UnrecordedCause;
