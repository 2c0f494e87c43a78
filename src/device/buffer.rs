//! A device's buffer of slots, and the context and capture mode that using it needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use skprof_acl_sys::CAPTURE_RELAXED;
use skprof_formats::data::{Anchor, Chip, CoreId, DeviceTime};

use super::calls::{Calls, Permit};
use super::contexts::{Contexts, Temporary};
use super::{Context, DeviceError, DeviceResult, Driver};
use crate::os;

/// One slot for each core. It is never freed once a graph has its address: a built graph may run
/// at any time, and the closing of the device, which ends that, frees it too.
pub struct Buffer {
    driver: Arc<dyn Driver>,
    /// The device.
    pub device: DeviceIds,
    /// The contexts that reach it.
    pub contexts: Contexts,
    /// The device address of slot 0.
    pub address: u64,
    /// The chip.
    pub chip: Chip,
    /// Bytes in a slot.
    pub slot_bytes: u32,
    has_2d: AtomicBool,
    calls: Calls,
}

/// The two numbers of a device.
#[derive(Clone, Copy)]
pub struct DeviceIds {
    /// The user id, as in ACL calls.
    pub id: i32,
    /// The id by which the driver knows it.
    pub logical_id: i32,
}

/// Whose thread makes the calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Thread {
    /// One of skprof's, on which nothing needs restoring.
    Ours,
    /// The application's, which gets its context and capture mode back.
    Borrowed,
}

/// A thread's permission to use a buffer.
pub struct Access<'a> {
    /// The buffer.
    pub buffer: &'a Buffer,
    old_context: Option<Context>,
    old_mode: Option<u32>,
}

const GONE: DeviceError = DeviceError { call: "a copy after the device's reset", code: 107_002 };

impl Buffer {
    /// Allocates zeroed slots on the calling thread's device, each starting with `header`. If
    /// `chip` is a guess, `slots` is more than it has, so that no core can write past the end.
    pub fn allocate(
        driver: Arc<dyn Driver>,
        chip: Chip,
        slots: u16,
        device: DeviceIds,
        slot_bytes: u32,
        header: &[u8],
    ) -> DeviceResult<Self> {
        let len = usize::from(slots) * slot_bytes as usize;
        let contexts = Contexts::of_caller(driver.clone(), device.id)?;
        let address = driver.malloc(len)?;
        let buffer = Self {
            driver,
            device,
            contexts,
            address,
            chip,
            slot_bytes,
            has_2d: true.into(),
            calls: Calls::default(),
        };
        // A failure here costs the whole run, so it is worth a few attempts.
        let persist =
            |call: &dyn Fn() -> DeviceResult| call().or_else(|_| call()).or_else(|_| call());
        let prepared = buffer.enter(Thread::Borrowed).and_then(|access| {
            persist(&|| buffer.driver.zero(address, len))?;
            if !header.is_empty() {
                for core in 0..chip.slots() {
                    persist(&|| access.write(CoreId(core), 0, header))?;
                }
            }
            Ok(())
        });
        if let Err(error) = prepared {
            buffer.free_unused();
            return Err(error);
        }
        Ok(buffer)
    }

    /// Frees a buffer whose set-up failed, before any graph has its address.
    pub fn free_unused(&self) {
        self.revoke();
        // The failure of the set-up is the one to report.
        let _ = self.driver.free(self.address);
    }

    /// Forbids every further device call, and waits a while for any that is under way.
    pub fn revoke(&self) {
        self.calls.forbid();
    }

    /// Whether device calls are forbidden.
    pub fn is_revoked(&self) -> bool {
        self.calls.are_forbidden()
    }

    fn driver(&self) -> DeviceResult<Permit<'_, dyn Driver>> {
        self.calls.permit(&*self.driver).ok_or(GONE)
    }

    /// Binds a live context, and exempts the thread from any graph capture that is under way.
    pub fn enter(&self, thread: Thread) -> DeviceResult<Access<'_>> {
        let driver = self.driver()?;
        let borrowed = thread == Thread::Borrowed;
        let bound = if borrowed { driver.current_context().ok() } else { None };
        let context = self.contexts.bind(bound)?;
        // Without this, copies fail only while a capture lasts, and are retried.
        let old_mode = driver.exchange_capture_mode(CAPTURE_RELAXED).ok().filter(|_| borrowed);
        Ok(Access { buffer: self, old_context: bound.filter(|&bound| bound != context), old_mode })
    }

    /// Whether a context that we know of still lives.
    pub fn is_reachable(&self, thread: Thread) -> bool {
        self.enter(thread).is_ok()
    }

    /// Makes a context for one job of the dump thread, if records may be waiting, every known
    /// context is dead, and the default one keeps the device open.
    pub fn context_of_last_resort(&self) -> Option<Temporary<'_>> {
        let is_needed = !self.is_revoked()
            && !self.is_reachable(Thread::Ours)
            && self.contexts.are_gone()
            && !self.contexts.are_gone_and_drained();
        (is_needed && self.contexts.default_is_active()).then(|| self.contexts.make_temporary())?
    }

    /// Reads the device's counter between two readings of the host's clock.
    pub fn anchor(&self) -> Option<Anchor> {
        if self.contexts.are_gone_and_drained() {
            return None;
        }
        let attempt = |_| {
            let before = os::host_time();
            let ticks = self.driver().ok()?.counter_ticks(self.device.logical_id)?;
            let after = os::host_time();
            let wall = os::wall_time();
            let half_ns = (after - before) / 2;
            let tick_ns = self.chip.ns_per_tick();
            Some(Anchor {
                device: DeviceTime::from_ns(ticks.checked_mul(tick_ns)?),
                host: after.saturating_sub(half_ns),
                wall: wall.saturating_sub(half_ns),
                error_ns: half_ns + tick_ns,
            })
        };
        (0..3).map_while(attempt).min_by_key(|anchor| anchor.error_ns)
    }
}

impl Access<'_> {
    fn address(&self, core: CoreId, offset: u32) -> u64 {
        self.buffer.address
            + u64::from(core.0) * u64::from(self.buffer.slot_bytes)
            + u64::from(offset)
    }

    /// Copies the first `width` bytes of every slot.
    pub fn read_headers(&self, width: usize, into: &mut [u8]) -> DeviceResult {
        let buffer = self.buffer;
        if buffer.has_2d.load(Relaxed) {
            match buffer.driver()?.read_rows(
                buffer.address,
                buffer.slot_bytes as usize,
                width,
                into,
            ) {
                Ok(()) => return Ok(()),
                // Drivers refuse it in more than one way, so any failure falls back for this poll.
                Err(error) => buffer.has_2d.store(!error.is_unsupported(), Relaxed),
            }
        }
        for (core, header) in (0..).map(CoreId).zip(into.chunks_mut(width)) {
            self.read(core, 0, header)?;
        }
        Ok(())
    }

    /// Copies from a slot.
    pub fn read(&self, core: CoreId, offset: u32, into: &mut [u8]) -> DeviceResult {
        self.buffer.driver()?.read(self.address(core, offset), into)
    }

    /// Copies from elsewhere on the device.
    pub fn read_at(&self, address: u64, into: &mut [u8]) -> DeviceResult {
        self.buffer.driver()?.read(address, into)
    }

    /// Copies into a slot.
    pub fn write(&self, core: CoreId, offset: u32, bytes: &[u8]) -> DeviceResult {
        self.buffer.driver()?.write(self.address(core, offset), bytes)
    }

    /// Zeroes a slot from `offset` to its end.
    pub fn zero_from(&self, core: CoreId, offset: u32) -> DeviceResult {
        self.buffer
            .driver()?
            .zero(self.address(core, offset), (self.buffer.slot_bytes - offset) as usize)
    }
}

impl Drop for Access<'_> {
    fn drop(&mut self) {
        // This state is the thread's and not the device's, so it is put back even after a revoke.
        // Nothing more can be done if the runtime refuses to undo what it allowed.
        let driver = &self.buffer.driver;
        // The context goes first, since ours may have ended and the other call needs a live one.
        if let Some(context) = self.old_context {
            let _ = driver.set_context(context);
        }
        if let Some(mode) = self.old_mode {
            let _ = driver.exchange_capture_mode(mode);
        }
    }
}

#[cfg(test)]
mod tests {
    use skprof_sim::Machine;

    use super::*;

    #[test]
    fn a_borrowed_thread_gets_its_context_and_capture_mode_back_after_a_revoke() {
        const CAPTURE_THREAD_LOCAL: u32 = 1;
        let machine = Machine::new("Ascend910B3");
        machine.set_device(0).unwrap();
        let device = DeviceIds { id: 0, logical_id: 0 };
        let buffer = Buffer::allocate(machine.clone(), Chip::Arch2201, 1, device, 64, &[]).unwrap();
        machine.set_device(1).unwrap();
        machine.exchange_capture_mode(CAPTURE_THREAD_LOCAL).unwrap();

        let access = buffer.enter(Thread::Borrowed).unwrap();
        assert_eq!(machine.current_device(), Ok(0));
        buffer.revoke();
        drop(access);

        assert_eq!(machine.exchange_capture_mode(0), Ok(CAPTURE_THREAD_LOCAL));
        assert_eq!(machine.current_device(), Ok(1));
    }
}
