//! What the host and a superkernel agree on: layouts in device memory, chips and write protocols.
//!
//! The layouts are those of CANN 9.1.0 and later. This crate is a part of skprof and changes with
//! it; the stable interfaces are the `skprof` crate and the C and C++ headers.
//!
//! ```
//! use skprof_kernel_abi::{Chip, CoreKind, stock};
//!
//! let chip = Chip::from_soc("Ascend910B3").unwrap();
//! assert_eq!((chip.slots(), chip.core_kind(25)), (75, Some(CoreKind::Vector)));
//! assert_eq!(stock::capacity(64 * 1024), 1638);
//! ```
#![no_std]
#![forbid(unsafe_code)]

#[cfg(not(target_endian = "little"))]
compile_error!("device structures are read in place, which needs a little-endian host");

mod args;
mod chip;
mod identity;
pub mod queue;
pub mod ring;
pub mod stock;

pub use args::{ArgsError, ArgsHeader, DeviceArgs, EventConfig};
pub use chip::{Chip, CoreKind};
pub use identity::{RECORD_TAG, identity_word, tagged_model};

/// Fails the build unless a structure has this size and these field offsets.
macro_rules! assert_layout {
    ($type:ty, $size:expr, $($field:ident @ $offset:expr),+) => {
        const _: () = {
            assert!(size_of::<$type>() == $size);
            $(assert!(core::mem::offset_of!($type, $field) == $offset);)+
        };
    };
}
pub(crate) use assert_layout;
