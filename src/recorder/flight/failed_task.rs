//! Finds out which superkernel a failed task was.

use skprof_formats::data::{ModelIndex, ScopeId, SuperkernelKey};
use skprof_kernel_abi::DeviceArgs;
use zerocopy::IntoBytes;

use crate::device::{ArgsPlace, Buffer, Thread};

/// Far more than the args of a superkernel that holds a whole model.
const MOST_ARGS_BYTES: usize = 16 << 20;

/// The superkernel whose device args are there, if they can be read and name this buffer.
///
/// Their identity word would not do: under the preload it has CANN's index for the model.
pub fn superkernel_with_args(buffer: &Buffer, args: ArgsPlace) -> Option<SuperkernelKey> {
    if args.bytes > MOST_ARGS_BYTES {
        return None;
    }
    // In words, for the alignment that device memory has.
    let mut words = vec![0u64; args.bytes.div_ceil(size_of::<u64>())];
    let bytes = &mut words.as_mut_bytes()[..args.bytes];
    buffer.enter(Thread::Ours).ok()?.read_at(args.address, bytes).ok()?;
    let config = DeviceArgs::new(bytes).ok()?.config();
    let key =
        SuperkernelKey { model: ModelIndex(config.model as u16), sk_id: ScopeId(config.sk_id) };
    (config.buffer == buffer.address).then_some(key)
}
