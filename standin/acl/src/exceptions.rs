//! The callbacks for a failed task, and a way to make one fail.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use skprof_sim::code;

type Callback = unsafe extern "C" fn(*mut Info);

/// The real one begins with the same five words.
#[repr(C)]
pub struct Info {
    task_id: u32,
    stream_id: u32,
    thread_id: u32,
    device_id: u32,
    code: u32,
    args_size: u32,
    args: *mut c_void,
    cores: *mut CoreRegisters,
    core_count: u32,
}

/// A core's id, and 276 bytes of registers.
#[repr(C, align(8))]
pub struct CoreRegisters(u32, [u32; 69]);

/// By module. ACL's own has the empty name, so each call that sets it displaces the one before.
static CALLBACKS: Mutex<BTreeMap<CString, Callback>> = Mutex::new(BTreeMap::new());

fn set(module: &CStr, callback: Option<Callback>) -> i32 {
    let mut callbacks = CALLBACKS.lock().unwrap();
    match callback {
        Some(callback) => callbacks.insert(module.into(), callback),
        None => callbacks.remove(module),
    };
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtRegTaskFailCallbackByModule(
    module: *const c_char,
    callback: Option<Callback>,
) -> i32 {
    // SAFETY: the caller gives a C string.
    set(unsafe { CStr::from_ptr(module) }, callback)
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSetExceptionInfoCallback(callback: Option<Callback>) -> i32 {
    set(c"", callback)
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtGetArgsFromExceptionInfo(
    info: &Info,
    args: &mut *mut c_void,
    size: &mut u32,
) -> i32 {
    if info.args.is_null() {
        return code::BAD_PARAMETER;
    }
    *args = info.args;
    *size = info.args_size;
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn rtGetExceptionRegInfo(
    info: &Info,
    cores: &mut *mut CoreRegisters,
    count: &mut u32,
) -> i32 {
    *cores = info.cores;
    *count = info.core_count;
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_fail_task(
    device: i32,
    code: u32,
    args: *mut c_void,
    args_size: u32,
    core: i32,
) {
    let mut registers = CoreRegisters(core.cast_unsigned(), [0; 69]);
    let mut info = Info {
        task_id: 7,
        stream_id: 12,
        thread_id: 0,
        device_id: device.cast_unsigned(),
        code,
        args_size,
        args,
        cores: if core < 0 { ptr::null_mut() } else { &raw mut registers },
        core_count: (core >= 0).into(),
    };
    let callbacks: Vec<_> = CALLBACKS.lock().unwrap().values().copied().collect();
    for callback in callbacks {
        // SAFETY: the registrant gave it for this.
        unsafe { callback(&mut info) };
    }
}
