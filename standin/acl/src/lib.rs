//! A stand-in `libacl_rt.so`: CANN's C interface over the simulator, which enforces its rules.
//!
//! `standin/include/standin.h` and `acl-sys/include/cann.h` declare the functions.
//!
//! No export calls another. The real library binds its own calls when it is linked, so a preloaded
//! library does not see them.
#![allow(unsafe_code, reason = "CANN's C interface")]
#![allow(non_snake_case, missing_docs, clippy::missing_safety_doc, reason = "CANN's interface")]

mod copies;
mod driver;
mod events;
mod exceptions;
mod failures;
mod functions;
mod kernel;
mod launches;
mod models;
mod queues;
mod replay;
mod scripted;
mod steering;
mod streams;
mod superkernel;
mod table;
mod tasks;
mod timing;

use std::ffi::{CStr, CString, c_char, c_void};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};

use skprof_sim::{AclResult, DeviceState, Machine, code};

use crate::copies::{DEVICE_TO_HOST, HOST_TO_DEVICE};

/// Logical ids differ from user ids, as they do under `ASCEND_RT_VISIBLE_DEVICES`.
const FIRST_LOGICAL_ID: i32 = 5;
/// The only kind of finalize callback that an application may register.
const DEFAULT_CALLBACK_KIND: u32 = 0xFFFF;
/// The module and the item by which the driver is asked for a device's counter.
const SYSTEM_COUNTER: (i32, i32) = (0, 13);

type StateCallback = unsafe extern "C" fn(i32, u32, *mut c_void);
type FinalizeCallback = unsafe extern "C" fn(*mut c_void) -> i32;

/// A callback, and the address that it is to be given.
#[derive(Clone, Copy)]
struct Registered<F> {
    callback: F,
    data: usize,
}

struct Runtime {
    machine: Arc<Machine>,
    soc: CString,
    finalized: AtomicBool,
    state_callbacks: Mutex<Vec<(CString, Registered<StateCallback>)>>,
    finalize_callbacks: Mutex<Vec<Registered<FinalizeCallback>>>,
}

/// Set in a child of the process that started the runtime. Unlike `getpid`, it is free to read.
static FORKED: AtomicBool = AtomicBool::new(false);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let soc = std::env::var("STANDIN_SOC").unwrap_or("Ascend910B2".into());
    // SAFETY: the library stays loaded. Like the real runtime, it dies in a static destructor.
    unsafe { libc::atexit(destructor) };
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
    let machine = Machine::new(&soc);
    machine.set_state_hook(Box::new(tell_state));
    Runtime {
        machine,
        soc: CString::new(soc).unwrap_or_default(),
        finalized: false.into(),
        state_callbacks: Mutex::default(),
        finalize_callbacks: Mutex::default(),
    }
});

fn fail(rule: &str) -> ! {
    eprintln!("stand-in runtime: {rule}");
    // SAFETY: ends the process, as the real fault would.
    unsafe { libc::_exit(70) }
}

extern "C" fn note_fork() {
    FORKED.store(true, SeqCst);
}

fn fail_on_violation() {
    if let Some(rule) = RUNTIME.machine.violations().first() {
        fail(rule);
    }
}

extern "C" fn destructor() {
    RUNTIME.finalized.store(true, SeqCst);
    if !FORKED.load(SeqCst) {
        fail_on_violation();
    }
}

/// The machine, for a call that needs a living runtime.
fn machine() -> &'static Machine {
    if FORKED.load(SeqCst) {
        fail("a forked child used its parent's runtime");
    }
    if RUNTIME.finalized.load(SeqCst) {
        fail("a call after aclFinalize or the runtime's destructor");
    }
    &RUNTIME.machine
}

fn status(result: AclResult) -> i32 {
    result.err().unwrap_or(0)
}

/// Stores a result that is a success, and gives its status.
unsafe fn answer<T>(out: *mut T, result: AclResult<T>) -> i32 {
    // SAFETY: the caller's pointer is null or valid for writing.
    let Some(out) = (unsafe { out.as_mut() }) else { return code::BAD_PARAMETER };
    status(result.map(|value| *out = value))
}

/// The bytes at a pointer that may be null.
unsafe fn bytes_at<'a>(start: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller lends that many bytes.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start, len) } }
}

fn tell_state(device: i32, state: DeviceState) {
    if state == DeviceState::SetPre {
        RUNTIME.machine.set_counter(device, 0, 0);
    }
    let callbacks = RUNTIME.state_callbacks.lock().unwrap().clone();
    for (_, Registered { callback, data }) in callbacks {
        // SAFETY: the registrant gave both.
        unsafe { callback(device, state as u32, data as _) };
    }
}

fn reset(device: i32, force: bool) -> i32 {
    status(machine().reset_device(device, force, &|| {}))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclInit(_: *const c_char) -> i32 {
    RUNTIME.finalized.store(false, SeqCst);
    0
}

/// Ends the stand-in profiler's run, if that library is loaded.
fn finalize_profiler() {
    // SAFETY: the names are C strings, and the symbol, if it is there, takes no arguments.
    unsafe {
        let profiler = libc::dlopen(c"libprofapi.so".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if profiler.is_null() {
            return;
        }
        let symbol = libc::dlsym(profiler, c"standin_profiler_finalize".as_ptr());
        if !symbol.is_null() {
            std::mem::transmute::<*mut c_void, extern "C" fn()>(symbol)();
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclFinalize() -> i32 {
    finalize_profiler();
    let mut code = 0;
    for &Registered { callback, data } in RUNTIME.finalize_callbacks.lock().unwrap().iter() {
        // SAFETY: the registrant gave both.
        code = unsafe { callback(data as _) };
        if code != 0 {
            break;
        }
    }
    RUNTIME.finalized.store(true, SeqCst);
    code
}

#[unsafe(no_mangle)]
pub extern "C" fn aclFinalizeCallbackRegister(
    kind: u32,
    callback: Option<FinalizeCallback>,
    data: *mut c_void,
) -> i32 {
    let Some(callback) = callback else { return code::BAD_PARAMETER };
    if kind != DEFAULT_CALLBACK_KIND {
        return code::BAD_PARAMETER;
    }
    RUNTIME.finalize_callbacks.lock().unwrap().push(Registered { callback, data: data as usize });
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtRegDeviceStateCallback(
    name: *const c_char,
    callback: Option<StateCallback>,
    data: *mut c_void,
) -> i32 {
    // SAFETY: the caller gives a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let mut callbacks = RUNTIME.state_callbacks.lock().unwrap();
    match callback {
        Some(_) if callbacks.iter().any(|(taken, ..)| **taken == *name) => {
            return code::BAD_PARAMETER;
        }
        Some(callback) => {
            callbacks.push((name.into(), Registered { callback, data: data as usize }))
        }
        None => callbacks.retain(|(taken, ..)| **taken != *name),
    }
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSetDevice(device: i32) -> i32 {
    status(machine().set_device(device))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtCreateContext(context: *mut u64, device: i32) -> i32 {
    if context.is_null() {
        return code::BAD_PARAMETER;
    }
    // SAFETY: the caller's.
    unsafe { answer(context, machine().create_context(device)) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtDestroyContext(context: u64) -> i32 {
    status(machine().destroy_context(context))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtGetPrimaryCtxState(
    device: i32,
    _flags: *mut u32,
    active: *mut i32,
) -> i32 {
    // SAFETY: the caller's.
    unsafe { answer(active, Ok(machine().default_context_is_active(device).into())) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtResetDevice(device: i32) -> i32 {
    reset(device, false)
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtResetDeviceForce(device: i32) -> i32 {
    reset(device, true)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtGetDevice(device: *mut i32) -> i32 {
    // SAFETY: the caller's.
    unsafe { answer(device, machine().current_device()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtGetCurrentContext(context: *mut u64) -> i32 {
    // SAFETY: the caller's.
    unsafe { answer(context, machine().current_context()) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSetCurrentContext(context: u64) -> i32 {
    status(machine().set_context(context))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclmdlRICaptureThreadExchangeMode(mode: *mut u32) -> i32 {
    // SAFETY: the caller's.
    unsafe { answer(mode, machine().exchange_capture_mode(*mode)) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtGetSocName() -> *const c_char {
    RUNTIME.soc.as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtGetDeviceInfo(_: u32, _: u32, _: *mut i64) -> i32 {
    code::UNSUPPORTED
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtGetLogicDevIdByUserDevId(user_id: i32, logical_id: *mut i32) -> i32 {
    // SAFETY: the caller's.
    unsafe { answer(logical_id, Ok(user_id + FIRST_LOGICAL_ID)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn halGetDeviceInfo(
    logical_id: i32,
    module: i32,
    info: i32,
    value: *mut u64,
) -> i32 {
    let machine = machine();
    if (module, info) != SYSTEM_COUNTER {
        return code::BAD_PARAMETER;
    }
    let ticks = machine.counter_ticks(logical_id - FIRST_LOGICAL_ID);
    // SAFETY: the caller's.
    unsafe { answer(value, ticks.ok_or(code::BAD_PARAMETER)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtMalloc(address: *mut u64, size: usize, _policy: u32) -> i32 {
    let allocated = failures::admit("aclrtMalloc").and_then(|()| machine().malloc(size));
    // SAFETY: the caller's.
    unsafe { answer(address, allocated) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtFree(address: u64) -> i32 {
    status(machine().free(address))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtMemset(address: u64, max_count: usize, value: i32, count: usize) -> i32 {
    if let Err(code) = failures::admit("aclrtMemset") {
        code
    } else if count > max_count {
        code::BAD_PARAMETER
    } else {
        status(machine().memset(address, value as u8, count))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtMemcpy(
    to: *mut u8,
    max_count: usize,
    from: *const u8,
    count: usize,
    kind: u32,
) -> i32 {
    if let Err(code) = failures::admit("aclrtMemcpy") {
        return code;
    }
    // SAFETY: the host side of the copy is the caller's, with `count` bytes.
    status(unsafe {
        match kind {
            HOST_TO_DEVICE if count <= max_count => {
                machine().write(to as u64, slice::from_raw_parts(from, count))
            }
            DEVICE_TO_HOST if count <= max_count => {
                machine().read(from as u64, slice::from_raw_parts_mut(to, count))
            }
            _ => Err(code::BAD_PARAMETER),
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtMemcpy2d(
    to: *mut u8,
    to_pitch: usize,
    from: u64,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: u32,
) -> i32 {
    if let Err(code) = failures::admit("aclrtMemcpy2d") {
        return code;
    }
    if kind != DEVICE_TO_HOST || to_pitch != width {
        return code::UNSUPPORTED;
    }
    // SAFETY: the caller's buffer has `height` rows with no room between them.
    let rows = unsafe { slice::from_raw_parts_mut(to, width * height) };
    status(machine().read_rows(from, from_pitch, width, rows))
}
