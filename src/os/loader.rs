//! Asks the dynamic loader about the shared objects of this process.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// A shared object that is kept loaded from now on.
#[derive(Clone, Copy)]
pub struct LoadedObject(NonNull<c_void>);

// SAFETY: a handle of the loader may be used from any thread.
unsafe impl Send for LoadedObject {}
// SAFETY: as above.
unsafe impl Sync for LoadedObject {}

/// Passes on what the loader returned. A failure must not wait for the application's `dlerror`.
fn found(result: *mut c_void) -> Option<NonNull<c_void>> {
    if result.is_null() {
        // SAFETY: it only takes the calling thread's latest error.
        unsafe { libc::dlerror() };
    }
    NonNull::new(result)
}

fn symbol(handle: *mut c_void, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the handle is one of the loader's, and the name is a C string.
    found(unsafe { libc::dlsym(handle, name.as_ptr()) })
}

fn describe(address: *const c_void) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is valid for writing, and all zeros are a valid value of it.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// What the loader knows of the object that holds this very code.
fn describe_ours() -> Option<libc::Dl_info> {
    describe(describe as *const c_void)
}

/// Makes the shared object that holds this code impossible to unload. `libskprof.so` already is,
/// but a plug-in that links `libskprof.a` need not be.
pub fn stay_loaded() {
    if let Some(ours) = describe_ours() {
        LoadedObject::open(ours.dli_fname, libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
    }
}

/// The definition of a function that ours hides, among the objects in the global scope.
#[cfg(skprof_preload)]
pub fn next_definition(name: &CStr) -> Option<NonNull<c_void>> {
    symbol(libc::RTLD_NEXT, name)
}

impl LoadedObject {
    fn open(name: *const libc::c_char, flags: i32) -> Option<Self> {
        // SAFETY: the name is a C string.
        found(unsafe { libc::dlopen(name, libc::RTLD_LAZY | flags) }).map(Self)
    }

    /// The object in the global scope that defines `name`, unless it holds this very code.
    pub fn other_definer_of(name: &CStr) -> Option<Self> {
        let definer = describe(symbol(libc::RTLD_DEFAULT, name)?.as_ptr())?;
        let ours = describe_ours().map(|info| info.dli_fbase);
        if Some(definer.dli_fbase) == ours {
            return None;
        }
        Self::open(definer.dli_fname, libc::RTLD_NOLOAD)
    }

    /// A function of the object, or of one that it links.
    pub fn function(self, name: &CStr) -> Option<NonNull<c_void>> {
        symbol(self.0.as_ptr(), name)
    }
}

#[cfg(skprof_preload)]
impl LoadedObject {
    /// The object with this name or soname, if it is loaded, even locally.
    pub fn named(name: &CStr) -> Option<Self> {
        Self::open(name.as_ptr(), libc::RTLD_NOLOAD)
    }

    /// Loads the object with this name, locally.
    pub fn load(name: &CStr) -> Option<Self> {
        Self::open(name.as_ptr(), 0)
    }

    /// The first loaded object whose file's name begins so, whatever path loaded it.
    pub fn with_file_name(prefix: &CStr) -> Option<Self> {
        unsafe extern "C" fn note(
            info: *mut libc::dl_phdr_info,
            _: usize,
            paths: *mut c_void,
        ) -> i32 {
            // SAFETY: the loader lends a valid entry, and `paths` is the list below.
            unsafe {
                let path = (*info).dlpi_name;
                if !path.is_null() {
                    (*paths.cast::<Vec<std::ffi::CString>>()).push(CStr::from_ptr(path).into());
                }
            }
            0
        }
        let mut paths = Vec::<std::ffi::CString>::new();
        // SAFETY: the list outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
        Self::named(paths.iter().find(|path| file_name(path).starts_with(prefix.to_bytes()))?)
    }

    /// Whether `address` lies in an object whose file's name begins with `prefix`, or which itself
    /// defines `function`.
    pub fn holds(address: *const c_void, prefix: &CStr, function: &CStr) -> bool {
        let Some(info) = describe(address).filter(|info| !info.dli_fname.is_null()) else {
            return false;
        };
        // SAFETY: the loader keeps the name for as long as the object is loaded.
        let path = unsafe { CStr::from_ptr(info.dli_fname) };
        if file_name(path).starts_with(prefix.to_bytes()) {
            return true;
        }
        let Some(object) = Self::named(path) else { return false };
        let definer = object.function(function).and_then(|it| describe(it.as_ptr()));
        // SAFETY: this only gives back the reference that was taken above.
        unsafe { libc::dlclose(object.0.as_ptr()) };
        definer.is_some_and(|definer| definer.dli_fbase == info.dli_fbase)
    }
}

#[cfg(skprof_preload)]
fn file_name(path: &CStr) -> &[u8] {
    path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}
