//! Raw bindings to the few CANN functions that skprof calls.
//!
//! Nothing is linked. [`Library::open`] finds a library at run time and looks up every symbol in
//! it, so one build runs with or without CANN and a missing symbol is a value to test for.
//!
//! ```
//! use skprof_acl_sys::Library;
//!
//! match Library::open(skprof_acl_sys::ACL) {
//!     Ok(acl) => println!("2D copies: {}", acl.symbols.aclrtMemcpy2d.is_ok()),
//!     Err(error) => println!("{error}"),
//! }
//! ```
//!
//! This crate is a part of skprof and has no stable interface.
#![allow(unsafe_code, reason = "loading CANN")]

use std::error::Error;
use std::fmt;
use std::path::PathBuf;

#[allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated code")]
mod bindings {
    #[cfg(not(feature = "bindgen"))]
    include!("bindings.rs");
    #[cfg(feature = "bindgen")]
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}
pub mod exception;
pub mod task;

pub use bindings::{MsprofCommandHandle, Symbols};

const _: () = assert!(size_of::<MsprofCommandHandle>() == 5424);
const _: () = assert!(std::mem::offset_of!(MsprofCommandHandle, type_) == 280);

/// The ACL runtime, and its older name.
pub const ACL: &[&str] = &["libacl_rt.so", "libascendcl.so"];
/// The profiler's entry points.
pub const MSPROF: &[&str] = &["libprofapi.so"];
/// The driver.
pub const HAL: &[&str] = &["libascend_hal.so"];

/// `aclrtMemcpyKind`.
pub const HOST_TO_DEVICE: u32 = 1;
/// `aclrtMemcpyKind`.
pub const DEVICE_TO_HOST: u32 = 2;
/// `aclrtMemMallocPolicy`.
pub const MALLOC_HUGE_FIRST: u32 = 0;
/// `aclmdlRICaptureMode`.
pub const CAPTURE_RELAXED: u32 = 2;
/// `aclrtDeviceState`.
pub const DEVICE_SET_PRE: u32 = 0;
/// `aclrtDeviceState`.
pub const DEVICE_RESET_PRE: u32 = 2;
/// `aclrtDeviceState`.
pub const DEVICE_RESET_POST: u32 = 3;
/// `aclRegisterCallbackType`.
pub const CALLBACK_OTHER: u32 = 0xFFFF;
/// `aclrtDevAttr`.
pub const ATTRIBUTE_NPU_ARCH: u32 = 601;
/// `aclError`.
pub const ERROR_UNSUPPORTED: i32 = 207_000;
/// The `module` and `info` of `halGetDeviceInfo` that read the device's counter.
pub const HAL_SYSTEM_COUNTER: (i32, i32) = (0, 13);
/// The profiler module `ASCENDCKERNEL`.
pub const MSPROF_MODULE: u32 = 69;
/// The callback type whose data is an [`MsprofCommandHandle`].
pub const MSPROF_SWITCH: u32 = 1;

/// An open library. It is never closed, since it holds callbacks into us and runs threads.
pub struct Library {
    /// The name or path that opened it.
    pub path: PathBuf,
    /// Every function of `cann.h`; those of other libraries are errors.
    pub symbols: &'static Symbols,
}

/// No candidate could be opened. Holds what the loader said of each.
#[derive(Debug)]
pub struct NotFound(Vec<String>);

impl fmt::Display for NotFound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "looked in LD_LIBRARY_PATH, the system's library folders and $ASCEND_HOME_PATH/lib64 ({})",
            self.0.join("; ")
        )
    }
}

impl Error for NotFound {}

impl Library {
    /// Opens the first of `names` that the loader finds, or else that `$ASCEND_HOME_PATH` has.
    pub fn open(names: &[&str]) -> Result<Self, NotFound> {
        let home =
            std::env::var_os("ASCEND_HOME_PATH").filter(|home| !home.is_empty()).map(PathBuf::from);
        let installed = home
            .iter()
            .flat_map(|home| names.iter().map(move |name| home.join("lib64").join(name)));
        let mut failures = Vec::new();
        for path in names.iter().map(PathBuf::from).chain(installed) {
            // SAFETY: CANN's libraries have no initialiser that minds being loaded late.
            match unsafe { Symbols::new(&path) } {
                Ok(symbols) => return Ok(Self { path, symbols: Box::leak(Box::new(symbols)) }),
                Err(error) => failures.push(error.source().unwrap_or(&error).to_string()),
            }
        }
        Err(NotFound(failures))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_library_says_where_we_looked() {
        let error =
            super::Library::open(&["libnone_a.so", "libnone_b.so"]).err().unwrap().to_string();
        assert!(
            ["LD_LIBRARY_PATH", "libnone_a.so", "libnone_b.so"]
                .iter()
                .all(|part| error.contains(part)),
            "{error}"
        );
    }

    #[cfg(all(feature = "bindgen", not(feature = "cann-headers")))]
    #[test]
    fn the_committed_bindings_match_the_header() {
        let generated = include_str!(concat!(env!("OUT_DIR"), "/bindings.rs"));
        assert!(
            generated == include_str!("bindings.rs"),
            "copy {}/bindings.rs to acl-sys/src/",
            env!("OUT_DIR")
        );
    }
}
