//! A stand-in `libprofapi.so`, which sends commands in the orders that CANN's profiler does.
//!
//! `standin/include/standin.h` and `acl-sys/include/cann.h` declare the functions.
#![allow(unsafe_code, reason = "CANN's C interface")]
#![allow(non_snake_case, missing_docs, clippy::missing_safety_doc, reason = "CANN's interface")]

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::JoinHandle;

type Callback = unsafe extern "C" fn(u32, *mut c_void, u32) -> i32;

const INIT: u32 = 0;
const START: u32 = 1;
const STOP: u32 = 2;
const FINALIZE: u32 = 3;
const SUBSCRIBE: u32 = 4;
const UNSUBSCRIBE: u32 = 5;
/// The kind of message that carries a command.
const SWITCH_MESSAGE: u32 = 1;
/// The module that skprof registers as.
const SUPERKERNEL_MODULE: u32 = 69;
/// As in the stand-in runtime.
const FIRST_LOGICAL_ID: i32 = 5;

static CALLBACKS: Mutex<Vec<Callback>> = Mutex::new(Vec::new());
/// The devices being profiled.
static RUNNING: Mutex<Vec<i32>> = Mutex::new(Vec::new());
/// Those of them that are warming up and have not been started.
static WARMING: Mutex<Vec<i32>> = Mutex::new(Vec::new());
static PATH: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static STRINGS: Mutex<BTreeMap<u64, Vec<u8>>> = Mutex::new(BTreeMap::new());
/// The one buffer that every returned string is in.
static RESULT: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static REPLAY: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

/// Sends a handle laid out by offsets, so that this checks the bindings and does not repeat them.
fn send_to(callbacks: &[Callback], command: u32, devices: &[i32]) {
    const HANDLE_BYTES: usize = 5424;
    const SWITCH_AT: usize = 0;
    const DEVICE_COUNT_AT: usize = 16;
    const DEVICES_AT: usize = 20;
    const COMMAND_AT: usize = 280;

    let mut handle = [0u32; HANDLE_BYTES / 4];
    let mut store = |offset: usize, word: u32| handle[offset / 4] = word;
    store(SWITCH_AT, 1);
    store(DEVICE_COUNT_AT, devices.len() as u32);
    for (index, device) in devices.iter().enumerate() {
        store(DEVICES_AT + 4 * index, (device + FIRST_LOGICAL_ID) as u32);
    }
    store(COMMAND_AT, command);
    for callback in callbacks {
        // SAFETY: the handle has the length that is given with it.
        unsafe { callback(SWITCH_MESSAGE, handle.as_mut_ptr().cast(), HANDLE_BYTES as u32) };
    }
}

fn send(command: u32, devices: &[i32]) {
    let callbacks = CALLBACKS.lock().unwrap().clone();
    send_to(&callbacks, command, devices);
}

fn begin(path: &CStr, device: i32) {
    *PATH.lock().unwrap() = path.to_bytes().into();
    RUNNING.lock().unwrap().push(device);
    send(INIT, &[device]);
    send(START, &[device]);
}

/// Ends the run, and gives the devices that were in it.
fn end() -> Vec<i32> {
    WARMING.lock().unwrap().clear();
    std::mem::take(&mut *RUNNING.lock().unwrap())
}

fn device_folder(path: &[u8], device: i32) -> PathBuf {
    Path::new(OsStr::from_bytes(path)).join(format!("device_{}", device + FIRST_LOGICAL_ID))
}

fn write_start_info(device: i32) {
    let folder = device_folder(&PATH.lock().unwrap(), device);
    let file = folder.join(format!("start_info.{}", device + FIRST_LOGICAL_ID));
    std::fs::write(file, "{}\n").expect("the warm-up made the folder");
}

fn lend_result(text: &[u8]) -> *const u8 {
    let mut result = RESULT.lock().unwrap();
    *result = [text, b"\0"].concat();
    result.as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn MsprofRegisterCallback(module: u32, callback: Option<Callback>) -> i32 {
    let Some(callback) = callback.filter(|_| module == SUPERKERNEL_MODULE) else { return -1 };
    CALLBACKS.lock().unwrap().push(callback);
    // Only the last command is replayed, and that named one device.
    let last_device = RUNNING.lock().unwrap().last().copied();
    if let Some(device) = last_device {
        let replay = move || {
            send_to(&[callback], INIT, &[device]);
            send_to(&[callback], START, &[device]);
        };
        *REPLAY.lock().unwrap() = Some(std::thread::spawn(replay));
    }
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn MsprofGetPath() -> *const u8 {
    lend_result(&PATH.lock().unwrap())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn MsprofStr2Id(text: *const u8, len: usize) -> u64 {
    if text.is_null() || len == 0 {
        return u64::MAX;
    }
    // SAFETY: the caller lends that many bytes.
    let text = unsafe { std::slice::from_raw_parts(text, len) };
    let hash = |factor: u32| {
        let mut hash = 0u32;
        for &byte in text {
            hash = hash.wrapping_mul(factor).wrapping_add(byte as c_char as u32);
        }
        u64::from(hash)
    };
    let id = hash(29) << 32 | hash(131);
    STRINGS.lock().unwrap().insert(id, text.into());
    id
}

#[unsafe(no_mangle)]
pub extern "C" fn MsprofId2Str(id: u64) -> *const u8 {
    lend_result(STRINGS.lock().unwrap().get(&id).map_or(&[], Vec::as_slice))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_profiler_start(
    path: *const c_char,
    devices: *const i32,
    count: usize,
) {
    // SAFETY: the caller gives a C string.
    let path = unsafe { CStr::from_ptr(path) };
    // SAFETY: and an array of that length.
    let devices = unsafe { std::slice::from_raw_parts(devices, count) };
    let warming = std::mem::take(&mut *WARMING.lock().unwrap());
    if warming.is_empty() {
        *PATH.lock().unwrap() = path.to_bytes().into();
    }
    for &device in devices {
        if warming.contains(&device) {
            write_start_info(device);
        } else {
            begin(path, device);
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_profiler_warm_up(
    path: *const c_char,
    devices: *const i32,
    count: usize,
) {
    // SAFETY: the caller gives a C string.
    let path = unsafe { CStr::from_ptr(path) };
    // SAFETY: and an array of that length.
    let devices = unsafe { std::slice::from_raw_parts(devices, count) };
    for &device in devices {
        let folder = device_folder(path.to_bytes(), device);
        std::fs::create_dir_all(folder).expect("the profiler's path is writable");
        WARMING.lock().unwrap().push(device);
        begin(path, device);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_profiler_stop() {
    let running = end();
    if !running.is_empty() {
        send(STOP, &running);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_profiler_finalize() {
    for device in end() {
        send(STOP, &[device]);
    }
    send(FINALIZE, &[]);
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_profiler_subscribe(device: i32, subscribe: i32) {
    let commands = if subscribe == 0 { [STOP, UNSUBSCRIBE] } else { [START, SUBSCRIBE] };
    for command in commands {
        send(command, &[device]);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_profiler_await_replay() {
    let replay = REPLAY.lock().unwrap().take();
    if let Some(replay) = replay {
        replay.join().unwrap();
    }
}
