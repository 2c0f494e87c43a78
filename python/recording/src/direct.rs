//! The three calls of a `with skprof.range(...)`, as Python makes them, without PyO3's wrappers.
//!
//! Those would double the time of a range, since under Python 3.9's stable ABI they take every
//! call's arguments as a tuple.
#![allow(unsafe_code, reason = "C functions")]

use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use pyo3::exceptions::PySystemError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use crate::range::Range;

/// Python has taken this since 3.7, though its stable ABI names it only from 3.10.
const METH_FASTCALL: c_int = 0x80;

type FastCall = unsafe extern "C" fn(*mut PyObject, *mut *mut PyObject, isize) -> *mut PyObject;

const RANGE_DOC: &CStr =
    c"range(name, /)\n--\n\nA range on the calling thread, for `with` or as a decorator. Ranges nest.";

/// Adds the function `range` to the module, and the methods of a context manager to its result.
pub fn add_ranges(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let class = py.get_type::<Range>();
    // SAFETY: the flag has Python call it by its true type.
    let exit = unsafe { std::mem::transmute::<FastCall, ffi::PyCFunction>(exit) };
    let methods: [(_, ffi::PyCFunction, _); 2] =
        [(c"__enter__", enter, ffi::METH_NOARGS), (c"__exit__", exit, METH_FASTCALL)];
    for (name, function, flags) in methods {
        let definition = define(name, function, flags, c"");
        // SAFETY: the definition lasts for ever, and the call gives a new reference or an error.
        let method = unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyDescr_NewMethod(class.as_type_ptr(), definition),
            )
        };
        class.setattr(name.to_string_lossy().as_ref(), method?)?;
    }
    let definition = define(c"range", range, ffi::METH_O, RANGE_DOC);
    let module_name = module.name()?;
    // SAFETY: as above.
    let function = unsafe {
        let function = ffi::PyCFunction_NewEx(definition, module.as_ptr(), module_name.as_ptr());
        Bound::from_owned_ptr_or_err(py, function)
    };
    module.add("range", function?)
}

fn define(
    name: &'static CStr,
    function: ffi::PyCFunction,
    flags: c_int,
    doc: &'static CStr,
) -> *mut ffi::PyMethodDef {
    Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: name.as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunction: function },
        ml_flags: flags,
        ml_doc: doc.as_ptr(),
    }))
}

unsafe extern "C" fn range(_module: *mut PyObject, name: *mut PyObject) -> *mut PyObject {
    // SAFETY: Python calls this with its lock held, and lends the argument.
    let name = unsafe { Borrowed::from_ptr(Python::assume_attached(), name) };
    let find_or_make = || match Range::known(&name) {
        Some(range) => Ok(range),
        // PyO3 frees what is dropped only if it knows that the lock is held.
        None => Python::attach(|_| Range::named(&name)),
    };
    let bug = |_panic| Err(PySystemError::new_err("skprof has hit a bug"));
    match catch_unwind(AssertUnwindSafe(find_or_make)).unwrap_or_else(bug) {
        Ok(range) => range.into_ptr(),
        Err(error) => {
            error.restore(name.py());
            ptr::null_mut()
        }
    }
}

unsafe extern "C" fn enter(this: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
    // SAFETY: Python calls this as a method of `Range`.
    unsafe { call_method(this, Range::enter) }
}

unsafe extern "C" fn exit(this: *mut PyObject, _: *mut *mut PyObject, _: isize) -> *mut PyObject {
    // SAFETY: Python calls this as a method of `Range`.
    unsafe { call_method(this, Range::exit) }
}

/// Returns `None`, even after a panic.
///
/// # Safety
/// The interpreter's lock is held, and `this` is a `Range` that is lent for the call.
#[inline]
unsafe fn call_method(
    this: *mut PyObject,
    method: impl FnOnce(&Bound<'_, Range>),
) -> *mut PyObject {
    // SAFETY: the caller's.
    let this = unsafe { Borrowed::from_ptr(Python::assume_attached(), this) };
    // SAFETY: the caller's.
    let range = unsafe { this.cast_unchecked::<Range>() };
    let _ = catch_unwind(AssertUnwindSafe(|| method(&range)));
    this.py().None().into_ptr()
}
