//! The real ACL runtime as a [`Driver`], and its teardown callbacks.

use std::ffi::{CStr, c_void};
use std::panic::catch_unwind;
use std::ptr;

use skprof_acl_sys::{self as sys, Library, Symbols};

use super::{Context, DeviceError, DeviceResult, Driver, functions};

/// Calls an ACL function. One that the library lacks is "unsupported".
macro_rules! call {
    ($self:ident.$function:ident($($argument:expr),*)) => {{
        let code = match $self.library.symbols.$function {
            // SAFETY: the signature is CANN's. Each host pointer below is to a live value or slice
            // of the length given with it; the runtime checks device addresses and handles.
            Ok(function) => unsafe { function($($argument),*) },
            Err(_) => sys::ERROR_UNSUPPORTED,
        };
        if code == 0 { Ok(()) } else { Err(DeviceError { call: stringify!($function), code }) }
    }};
}

/// The loaded runtime.
pub struct Acl {
    library: Library,
    /// The driver's library. The runtime links it, so the runtime's handle may find it too.
    hal: &'static Symbols,
}

/// What to do when the runtime goes away. The runtime gives its callbacks no way to be removed in
/// every version, so they carry no state.
pub trait Teardown {
    /// A device is about to be reset. Only the calling thread can still use it.
    fn before_reset(device: i32);
    /// `aclFinalize` is at its last step.
    fn at_finalize();
}

fn handle(value: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(value as usize)
}

impl Acl {
    /// Opens the runtime, or says why it cannot and what to do.
    pub fn load() -> Result<Self, String> {
        let library = Library::open(sys::ACL).map_err(|error| {
            format!("cannot load the ACL runtime: {error}; source CANN's set_env.sh")
        })?;
        let hal = Library::open(sys::HAL).map_or(library.symbols, |hal| hal.symbols);
        let acl = Self { library, hal };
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
    pub fn on_teardown<T: Teardown>(&self) -> Vec<DeviceError> {
        extern "C" fn state<T: Teardown>(device: i32, state: u32, _: *mut c_void) {
            if state == sys::DEVICE_RESET_PRE {
                let _ = catch_unwind(|| T::before_reset(device));
            }
        }
        extern "C" fn finalize<T: Teardown>(_: *mut c_void) -> i32 {
            let _ = catch_unwind(T::at_finalize);
            // Anything else would fail the application's aclFinalize.
            0
        }
        let reset = call!(self.aclrtRegDeviceStateCallback(
            c"skprof".as_ptr(),
            Some(state::<T>),
            ptr::null_mut()
        ));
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
