//! Host ranges, marks and counters.

use std::ffi::c_char;

use super::guard::{optional_text, or_default_on_panic};
use crate::api;

#[inline]
unsafe fn with_name(name: *const c_char, call: impl FnOnce(&[u8])) {
    // SAFETY: the caller's.
    or_default_on_panic(|| call(unsafe { optional_text(name) }.unwrap_or_default()));
}

/// Opens a range on the calling thread. Ranges nest.
///
/// This and the calls below cannot fail, and take a null name as an empty one. While nothing is
/// recorded, each is two loads and a branch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_range_push(name: *const c_char) {
    if api::is_recording_host() {
        // SAFETY: the header's conventions.
        unsafe { with_name(name, |name| api::range_push(name)) };
    }
}

/// Closes the calling thread's innermost range. A pop with no push is counted and ignored.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_range_pop() {
    or_default_on_panic(api::range_pop);
}

/// Marks this instant on the calling thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_mark(name: *const c_char) {
    if api::is_recording_host() {
        // SAFETY: the header's conventions.
        unsafe { with_name(name, |name| api::mark(name)) };
    }
}

/// Sets a counter's value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_counter(name: *const c_char, value: f64) {
    if api::is_recording_host() {
        // SAFETY: the header's conventions.
        unsafe { with_name(name, |name| api::counter(name, value)) };
    }
}

/// Says that the calling thread is about to launch a model's graph on a device (by user id).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_graph_launch(model_id: *const c_char, device: i32) {
    if api::is_recording_host() {
        // SAFETY: the header's conventions.
        unsafe { with_name(model_id, |model_id| api::graph_launch(model_id, device)) };
    }
}

/// Names the calling thread's track. It works at any time after skprof_init, also outside a
/// window. The default is the thread's name in the operating system.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn skprof_name_thread(name: *const c_char) {
    // SAFETY: the header's conventions.
    unsafe { with_name(name, |name| api::name_thread(name)) };
}
