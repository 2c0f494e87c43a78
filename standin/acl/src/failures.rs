//! `STANDIN_FAIL`: functions that fail for every caller that has not asked to be spared.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use skprof_sim::{AclResult, code};

use crate::fail;

const CAN_FAIL: [&str; 12] = [
    "aclmdlRIDestroyRegisterCallback",
    "aclmdlRIGetStreams",
    "aclmdlRIGetTasksByStream",
    "aclmdlRITaskGetParams",
    "aclmdlRITaskGetSeqId",
    "aclmdlRITaskGetType",
    "aclrtGetFunctionName",
    "aclrtMalloc",
    "aclrtMemcpy",
    "aclrtMemcpy2d",
    "aclrtMemset",
    "aclrtStreamGetId",
];

static FAILING: LazyLock<Vec<&str>> = LazyLock::new(|| {
    // A test whose fault was misspelt would pass for the wrong reason.
    let known = |name| match CAN_FAIL.into_iter().find(|&known| known == name) {
        Some(known) => known,
        None => fail(&format!("STANDIN_FAIL names {name}, which cannot be made to fail")),
    };
    let names = std::env::var("STANDIN_FAIL").unwrap_or_default();
    names.split(',').filter(|name| !name.is_empty()).map(known).collect()
});

thread_local!(static SPARED: Cell<Option<&'static str>> = const { Cell::new(None) });

/// Whether this call of `function` may go on.
pub fn admit(function: &str) -> AclResult {
    if !FAILING.contains(&function) {
        return Ok(());
    }
    if SPARED.get() == Some(function) {
        SPARED.set(None);
        return Ok(());
    }
    Err(if function == "aclrtMalloc" { code::OUT_OF_MEMORY } else { code::DRIVER })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn standin_spare_next(function: *const c_char) {
    // SAFETY: the caller gives a C string.
    let function = unsafe { CStr::from_ptr(function) }.to_bytes();
    SPARED.set(FAILING.iter().copied().find(|name| name.as_bytes() == function));
}
