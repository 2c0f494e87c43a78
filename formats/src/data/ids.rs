//! The numbers that stand for cores, nodes, superkernels and ranks.

use std::fmt;

use serde::{Deserialize, Serialize};
use skprof_kernel_abi::stock::WHOLE_SUPERKERNEL;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $number);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// A core's physical id, which is also the number of its slot.
    CoreId(u16)
}

id! {
    /// A node's place in its superkernel's list of tasks.
    NodeId(u32)
}

id! {
    /// The compiler's number for a superkernel. Two models may have the same.
    ScopeId(u32)
}

id! {
    /// The number that stands for a model in one recording. Its id is text, such as `48_1`.
    ModelIndex(u16)
}

id! {
    /// The number that tells a process, or a recording, from the others of its job.
    Rank(u32)
}

impl CoreId {
    /// Its place in a table with an entry for each core.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl NodeId {
    /// What a device writes in place of a node, in the record that spans a whole superkernel.
    pub const SUPERKERNEL: Self = Self(WHOLE_SUPERKERNEL);
}

/// One superkernel of one recording.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct SuperkernelKey {
    /// Its model.
    pub model: ModelIndex,
    /// Its id in that model.
    pub sk_id: ScopeId,
}
