//! What every simulated kernel computes.

use skprof_sim::{AclResult, code};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::functions::{Body, Function};
use crate::machine;

/// `standin_kernel_args`: three device addresses of a word each, and a number.
#[derive(FromBytes)]
#[repr(C)]
pub struct KernelArgs {
    left: u64,
    right: u64,
    result: u64,
    constant: u64,
}

/// Scrambles two words into one. It neither commutes nor associates, so results show the order.
pub fn mix(state: u64, word: u64) -> u64 {
    let product = (state.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 29
}

/// Reads device memory as a kernel does. An address outside any allocation is a violation.
pub fn load<T: FromBytes>(address: u64) -> AclResult<T> {
    let read = |bytes: &mut [u8]| T::read_from_bytes(bytes).expect("the size is the type's");
    machine().with_memory(address, size_of::<T>(), read)
}

pub fn store<T: IntoBytes + Immutable + ?Sized>(address: u64, value: &T) -> AclResult {
    let bytes = value.as_bytes();
    machine().with_memory(address, bytes.len(), |memory| memory.copy_from_slice(bytes))
}

/// How long an application's kernel takes. An entry is not one.
pub fn duration_ns(function: &Function) -> AclResult<u64> {
    match function.body {
        Body::Kernel { duration_ns, .. } => Ok(duration_ns),
        Body::Entry { .. } => Err(code::BAD_PARAMETER),
    }
}

/// Does the kernel's arithmetic on the words that its device args name.
pub fn compute(function: &Function, args_address: u64) -> AclResult {
    if duration_ns(function)? == 0 {
        return Ok(());
    }
    let args: KernelArgs = load(args_address)?;
    let name = function.name.to_bytes().iter().map(|&byte| u64::from(byte));
    let operands = [load(args.left)?, load(args.right)?, args.constant];
    store(args.result, &name.chain(operands).fold(0, mix))
}
