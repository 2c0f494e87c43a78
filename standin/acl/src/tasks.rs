//! A model's tasks, and how a compiler reads and rewrites them.

use std::ptr;

use skprof_kernel_abi::{ArgsHeader, EventConfig};
use skprof_sim::{AclResult, code};

use crate::copies::Transfer;
use crate::driver::{Driver, INTERNAL_ERROR, with_driver};
use crate::functions::Body;
use crate::models::Phase;
use crate::streams::Capture;
use crate::{answer, bytes_at, failures, machine, status};

#[derive(Clone, Copy)]
pub struct Launch {
    pub function: u64,
    pub blocks: u32,
    pub args_address: u64,
    pub args_size: usize,
}

#[derive(Clone, Copy)]
pub enum Work {
    Copy(Transfer),
    Kernel(Launch),
    EventRecord(u64),
    EventWait(u64),
    EventReset(u64),
    ValueWrite { address: u64, value: u64 },
    ValueWait { address: u64, value: u64, comparison: u32 },
}

/// CANN's `aclmdlRITaskParams`.
///
/// ```text
/// word of the union   0          1       2       3             4           5
/// kernel              function   config  args    is_host_args  args_size   blocks
/// event               event      flags
/// value               address    value   comparison
/// ```
#[derive(Default)]
#[repr(C)]
pub struct TaskParams {
    task_type: u32,
    reserved: [u32; 3],
    group: u64,
    shapes: usize,
    shapes_size: usize,
    reserved_too: [u64; 4],
    union: [u64; 16],
}
const _: () = assert!(size_of::<TaskParams>() == 200);

impl TaskParams {
    /// What they ask for. A kernel's `args_address` may be the host's.
    pub fn work(&self) -> AclResult<Work> {
        let [first, second, third, _, args_size, blocks, ..] = self.union;
        Ok(match self.task_type {
            1 => Work::Kernel(Launch {
                function: first,
                blocks: blocks as u32,
                args_address: third,
                args_size: args_size as usize,
            }),
            2 => Work::EventRecord(first),
            3 => Work::EventWait(first),
            4 => Work::EventReset(first),
            5 => Work::ValueWrite { address: first, value: second },
            6 => Work::ValueWait { address: first, value: second, comparison: third as u32 },
            _ => return Err(code::BAD_PARAMETER),
        })
    }

    fn has_host_args(&self) -> bool {
        self.union[3] as u32 != 0
    }

    pub unsafe fn copy_shapes(&self) -> Shapes {
        // SAFETY: whoever filled the params in lends that many bytes.
        Shapes(unsafe { bytes_at(self.shapes as _, self.shapes_size) }.into())
    }
}

impl Work {
    fn task_type(self) -> u32 {
        match self {
            Self::Copy(_) => 0,
            Self::Kernel(_) => 1,
            Self::EventRecord(_) => 2,
            Self::EventWait(_) => 3,
            Self::EventReset(_) => 4,
            Self::ValueWrite { .. } => 5,
            Self::ValueWait { .. } => 6,
        }
    }
}

/// A task's shape blob, which `aclmdlRITaskGetParams` lends.
#[derive(Default)]
pub struct Shapes(Box<[u8]>);

impl Drop for Shapes {
    /// Spoils the bytes, so that a reader who kept the pointer cannot be right by luck.
    fn drop(&mut self) {
        self.0.fill(0xDD);
        std::hint::black_box(&mut self.0);
    }
}

/// The args that the compiler says it is about to set.
struct Announcement {
    written: Vec<u8>,
    /// Nobody may change even the config: it is taken, or the layout is not the known one.
    sealed: bool,
}

impl Announcement {
    /// The rule that was broken on the way from the compiler to the runtime.
    fn broken_rule(&self, received: &[u8]) -> Option<&'static str> {
        let identity_at = std::mem::offset_of!(ArgsHeader, identity);
        let identity = identity_at..identity_at + size_of::<u64>();
        let config_at = self.written.len().saturating_sub(size_of::<EventConfig>());
        if received == self.written {
            None
        } else if received.len() != self.written.len() {
            Some("a superkernel's args changed their size")
        } else if received.get(identity.clone()) != self.written.get(identity) {
            Some("a superkernel's identity word is not the one that the compiler wrote")
        } else if self.sealed {
            Some("args that were damaged or already recording have been changed")
        } else if received[..config_at] != self.written[..config_at] {
            Some("a superkernel's args were changed outside their event config")
        } else {
            None
        }
    }
}

pub struct Task {
    model: u64,
    pub seq: u32,
    pub work: Work,
    pub disabled: bool,
    pub shapes: Shapes,
    announcement: Option<Announcement>,
    /// What runs in place of damaged args, as if the entry had been built for their layout.
    pub sound_args: Option<Vec<u8>>,
}

impl Task {
    fn params(&self) -> AclResult<TaskParams> {
        let words: &[u64] = match self.work {
            Work::Copy(_) => return Err(code::UNSUPPORTED),
            Work::Kernel(Launch { function, blocks, args_address, args_size }) => {
                &[function, 0, args_address, 0, args_size as u64, blocks.into()]
            }
            Work::EventRecord(event) | Work::EventWait(event) | Work::EventReset(event) => &[event],
            Work::ValueWrite { address, value } => &[address, value],
            Work::ValueWait { address, value, comparison } => &[address, value, comparison.into()],
        };
        let mut params = TaskParams { task_type: self.work.task_type(), ..TaskParams::default() };
        params.union[..words.len()].copy_from_slice(words);
        if !self.shapes.0.is_empty() {
            params.shapes = self.shapes.0.as_ptr().expose_provenance();
            params.shapes_size = self.shapes.0.len();
        }
        Ok(params)
    }
}

impl Driver {
    pub fn add_task(&mut self, capture: Capture, work: Work) -> AclResult<u64> {
        let model = self.models.get_mut(capture.model)?;
        let task = self.tasks.insert(|_| Task {
            model: capture.model,
            seq: model.task_count,
            work,
            disabled: false,
            shapes: Shapes::default(),
            announcement: None,
            sound_args: None,
        });
        model.task_count += 1;
        self.streams.get_mut(capture.into)?.tasks.push(task);
        Ok(task)
    }

    /// Changes a task. A failure leaves its whole model faulted.
    fn rewrite(&mut self, task: u64, change: impl FnOnce(&mut Self) -> AclResult) -> AclResult {
        let model = self.tasks.get(task)?.model;
        if !matches!(self.models.get(model)?.phase, Phase::Ready | Phase::Rewritten) {
            return Err(INTERNAL_ERROR);
        }
        let changed = change(self);
        self.models.get_mut(model)?.phase =
            if changed.is_ok() { Phase::Rewritten } else { Phase::Faulted };
        changed
    }

    unsafe fn set_params(&mut self, handle: u64, params: &TaskParams) -> AclResult {
        let task = self.tasks.get_mut(handle)?;
        let model = self.models.get_mut(task.model)?;
        let mut work = params.work()?;
        if let Work::Kernel(launch) = &mut work {
            let function = self.functions.get(launch.function)?;
            if launch.blocks == 0 || launch.args_address == 0 || launch.args_size == 0 {
                return Err(code::BAD_PARAMETER);
            }
            if params.has_host_args() {
                let start = ptr::with_exposed_provenance(launch.args_address as usize);
                // SAFETY: the caller lends that many bytes.
                let args = unsafe { bytes_at(start, launch.args_size) };
                let announcement = task.announcement.take();
                if let Some(rule) = announcement.and_then(|announced| announced.broken_rule(args)) {
                    machine().violate(rule);
                }
                launch.args_address = machine().place(model.device, None, args);
                model.placed.push(launch.args_address);
            }
            if matches!(function.body, Body::Entry { .. }) {
                model.superkernels.push(handle);
            }
        }
        // SAFETY: the caller's.
        task.shapes = unsafe { params.copy_shapes() };
        task.work = work;
        task.disabled = false;
        Ok(())
    }
}

/// Answers a question about a task, for the function of that name.
unsafe fn ask<T>(
    name: &str,
    task: u64,
    out: *mut T,
    question: impl FnOnce(&Task) -> AclResult<T>,
) -> i32 {
    let found = with_driver(|driver| {
        failures::admit(name)?;
        question(driver.tasks.get(task)?)
    });
    // SAFETY: the caller's.
    unsafe { answer(out, found) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRITaskGetType(task: u64, task_type: *mut u32) -> i32 {
    // SAFETY: the caller's.
    unsafe { ask("aclmdlRITaskGetType", task, task_type, |task| Ok(task.work.task_type())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRITaskGetSeqId(task: u64, seq: *mut u32) -> i32 {
    // SAFETY: the caller's.
    unsafe { ask("aclmdlRITaskGetSeqId", task, seq, |task| Ok(task.seq)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRITaskGetParams(task: u64, params: *mut TaskParams) -> i32 {
    // SAFETY: the caller's.
    unsafe { ask("aclmdlRITaskGetParams", task, params, Task::params) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRITaskSetParams(task: u64, params: Option<&TaskParams>) -> i32 {
    let Some(params) = params else { return code::BAD_PARAMETER };
    // SAFETY: the caller's.
    let set = |driver: &mut Driver| unsafe { driver.set_params(task, params) };
    status(with_driver(|driver| driver.rewrite(task, set)))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclmdlRITaskDisable(task: u64) -> i32 {
    let disable = |driver: &mut Driver| {
        let task = driver.tasks.get_mut(task)?;
        task.disabled = true;
        task.shapes = Shapes::default();
        Ok(())
    };
    status(with_driver(|driver| driver.rewrite(task, disable)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_set_last_shapes(stream: u64, blob: *const u8, size: usize) -> i32 {
    // SAFETY: the caller lends that many bytes.
    let blob = unsafe { bytes_at(blob, size) };
    status(with_driver(|driver| {
        let capture = driver.stream(stream)?.capture.ok_or(code::BAD_PARAMETER)?;
        let task = driver.streams.get(capture.into)?.tasks.last().ok_or(code::BAD_PARAMETER)?;
        driver.tasks.get_mut(*task)?.shapes = Shapes(blob.into());
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_announce_args(
    task: u64,
    written: *const u8,
    size: usize,
    sound: *const u8,
    sound_size: usize,
) -> i32 {
    // SAFETY: the caller lends both.
    let (written, sound) = unsafe { (bytes_at(written, size), bytes_at(sound, sound_size)) };
    let damaged = !sound.is_empty();
    let configured = written.iter().rev().take(size_of::<EventConfig>()).any(|&byte| byte != 0);
    let announcement = Announcement { written: written.into(), sealed: damaged || configured };
    status(with_driver(|driver| {
        let task = driver.tasks.get_mut(task)?;
        task.announcement = Some(announcement);
        task.sound_args = damaged.then(|| sound.into());
        Ok(())
    }))
}
