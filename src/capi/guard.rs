//! Statuses, the last error, and the two things that every export needs: no panic gets out, and
//! no pointer is followed unchecked.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use skprof_formats::data::Name;

use crate::error::{Error, ErrorKind};
pub(super) use crate::os::or_default_on_panic;

/// Success.
pub const SKPROF_OK: c_int = 0;
/// Profiling is off.
pub const SKPROF_DISABLED: c_int = 1;
/// An environment variable has a value that skprof does not take.
pub const SKPROF_INVALID_SETTING: c_int = 2;
/// An argument is null or makes no sense.
pub const SKPROF_INVALID_ARGUMENT: c_int = 3;
/// The device args are short, misaligned or from CANN 9.0.
pub const SKPROF_BAD_DEVICE_ARGS: c_int = 4;
/// The ACL runtime is missing, or the calling thread has no device.
pub const SKPROF_NO_DEVICE: c_int = 5;
/// A device call failed.
pub const SKPROF_DEVICE_ERROR: c_int = 6;
/// A file could not be written, or the disk budget is used up.
pub const SKPROF_IO_ERROR: c_int = 7;
/// The wait ran out.
pub const SKPROF_TIMEOUT: c_int = 8;
/// A bug in skprof, or the system refused a thread.
pub const SKPROF_INTERNAL_ERROR: c_int = 9;

thread_local!(static LAST_ERROR: RefCell<Name> = RefCell::default());

/// The text of the calling thread's latest failure; empty if it has had none. It lasts until the
/// thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_last_error() -> *const c_char {
    // Touching a thread's locals while they are being destroyed finds nothing.
    or_default_on_panic(|| LAST_ERROR.try_with(|text| text.borrow().as_c_ptr()).ok())
        .unwrap_or(EMPTY)
}

/// The empty C string.
pub(super) const EMPTY: *const c_char = c"".as_ptr();

/// Runs a call that has a status.
pub(super) fn status(call: impl FnOnce() -> Result<(), Error>) -> c_int {
    let error = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return SKPROF_OK,
        Ok(Err(error)) => error,
        Err(_panic) => Error::new(ErrorKind::Internal, "skprof has hit a bug"),
    };
    let _ = LAST_ERROR.try_with(|text| text.replace(Name::new(error.to_string())));
    match error.kind() {
        ErrorKind::Disabled => SKPROF_DISABLED,
        ErrorKind::InvalidSetting => SKPROF_INVALID_SETTING,
        ErrorKind::InvalidArgument => SKPROF_INVALID_ARGUMENT,
        ErrorKind::BadDeviceArgs => SKPROF_BAD_DEVICE_ARGS,
        ErrorKind::NoDevice => SKPROF_NO_DEVICE,
        ErrorKind::Device => SKPROF_DEVICE_ERROR,
        ErrorKind::Io => SKPROF_IO_ERROR,
        ErrorKind::Timeout => SKPROF_TIMEOUT,
        ErrorKind::Internal => SKPROF_INTERNAL_ERROR,
    }
}

pub(super) fn invalid(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, what)
}

/// The bytes of a C string, or `None` for null.
///
/// # Safety
/// `text` is null or ends in a NUL, and lasts for `'a`.
#[inline]
pub(super) unsafe fn optional_text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// The same, where null is an error.
pub(super) unsafe fn text<'a>(text: *const c_char, argument: &str) -> Result<&'a [u8], Error> {
    // SAFETY: the caller's.
    unsafe { optional_text(text) }.ok_or_else(|| invalid(format_args!("{argument} is null")))
}

fn check<T>(pointer: *const T, count: usize, argument: &str) -> Result<(), Error> {
    // No array here is near 4 GiB, so a larger count is a negative number or garbage.
    let is_sound =
        !pointer.is_null() && pointer.is_aligned() && count <= u32::MAX as usize / size_of::<T>();
    if !is_sound {
        let problem = "is null or misaligned, or its size makes no sense";
        return Err(invalid(format_args!("{argument} {problem}")));
    }
    Ok(())
}

/// An array that the caller lends. With no items, the pointer does not matter.
///
/// # Safety
/// `items` is null or points to `count` items that last for `'a`.
pub(super) unsafe fn slice<'a, T>(
    items: *const T,
    count: usize,
    argument: &str,
) -> Result<&'a [T], Error> {
    if count == 0 {
        return Ok(&[]);
    }
    check(items, count, argument)?;
    // SAFETY: the caller's, and the check's.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// Checks an output before work whose result would leak if it could not be stored. The output may
/// be uninitialised, so no reference to it is made.
pub(super) fn check_output<T>(out: *mut T, argument: &str) -> Result<(), Error> {
    check(out, 1, argument)
}

/// The same as [`slice()`], for changing items that the caller has initialised.
pub(super) unsafe fn slice_mut<'a, T>(
    items: *mut T,
    count: usize,
    argument: &str,
) -> Result<&'a mut [T], Error> {
    check(items, count, argument)?;
    // SAFETY: the caller's, and the check's.
    Ok(unsafe { std::slice::from_raw_parts_mut(items, count) })
}

/// Stores a result.
///
/// # Safety
/// `out` is null or valid for writing.
pub(super) unsafe fn put<T>(out: *mut T, value: T, argument: &str) -> Result<(), Error> {
    check(out, 1, argument)?;
    // SAFETY: the caller's, and the check's.
    unsafe { out.write(value) };
    Ok(())
}

/// Stores as much of a struct as the caller's version of it has, and zeroes what it has beyond.
///
/// # Safety
/// `out` is null or valid for writing `size` bytes, and `T` has no padding.
pub(super) unsafe fn put_sized<T>(out: *mut T, size: usize, value: &T) -> Result<(), Error> {
    if !(8..=4096).contains(&size) {
        return Err(invalid("size is not that of the struct"));
    }
    check(out, 1, "out")?;
    // SAFETY: the caller's, and the check's. No more than `value` has is read.
    unsafe {
        out.cast::<u8>().write_bytes(0, size);
        out.cast::<u8>().copy_from(std::ptr::from_ref(value).cast(), size.min(size_of::<T>()));
    }
    Ok(())
}

/// Hands bytes to the caller, with a NUL after them, to be given to `skprof_free`.
pub(super) fn copy_for_caller(bytes: &[u8]) -> Result<*mut u8, Error> {
    // SAFETY: the allocation is zeroed and one byte longer than what is copied into it.
    unsafe {
        let copy = libc::calloc(bytes.len() + 1, 1).cast::<u8>();
        if copy.is_null() {
            return Err(Error::new(ErrorKind::Internal, "out of memory"));
        }
        copy.copy_from(bytes.as_ptr(), bytes.len());
        Ok(copy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        extern "C" fn export() -> c_int {
            status(|| panic!("planted"))
        }
        assert_eq!(export(), SKPROF_INTERNAL_ERROR);
        // SAFETY: it gives a C string.
        assert_eq!(unsafe { CStr::from_ptr(skprof_last_error()) }, c"skprof has hit a bug");
    }

    #[test]
    fn a_panic_in_a_call_with_no_status_gives_the_default() {
        extern "C" fn export() -> usize {
            or_default_on_panic(|| panic!("planted"))
        }
        assert_eq!(export(), 0);
    }
}
