//! The runtime's report of a failed task.
//!
//! These are declared by hand. They come from two libraries, and no release of CANN has them all in
//! its public headers. `aclrtSetExceptionInfoCallback` is not here on purpose: it has room for one
//! callback, which is the graph compiler's.

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LAZY};

/// The library below ACL, which ACL links.
const RUNTIME: &str = "libruntime.so";
/// Linux's flag to open only what is loaded already. `libloading` has no name for it.
const RTLD_NOLOAD: c_int = 4;

/// How `aclrtExceptionInfo` begins. It lasts only for the callback.
#[repr(C)]
pub struct Info {
    /// The task.
    pub task_id: u32,
    /// Its stream.
    pub stream_id: u32,
    /// The thread that submitted it.
    pub thread_id: u32,
    /// The device's user id.
    pub device_id: u32,
    /// The error.
    pub code: u32,
}
const _: () = assert!(size_of::<Info>() == 20);

/// The registers of one faulty core.
#[repr(C)]
pub struct CoreRegisters {
    /// The core.
    pub core_id: u32,
    /// 0 for Cube, 1 for Vector.
    pub core_kind: u32,
    /// Where its kernel starts.
    pub start_pc: u64,
    /// Where it was.
    pub pc: u64,
    /// Its error registers.
    pub words: [u32; 64],
}
const _: () = assert!(size_of::<CoreRegisters>() == 280);

/// What the runtime calls.
pub type Callback = unsafe extern "C" fn(*mut Info);

/// Those of the functions that the runtime has.
#[derive(Default)]
pub struct Functions {
    /// `rtRegTaskFailCallbackByModule`, which keeps a callback for each name.
    pub register_by_name: Option<unsafe extern "C" fn(*const c_char, Callback) -> i32>,
    /// `aclrtExceptionInfoCallbackRegister`, from CANN 9.2.0 on, which keeps any number.
    pub register: Option<unsafe extern "C" fn(Callback) -> i32>,
    /// `aclrtGetArgsFromExceptionInfo`: the device address and the size of a kernel's args.
    pub args: Option<unsafe extern "C" fn(*const Info, *mut *mut c_void, *mut u32) -> i32>,
    /// `rtGetExceptionRegInfo`: an array that lasts for the callback, and its length.
    pub registers:
        Option<unsafe extern "C" fn(*const Info, *mut *mut CoreRegisters, *mut u32) -> i32>,
}

impl Functions {
    /// Looks in the ACL library at `acl`, and in the one below it, if they are loaded.
    pub fn find(acl: &Path) -> Self {
        let mut found = Self::default();
        for path in [acl, RUNTIME.as_ref()] {
            // SAFETY: nothing is loaded, so no initialiser runs, and the signatures are CANN's.
            unsafe {
                let Ok(library) = Library::open(Some(path), RTLD_LAZY | RTLD_NOLOAD) else {
                    continue;
                };
                found.register_by_name =
                    found.register_by_name.or(get(&library, "rtRegTaskFailCallbackByModule"));
                found.register =
                    found.register.or(get(&library, "aclrtExceptionInfoCallbackRegister"));
                found.args = found.args.or(get(&library, "aclrtGetArgsFromExceptionInfo"));
                found.registers = found.registers.or(get(&library, "rtGetExceptionRegInfo"));
                std::mem::forget(library);
            }
        }
        found
    }
}

/// # Safety
/// `F` is a pointer to a function with the signature that `name` has.
unsafe fn get<F: Copy>(library: &Library, name: &str) -> Option<F> {
    // SAFETY: the caller's.
    unsafe { library.get::<F>(name) }.ok().map(|symbol| *symbol)
}
