//! The simulator as a [`Driver`], for the demo and for tests.

use skprof_sim::{AclResult, Machine};

use super::{Context, DeviceError, DeviceResult, Driver};

fn named<T>(call: &'static str, result: AclResult<T>) -> DeviceResult<T> {
    result.map_err(|code| DeviceError { call, code })
}

impl Driver for Machine {
    fn current_device(&self) -> DeviceResult<i32> {
        named("aclrtGetDevice", self.current_device())
    }

    fn current_context(&self) -> DeviceResult<Context> {
        named("aclrtGetCurrentContext", self.current_context())
    }

    fn set_context(&self, context: Context) -> DeviceResult {
        named("aclrtSetCurrentContext", self.set_context(context))
    }

    fn create_context(&self, device: i32) -> DeviceResult<Context> {
        named("aclrtCreateContext", self.create_context(device))
    }

    fn destroy_context(&self, context: Context) -> DeviceResult {
        named("aclrtDestroyContext", self.destroy_context(context))
    }

    fn default_context_is_active(&self, device: i32) -> Option<bool> {
        Some(self.default_context_is_active(device))
    }

    fn reports_device_states(&self) -> bool {
        false
    }

    fn exchange_capture_mode(&self, mode: u32) -> DeviceResult<u32> {
        named("aclmdlRICaptureThreadExchangeMode", self.exchange_capture_mode(mode))
    }

    fn soc_name(&self) -> String {
        self.soc().into()
    }

    fn arch(&self, _: i32) -> Option<u16> {
        None
    }

    fn logical_id(&self, device: i32) -> Option<i32> {
        Some(device)
    }

    fn counter_ticks(&self, logical_id: i32) -> Option<u64> {
        self.counter_ticks(logical_id)
    }

    fn malloc(&self, len: usize) -> DeviceResult<u64> {
        named("aclrtMalloc", self.malloc(len))
    }

    fn free(&self, address: u64) -> DeviceResult {
        named("aclrtFree", self.free(address))
    }

    fn zero(&self, address: u64, len: usize) -> DeviceResult {
        named("aclrtMemset", self.memset(address, 0, len))
    }

    fn write(&self, address: u64, bytes: &[u8]) -> DeviceResult {
        named("aclrtMemcpy", self.write(address, bytes))
    }

    fn read(&self, address: u64, into: &mut [u8]) -> DeviceResult {
        named("aclrtMemcpy", self.read(address, into))
    }

    fn read_rows(&self, address: u64, pitch: usize, width: usize, into: &mut [u8]) -> DeviceResult {
        named("aclrtMemcpy2d", self.read_rows(address, pitch, width, into))
    }
}
