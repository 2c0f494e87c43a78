//! Host ranges, marks and counters. While nothing is recorded, each call is a load and a branch.

use std::marker::PhantomData;

use super::process::{GATE, process};
use crate::data::HostEventKind as Kind;
use crate::os::host_clock_ns;
use crate::recorder::ThreadBuffer;

#[inline]
pub(crate) fn is_recording_host() -> bool {
    GATE.is_open()
}

#[inline(never)]
fn with_buffer(work: impl FnOnce(&mut ThreadBuffer)) {
    GATE.with_buffer(|| process().recorder().map(|recorder| recorder.shared.host.join()), work);
}

#[inline]
fn record(work: impl FnOnce(&mut ThreadBuffer)) {
    if is_recording_host() {
        with_buffer(work);
    }
}

/// Opens a range on the calling thread. Ranges nest.
#[inline]
pub fn range_push(name: impl AsRef<[u8]>) {
    record(|buffer| buffer.push(name.as_ref(), host_clock_ns()));
}

/// Closes the calling thread's innermost range. A pop with no push is counted and ignored.
#[inline]
pub fn range_pop() {
    record(|buffer| buffer.pop(host_clock_ns()));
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
    let pushed = is_recording_host();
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
    record(|buffer| buffer.add(name.as_ref(), host_clock_ns(), Kind::Mark));
}

/// Sets a counter's value.
#[inline]
pub fn counter(name: impl AsRef<[u8]>, value: f64) {
    record(|buffer| buffer.add(name.as_ref(), host_clock_ns(), Kind::Counter(value)));
}

/// Says that the calling thread is about to launch a model's graph on a device (by user id).
#[inline]
pub fn graph_launch(model_id: impl AsRef<[u8]>, device: i32) {
    record(|buffer| buffer.add(model_id.as_ref(), host_clock_ns(), Kind::GraphLaunch { device }));
}

/// Names the calling thread's track. It works at any time after [`init`](crate::init), also
/// outside a window. The default is the thread's name in the operating system.
pub fn name_thread(name: impl AsRef<[u8]>) {
    with_buffer(|buffer| buffer.set_name(name.as_ref()));
}
