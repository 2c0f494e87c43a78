//! Finds the function that one of ours stands in front of.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::os::{self, LoadedObject};

/// The ACL runtime, and its older name.
const RUNTIMES: [&CStr; 2] = [c"libacl_rt.so", c"libascendcl.so"];

/// A function that is looked up at its first use.
pub struct Next {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Next {
    /// `name` ends in a NUL.
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("no C string") };
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Its address. A miss is not remembered, since ACL may be loaded later.
    #[inline]
    pub fn address(&self) -> Option<NonNull<c_void>> {
        NonNull::new(self.address.load(Ordering::Acquire)).or_else(|| self.look_up())
    }

    #[cold]
    fn look_up(&self) -> Option<NonNull<c_void>> {
        let in_runtime = |find: fn(&CStr) -> Option<LoadedObject>| {
            RUNTIMES.into_iter().find_map(|runtime| find(runtime)?.function(self.name))
        };
        // Other preloads come first. Python loads ACL locally, where only its handle reaches it.
        // A caller that found us in the global scope would otherwise have loaded ACL itself.
        let address = os::next_definition(self.name)
            .or_else(|| in_runtime(LoadedObject::named))
            .or_else(|| in_runtime(LoadedObject::with_file_name))
            .or_else(|| in_runtime(LoadedObject::load))?;
        // The address must stay good even if the application closes its own handle.
        let _kept_loaded = RUNTIMES.map(LoadedObject::named);
        self.address.store(address.as_ptr(), Ordering::Release);
        Some(address)
    }
}

/// Makes a closure that calls the real function. If there is none, the *enclosing function*
/// returns "unsupported": our export made the caller believe in a function that this CANN lacks.
///
/// The calls may unwind, since a cancelled thread does so through them.
macro_rules! real {
    ($name:ident($($parameter:ident: $type:ty),*)) => {{
        static NEXT: $crate::preload::forward::Next =
            $crate::preload::forward::Next::new(concat!(stringify!($name), "\0"));
        let Some(address) = NEXT.address() else { return skprof_acl_sys::ERROR_UNSUPPORTED };
        type Function = unsafe extern "C-unwind" fn($($type),*) -> i32;
        // SAFETY: the signature is CANN's.
        let function = unsafe { std::mem::transmute::<*mut std::ffi::c_void, Function>(address.as_ptr()) };
        // SAFETY: the arguments are those of the application's own call.
        move |$($parameter: $type),*| unsafe { function($($parameter),*) }
    }};
}
pub(super) use real;
