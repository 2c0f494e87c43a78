//! The functions that the application calls as it runs. Each becomes a span on its thread.
#![allow(unsafe_code, reason = "C functions")]
#![allow(non_snake_case, reason = "CANN's names")]

use super::calls::{self, Described};
use super::forward::real;
use super::{compile, guarded, models};
use crate::api::{GATE, process};
use crate::device::{Ending, Handle};

/// A pointer that is only passed on.
type Pointer = *mut std::ffi::c_void;

/// Defines functions that are timed, each with what its span shows.
macro_rules! spans {
    ($($name:ident($($parameter:ident: $type:ty),*) => $described:expr;)+) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $name($($parameter: $type),*) -> i32 {
            let real = real!($name($($parameter: $type),*));
            if !GATE.wants_calls() {
                return real($($parameter),*);
            }
            calls::timed(stringify!($name), $described, || real($($parameter),*))
        }
    )+};
}

spans! {
    aclrtSynchronizeStream(stream: Handle) => Described::on(stream);
    aclrtSynchronizeStreamWithTimeout(stream: Handle, timeout: i32) => Described::on(stream);
    aclrtSynchronizeDevice() => Described::default();
    aclrtSynchronizeDeviceWithTimeout(timeout: i32) => Described::default();
    aclrtSynchronizeEvent(event: Handle) => Described::default();
    aclrtSynchronizeEventWithTimeout(event: Handle, timeout: i32) => Described::default();

    aclrtMemcpy(to: Pointer, room: usize, from: Pointer, bytes: usize, kind: u32)
        => Described::default().copy(bytes, kind);
    aclrtMemcpyAsync(to: Pointer, room: usize, from: Pointer, bytes: usize, kind: u32, stream: Handle)
        => Described::on(stream).copy(bytes, kind);
    aclrtMemcpyAsyncWithCondition(
        to: Pointer, room: usize, from: Pointer, bytes: usize, kind: u32, stream: Handle
    ) => Described::on(stream).copy(bytes, kind);

    aclrtLaunchKernel(function: Handle, blocks: u32, args: Pointer, bytes: usize, stream: Handle)
        => Described::on(stream).launch(blocks, Some(bytes));
    aclrtLaunchKernelV2(
        function: Handle, blocks: u32, args: Pointer, bytes: usize, config: Pointer, stream: Handle
    ) => Described::on(stream).launch(blocks, Some(bytes));
    aclrtLaunchKernelWithConfig(
        function: Handle, blocks: u32, stream: Handle, config: Pointer, args: Handle, reserved: Pointer
    ) => Described::on(stream).launch(blocks, None);
    aclrtLaunchKernelWithHostArgs(
        function: Handle, blocks: u32, stream: Handle, config: Pointer, args: Pointer, bytes: usize,
        placeholders: Pointer, placeholder_count: usize
    ) => Described::on(stream).launch(blocks, Some(bytes));
    aclrtLaunchKernelWithArgsArray(
        function: Handle, blocks: u32, stream: Handle, config: Pointer, args: Pointer
    ) => Described::on(stream).launch(blocks, None);

    aclmdlRICaptureBegin(stream: Handle, mode: u32) => Described::on(stream);
    aclmdlRICaptureEnd(stream: Handle, model: Pointer) => Described::on(stream);
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclmdlRIExecuteAsync(model: Handle, stream: Handle) -> i32 {
    let execute = real!(aclmdlRIExecuteAsync(model: Handle, stream: Handle));
    calls::replay("aclmdlRIExecuteAsync", model, Described::on(stream), || execute(model, stream))
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclmdlRIExecute(model: Handle, timeout: i32) -> i32 {
    let execute = real!(aclmdlRIExecute(model: Handle, timeout: i32));
    calls::replay("aclmdlRIExecute", model, Described::default(), || execute(model, timeout))
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclmdlRIDestroy(model: Handle) -> i32 {
    let destroy = real!(aclmdlRIDestroy(model: Handle));
    // First, since another thread's new model may get the handle at once.
    guarded(|| {
        compile::finish(model);
        models::forget(model);
    });
    if !GATE.wants_calls() {
        return destroy(model);
    }
    calls::timed("aclmdlRIDestroy", Described::default(), || destroy(model))
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclrtDestroyStream(stream: Handle) -> i32 {
    calls::forget_stream_ids();
    real!(aclrtDestroyStream(stream: Handle))(stream)
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclrtDestroyStreamForce(stream: Handle) -> i32 {
    calls::forget_stream_ids();
    real!(aclrtDestroyStreamForce(stream: Handle))(stream)
}

/// This may close the device, and the runtime has no callback for it.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn aclrtDestroyContext(context: Handle) -> i32 {
    let destroy = real!(aclrtDestroyContext(context: Handle));
    let drained = guarded(|| {
        let recorder = process().recorder()?;
        let devices = recorder.devices_of_context(context);
        for &device in &devices {
            recorder.before_context_ends(device, Ending::Destroy(context));
        }
        Some((recorder, devices))
    });
    let status = destroy(context);
    calls::forget_stream_ids();
    let Some((recorder, devices)) = drained else { return status };
    for device in devices {
        guarded(|| match status {
            0 => recorder.after_context_ended(device, Ending::Destroy(context)),
            _ => recorder.context_lives_on(device, context),
        });
    }
    status
}
