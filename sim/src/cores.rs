//! A device's cores, which log events into the buffer that a launch's args name.
#![allow(unsafe_code, reason = "calls to the C++ kernel")]

use std::ffi::c_void;
use std::sync::Arc;

use skprof_kernel_abi::stock::{FIRST_RECORD, RECORD_BYTES};
use skprof_kernel_abi::{DeviceArgs, EventConfig};

use crate::cache::Cache;
use crate::memory::Allocation;
use crate::{Event, Machine};

/// The code that logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// CANN's own entry kernel.
    Stock,
    /// One built with `skprof_kernel.h`.
    Header,
}

/// When stores reach memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// At once.
    Immediate,
    /// Line by line between records, in an order from this seed: late and half-visible records.
    Late(u64),
    /// The same, and also in the middle of a record's stores.
    Torn(u64),
}

/// The cores of one device.
pub struct Cores {
    machine: Arc<Machine>,
    kernel: Kernel,
    cache: Option<Cache>,
    /// The allocation under the cache.
    buffer: Option<Arc<Allocation>>,
    /// Events that launches with recording enabled have tried to log.
    pub attempted: u64,
    /// Of those, the ones that the stock kernel dropped at a full slot.
    pub dropped: u64,
}

impl Cores {
    /// Idle cores with empty caches.
    pub fn new(machine: Arc<Machine>, kernel: Kernel, visibility: Visibility) -> Self {
        let cache = match visibility {
            Visibility::Immediate => None,
            Visibility::Late(seed) => Some(Cache::new(seed, false)),
            Visibility::Torn(seed) => Some(Cache::new(seed, true)),
        };
        Self { machine, kernel, cache, buffer: None, attempted: 0, dropped: 0 }
    }

    /// Logs `events` as a launch with these device args, telling `stored` of each that is not
    /// known to be dropped. Storing outside any allocation is reported to the machine.
    pub fn run(&mut self, args: &mut [u8], events: &[Event], mut stored: impl FnMut(&Event)) {
        let Ok(args) = DeviceArgs::new(args) else { return };
        let config = args.config();
        if config.enabled == 0 {
            return;
        }
        let slots = events.iter().map(|event| usize::from(event.core) + 1).max().unwrap_or(0);
        let Some((buffer, base)) =
            self.machine.locate(config.buffer, slots * config.slot_bytes as usize)
        else {
            self.machine.violate("a kernel stored outside any allocation");
            return;
        };
        let is_cached = self.buffer.as_ref().is_some_and(|cached| Arc::ptr_eq(cached, &buffer));
        if !is_cached {
            self.settle();
            self.buffer = Some(buffer.clone());
        }
        self.attempted += events.len() as u64;
        buffer.with(|memory| {
            // Addresses become offsets into the allocation.
            let mut config = config;
            config.buffer = base as u64;
            let mut bus = Bus { memory, cache: self.cache.as_mut() };
            for event in events {
                let is_dropped = match self.kernel {
                    Kernel::Stock => bus.stock_record(&config, event).is_err(),
                    Kernel::Header => {
                        bus.header_record(&config, event);
                        false
                    }
                };
                if is_dropped {
                    self.dropped += 1;
                } else {
                    stored(event);
                }
                if let Some(cache) = &mut bus.cache {
                    cache.age(bus.memory);
                }
            }
        });
    }

    /// Writes every dirty line back, as the end of a kernel does.
    pub fn settle(&mut self) {
        if let (Some(cache), Some(buffer)) = (&mut self.cache, &self.buffer) {
            buffer.with(|memory| cache.flush(memory));
        }
    }
}

struct SlotFull;

/// A core's way to memory.
struct Bus<'a> {
    memory: &'a mut [u8],
    cache: Option<&'a mut Cache>,
}

#[repr(C)]
struct BusCallbacks {
    bus: *mut c_void,
    load: unsafe extern "C" fn(*mut c_void, u64, u32) -> u64,
    store: unsafe extern "C" fn(*mut c_void, u64, u32, u64),
}

unsafe extern "C" {
    fn sim_record_direct(
        config: &EventConfig,
        core: u32,
        node: u32,
        block: u8,
        blocks: u8,
        start: u64,
        end: u64,
    );
    fn sim_record_cached(
        bus: &BusCallbacks,
        config: &EventConfig,
        core: u32,
        node: u32,
        block: u8,
        blocks: u8,
        start: u64,
        end: u64,
    );
}

impl Bus<'_> {
    #[inline]
    fn load(&self, offset: usize, len: usize) -> u64 {
        let Some(cache) = &self.cache else {
            let mut value = [0; 8];
            value[..len].copy_from_slice(&self.memory[offset..][..len]);
            return u64::from_le_bytes(value);
        };
        cache.load(self.memory, offset, len)
    }

    #[inline]
    fn store(&mut self, offset: usize, len: usize, value: u64) {
        match &mut self.cache {
            Some(cache) => cache.store(self.memory, offset, len, value),
            None => self.memory[offset..][..len].copy_from_slice(&value.to_le_bytes()[..len]),
        }
    }

    /// The stock protocol. Its offsets are spelt out, so that tests do not share them with the host.
    fn stock_record(&mut self, config: &EventConfig, event: &Event) -> Result<(), SlotFull> {
        let slot = config.buffer as usize + usize::from(event.core) * config.slot_bytes as usize;
        let offset = match self.load(slot, 4) {
            0 => FIRST_RECORD.into(),
            offset => offset,
        };
        let next = offset + u64::from(RECORD_BYTES);
        if next > config.slot_bytes.into() {
            return Err(SlotFull);
        }
        let at = slot + offset as usize;
        self.store(at, 8, config.model);
        self.store(at + 8, 4, config.sk_id.into());
        self.store(at + 12, 4, event.node_id.into());
        self.store(at + 16, 1, event.block.into());
        self.store(at + 17, 1, event.blocks.into());
        self.store(at + 24, 8, event.start_ticks);
        self.store(at + 32, 8, event.end_ticks);
        self.store(slot, 4, next);
        Ok(())
    }

    fn header_record(&mut self, config: &EventConfig, event: &Event) {
        unsafe extern "C" fn load(bus: *mut c_void, offset: u64, len: u32) -> u64 {
            // SAFETY: `bus` is the `Bus` lent below for the length of the call.
            unsafe { &*bus.cast::<Bus>() }.load(offset as usize, len as usize)
        }
        unsafe extern "C" fn store(bus: *mut c_void, offset: u64, len: u32, value: u64) {
            // SAFETY: as in `load`, and the kernel makes one access at a time.
            unsafe { &mut *bus.cast::<Bus>() }.store(offset as usize, len as usize, value);
        }
        let Event { core, node_id, block, blocks, start_ticks, end_ticks } = *event;
        if self.cache.is_some() {
            let callbacks = BusCallbacks { bus: std::ptr::from_mut(self).cast(), load, store };
            // SAFETY: the kernel touches memory only through the callbacks, which check bounds.
            unsafe {
                sim_record_cached(
                    &callbacks,
                    config,
                    core.into(),
                    node_id,
                    block,
                    blocks,
                    start_ticks,
                    end_ticks,
                )
            };
        } else {
            let mut config = *config;
            config.buffer += self.memory.as_mut_ptr().expose_provenance() as u64;
            // SAFETY: the kernel stays inside the core's slot, which `run` found to lie in `memory`.
            unsafe {
                sim_record_direct(
                    &config,
                    core.into(),
                    node_id,
                    block,
                    blocks,
                    start_ticks,
                    end_ticks,
                )
            };
        }
    }
}
