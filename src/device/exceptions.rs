//! The runtime's callback for a task that has failed.
#![allow(unsafe_code, reason = "calls to CANN")]

use std::panic::catch_unwind;
use std::ptr;
use std::sync::OnceLock;

use skprof_acl_sys::ERROR_UNSUPPORTED;
use skprof_acl_sys::exception::{Functions, Info};
use skprof_formats::data::CoreId;

use super::{Acl, DeviceError, DeviceResult};

/// More than any chip has.
const MOST_CORES: u32 = 256;

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// What the runtime says of a failed task.
#[derive(Clone, Debug, Default)]
pub struct FailedTask {
    /// The device's user id.
    pub device: i32,
    /// The error.
    pub code: u32,
    /// The task.
    pub task_id: u32,
    /// Its stream.
    pub stream_id: u32,
    /// Its args, if it is a kernel.
    pub args: Option<ArgsPlace>,
    /// The cores that the runtime blames.
    pub cores: Vec<CoreId>,
}

/// Where a kernel's args are on the device.
#[derive(Clone, Copy, Debug)]
pub struct ArgsPlace {
    /// Their address.
    pub address: u64,
    /// Their size.
    pub bytes: usize,
}

/// Is told of failed tasks. The callback carries no state.
pub trait TaskFailures {
    /// Called on one of the runtime's threads, or on one of the application's that synchronises.
    fn task_failed(task: FailedTask);
}

impl Acl {
    /// Registers a callback beside those of others, and displaces none.
    pub fn follow_task_failures<T: TaskFailures>(&self) -> DeviceResult {
        unsafe extern "C" fn callback<T: TaskFailures>(info: *mut Info) {
            let _ = catch_unwind(|| {
                // SAFETY: the runtime lends it for this call.
                if let Some((info, functions)) = unsafe { info.as_ref() }.zip(FUNCTIONS.get()) {
                    T::task_failed(FailedTask::of(info, functions));
                }
            });
        }
        let functions = FUNCTIONS.get_or_init(|| Functions::find(self.path()));
        // SAFETY: the signatures are CANN's, and our code is never unloaded.
        let code = unsafe {
            match (functions.register_by_name, functions.register) {
                (Some(register), _) => register(c"skprof".as_ptr(), callback::<T>),
                (None, Some(register)) => register(callback::<T>),
                (None, None) => ERROR_UNSUPPORTED,
            }
        };
        let call = match (functions.register_by_name, functions.register) {
            (None, Some(_)) => "aclrtExceptionInfoCallbackRegister",
            _ => "rtRegTaskFailCallbackByModule",
        };
        if code == 0 { Ok(()) } else { Err(DeviceError { call, code }) }
    }
}

impl FailedTask {
    fn of(info: &Info, functions: &Functions) -> Self {
        Self {
            device: info.device_id.cast_signed(),
            code: info.code,
            task_id: info.task_id,
            stream_id: info.stream_id,
            args: args(info, functions),
            cores: faulty_cores(info, functions).unwrap_or_default(),
        }
    }
}

fn args(info: &Info, functions: &Functions) -> Option<ArgsPlace> {
    let mut address = ptr::null_mut();
    let mut bytes = 0;
    // SAFETY: `info` is the runtime's own, and the outputs are valid for writing.
    let code = unsafe { functions.args?(info, &mut address, &mut bytes) };
    let place = ArgsPlace { address: address.expose_provenance() as u64, bytes: bytes as usize };
    (code == 0 && !address.is_null()).then_some(place)
}

fn faulty_cores(info: &Info, functions: &Functions) -> Option<Vec<CoreId>> {
    let mut cores = ptr::null_mut();
    let mut count = 0;
    // SAFETY: as above.
    let code = unsafe { functions.registers?(info, &mut cores, &mut count) };
    if code != 0 || cores.is_null() || count > MOST_CORES {
        return None;
    }
    // SAFETY: the runtime keeps so many there until the callback returns.
    let cores = unsafe { std::slice::from_raw_parts(cores, count as usize) };
    Some(cores.iter().filter_map(|core| core.core_id.try_into().ok()).map(CoreId).collect())
}
