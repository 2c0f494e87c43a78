//! The C API of one copy of skprof, behind safe calls.
#![allow(unsafe_code, reason = "calls to skprof's C API")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;

use crate::text::say_once;

/// The statuses of `skprof.h` that are no news.
const OK: c_int = 0;
const DISABLED: c_int = 1;

/// A call that takes nothing and may wait.
#[derive(Clone, Copy)]
pub enum Control {
    Init,
    Start,
    Stop,
    Flush,
}

/// The functions of a library that is never unloaded. The optional ones are the preload's own, or
/// are missing from earlier releases.
pub struct Library {
    init: extern "C" fn() -> c_int,
    start: extern "C" fn() -> c_int,
    stop: extern "C" fn() -> c_int,
    flush: extern "C" fn() -> c_int,
    last_error: extern "C" fn() -> *const c_char,
    range_push: unsafe extern "C" fn(*const c_char),
    range_pop: extern "C" fn(),
    mark: unsafe extern "C" fn(*const c_char),
    counter: unsafe extern "C" fn(*const c_char, f64),
    set_rank: Option<extern "C" fn(u32) -> c_int>,
    save_snapshot: Option<unsafe extern "C" fn(*const c_char) -> c_int>,
    is_recording: Option<extern "C" fn() -> c_int>,
    take_compiled_graph: Option<extern "C" fn() -> u64>,
    before_replay: Option<extern "C" fn(u64)>,
    after_replay: Option<extern "C" fn(u64)>,
}

/// # Safety
/// `F` is a pointer to a function with the signature of the one at `address`.
unsafe fn function<F: Copy>(address: Option<NonNull<c_void>>) -> Option<F> {
    // SAFETY: the caller's.
    address.map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// Says what cannot be done without an optional function.
fn needed<F>(function: Option<F>, purpose: &str) -> Option<F> {
    if function.is_none() {
        say_once(&format!("this process's recorder is too old to {purpose}; upgrade it"));
    }
    function
}

impl Library {
    /// `None` unless `find` knows skprof's functions.
    ///
    /// # Safety
    /// `find` gives the addresses of functions by their names, and these stay loaded.
    pub unsafe fn of(find: impl Fn(&CStr) -> Option<NonNull<c_void>>) -> Option<Self> {
        // SAFETY: the signatures are those of `skprof.h` and `src/preload`, which never change.
        unsafe {
            Some(Self {
                init: function(find(c"skprof_init"))?,
                start: function(find(c"skprof_start"))?,
                stop: function(find(c"skprof_stop"))?,
                flush: function(find(c"skprof_flush"))?,
                last_error: function(find(c"skprof_last_error"))?,
                range_push: function(find(c"skprof_range_push"))?,
                range_pop: function(find(c"skprof_range_pop"))?,
                mark: function(find(c"skprof_mark"))?,
                counter: function(find(c"skprof_counter"))?,
                set_rank: function(find(c"skprof_set_rank")),
                save_snapshot: function(find(c"skprof_save_snapshot")),
                is_recording: function(find(c"skprof_preload_is_recording")),
                take_compiled_graph: function(find(c"skprof_preload_take_compiled_graph")),
                before_replay: function(find(c"skprof_preload_before_replay")),
                after_replay: function(find(c"skprof_preload_after_replay")),
            })
        }
    }

    pub fn is_preload(&self) -> bool {
        self.is_recording.is_some()
    }

    /// False only if a host event would certainly be dropped. Only the preload can tell.
    #[inline]
    pub fn wants_events(&self) -> bool {
        self.is_recording.is_none_or(|is_recording| is_recording() != 0)
    }

    /// Whether it succeeded.
    pub fn control(&self, call: Control) -> bool {
        match call {
            // It logs its own failures.
            Control::Init => (self.init)() == OK,
            Control::Start => self.succeeded("open a window", (self.start)()),
            Control::Stop => self.succeeded("close the window", (self.stop)()),
            Control::Flush => self.succeeded("flush", (self.flush)()),
        }
    }

    pub fn set_rank(&self, rank: u32) {
        if let Some(set_rank) = needed(self.set_rank, "take a rank") {
            self.succeeded("set the rank", set_rank(rank));
        }
    }

    pub fn save_snapshot(&self, reason: &CStr) -> bool {
        let Some(save) = needed(self.save_snapshot, "save snapshots") else { return false };
        // SAFETY: the reason is a C string.
        self.succeeded("save a snapshot", unsafe { save(reason.as_ptr()) })
    }

    fn succeeded(&self, purpose: &str, status: c_int) -> bool {
        if status != OK && status != DISABLED {
            // SAFETY: it gives a C string that lasts until this thread's next failure.
            let cause = unsafe { CStr::from_ptr((self.last_error)()) }.to_string_lossy();
            say_once(&format!("cannot {purpose}: {cause}"));
        }
        status == OK
    }

    #[inline]
    pub fn range_push(&self, name: &CStr) {
        // SAFETY: the name is a C string.
        unsafe { (self.range_push)(name.as_ptr()) };
    }

    #[inline]
    pub fn range_pop(&self) {
        (self.range_pop)();
    }

    pub fn mark(&self, name: &CStr) {
        // SAFETY: the name is a C string.
        unsafe { (self.mark)(name.as_ptr()) };
    }

    pub fn counter(&self, name: &CStr, value: f64) {
        // SAFETY: the name is a C string.
        unsafe { (self.counter)(name.as_ptr(), value) };
    }

    /// The graph that the calling thread has compiled last, unless it has been taken.
    pub fn take_compiled_graph(&self) -> Option<u64> {
        let take = needed(self.take_compiled_graph, "announce replays that it cannot see")?;
        Some(take()).filter(|&graph| graph != 0)
    }

    pub fn before_replay(&self, graph: u64) {
        if let Some(before_replay) = self.before_replay {
            before_replay(graph);
        }
    }

    pub fn after_replay(&self, graph: u64) {
        if let Some(after_replay) = self.after_replay {
            after_replay(graph);
        }
    }
}
