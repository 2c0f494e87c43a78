//! The ACL runtime, with the rules that its documentation and source state.
#![allow(unsafe_code, reason = "reading the clock")]

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use skprof_kernel_abi::Chip;

use crate::contexts::{Contexts, DeviceState};
use crate::faults::Outcome;
use crate::memory::{Allocation, Memory};
use crate::{Call, Faults, lock};

/// ACL's error codes.
pub mod code {
    /// A bad parameter.
    pub const BAD_PARAMETER: i32 = 107_000;
    /// No such device.
    pub const BAD_DEVICE: i32 = 107_001;
    /// The thread has no usable context.
    pub const NO_CONTEXT: i32 = 107_002;
    /// Refused while a graph is being captured.
    pub const CAPTURING: i32 = 107_030;
    /// The driver cannot do it.
    pub const UNSUPPORTED: i32 = 207_000;
    /// Out of device memory.
    pub const OUT_OF_MEMORY: i32 = 207_001;
    /// The driver failed.
    pub const DRIVER: i32 = 507_899;
}

/// A value or one of [`code`].
pub type AclResult<T = ()> = Result<T, i32>;
type StateHook = Arc<dyn Fn(i32, DeviceState) + Send + Sync>;

/// The capture mode in which a thread may copy while a graph is being captured.
const RELAXED_CAPTURE: u32 = 2;
/// The widest row of a 2D copy.
const MAX_ROW_BYTES: usize = 5_000_000;

/// What has crossed between host and devices.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Bytes copied to the host.
    pub read_bytes: u64,
    /// Bytes copied to a device or set on it.
    pub written_bytes: u64,
}

#[derive(Default)]
pub(crate) struct State {
    pub contexts: Contexts,
    pub memory: Memory,
    pub state_hook: Option<StateHook>,
    capturing: bool,
    /// Captures that hold up one device only, counted by device.
    device_captures: BTreeMap<i32, u32>,
    pub faults: Faults,
    traffic: Traffic,
    pub violations: Vec<String>,
    /// Each device's counter minus the host's clock.
    counter_offsets_ns: BTreeMap<i32, u64>,
}

/// A host with simulated devices.
pub struct Machine {
    soc: String,
    pub(crate) state: Mutex<State>,
}

/// `CLOCK_MONOTONIC_RAW`, which the simulated counters follow.
pub fn host_clock_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The chip and its counter.
impl Machine {
    /// A machine whose devices are of this SoC. None is open yet.
    pub fn new(soc: &str) -> Arc<Self> {
        Arc::new(Self { soc: soc.into(), state: Mutex::default() })
    }

    /// `aclrtGetSocName`.
    pub fn soc(&self) -> &str {
        &self.soc
    }

    /// A device's counter in ticks, once [`Self::set_counter`] has started it.
    pub fn counter_ticks(&self, id: i32) -> Option<u64> {
        let offset_ns = *lock(&self.state).counter_offsets_ns.get(&id)?;
        let ns_per_tick = Chip::from_soc(&self.soc)?.ns_per_tick();
        Some(host_clock_ns().wrapping_add(offset_ns) / ns_per_tick)
    }
}

/// Memory.
impl Machine {
    /// Applies the rules and the faults that every memory call is subject to.
    fn admit(&self, call: Call) -> AclResult<i32> {
        let Outcome { delay, fails } = lock(&self.state).faults.draw(call);
        if !delay.is_zero() {
            std::thread::sleep(delay);
        }
        let mut state = lock(&self.state);
        let device = state.current_device()?;
        let captures = state.device_captures.get(&device).copied().unwrap_or(0);
        let is_capturing = state.capturing || captures > 0;
        match call {
            Call::Malloc if fails => Err(code::OUT_OF_MEMORY),
            Call::Malloc => Ok(device),
            _ if is_capturing && state.contexts.thread().capture_mode != RELAXED_CAPTURE => {
                Err(code::CAPTURING)
            }
            Call::Read2d if state.faults.no_2d => Err(code::UNSUPPORTED),
            _ if fails => Err(code::DRIVER),
            _ => Ok(device),
        }
    }

    pub(crate) fn locate(&self, address: u64, len: usize) -> Option<(Arc<Allocation>, usize)> {
        lock(&self.state).memory.locate(address, len)
    }

    /// Lends device memory with no rule, fault or count, for a test to inspect or corrupt.
    pub fn with_memory<T>(
        &self,
        address: u64,
        len: usize,
        access: impl FnOnce(&mut [u8]) -> T,
    ) -> AclResult<T> {
        let Some((allocation, offset)) = self.locate(address, len) else {
            self.violate("an access outside any allocation");
            return Err(code::BAD_PARAMETER);
        };
        Ok(allocation.with(|memory| access(&mut memory[offset..][..len])))
    }

    /// `aclrtMalloc`.
    pub fn malloc(&self, len: usize) -> AclResult<u64> {
        let id = self.admit(Call::Malloc)?;
        let allocation = Allocation::new(len);
        let address = allocation.address;
        let mut state = lock(&self.state);
        if !state.contexts.is_open(id) {
            return Err(code::NO_CONTEXT);
        }
        state.memory.insert(id, allocation);
        Ok(address)
    }

    /// `aclrtFree`.
    pub fn free(&self, address: u64) -> AclResult {
        let freed = lock(&self.state).memory.free(address);
        if freed { Ok(()) } else { Err(code::BAD_PARAMETER) }
    }

    /// Puts bytes in memory of the runtime's own, as it does with a task's args. No rule, fault or
    /// count applies. With an address given, the host cannot store through it.
    pub fn place(&self, id: i32, address: Option<u64>, bytes: &[u8]) -> u64 {
        let mut allocation = Allocation::new(bytes.len());
        allocation.with(|memory| memory[..bytes.len()].copy_from_slice(bytes));
        let address = address.unwrap_or(allocation.address);
        allocation.address = address;
        allocation.internal = true;
        lock(&self.state).memory.insert(id, allocation);
        address
    }

    /// Frees what [`Self::place`] gave, unless its device has closed.
    pub fn free_placed(&self, address: u64) {
        lock(&self.state).memory.free_internal(address);
    }

    /// `aclrtMemset`.
    pub fn memset(&self, address: u64, value: u8, len: usize) -> AclResult {
        self.admit(Call::Memset)?;
        lock(&self.state).traffic.written_bytes += len as u64;
        self.with_memory(address, len, |memory| memory.fill(value))
    }

    /// `aclrtMemcpy` to the device.
    pub fn write(&self, address: u64, bytes: &[u8]) -> AclResult {
        self.admit(Call::Write)?;
        lock(&self.state).traffic.written_bytes += bytes.len() as u64;
        self.with_memory(address, bytes.len(), |memory| memory.copy_from_slice(bytes))
    }

    /// `aclrtMemcpy` to the host. Kernels run on between its pieces, so it is no snapshot.
    pub fn read(&self, address: u64, into: &mut [u8]) -> AclResult {
        const PIECE_BYTES: usize = 32 * 1024;
        self.admit(Call::Read)?;
        lock(&self.state).traffic.read_bytes += into.len() as u64;
        for (piece, address) in into.chunks_mut(PIECE_BYTES).zip((address..).step_by(PIECE_BYTES)) {
            self.with_memory(address, piece.len(), |memory| piece.copy_from_slice(memory))?;
        }
        Ok(())
    }

    /// `aclrtMemcpy2d` to the host, of rows of `width` bytes that lie `pitch` apart on the device.
    pub fn read_rows(
        &self,
        address: u64,
        pitch: usize,
        width: usize,
        into: &mut [u8],
    ) -> AclResult {
        self.admit(Call::Read2d)?;
        if width == 0 || width > pitch.min(MAX_ROW_BYTES) || into.len() < width {
            return Err(code::BAD_PARAMETER);
        }
        lock(&self.state).traffic.read_bytes += into.len() as u64;
        let rows = into.len() / width;
        self.with_memory(address, (rows - 1) * pitch + width, |memory| {
            for (row, source) in into.chunks_exact_mut(width).zip(memory.chunks(pitch)) {
                row.copy_from_slice(&source[..width]);
            }
        })
    }
}

/// What tests control and observe.
impl Machine {
    /// Replaces the faults.
    pub fn set_faults(&self, faults: Faults) {
        lock(&self.state).faults = faults;
    }

    /// Begins or ends a graph capture in the global mode.
    pub fn set_capturing(&self, capturing: bool) {
        lock(&self.state).capturing = capturing;
    }

    /// Begins a capture in the global mode that leaves other devices alone. Several may overlap.
    pub fn begin_capture(&self, id: i32) {
        *lock(&self.state).device_captures.entry(id).or_default() += 1;
    }

    /// Ends one that [`Self::begin_capture`] began.
    pub fn end_capture(&self, id: i32) {
        *lock(&self.state).device_captures.entry(id).or_default() -= 1;
    }

    /// Makes a device's counter read `device_ns` when [`host_clock_ns`] reads `host_ns`.
    pub fn set_counter(&self, id: i32, device_ns: u64, host_ns: u64) {
        lock(&self.state).counter_offsets_ns.insert(id, device_ns.wrapping_sub(host_ns));
    }

    /// The bytes that [`Self::malloc`] has given on a device and that are not yet freed.
    pub fn allocated_bytes(&self, id: i32) -> u64 {
        lock(&self.state).memory.allocated_bytes(id)
    }

    /// The traffic so far.
    pub fn traffic(&self) -> Traffic {
        lock(&self.state).traffic
    }

    /// Notes something that would crash, corrupt or hang a real system.
    pub fn violate(&self, what: &str) {
        lock(&self.state).violations.push(what.into());
    }

    /// Everything of that kind so far.
    pub fn violations(&self) -> Vec<String> {
        lock(&self.state).violations.clone()
    }
}
