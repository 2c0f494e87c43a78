//! The real ACL runtime as a [`Driver`], and its callbacks.
#![allow(unsafe_code, reason = "calls to CANN")]

use std::ffi::{CStr, c_void};
use std::panic::catch_unwind;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use skprof_acl_sys::{self as sys, Library, Symbols};

use super::{Context, DeviceError, DeviceResult, Driver, functions};

/// Calls an ACL function. One that the library lacks is "unsupported".
macro_rules! call {
    ($self:ident.$function:ident($($argument:expr),*)) => {{
        let code = match $self.library.symbols.$function {
            // SAFETY: the signature is CANN's. Each host pointer below is to a live value or slice
            // of the length given with it; the runtime checks device addresses and handles.
            Ok(function) => unsafe { function($($argument),*) },
            Err(_) => skprof_acl_sys::ERROR_UNSUPPORTED,
        };
        if code == 0 { Ok(()) } else { Err(DeviceError { call: stringify!($function), code }) }
    }};
}
#[cfg(skprof_preload)]
pub(super) use call;

/// The loaded runtime.
pub struct Acl {
    pub(super) library: Library,
    /// The driver's library. The runtime links it, so the runtime's handle may find it too.
    hal: &'static Symbols,
    has_state_callback: AtomicBool,
}

/// What to do as devices and the runtime come and go. Callbacks cannot be removed in
/// every version, so they carry no state.
pub trait DeviceLife {
    /// A closed device is about to be opened.
    fn before_open(device: i32);
    /// A device's default context is about to end. Only the calling thread can still use it.
    fn before_reset(device: i32);
    /// It has ended. The device is closed, unless it has an explicit context.
    fn after_reset(device: i32);
    /// `aclFinalize` is at its last step.
    fn at_finalize();
}

pub(super) fn handle(value: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(value as usize)
}

impl Acl {
    /// Opens the runtime, or says why it cannot and what to do.
    pub fn load() -> Result<Self, String> {
        let library = Library::open(sys::ACL).map_err(|error| {
            format!("cannot load the ACL runtime: {error}; source CANN's set_env.sh")
        })?;
        let hal = Library::open(sys::HAL).map_or(library.symbols, |hal| hal.symbols);
        let acl = Self { library, hal, has_state_callback: false.into() };
        match acl.functions().find(|&(_, found, cost)| !found && cost.is_none()) {
            Some((function, ..)) => {
                Err(format!("{} has no {function}; use CANN 9.1.0 or later", acl.path().display()))
            }
            None => Ok(acl),
        }
    }

    /// The name or path that opened the library.
    pub fn path(&self) -> &std::path::Path {
        &self.library.path
    }

    /// Each function, whether it was found, and what is lost without it if it is optional.
    pub fn functions(
        &self,
    ) -> impl Iterator<Item = (&'static str, bool, Option<&'static str>)> + use<> {
        let runtime = functions!(self.library.symbols;
            aclrtGetDevice: None,
            aclrtGetCurrentContext: None,
            aclrtSetCurrentContext: None,
            aclrtMalloc: None,
            aclrtMemset: None,
            aclrtMemcpy: None,
            aclrtFree: Some("a buffer whose set-up fails is not freed"),
            aclrtCreateContext: Some("the last records of a destroyed context may be lost"),
            aclrtDestroyContext: Some("the last records of a destroyed context may be lost"),
            aclrtGetPrimaryCtxState: Some("the last records of a destroyed context may be lost"),
            aclrtMemcpy2d: Some("slot headers are copied one by one"),
            aclmdlRICaptureThreadExchangeMode: Some("nothing is read while a graph is captured"),
            aclrtGetSocName: Some("the chip is known only by its architecture number"),
            aclrtGetDeviceInfo: Some("the chip is known only by its name"),
            aclrtGetLogicDevIdByUserDevId: Some("a profiler run covers every device"),
            aclrtRegDeviceStateCallback: Some("skprof_shutdown must be called before a device is reset"),
            aclFinalizeCallbackRegister: Some("skprof_shutdown must be called before aclFinalize")
        );
        runtime
            .into_iter()
            .chain(functions!(self.hal; halGetDeviceInfo: Some("captures have no clock anchors")))
    }

    /// Registers both callbacks, and returns the failures.
    pub fn follow_devices<T: DeviceLife>(&self) -> Vec<DeviceError> {
        extern "C" fn state<T: DeviceLife>(device: i32, state: u32, _: *mut c_void) {
            let _ = catch_unwind(|| match state {
                sys::DEVICE_SET_PRE => T::before_open(device),
                sys::DEVICE_RESET_PRE => T::before_reset(device),
                sys::DEVICE_RESET_POST => T::after_reset(device),
                _ => {}
            });
        }
        extern "C" fn finalize<T: DeviceLife>(_: *mut c_void) -> i32 {
            let _ = catch_unwind(T::at_finalize);
            // Anything else would fail the application's aclFinalize.
            0
        }
        let reset = call!(self.aclrtRegDeviceStateCallback(
            c"skprof".as_ptr(),
            Some(state::<T>),
            ptr::null_mut()
        ));
        self.has_state_callback.store(reset.is_ok(), Relaxed);
        let finalized = call!(self.aclFinalizeCallbackRegister(
            sys::CALLBACK_OTHER,
            Some(finalize::<T>),
            ptr::null_mut()
        ));
        reset.err().into_iter().chain(finalized.err()).collect()
    }
}

impl Driver for Acl {
    fn current_device(&self) -> DeviceResult<i32> {
        let mut device = 0;
        call!(self.aclrtGetDevice(&mut device)).map(|()| device)
    }

    fn current_context(&self) -> DeviceResult<Context> {
        let mut context = ptr::null_mut();
        call!(self.aclrtGetCurrentContext(&mut context))
            .map(|()| context.expose_provenance() as Context)
    }

    fn set_context(&self, context: Context) -> DeviceResult {
        call!(self.aclrtSetCurrentContext(handle(context)))
    }

    fn create_context(&self, device: i32) -> DeviceResult<Context> {
        let mut context = ptr::null_mut();
        call!(self.aclrtCreateContext(&mut context, device))
            .map(|()| context.expose_provenance() as Context)
    }

    fn destroy_context(&self, context: Context) -> DeviceResult {
        call!(self.aclrtDestroyContext(handle(context)))
    }

    fn default_context_is_active(&self, device: i32) -> Option<bool> {
        let mut flags = 0;
        let mut active = 0;
        call!(self.aclrtGetPrimaryCtxState(device, &mut flags, &mut active)).ok()?;
        Some(active != 0)
    }

    fn reports_device_states(&self) -> bool {
        self.has_state_callback.load(Relaxed)
    }

    fn exchange_capture_mode(&self, mut mode: u32) -> DeviceResult<u32> {
        call!(self.aclmdlRICaptureThreadExchangeMode(&mut mode)).map(|()| mode)
    }

    fn soc_name(&self) -> String {
        let Ok(function) = self.library.symbols.aclrtGetSocName else { return String::new() };
        // SAFETY: it returns null or a string that the library keeps.
        unsafe {
            function()
                .as_ref()
                .map(|name| CStr::from_ptr(name).to_string_lossy().into_owned())
                .unwrap_or_default()
        }
    }

    fn arch(&self, device: i32) -> Option<u16> {
        let mut value = 0;
        call!(self.aclrtGetDeviceInfo(device as u32, sys::ATTRIBUTE_NPU_ARCH, &mut value)).ok()?;
        value.try_into().ok()
    }

    fn logical_id(&self, device: i32) -> Option<i32> {
        let mut logical = 0;
        call!(self.aclrtGetLogicDevIdByUserDevId(device, &mut logical)).ok().map(|()| logical)
    }

    fn counter_ticks(&self, logical_id: i32) -> Option<u64> {
        let (function, (module, info)) =
            (self.hal.halGetDeviceInfo.as_ref().ok()?, sys::HAL_SYSTEM_COUNTER);
        let mut ticks = 0;
        // SAFETY: the signature is the driver's, and `ticks` is valid for writing.
        let code = unsafe { function(logical_id as u32, module, info, &mut ticks) };
        (code == 0 && ticks > 0).then_some(ticks as u64)
    }

    fn malloc(&self, len: usize) -> DeviceResult<u64> {
        let mut address = ptr::null_mut();
        call!(self.aclrtMalloc(&mut address, len, sys::MALLOC_HUGE_FIRST))
            .map(|()| address.expose_provenance() as u64)
    }

    fn free(&self, address: u64) -> DeviceResult {
        call!(self.aclrtFree(handle(address)))
    }

    fn zero(&self, address: u64, len: usize) -> DeviceResult {
        call!(self.aclrtMemset(handle(address), len, 0, len))
    }

    fn write(&self, address: u64, bytes: &[u8]) -> DeviceResult {
        call!(self.aclrtMemcpy(
            handle(address),
            bytes.len(),
            bytes.as_ptr().cast(),
            bytes.len(),
            sys::HOST_TO_DEVICE
        ))
    }

    fn read(&self, address: u64, into: &mut [u8]) -> DeviceResult {
        let len = into.len();
        call!(self.aclrtMemcpy(
            into.as_mut_ptr().cast(),
            len,
            handle(address),
            len,
            sys::DEVICE_TO_HOST
        ))
    }

    fn read_rows(&self, address: u64, pitch: usize, width: usize, into: &mut [u8]) -> DeviceResult {
        let rows = into.len() / width;
        call!(self.aclrtMemcpy2d(
            into.as_mut_ptr().cast(),
            width,
            handle(address),
            pitch,
            width,
            rows,
            sys::DEVICE_TO_HOST
        ))
    }
}
