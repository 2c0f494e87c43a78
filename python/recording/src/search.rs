//! Finds the process's copy of skprof, which may be loaded at any time.
//!
//! The preload is first in the global scope, so it wins. The loader is never entered while we hold
//! the interpreter: a thread that walks its list with a Python callback, as threadpoolctl does,
//! takes those two locks in the other order. So a range asks only now and then, and after the
//! first time only if the environment turns a recorder on.
#![allow(unsafe_code, reason = "calls to the dynamic loader")]

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::Python;

use crate::library::Library;

/// With each of these unset or 0, a linked recorder stays off.
const SWITCHES: [&str; 2] = ["SKPROF_SLOT_KIB", "ASCEND_PROF_SK_ON"];

/// How often a range may look for the library.
const SEARCH_INTERVAL_MS: u64 = 100;

static FOUND: OnceLock<Library> = OnceLock::new();
/// The loader's count of loads at the last search, or 0 before the first.
static LOADS_SEARCHED: AtomicU64 = AtomicU64::new(0);
/// When the next search is due, on the coarse clock.
static SEARCH_DUE_MS: AtomicU64 = AtomicU64::new(0);
/// A rank that came before the library. The pid is in the upper half, so that no child takes it.
static EARLY_RANK: AtomicU64 = AtomicU64::new(0);

/// When to search again for a library that has not been found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// If a search is due. This is for calls that come thousands of times a second.
    IfDue,
    /// Now.
    Afresh,
}

#[inline]
pub fn library(py: Python<'_>, effort: Effort) -> Option<&'static Library> {
    if let Some(library) = FOUND.get() {
        return Some(library);
    }
    let now_ms = coarse_time_ms();
    if effort == Effort::IfDue && now_ms < SEARCH_DUE_MS.load(Relaxed) {
        return None;
    }
    look_again(py, now_ms)
}

#[cold]
fn look_again(py: Python<'_>, now_ms: u64) -> Option<&'static Library> {
    let is_on = |value: String| !matches!(value.trim(), "" | "0");
    let is_switched_on = SWITCHES.iter().any(|name| std::env::var(name).is_ok_and(is_on));
    let found = match (is_switched_on, SEARCH_DUE_MS.load(Relaxed)) {
        (true, _) => py.detach(search_if_changed),
        // A process may have cleared the environment that it was started with.
        (false, 0) => py.detach(|| forgetting_errors(in_scope(libc::RTLD_DEFAULT))),
        (false, _) => None,
    };
    // Only now, so that other threads do not skip a library which this one is about to find.
    SEARCH_DUE_MS.store(now_ms + SEARCH_INTERVAL_MS, Relaxed);
    Some(adopt(py, found?))
}

#[inline]
fn coarse_time_ms() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut now) };
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}

/// The library, unless it would certainly drop a host event.
#[inline]
pub fn recording(py: Python<'_>) -> Option<&'static Library> {
    library(py, Effort::IfDue).filter(|library| library.wants_events())
}

/// The library, if an earlier call has found it.
#[inline]
pub fn found() -> Option<&'static Library> {
    FOUND.get()
}

/// Sets the rank now, or once there is a library.
pub fn set_rank(py: Python<'_>, rank: u32) {
    match library(py, Effort::Afresh) {
        Some(library) => py.detach(|| library.set_rank(rank)),
        None => EARLY_RANK.store(u64::from(std::process::id()) << 32 | u64::from(rank), Relaxed),
    }
}

#[cold]
fn adopt(py: Python<'_>, library: Library) -> &'static Library {
    let library = FOUND.get_or_init(|| library);
    let early = EARLY_RANK.swap(0, Relaxed);
    if (early >> 32) as u32 == std::process::id() {
        py.detach(|| library.set_rank(early as u32));
    }
    library
}

/// Any library may have skprof linked into it, and asking hundreds takes milliseconds.
fn search_if_changed() -> Option<Library> {
    let loads = count_loads();
    if loads == LOADS_SEARCHED.load(Relaxed) {
        return None;
    }
    let found = in_scope(libc::RTLD_DEFAULT)
        .or_else(|| loaded_paths().iter().find_map(|path| in_object(path)));
    if found.is_none() {
        LOADS_SEARCHED.store(loads, Relaxed);
    }
    forgetting_errors(found)
}

fn forgetting_errors(found: Option<Library>) -> Option<Library> {
    // SAFETY: it only takes this thread's latest error, which the application must not find.
    unsafe { libc::dlerror() };
    found
}

fn in_scope(handle: *mut c_void) -> Option<Library> {
    // SAFETY: the handle is the loader's. `in_object` keeps its own open, and the loader keeps an
    // object of the global scope for as long as the one that looked it up.
    unsafe { Library::of(|name| NonNull::new(libc::dlsym(handle, name.as_ptr()))) }
}

fn in_object(path: &CStr) -> Option<Library> {
    // SAFETY: the path is a C string, and nothing new is loaded.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let library = in_scope(NonNull::new(handle)?.as_ptr());
    if library.is_none() {
        // SAFETY: this only gives back the reference that was taken above.
        unsafe { libc::dlclose(handle) };
    }
    library
}

fn count_loads() -> u64 {
    let mut loads = 0;
    visit_objects(|object| {
        loads = object.dlpi_adds;
        false
    });
    loads
}

fn loaded_paths() -> Vec<CString> {
    let mut paths = Vec::new();
    visit_objects(|object| {
        if !object.dlpi_name.is_null() {
            // SAFETY: the loader lends a C string.
            paths.push(unsafe { CStr::from_ptr(object.dlpi_name) }.into());
        }
        true
    });
    paths
}

/// Shows `visit` each loaded object, for as long as it returns true.
fn visit_objects<F: FnMut(&libc::dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&libc::dl_phdr_info) -> bool>(
        object: *mut libc::dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader lends a valid entry, and `visit` is the closure below.
        let goes_on = unsafe { (*visit.cast::<F>())(&*object) };
        (!goes_on).into()
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}
