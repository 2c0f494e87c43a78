//! Copies on a stream.

use std::ptr;

use skprof_sim::{AclResult, code};

use crate::driver::with_driver;
use crate::tasks::Work;
use crate::{bytes_at, kernel, machine, status};

pub const HOST_TO_DEVICE: u32 = 1;
pub const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;
const FIXED_COST_NS: u64 = 2_000;
const BYTES_PER_NS: u64 = 20;

/// A copy whose host side, if it has one, the application keeps alive while it can run.
#[derive(Clone, Copy)]
pub struct Transfer {
    to: usize,
    from: usize,
    count: usize,
    kind: u32,
}

impl Transfer {
    /// Copies, and gives the time that it takes.
    pub fn run(self) -> AclResult<u64> {
        let bytes = if self.kind == HOST_TO_DEVICE {
            // SAFETY: the application lends `count` bytes there.
            unsafe { bytes_at(ptr::with_exposed_provenance(self.from), self.count) }.to_vec()
        } else {
            machine().with_memory(self.from as u64, self.count, |memory| memory.to_vec())?
        };
        if self.kind == DEVICE_TO_HOST {
            let to = ptr::with_exposed_provenance_mut(self.to);
            // SAFETY: the application lends `count` bytes there.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(to, self.count) };
        } else {
            kernel::store(self.to as u64, bytes.as_slice())?;
        }
        Ok(FIXED_COST_NS + self.count as u64 / BYTES_PER_NS)
    }
}

fn submit(transfer: Transfer, max_count: usize, stream: u64) -> AclResult {
    let known = matches!(transfer.kind, HOST_TO_DEVICE | DEVICE_TO_HOST | DEVICE_TO_DEVICE);
    if !known || transfer.count > max_count || transfer.to == 0 || transfer.from == 0 {
        return Err(code::BAD_PARAMETER);
    }
    with_driver(|driver| {
        let stream = driver.stream(stream)?;
        if let Some(capture) = stream.capture {
            return driver.add_task(capture, Work::Copy(transfer)).map(drop);
        }
        stream.busy_until_ns = Some(stream.next_start_ns() + transfer.run()?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtMemcpyAsync(
    to: usize,
    max_count: usize,
    from: usize,
    count: usize,
    kind: u32,
    stream: u64,
) -> i32 {
    status(submit(Transfer { to, from, count, kind }, max_count, stream))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtMemcpyAsyncWithCondition(
    to: usize,
    max_count: usize,
    from: usize,
    count: usize,
    kind: u32,
    stream: u64,
) -> i32 {
    status(submit(Transfer { to, from, count, kind }, max_count, stream))
}
