//! The ways to launch a kernel, which differ in where its args are.

use std::ffi::c_void;

use skprof_sim::{AclResult, code};
use zerocopy::IntoBytes;

use crate::driver::with_driver;
use crate::kernel::{self, KernelArgs};
use crate::tasks::{Launch, Work};
use crate::{bytes_at, machine, status};

enum Args<'a> {
    Device { address: u64, size: usize },
    Host(&'a [u8]),
}

fn launch(function: u64, blocks: u32, args: Args, stream: u64) -> AclResult {
    if blocks == 0 || matches!(args, Args::Host([]) | Args::Device { address: 0, .. }) {
        return Err(code::BAD_PARAMETER);
    }
    with_driver(|driver| {
        let duration_ns = kernel::duration_ns(driver.functions.get(function)?)?;
        let stream = driver.stream(stream)?;
        let (args_address, args_size, placed) = match args {
            Args::Device { address, size } => (address, size, None),
            Args::Host(bytes) => {
                let address = machine().place(stream.device, None, bytes);
                (address, bytes.len(), Some(address))
            }
        };
        if let Some(capture) = stream.capture {
            driver.models.get_mut(capture.model)?.placed.extend(placed);
            let launch = Launch { function, blocks, args_address, args_size };
            return driver.add_task(capture, Work::Kernel(launch)).map(drop);
        }
        stream.busy_until_ns = Some(stream.next_start_ns() + duration_ns);
        let computed = kernel::compute(driver.functions.get(function)?, args_address);
        if let Some(address) = placed {
            machine().free_placed(address);
        }
        computed
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtLaunchKernel(
    function: u64,
    blocks: u32,
    address: u64,
    size: usize,
    stream: u64,
) -> i32 {
    status(launch(function, blocks, Args::Device { address, size }, stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtLaunchKernelV2(
    function: u64,
    blocks: u32,
    address: u64,
    size: usize,
    _config: *const c_void,
    stream: u64,
) -> i32 {
    status(launch(function, blocks, Args::Device { address, size }, stream))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtLaunchKernelWithConfig(
    function: u64,
    blocks: u32,
    stream: u64,
    _config: *const c_void,
    args_handle: *const u8,
    _reserved: *const c_void,
) -> i32 {
    // SAFETY: here an args handle is the address of the args.
    let args = unsafe { bytes_at(args_handle, size_of::<KernelArgs>()) };
    status(launch(function, blocks, Args::Host(args), stream))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtLaunchKernelWithHostArgs(
    function: u64,
    blocks: u32,
    stream: u64,
    _config: *const c_void,
    args: *const u8,
    size: usize,
    placeholders: *const c_void,
    placeholder_count: usize,
) -> i32 {
    // These two come on the stack, where a wrapper with a wrong signature would garble them.
    if !placeholders.is_null() || placeholder_count != 0 {
        return code::UNSUPPORTED;
    }
    // SAFETY: the caller lends that many bytes.
    let args = unsafe { bytes_at(args, size) };
    status(launch(function, blocks, Args::Host(args), stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtLaunchKernelWithArgsArray(
    function: u64,
    blocks: u32,
    stream: u64,
    _config: *const c_void,
    args: Option<&[&u64; 4]>,
) -> i32 {
    let Some(args) = args else { return code::BAD_PARAMETER };
    let words = args.map(|word| *word);
    status(launch(function, blocks, Args::Host(words.as_bytes()), stream))
}
