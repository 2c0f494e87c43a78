//! Access to a device: the [`Driver`] trait, its ACL and simulated backends, and the buffer.

mod acl;
mod buffer;
mod calls;
mod contexts;
mod exceptions;
#[cfg(skprof_preload)]
mod graph;
mod msprof;
#[cfg(any(test, feature = "cli"))]
mod simulated;

pub use acl::{Acl, DeviceLife};
pub use buffer::{Access, Buffer, DeviceIds, Thread};
pub use contexts::Ending;
pub use exceptions::{ArgsPlace, FailedTask, TaskFailures};
#[cfg(skprof_preload)]
pub use graph::Handle;
pub use msprof::{Listener, Msprof, ProfilerCommand, ProfilerStrings, Switch};

/// A context handle.
pub type Context = u64;
/// A device call's value or failure.
pub type DeviceResult<T = ()> = Result<T, DeviceError>;

/// A device call that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{call} failed with error {code}")]
pub struct DeviceError {
    /// The ACL function.
    pub call: &'static str,
    /// Its `aclError`.
    pub code: i32,
}

impl DeviceError {
    /// Whether the function is missing or the driver cannot do it.
    pub fn is_unsupported(&self) -> bool {
        self.code == skprof_acl_sys::ERROR_UNSUPPORTED
    }
}

/// The calls that the recorder makes. Each mirrors one ACL function.
pub trait Driver: Send + Sync {
    /// The calling thread's device.
    fn current_device(&self) -> DeviceResult<i32>;
    /// The calling thread's context.
    fn current_context(&self) -> DeviceResult<Context>;
    /// Binds a context to the calling thread. It takes no reference to the device.
    fn set_context(&self, context: Context) -> DeviceResult;
    /// Makes an explicit context, which keeps the device open, and binds it to the calling thread.
    fn create_context(&self, device: i32) -> DeviceResult<Context>;
    /// Destroys an explicit context.
    fn destroy_context(&self, context: Context) -> DeviceResult;
    /// Whether anyone has set the device and not reset it. `None` if the runtime cannot say.
    fn default_context_is_active(&self, device: i32) -> Option<bool>;
    /// Whether the recorder is told when a closed device is opened.
    fn reports_device_states(&self) -> bool;
    /// Sets the calling thread's graph capture mode and returns the old one.
    fn exchange_capture_mode(&self, mode: u32) -> DeviceResult<u32>;

    /// The SoC's name; empty if unknown.
    fn soc_name(&self) -> String;
    /// The NPU architecture number.
    fn arch(&self, device: i32) -> Option<u16>;
    /// The id by which the profiler and the driver know a device.
    fn logical_id(&self, device: i32) -> Option<i32>;
    /// The counter that kernels read.
    fn counter_ticks(&self, logical_id: i32) -> Option<u64>;

    /// Allocates device memory.
    fn malloc(&self, len: usize) -> DeviceResult<u64>;
    /// Frees it at once, whatever may be running.
    fn free(&self, address: u64) -> DeviceResult;
    /// Zeroes device memory.
    fn zero(&self, address: u64, len: usize) -> DeviceResult;
    /// Copies to the device.
    fn write(&self, address: u64, bytes: &[u8]) -> DeviceResult;
    /// Copies to the host.
    fn read(&self, address: u64, into: &mut [u8]) -> DeviceResult;
    /// Copies rows of `width` bytes, `pitch` apart on the device, to the host.
    fn read_rows(&self, address: u64, pitch: usize, width: usize, into: &mut [u8]) -> DeviceResult;
}

/// Lists functions: the name, whether it was found, and what is lost without it (`None`: all).
macro_rules! functions {
    ($symbols:expr; $($function:ident: $cost:expr),+) => {
        [$((stringify!($function), $symbols.$function.is_ok(), $cost)),+]
    };
}
use functions;
