//! Device memory. It is host memory, so a C++ test kernel can store to its addresses too.
#![allow(unsafe_code, reason = "giving pages back")]

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use zerocopy::{FromBytes, IntoBytes};

use crate::lock;

/// Bytes in a cache line.
pub const LINE: usize = 64;
/// So many of the latest frees and closed devices keep their addresses out of use.
const QUARANTINED_FREES: usize = 16;

#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

/// One piece of device memory.
pub struct Allocation {
    pub address: u64,
    pub len: usize,
    /// The runtime made it for itself, and no `aclrtMalloc` did.
    pub internal: bool,
    lines: Mutex<Vec<Line>>,
}

impl Allocation {
    /// Like the real thing, it is 64-byte aligned and not zeroed.
    pub fn new(len: usize) -> Self {
        let mut lines = vec![Line([0xA5; LINE]); len.div_ceil(LINE).max(1)];
        Self {
            address: lines.as_mut_ptr().expose_provenance() as u64,
            len,
            internal: false,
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

    /// Gives the whole pages back to the system and keeps their addresses.
    fn discard_pages(&self) {
        // SAFETY: the call only reads a constant of the system.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        self.with(|memory| {
            let skipped = memory.as_ptr().align_offset(page).min(memory.len());
            let pages = &mut memory[skipped..];
            let len = pages.len() / page * page;
            if len > 0 {
                // SAFETY: the pages lie in bytes that are lent to us, and merely become zero.
                unsafe { libc::madvise(pages.as_mut_ptr().cast(), len, libc::MADV_DONTNEED) };
            }
        });
    }
}

struct LiveAllocation {
    device: i32,
    allocation: Arc<Allocation>,
}

/// The allocations of all devices.
#[derive(Default)]
pub struct Memory {
    /// By address.
    live: BTreeMap<u64, LiveAllocation>,
    /// If a new allocation got a freed one's address, a store through a stale pointer would pass.
    quarantine: VecDeque<Vec<Arc<Allocation>>>,
}

impl Memory {
    pub fn insert(&mut self, device: i32, allocation: Allocation) {
        self.live
            .insert(allocation.address, LiveAllocation { device, allocation: allocation.into() });
    }

    /// The allocation that holds these bytes, and where they start in it.
    pub fn locate(&self, address: u64, len: usize) -> Option<(Arc<Allocation>, usize)> {
        let (_, LiveAllocation { allocation, .. }) = self.live.range(..=address).next_back()?;
        Some((allocation.clone(), allocation.offset_of(address, len)?))
    }

    /// False if no allocation starts there.
    pub fn free(&mut self, address: u64) -> bool {
        let Some(freed) = self.live.remove(&address) else { return false };
        self.retire(vec![freed.allocation]);
        true
    }

    /// Frees with no quarantine, which a model's many args would flush.
    pub fn free_internal(&mut self, address: u64) {
        if self.live.get(&address).is_some_and(|live| live.allocation.internal) {
            self.live.remove(&address);
        }
    }

    pub fn free_device(&mut self, device: i32) {
        let freed = self.live.extract_if(.., |_, live| live.device == device);
        let freed = freed.map(|(_, live)| live.allocation).collect();
        self.retire(freed);
    }

    pub fn allocated_bytes(&self, device: i32) -> u64 {
        let on_device = self.live.values().filter(|live| live.device == device);
        let allocated = on_device.filter(|live| !live.allocation.internal);
        allocated.map(|live| live.allocation.len as u64).sum()
    }

    fn retire(&mut self, freed: Vec<Arc<Allocation>>) {
        for allocation in &freed {
            allocation.discard_pages();
        }
        self.quarantine.push_back(freed);
        if self.quarantine.len() > QUARANTINED_FREES {
            self.quarantine.pop_front();
        }
    }
}
