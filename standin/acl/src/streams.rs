//! Streams, the work submitted to them, and waiting for it.

use std::time::Duration;

use skprof_sim::{AclResult, code, host_clock_ns};

use crate::driver::{Driver, STREAM_CAPTURING, with_driver};
use crate::{answer, failures, machine, status};

const FIRST_ID: i32 = 2;
/// From a host call to the start of its work on an idle device.
const LAUNCH_LATENCY_NS: u64 = 5_000;

/// Where the work of a stream goes while it is being captured.
#[derive(Clone, Copy)]
pub struct Capture {
    pub model: u64,
    /// The model's own stream, which outlives the capture.
    pub into: u64,
}

pub struct Stream {
    pub id: i32,
    pub device: i32,
    pub capture: Option<Capture>,
    /// When its work ends, unless it has been synchronised since.
    pub busy_until_ns: Option<u64>,
    /// Only a model's own streams have any.
    pub tasks: Vec<u64>,
}

impl Stream {
    /// When work that is submitted now would start.
    pub fn next_start_ns(&self) -> u64 {
        (host_clock_ns() + LAUNCH_LATENCY_NS).max(self.busy_until_ns.unwrap_or(0))
    }
}

impl Driver {
    pub fn add_stream(&mut self, device: i32) -> u64 {
        self.streams.insert(|slot| Stream {
            id: FIRST_ID + slot as i32,
            device,
            capture: None,
            busy_until_ns: None,
            tasks: Vec::new(),
        })
    }

    /// The stream of a handle, or for null the default stream of the caller's device.
    pub fn stream(&mut self, handle: u64) -> AclResult<&mut Stream> {
        if handle != 0 {
            return self.streams.get_mut(handle);
        }
        let device = machine().current_device()?;
        if !self.default_streams.contains_key(&device) {
            let stream = self.add_stream(device);
            self.default_streams.insert(device, stream);
        }
        self.streams.get_mut(self.default_streams[&device])
    }
}

/// Sleeps until the host's clock has passed that time.
pub fn wait_until(end_ns: u64) {
    while let Some(left_ns) = end_ns.checked_sub(host_clock_ns()) {
        std::thread::sleep(Duration::from_nanos(left_ns));
    }
}

fn synchronize_stream(handle: u64) -> AclResult {
    let busy_until_ns = with_driver(|driver| {
        let stream = driver.stream(handle)?;
        if stream.capture.is_some() { Err(STREAM_CAPTURING) } else { Ok(stream.busy_until_ns) }
    })?;
    let Some(end_ns) = busy_until_ns else { return Ok(()) };
    wait_until(end_ns);
    // The next call need not even read the clock, unless work has been added meanwhile.
    with_driver(|driver| {
        driver.stream(handle)?.busy_until_ns.take_if(|until_ns| *until_ns == end_ns);
        Ok(())
    })
}

fn synchronize_device() -> AclResult {
    let device = machine().current_device()?;
    let busy_until_ns = with_driver(|driver| {
        let streams = || driver.streams.values().filter(|stream| stream.device == device);
        if streams().any(|stream| stream.capture.is_some()) {
            return Err(STREAM_CAPTURING);
        }
        Ok(streams().filter_map(|stream| stream.busy_until_ns).max())
    })?;
    if let Some(end_ns) = busy_until_ns {
        wait_until(end_ns);
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtCreateStream(stream: *mut u64) -> i32 {
    let made = with_driver(|driver| Ok(driver.add_stream(machine().current_device()?)));
    // SAFETY: the caller's.
    unsafe { answer(stream, made) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtDestroyStream(stream: u64) -> i32 {
    if stream == 0 {
        return code::BAD_PARAMETER;
    }
    let idle = synchronize_stream(stream);
    status(idle.and_then(|()| with_driver(|driver| driver.streams.remove(stream).map(drop))))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtStreamGetId(stream: u64, id: *mut i32) -> i32 {
    let found = with_driver(|driver| {
        failures::admit("aclrtStreamGetId")?;
        Ok(driver.stream(stream)?.id)
    });
    // SAFETY: the caller's.
    unsafe { answer(id, found) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSynchronizeStream(stream: u64) -> i32 {
    status(synchronize_stream(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSynchronizeStreamWithTimeout(stream: u64, _timeout_ms: i32) -> i32 {
    status(synchronize_stream(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSynchronizeDevice() -> i32 {
    status(synchronize_device())
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSynchronizeDeviceWithTimeout(_timeout_ms: i32) -> i32 {
    status(synchronize_device())
}
