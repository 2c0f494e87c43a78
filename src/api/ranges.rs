//! Host ranges, marks and counters. While nothing is recorded, each call is two loads and a branch.

use std::marker::PhantomData;

use super::handover::{self, Preload};
use super::process::{GATE, with_thread_buffer};
use crate::os::host_time;
use crate::recorder::{BufferedKind, ThreadBuffer};

/// False only if a host event would certainly be dropped.
#[inline]
pub(crate) fn is_recording_host() -> bool {
    GATE.is_open() | handover::is_possible()
}

/// Keeps the work out of the application's code, which then inlines only the look at the gate.
#[inline(never)]
fn record_out_of_line(work: impl FnOnce(&mut ThreadBuffer)) {
    with_thread_buffer(work);
}

/// Stores an event with `work`, or with `hand_over` if a preload has the process's recorder.
#[inline]
fn record(work: impl FnOnce(&mut ThreadBuffer), hand_over: impl FnOnce(&Preload)) {
    if GATE.is_open() {
        record_out_of_line(work);
    } else if handover::is_possible()
        && let Some(preload) = Preload::find()
    {
        hand_over(preload);
    }
}

/// Opens a range on the calling thread. Ranges nest.
#[inline]
pub fn range_push(name: impl AsRef<[u8]>) {
    let name = name.as_ref();
    record(|buffer| buffer.push(name, host_time()), |preload| preload.range_push(name));
}

/// Closes the calling thread's innermost range. A pop with no push is counted and ignored.
#[inline]
pub fn range_pop() {
    record(|buffer| buffer.pop(host_time()), Preload::range_pop);
}

/// A range that closes when this is dropped.
#[derive(Debug)]
#[must_use = "the range ends when the guard is dropped"]
pub struct RangeGuard {
    pushed: bool,
    /// It must be dropped on its own thread.
    _thread: PhantomData<*const ()>,
}

/// Opens a range that lasts as long as the guard.
#[inline]
pub fn range(name: impl AsRef<[u8]>) -> RangeGuard {
    let preload_records =
        || handover::is_possible() && Preload::find().is_some_and(Preload::is_recording_host);
    let pushed = GATE.is_open() || preload_records();
    if pushed {
        range_push(name);
    }
    RangeGuard { pushed, _thread: PhantomData }
}

impl Drop for RangeGuard {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            range_pop();
        }
    }
}

/// Marks this instant on the calling thread.
#[inline]
pub fn mark(name: impl AsRef<[u8]>) {
    let name = name.as_ref();
    record(
        |buffer| buffer.add(name, host_time(), BufferedKind::Mark),
        |preload| preload.mark(name),
    );
}

/// Sets a counter's value.
#[inline]
pub fn counter(name: impl AsRef<[u8]>, value: f64) {
    let name = name.as_ref();
    record(
        |buffer| buffer.add(name, host_time(), BufferedKind::Counter(value)),
        |preload| preload.counter(name, value),
    );
}

/// Says that the calling thread is about to launch a model's graph on a device (by user id).
#[inline]
pub fn graph_launch(model_id: impl AsRef<[u8]>, device: i32) {
    let model_id = model_id.as_ref();
    record(
        |buffer| buffer.announce(model_id, host_time(), device),
        |preload| preload.graph_launch(model_id, device),
    );
}

/// Names the calling thread's track. It works at any time after [`init`](crate::init), also
/// outside a window. The default is the thread's name in the operating system.
pub fn name_thread(name: impl AsRef<[u8]>) {
    match Preload::find() {
        Some(preload) => preload.name_thread(name.as_ref()),
        None => with_thread_buffer(|buffer| buffer.set_name(name.as_ref())),
    }
}
