//! Device memory. It is host memory, so a C++ test kernel can store to its addresses too.

use std::sync::Mutex;

use zerocopy::{FromBytes, IntoBytes};

use crate::lock;

/// Bytes in a cache line.
pub const LINE: usize = 64;

#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

/// The result of one `aclrtMalloc`.
pub struct Allocation {
    pub address: u64,
    pub len: usize,
    lines: Mutex<Vec<Line>>,
}

impl Allocation {
    /// Like the real thing, it is 64-byte aligned and not zeroed.
    pub fn new(len: usize) -> Self {
        let mut lines = vec![Line([0xA5; LINE]); len.div_ceil(LINE)];
        Self {
            address: lines.as_mut_ptr().expose_provenance() as u64,
            len,
            lines: Mutex::new(lines),
        }
    }

    /// Where `address` is in here, if `len` bytes from it are too.
    pub fn offset_of(&self, address: u64, len: usize) -> Option<usize> {
        let offset = usize::try_from(address.checked_sub(self.address)?).ok()?;
        (offset.checked_add(len)? <= self.len).then_some(offset)
    }

    /// Lends the bytes, excluding kernels and copies meanwhile.
    pub fn with<T>(&self, access: impl FnOnce(&mut [u8]) -> T) -> T {
        access(lock(&self.lines).as_mut_slice().as_mut_bytes())
    }
}
