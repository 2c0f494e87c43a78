//! One value for each kind of core.

use std::ops::{Index, IndexMut};

use skprof_kernel_abi::CoreKind;

/// Both kinds of core.
pub const KINDS: [CoreKind; 2] = [CoreKind::Cube, CoreKind::Vector];

/// One value for the Cube cores and one for the Vector cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerKind<T> {
    /// The Cube cores' value.
    pub cube: T,
    /// The Vector cores' value.
    pub vector: T,
}

impl<T> PerKind<T> {
    /// Makes Cube's value, then Vector's.
    pub fn from_fn(mut make: impl FnMut(CoreKind) -> T) -> Self {
        Self { cube: make(CoreKind::Cube), vector: make(CoreKind::Vector) }
    }
}

impl<T> Index<CoreKind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: CoreKind) -> &T {
        match kind {
            CoreKind::Cube => &self.cube,
            CoreKind::Vector => &self.vector,
        }
    }
}

impl<T> IndexMut<CoreKind> for PerKind<T> {
    fn index_mut(&mut self, kind: CoreKind) -> &mut T {
        match kind {
            CoreKind::Cube => &mut self.cube,
            CoreKind::Vector => &mut self.vector,
        }
    }
}
