//! Replays that go to ACL by its library's handle, as torch_npu 26.0's do, and so pass us by.
//!
//! The Python package tells of every replay that it sees. These functions are for it alone, and are
//! no part of `skprof.h`. The package may be of another release, so their signatures never change.
#![allow(unsafe_code, reason = "C functions")]

use std::cell::Cell;

use skprof_formats::data::HostTime;

use super::calls::{self, Described};
use super::guarded;
use crate::api::GATE;
use crate::device::Handle;
use crate::os::host_time;

thread_local! {
    /// The graph that this thread has compiled last.
    static COMPILED: Cell<Option<Handle>> = const { Cell::new(None) };
    /// When the replay began that the package has told of, and that we have not seen ourselves.
    static UNSEEN_SINCE: Cell<Option<HostTime>> = const { Cell::new(None) };
}

/// The calling thread is compiling this graph.
pub fn note_compile(model: Handle) {
    COMPILED.set(Some(model));
}

/// The calling thread's replay has come through us, and has been stored.
#[inline]
pub fn note_seen() {
    UNSEEN_SINCE.set(None);
}

/// Gives the graph that the calling thread has compiled since it last asked, or 0. Python has no
/// other way to a graph's handle.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_preload_take_compiled_graph() -> Handle {
    COMPILED.take().unwrap_or(0)
}

/// The calling thread is about to replay this graph.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_preload_before_replay(model: Handle) {
    calls::prepare_for_replay(model);
    UNSEEN_SINCE.set(GATE.is_open().then(host_time));
}

/// That replay has succeeded. It is stored and announced now, unless it came through us.
#[unsafe(no_mangle)]
pub extern "C" fn skprof_preload_after_replay(model: Handle) {
    if let Some(start) = UNSEEN_SINCE.take().filter(|_| GATE.is_open()) {
        guarded(|| calls::store_replay("NPUGraph.replay", model, Described::default(), start, 0));
    }
}
