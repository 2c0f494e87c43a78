//! Hands this copy's calls to the preload, so that a process has one recorder.
//!
//! Under `skprof record` a process may hold a second copy of skprof: linked statically, as a Rust
//! crate, or opened by handle. The two may be of different releases, so they meet at the C API.
#![allow(unsafe_code, reason = "calls to another copy of the C API")]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use skprof_formats::data::Name;
use skprof_kernel_abi::DeviceArgs;

use super::Stats;
use super::process::process;
use crate::error::{Error, ErrorKind};
use crate::os::{ForkLocal, LoadedObject};
use crate::recorder::{LogLevel, Node};

/// Only the preload defines this. It says whether host events are wanted.
const PRELOAD_MARK: &CStr = c"skprof_preload_is_recording";

/// False once it is known that there is no preload to hand calls to.
static IS_POSSIBLE: AtomicBool = AtomicBool::new(!cfg!(skprof_preload));
/// It is never forgotten: the type is used because a fork cannot catch it half made.
static PRELOAD: ForkLocal<Option<Preload>> = ForkLocal::new();

/// Whether [`Preload::find`] is worth calling.
#[inline]
pub fn is_possible() -> bool {
    IS_POSSIBLE.load(Relaxed)
}

/// Declares the functions that take arguments, which are looked up once.
macro_rules! preload_functions {
    ($($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?;)+) => {
        /// The preload of this process.
        pub struct Preload {
            object: LoadedObject,
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)+
        }

        impl Preload {
            fn of(object: LoadedObject) -> Option<Self> {
                Some(Self {
                    object,
                    // SAFETY: the signature is that of `skprof.h`, which never changes.
                    $($name: unsafe {
                        function(object, &CString::new(stringify!($name)).ok()?).ok()?
                    },)+
                })
            }
        }
    };
}

preload_functions! {
    skprof_preload_is_recording: fn() -> c_int;
    skprof_range_push: fn(*const c_char);
    skprof_range_pop: fn();
    skprof_mark: fn(*const c_char);
    skprof_counter: fn(*const c_char, f64);
    skprof_graph_launch: fn(*const c_char, i32);
    skprof_name_thread: fn(*const c_char);
    skprof_is_enabled: fn() -> c_int;
    skprof_last_error: fn() -> *const c_char;
    skprof_output_dir: fn(*mut *mut c_char) -> c_int;
    skprof_free: fn(*mut c_void);
    skprof_get_stats: fn(*mut [u64; 9], usize) -> c_int;
    skprof_set_rank: fn(u32) -> c_int;
    skprof_set_log_callback: fn(Option<LogCallback>, *mut c_void) -> c_int;
    skprof_register_superkernel:
        fn(*const c_char, u16, *const c_char, *const CNode, usize, *mut u8, usize) -> c_int;
}

type LogCallback = unsafe extern "C" fn(c_int, *const c_char, *mut c_void);

/// `skprof_node`.
#[repr(C)]
struct CNode {
    name: *const c_char,
    num_blocks: u32,
    kernel_type: u32,
    stream_id: u32,
    has_stream_id: u32,
    shape_blob: *const u8,
    shape_blob_size: usize,
    reserved: [u64; 4],
}

/// # Safety
/// `F` is a pointer to a function with the signature that `name` has.
unsafe fn function<F: Copy>(object: LoadedObject, name: &CStr) -> Result<F, Error> {
    let address = object.function(name).ok_or_else(|| {
        Error::new(ErrorKind::Internal, format!("skprof's preload lacks {name:?}; upgrade skprof"))
    })?;
    // SAFETY: the caller's.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

impl Preload {
    /// The preload, if this process has one and this code is not a part of it.
    pub fn find() -> Option<&'static Self> {
        if !is_possible() {
            return None;
        }
        let preload =
            PRELOAD.get_or_make(|| Self::of(LoadedObject::other_definer_of(PRELOAD_MARK)?));
        if preload.is_none() {
            IS_POSSIBLE.store(false, Relaxed);
        }
        preload.as_ref()
    }

    fn outcome(&self, status: c_int) -> Result<(), Error> {
        // The numbers of `skprof.h`.
        let kind = match status {
            0 => return Ok(()),
            1 => ErrorKind::Disabled,
            2 => ErrorKind::InvalidSetting,
            3 => ErrorKind::InvalidArgument,
            4 => ErrorKind::BadDeviceArgs,
            5 => ErrorKind::NoDevice,
            6 => ErrorKind::Device,
            7 => ErrorKind::Io,
            8 => ErrorKind::Timeout,
            _ => ErrorKind::Internal,
        };
        // SAFETY: it gives a C string that lasts until this thread's next failure.
        let text = unsafe { CStr::from_ptr((self.skprof_last_error)()) };
        Err(Error::new(kind, text.to_string_lossy()))
    }

    /// Calls one of the functions that take nothing and return a status.
    pub fn call(&self, name: &CStr) -> Result<(), Error> {
        // SAFETY: `api::control` names only such functions.
        let call: extern "C" fn() -> c_int = unsafe { function(self.object, name) }?;
        self.outcome(call())
    }

    /// Calls one of those that take a string. A preload of the first release has none of them.
    pub fn call_with_text(&self, name: &CStr, text: &Name) -> Result<(), Error> {
        // SAFETY: `api` names only such functions, and the text outlives the call.
        self.outcome(unsafe {
            let call: unsafe extern "C" fn(*const c_char) -> c_int = function(self.object, name)?;
            call(text.as_c_ptr())
        })
    }

    pub fn is_enabled(&self) -> bool {
        // SAFETY: it has no precondition.
        unsafe { (self.skprof_is_enabled)() != 0 }
    }

    pub fn set_rank(&self, rank: u32) -> Result<(), Error> {
        // SAFETY: it has no precondition.
        self.outcome(unsafe { (self.skprof_set_rank)(rank) })
    }

    pub fn output_dir(&self) -> Option<PathBuf> {
        let mut text = ptr::null_mut();
        // SAFETY: on success `text` is a C string, which is copied before it is given back.
        unsafe {
            self.outcome((self.skprof_output_dir)(&mut text)).ok()?;
            let path = OsStr::from_bytes(CStr::from_ptr(text).to_bytes()).into();
            (self.skprof_free)(text.cast());
            Some(path)
        }
    }

    pub fn stats(&self) -> Stats {
        let mut fields = [0; 9];
        // SAFETY: it writes no more than the size that it is given.
        unsafe { (self.skprof_get_stats)(&mut fields, size_of_val(&fields)) };
        Stats {
            devices: fields[0],
            records: fields[1],
            lost_records: fields[2],
            uncounted_gaps: fields[3],
            full_slots: fields[4],
            bytes_written: fields[5],
            unrecorded_superkernels: fields[6],
            dropped_host_events: fields[7],
            unbalanced_ranges: fields[8],
        }
    }

    /// Sends the preload's lines to this copy's logger, or to standard error again.
    pub fn log_through_this_copy(&self, through: bool) -> Result<(), Error> {
        unsafe extern "C" fn log(level: c_int, line: *const c_char, _: *mut c_void) {
            let level = match level {
                1 => LogLevel::Info,
                2 => LogLevel::Warning,
                _ => LogLevel::Error,
            };
            // SAFETY: the preload lends a C string.
            let line = unsafe { CStr::from_ptr(line) }.to_string_lossy();
            let _ = std::panic::catch_unwind(|| process().log().0(level, &line));
        }
        crate::os::stay_loaded();
        let callback = through.then_some(log as LogCallback);
        // SAFETY: the callback may be called from any thread, and its code stays loaded.
        self.outcome(unsafe { (self.skprof_set_log_callback)(callback, ptr::null_mut()) })
    }

    /// Registers a superkernel that this copy has registered, and has the preload enable it.
    pub fn register(
        &self,
        model_id: &[u8],
        scope_id: u16,
        name: &[u8],
        nodes: &[Node],
        args: Option<&mut [u8]>,
    ) -> Result<(), Error> {
        let names: Vec<_> = nodes.iter().map(|node| node.name.map(Name::new)).collect();
        let convert = |(node, name): (&Node, &Option<Name>)| CNode {
            name: name.as_ref().map_or(ptr::null(), Name::as_c_ptr),
            num_blocks: node.num_blocks,
            kernel_type: node.kernel_type.map_or(0, |kind| kind as u32),
            stream_id: node.stream_id.unwrap_or(0),
            has_stream_id: node.stream_id.is_some().into(),
            shape_blob: node.shape_blob.as_ptr(),
            shape_blob_size: node.shape_blob.len(),
            reserved: [0; 4],
        };
        let nodes: Vec<_> = nodes.iter().zip(&names).map(convert).collect();
        let args = args.unwrap_or_default();
        let our_identity = DeviceArgs::new(args).map(|args| args.identity());
        let address = if args.is_empty() { ptr::null_mut() } else { args.as_mut_ptr() };
        // SAFETY: each pointer is to a value that outlives the call, with the length given.
        let status = unsafe {
            (self.skprof_register_superkernel)(
                Name::new(model_id).as_c_ptr(),
                scope_id,
                Name::new(name).as_c_ptr(),
                nodes.as_ptr(),
                nodes.len(),
                address,
                args.len(),
            )
        };
        // An exception handler looks the word up in this copy's table, not in the preload's.
        if let Ok(identity) = our_identity
            && let Ok(mut args) = DeviceArgs::new(args)
        {
            args.patch(identity, args.config());
        }
        self.outcome(status)
    }
}

/// Host events. Each function takes any C string, and cannot fail.
impl Preload {
    pub fn is_recording_host(&self) -> bool {
        // SAFETY: it has no precondition.
        unsafe { (self.skprof_preload_is_recording)() != 0 }
    }

    fn with_name(&self, name: &[u8], call: impl FnOnce(*const c_char)) {
        if self.is_recording_host() {
            call(Name::new(name).as_c_ptr());
        }
    }

    pub fn range_push(&self, name: &[u8]) {
        // SAFETY: the name is a C string.
        self.with_name(name, |name| unsafe { (self.skprof_range_push)(name) });
    }

    pub fn range_pop(&self) {
        // SAFETY: it has no precondition.
        unsafe { (self.skprof_range_pop)() };
    }

    pub fn mark(&self, name: &[u8]) {
        // SAFETY: the name is a C string.
        self.with_name(name, |name| unsafe { (self.skprof_mark)(name) });
    }

    pub fn counter(&self, name: &[u8], value: f64) {
        // SAFETY: the name is a C string.
        self.with_name(name, |name| unsafe { (self.skprof_counter)(name, value) });
    }

    pub fn graph_launch(&self, model_id: &[u8], device: i32) {
        // SAFETY: the id is a C string.
        self.with_name(model_id, |id| unsafe { (self.skprof_graph_launch)(id, device) });
    }

    pub fn name_thread(&self, name: &[u8]) {
        // SAFETY: the name is a C string.
        unsafe { (self.skprof_name_thread)(Name::new(name).as_c_ptr()) };
    }
}
