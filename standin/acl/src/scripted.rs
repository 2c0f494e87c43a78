//! Models that are dictated with their ids, handles and addresses, so that calls noted from the
//! real compiler can be played against them. They can be read and rewritten, but not run.

use std::ffi::{CStr, c_char};

use crate::driver::with_driver;
use crate::models::Phase;
use crate::streams::Capture;
use crate::tasks::{TaskParams, Work};
use crate::{answer, bytes_at, machine};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_script_model(id: u32, model: *mut u64) -> i32 {
    let made = with_driver(|driver| {
        let model = driver.add_model(machine().current_device()?, Phase::Ready);
        driver.models.get_mut(model)?.id = id;
        Ok(model)
    });
    // SAFETY: the caller's.
    unsafe { answer(model, made) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_script_stream(model: u64, id: i32, stream: *mut u64) -> i32 {
    let made = with_driver(|driver| {
        let stream = driver.add_stream(driver.models.get(model)?.device);
        driver.streams.get_mut(stream)?.id = id;
        driver.models.get_mut(model)?.streams.push(stream);
        Ok(stream)
    });
    // SAFETY: the caller's.
    unsafe { answer(stream, made) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_script_task(
    model: u64,
    stream: u64,
    seq: u32,
    params: &TaskParams,
    function_name: *const c_char,
    args: *const u8,
    task: *mut u64,
) -> i32 {
    let made = with_driver(|driver| {
        let work = params.work()?;
        if let Work::Kernel(launch) = work {
            // SAFETY: for a kernel the caller gives a C string.
            let name = unsafe { CStr::from_ptr(function_name) };
            // SAFETY: and args of the size in `params`.
            let args = unsafe { bytes_at(args, launch.args_size) };
            driver.functions.adopt(launch.function, name);
            let model = driver.models.get_mut(model)?;
            model.placed.push(machine().place(model.device, Some(launch.args_address), args));
        }
        let handle = driver.add_task(Capture { model, into: stream }, work)?;
        let task = driver.tasks.get_mut(handle)?;
        task.seq = seq;
        // SAFETY: the caller's.
        task.shapes = unsafe { params.copy_shapes() };
        Ok(handle)
    });
    // SAFETY: the caller's.
    unsafe { answer(task, made) }
}
