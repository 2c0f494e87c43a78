//! Turns runtime calls into spans, and announces replays.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use skprof_formats::data::{CallArguments, HostTime};

use super::recent::Recent;
use super::{compile, guarded, hidden_replays, models};
use crate::api::{GATE, process, with_thread_buffer};
use crate::device::Handle;
use crate::os::host_time;
use crate::recorder::Call;

/// The longest that a stream's id is remembered. Its handle may be given to a new stream after a destroy
/// that we do not see, such as a reset's, but not this quickly.
const STREAM_ID_LASTS_NS: u64 = 100_000_000;

/// Counts the destroys that we do see. Relaxed will do: it publishes no data, and ids expire anyway.
static STREAMS_DESTROYED: AtomicU64 = AtomicU64::new(0);

/// What a call's parameters say about it.
#[derive(Clone, Copy, Default)]
pub struct Described {
    stream: Option<Handle>,
    arguments: CallArguments,
}

impl Described {
    /// A call on a stream.
    pub fn on(stream: Handle) -> Self {
        Self { stream: Some(stream), ..Self::default() }
    }

    /// It copies so many bytes, with this `aclrtMemcpyKind`.
    pub fn copy(mut self, bytes: usize, kind: u32) -> Self {
        self.arguments.bytes = Some(bytes as u64);
        self.arguments.copy_kind = kind.try_into().ok();
        self
    }

    /// It launches a kernel.
    pub fn launch(mut self, blocks: u32, args_bytes: Option<usize>) -> Self {
        self.arguments.blocks = Some(blocks);
        self.arguments.bytes = args_bytes.map(|bytes| bytes as u64);
        self
    }

    // Otherwise the result is built in memory, and copied again into the buffer.
    #[inline(always)]
    fn into_call(self, name: &'static str, start: HostTime, status: i32) -> Call {
        let end = host_time();
        // Only a call that succeeded shows that its stream is one.
        let stream = self.stream.filter(|_| status == 0);
        let stream_id = stream.and_then(|stream| stream_id(stream, end));
        let arguments = CallArguments { stream_id, status, ..self.arguments };
        Call { name, start, end, arguments, launched: &[] }
    }
}

/// A stream is being destroyed, so no remembered id can be trusted.
pub fn forget_stream_ids() {
    STREAMS_DESTROYED.fetch_add(1, Relaxed);
}

#[inline]
fn stream_id(handle: Handle, now: HostTime) -> Option<u32> {
    thread_local!(static IDS: Recent<Option<u32>> = const { Recent::new() });
    let ask = || process().acl().ok()?.stream_id(handle).ok();
    // Null is the default stream of whichever context the thread has now.
    if handle == 0 {
        return ask();
    }
    // Both terms only grow, so their sum changes whenever either does.
    let epoch = STREAMS_DESTROYED.load(Relaxed) + now.ns() / STREAM_ID_LASTS_NS;
    IDS.with(|ids| ids.get(epoch, handle, ask))
}

/// Makes a call, and stores its span.
#[inline]
pub fn timed(name: &'static str, described: Described, call: impl FnOnce() -> i32) -> i32 {
    let start = host_time();
    let status = call();
    guarded(|| {
        let call = described.into_call(name, start, status);
        with_thread_buffer(|buffer| buffer.add_call(call));
    });
    status
}

/// Makes the call that replays a model's graph, and stores its span and its announcement.
#[inline]
pub fn replay(
    name: &'static str,
    model: Handle,
    described: Described,
    execute: impl FnOnce() -> i32,
) -> i32 {
    prepare_for_replay(model);
    if !GATE.is_open() {
        return execute();
    }
    let start = host_time();
    let status = execute();
    hidden_replays::note_seen();
    guarded(|| store_replay(name, model, described, start, status));
    status
}

/// Does what must be done before a model's graph runs.
#[inline]
pub fn prepare_for_replay(model: Handle) {
    // A compile that rewrote nothing has no call that ends it.
    guarded(|| compile::finish(model));
    if GATE.awaits_profiler() {
        // The first active step must not begin before its window.
        guarded(|| process().recorder().map(|recorder| recorder.follow_warm_ups()));
    }
}

/// Stores the span of a replay that has just returned, and its announcement.
#[inline]
pub fn store_replay(
    name: &'static str,
    model: Handle,
    described: Described,
    start: HostTime,
    status: i32,
) {
    let mut call = described.into_call(name, start, status);
    let fusions = if status == 0 { models::fusions_of(model) } else { &[] };
    with_thread_buffer(|buffer| {
        if !buffer.take_announcement() {
            call.launched = fusions;
        }
        buffer.add_call(call);
    });
}
