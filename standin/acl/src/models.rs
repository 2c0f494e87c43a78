//! Models: capturing one, looking into it, running it and destroying it.

use std::ffi::{c_char, c_void};

use skprof_kernel_abi::ArgsHeader;
use skprof_sim::{AclResult, code, host_clock_ns};

use crate::driver::{Driver, INTERNAL_ERROR, STREAM_CAPTURING, with_driver};
use crate::functions::{Body, copy_name};
use crate::streams::{Capture, wait_until};
use crate::tasks::Work;
use crate::{answer, failures, kernel, machine, status};

const FIRST_ID: u32 = 48;
const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

type DestroyCallback = unsafe extern "C" fn(*mut c_void);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Capturing {
        global: bool,
    },
    Ready,
    /// Tasks have changed, and `aclmdlRIUpdate` is due.
    Rewritten,
    /// A rewrite failed. It can only be destroyed.
    Faulted,
}

pub struct Model {
    pub id: u32,
    pub device: i32,
    pub phase: Phase,
    pub streams: Vec<u64>,
    pub task_count: u32,
    /// The application's streams that are being captured, the one that began it first.
    captured: Vec<u64>,
    /// Device args. Those of a disabled or replaced task stay, since superkernels point to them.
    pub placed: Vec<u64>,
    /// The tasks that have been given an entry, in that order.
    pub superkernels: Vec<u64>,
    on_destroy: Vec<(DestroyCallback, usize)>,
}

impl Driver {
    pub fn add_model(&mut self, device: i32, phase: Phase) -> u64 {
        self.models.insert(|slot| Model {
            id: FIRST_ID + slot as u32,
            device,
            phase,
            streams: Vec::new(),
            task_count: 0,
            captured: Vec::new(),
            placed: Vec::new(),
            superkernels: Vec::new(),
            on_destroy: Vec::new(),
        })
    }

    /// Makes a stream part of a capture, if it is not yet.
    pub fn join_capture(&mut self, model: u64, stream: u64) -> AclResult<Capture> {
        if let Some(capture) = self.streams.get(stream)?.capture {
            return if capture.model == model { Ok(capture) } else { Err(STREAM_CAPTURING) };
        }
        let &Model { device, phase: Phase::Capturing { .. }, .. } = self.models.get(model)? else {
            return Err(code::BAD_PARAMETER);
        };
        let capture = Capture { model, into: self.add_stream(device) };
        self.streams.get_mut(stream)?.capture = Some(capture);
        let model = self.models.get_mut(model)?;
        model.streams.push(capture.into);
        model.captured.push(stream);
        Ok(capture)
    }

    fn begin_capture(&mut self, stream: u64, mode: u32) -> AclResult {
        let origin = self.streams.get(stream)?;
        if origin.capture.is_some() {
            return Err(STREAM_CAPTURING);
        }
        if mode > RELAXED {
            return Err(code::BAD_PARAMETER);
        }
        let device = origin.device;
        let model = self.add_model(device, Phase::Capturing { global: mode == GLOBAL });
        self.join_capture(model, stream)?;
        if mode == GLOBAL {
            machine().begin_capture(device);
        }
        Ok(())
    }

    fn end_capture(&mut self, stream: u64) -> AclResult<u64> {
        let handle = self.streams.get(stream)?.capture.ok_or(code::BAD_PARAMETER)?.model;
        let model = self.models.get_mut(handle)?;
        if model.captured.first() != Some(&stream) {
            return Err(code::BAD_PARAMETER);
        }
        if model.phase == (Phase::Capturing { global: true }) {
            machine().end_capture(model.device);
        }
        model.phase = Phase::Ready;
        for stream in model.captured.drain(..) {
            self.streams.get_mut(stream)?.capture = None;
        }
        Ok(handle)
    }

    fn remove_model(&mut self, model: u64) -> AclResult {
        let model = self.models.remove(model)?;
        for stream in model.streams {
            for task in self.streams.remove(stream)?.tasks {
                self.tasks.remove(task)?;
            }
        }
        for address in model.placed {
            machine().free_placed(address);
        }
        Ok(())
    }
}

fn destroy(handle: u64) -> AclResult {
    let callbacks = with_driver(|driver| {
        let model = driver.models.get_mut(handle)?;
        if matches!(model.phase, Phase::Capturing { .. }) {
            return Err(STREAM_CAPTURING);
        }
        Ok(std::mem::take(&mut model.on_destroy))
    })?;
    for (callback, data) in callbacks {
        // SAFETY: the registrant gave both.
        unsafe { callback(data as _) };
    }
    with_driver(|driver| driver.remove_model(handle))
}

/// Gives the count, and the handles too if there is an array with room for them.
unsafe fn list(handles: &[u64], array: *mut u64, count: Option<&mut u32>) -> AclResult {
    let count = count.ok_or(code::BAD_PARAMETER)?;
    if !array.is_null() {
        if (*count as usize) < handles.len() {
            return Err(code::BAD_PARAMETER);
        }
        // SAFETY: the caller's array has `count` elements.
        unsafe { array.copy_from_nonoverlapping(handles.as_ptr(), handles.len()) };
    }
    *count = handles.len() as u32;
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn aclmdlRICaptureBegin(stream: u64, mode: u32) -> i32 {
    status(with_driver(|driver| driver.begin_capture(stream, mode)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRICaptureEnd(stream: u64, model: *mut u64) -> i32 {
    // SAFETY: the caller's.
    unsafe { answer(model, with_driver(|driver| driver.end_capture(stream))) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclmdlRIDestroy(model: u64) -> i32 {
    status(destroy(model))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclmdlRIDestroyRegisterCallback(
    model: u64,
    callback: Option<DestroyCallback>,
    data: *mut c_void,
) -> i32 {
    status(with_driver(|driver| {
        failures::admit("aclmdlRIDestroyRegisterCallback")?;
        let callback = callback.ok_or(code::BAD_PARAMETER)?;
        let registered = &mut driver.models.get_mut(model)?.on_destroy;
        if registered.iter().any(|&(other, _)| std::ptr::fn_addr_eq(other, callback)) {
            return Err(code::BAD_PARAMETER);
        }
        registered.push((callback, data as usize));
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRIGetId(model: u64, id: *mut u32) -> i32 {
    // SAFETY: the caller's.
    unsafe { answer(id, with_driver(|driver| Ok(driver.models.get(model)?.id))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRIGetStreams(
    model: u64,
    streams: *mut u64,
    count: Option<&mut u32>,
) -> i32 {
    status(with_driver(|driver| {
        failures::admit("aclmdlRIGetStreams")?;
        // SAFETY: the caller's.
        unsafe { list(&driver.models.get(model)?.streams, streams, count) }
    }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRIGetTasksByStream(
    stream: u64,
    tasks: *mut u64,
    count: Option<&mut u32>,
) -> i32 {
    status(with_driver(|driver| {
        failures::admit("aclmdlRIGetTasksByStream")?;
        // SAFETY: the caller's.
        unsafe { list(&driver.streams.get(stream)?.tasks, tasks, count) }
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclmdlRIUpdate(model: u64) -> i32 {
    status(with_driver(|driver| {
        let model = driver.models.get_mut(model)?;
        if !matches!(model.phase, Phase::Ready | Phase::Rewritten) {
            return Err(INTERNAL_ERROR);
        }
        model.phase = Phase::Ready;
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclmdlRIExecuteAsync(model: u64, stream: u64) -> i32 {
    status(with_driver(|driver| {
        let queue = driver.stream(stream)?;
        if queue.capture.is_some() {
            return Err(STREAM_CAPTURING);
        }
        let start_ns = queue.next_start_ns();
        let end_ns = driver.replay(model, start_ns)?;
        driver.stream(stream)?.busy_until_ns = Some(end_ns);
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclmdlRIExecute(model: u64, _timeout_ms: i32) -> i32 {
    status(with_driver(|driver| driver.replay(model, host_clock_ns())).map(wait_until))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_get_superkernel(
    model: u64,
    index: usize,
    identity: &mut u64,
    entry: *mut c_char,
    room: usize,
) -> i32 {
    status(with_driver(|driver| {
        let task = driver.models.get(model)?.superkernels.get(index).ok_or(code::BAD_PARAMETER)?;
        let Work::Kernel(launch) = driver.tasks.get(*task)?.work else {
            return Err(code::BAD_PARAMETER);
        };
        let function = driver.functions.get(launch.function)?;
        if !matches!(function.body, Body::Entry { .. }) {
            return Err(code::BAD_PARAMETER);
        }
        let offset = std::mem::offset_of!(ArgsHeader, identity);
        *identity = kernel::load(launch.args_address + offset as u64)?;
        // SAFETY: the caller's.
        unsafe { copy_name(&function.name, entry, room) }
    }))
}
