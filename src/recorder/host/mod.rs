//! Host ranges, marks, counters and runtime calls: buffered on each thread, collected by ours.

mod buffer;
mod gate;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use skprof_formats::data::{HostEvent, HostEventKind as Kind, HostTime};
use skprof_formats::meta::HostLoss;

use self::buffer::MAX_NAMES;
pub use self::buffer::{BufferedKind, ThreadBuffer};
#[cfg(skprof_preload)]
pub use self::buffer::{Call, Fusion};
pub use self::gate::Gate;
use crate::os::{self, lock};

const BUFFER_LOCK_WAIT: std::time::Duration = std::time::Duration::from_millis(100);

/// What a collection does with the ranges that living threads still have open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenRanges {
    /// A later collection gets them.
    Keep,
    /// Recording has stopped, so they end now.
    Close,
}

/// A thread's place in a log.
pub struct Membership {
    log: u32,
    thread: Arc<ThreadLog>,
}

impl Drop for Membership {
    fn drop(&mut self) {
        // This also runs when a forked child exits, so it must wait for no other thread. None but
        // the owner sets the time.
        let _ = self.thread.exited.set(os::host_time());
    }
}

struct ThreadLog {
    id: u32,
    exited: OnceLock<HostTime>,
    buffer: Mutex<ThreadBuffer>,
    spare: Mutex<SpareLists>,
}

/// Empty lists that take turns with a buffer's. With new ones, the application's thread would pay
/// a page fault for every hundred or so events.
#[derive(Default)]
struct SpareLists {
    events: Vec<buffer::Buffered>,
    calls: Vec<buffer::Call>,
}

/// Empties a list, and gives back the room that a burst has left in it.
fn emptied<T>(mut list: Vec<T>) -> Vec<T> {
    list.shrink_to(2 * list.len());
    list.clear();
    list
}

/// What one collection has taken out of one thread's buffer.
struct TakenEvents {
    events: Vec<buffer::Buffered>,
    /// The table that their names index.
    names: Vec<Arc<str>>,
    calls: Vec<buffer::Call>,
    /// The thread's name, if that is new.
    thread_name: Option<Arc<str>>,
}

/// The host events of all threads.
pub struct HostLog {
    /// What its threads look at.
    pub gate: &'static Gate,
    number: u32,
    threads: Mutex<Vec<Arc<ThreadLog>>>,
    /// The latest name of each living thread that has had events.
    thread_names: Mutex<FxHashMap<u32, HostEvent>>,
    loss: Mutex<HostLoss>,
}

impl HostLog {
    /// A log behind `gate`, which starts closed.
    pub fn new(gate: &'static Gate) -> Self {
        static LOGS: AtomicU32 = AtomicU32::new(1);
        let log = Self {
            gate,
            number: LOGS.fetch_add(1, Relaxed),
            threads: Mutex::default(),
            thread_names: Mutex::default(),
            loss: Mutex::default(),
        };
        log.set_recording(false);
        log
    }

    /// Opens or closes the gate, and says whether it was open.
    pub fn set_recording(&self, recording: bool) -> bool {
        self.gate.set(self.number, recording)
    }

    /// Gives the calling thread a buffer.
    pub fn join(&self) -> Membership {
        let mut buffer = ThreadBuffer::default();
        buffer.set_name(os::thread_name().as_bytes());
        let thread = Arc::new(ThreadLog {
            id: os::thread_id(),
            exited: OnceLock::new(),
            buffer: buffer.into(),
            spare: Mutex::default(),
        });
        lock(&self.threads).push(thread.clone());
        Membership { log: self.number, thread }
    }

    /// Lends the calling thread's buffer if events are wanted.
    pub fn record(&self, work: impl FnOnce(&mut ThreadBuffer)) {
        if self.gate.is_open() {
            self.gate.with_buffer(|| Some(self.join()), work);
        }
    }

    /// Adds a range of skprof's own, from `start` until now.
    pub fn own_range(&self, name: &str, start: HostTime) {
        self.record(|buffer| {
            buffer.add(name.as_bytes(), start, BufferedKind::OwnRange { end: os::host_time() })
        });
    }

    /// Takes every thread's events.
    pub fn collect(&self, open_ranges: OpenRanges) -> Vec<HostEvent> {
        let mut all = Vec::new();
        let threads = lock(&self.threads).clone();
        for thread in threads {
            // Read first, so that a thread is forgotten only once its last events have been taken.
            let exited = thread.exited.get().copied();
            let Some(taken) = self.take_events(&thread, exited, open_ranges) else { continue };
            self.convert(&thread, taken, &mut all);
            if exited.is_some() {
                lock(&self.threads).retain(|other| !Arc::ptr_eq(other, &thread));
                lock(&self.thread_names).remove(&thread.id);
            }
        }
        all
    }

    /// Empties a thread's buffer. The thread waits meanwhile, so this only swaps lists.
    fn take_events(
        &self,
        thread: &ThreadLog,
        exited: Option<HostTime>,
        open_ranges: OpenRanges,
    ) -> Option<TakenEvents> {
        // The thread may be this one, calling `exit` from a signal handler in mid-range.
        let Some(mut buffer) = os::lock_within(&thread.buffer, BUFFER_LOCK_WAIT) else {
            if open_ranges == OpenRanges::Close {
                self.lose(HostLoss { dropped: 1, unbalanced: 0 });
            }
            return None;
        };
        if let Some(exited) = exited {
            buffer.close_all(exited);
        } else if open_ranges == OpenRanges::Close {
            buffer.close_all(os::host_time());
        }
        let spare = std::mem::take(&mut *lock(&thread.spare));
        let events = std::mem::replace(&mut buffer.events, spare.events);
        let calls = std::mem::replace(&mut buffer.calls, spare.calls);
        let names = if events.is_empty() { Vec::new() } else { buffer.names.clone() };
        // A thread that has never had an event is not worth a name in the capture.
        let has_events = !events.is_empty() || !calls.is_empty();
        let thread_name = buffer
            .unsent_name
            .take_if(|_| has_events || lock(&self.thread_names).contains_key(&thread.id));
        let loss = std::mem::take(&mut buffer.loss);
        if buffer.names.len() > MAX_NAMES {
            buffer.forget_names();
        }
        drop(buffer);
        self.lose(loss);
        Some(TakenEvents { events, names, calls, thread_name })
    }

    /// Adds what was taken from a thread to `all`, in the capture's form.
    fn convert(&self, thread: &ThreadLog, taken: TakenEvents, all: &mut Vec<HostEvent>) {
        let TakenEvents { events, names, calls, thread_name } = taken;
        if let Some(name) = thread_name {
            let time = events.first().map_or_else(os::host_time, |event| event.time);
            let event = HostEvent { thread: thread.id, time, name, kind: Kind::ThreadName };
            lock(&self.thread_names).insert(thread.id, event.clone());
            all.push(event);
        }
        all.extend(events.iter().map(|event| HostEvent {
            thread: thread.id,
            time: event.time,
            name: names[event.name as usize].clone(),
            kind: event.kind.into(),
        }));
        for call in &calls {
            all.extend(call.launched.iter().map(|fusion| HostEvent {
                thread: thread.id,
                time: call.start,
                name: fusion.model_id.clone(),
                kind: Kind::GraphLaunch { device: fusion.device },
            }));
        }
        let mut function_names = FxHashMap::<&str, Arc<str>>::default();
        all.extend(calls.iter().map(|call| HostEvent {
            thread: thread.id,
            time: call.start,
            name: function_names.entry(call.name).or_insert_with(|| call.name.into()).clone(),
            kind: Kind::Call { end: call.end, arguments: call.arguments },
        }));
        *lock(&thread.spare) = SpareLists { events: emptied(events), calls: emptied(calls) };
    }

    /// While there is nowhere to put events: drops those of threads that have exited, and counts
    /// all loss so far.
    pub fn forget_exited_threads(&self) {
        lock(&self.threads).retain(|thread| {
            let has_exited = thread.exited.get().is_some();
            if let Ok(mut buffer) = thread.buffer.try_lock() {
                let mut loss = std::mem::take(&mut buffer.loss);
                if has_exited {
                    loss.dropped += (buffer.events.len() + buffer.calls.len()) as u64;
                }
                self.lose(loss);
            }
            !has_exited
        });
    }

    /// The names of living threads, for a file that missed them.
    pub fn thread_names(&self) -> Vec<HostEvent> {
        lock(&self.thread_names).values().cloned().collect()
    }

    /// Counts events that will not reach a file.
    pub fn lose(&self, more: HostLoss) {
        let mut loss = lock(&self.loss);
        loss.dropped += more.dropped;
        loss.unbalanced += more.unbalanced;
    }

    /// The loss as of the last collection.
    pub fn loss(&self) -> HostLoss {
        *lock(&self.loss)
    }
}

#[cfg(test)]
mod tests {
    use super::buffer::{MAX_DEPTH, MAX_EVENTS};
    use super::*;

    fn at(ns: u64) -> HostTime {
        HostTime::from_ns(ns)
    }

    fn recording() -> HostLog {
        let log = HostLog::new(Box::leak(Box::default()));
        log.record(|buffer| buffer.push(b"before recording", at(0)));
        log.set_recording(true);
        log
    }

    fn ranges(events: &[HostEvent]) -> Vec<(&str, u64)> {
        events
            .iter()
            .filter(|event| matches!(event.kind, Kind::Range { .. }))
            .map(|event| (&*event.name, event.time.ns()))
            .collect()
    }

    #[test]
    fn unbalanced_calls_are_tolerated_and_counted() {
        let log = recording();
        log.record(|buffer| {
            buffer.pop(at(1));
            buffer.push(b"outer", at(2));
            buffer.push(b"in\xFF", at(3));
            buffer.pop(at(4));
        });
        assert_eq!(ranges(&log.collect(OpenRanges::Keep)), [("in\u{FFFD}", 3)]);
        assert_eq!(ranges(&log.collect(OpenRanges::Close)), [("outer", 2)]);
        assert_eq!(log.loss(), HostLoss { dropped: 0, unbalanced: 2 });
    }

    #[test]
    fn a_thread_that_exits_leaves_its_events_and_its_name() {
        let log = recording();
        std::thread::scope(|scope| {
            let work = || {
                log.record(|buffer| {
                    buffer.set_name(b"sampler");
                    buffer.push(b"open", at(5));
                })
            };
            scope.spawn(work).join().unwrap();
        });
        let events = log.collect(OpenRanges::Keep);
        assert_eq!(
            (&*events[0].name, events[0].kind, ranges(&events)),
            ("sampler", Kind::ThreadName, vec![("open", 5)])
        );
        assert!(lock(&log.threads).is_empty() && log.thread_names().is_empty());
    }

    #[test]
    fn with_no_capture_an_exited_threads_events_are_counted_and_freed() {
        let log = recording();
        let mark = || log.record(|buffer| buffer.add(b"mark", at(1), BufferedKind::Mark));
        std::thread::scope(|scope| scope.spawn(mark).join().unwrap());
        mark();
        log.forget_exited_threads();
        assert_eq!((log.loss().dropped, lock(&log.threads).len()), (1, 1));
    }

    #[test]
    fn collecting_in_the_middle_of_a_call_does_not_hang() {
        let log = recording();
        log.record(|_| assert_eq!(log.collect(OpenRanges::Close), []));
        assert_eq!(log.loss().dropped, 1);
    }

    #[test]
    fn a_steady_thread_needs_no_new_memory_and_a_quiet_one_keeps_none() {
        let log = recording();
        let list_before = |marks: u64| {
            let mut address_and_room = (0, 0);
            log.record(|buffer| {
                address_and_room = (buffer.events.as_ptr().addr(), buffer.events.capacity());
                for time in 0..marks {
                    buffer.add(b"mark", at(time), BufferedKind::Mark);
                }
            });
            log.collect(OpenRanges::Keep);
            address_and_room
        };
        let lists = [1000, 1000, 1000, 1000, 1000, 0, 0, 0].map(list_before);
        assert_eq!([lists[4], lists[6]], [lists[2]; 2]);
        assert_eq!(lists[3], lists[5]);
        assert_eq!(lists[7].1, 0);
    }

    #[test]
    fn floods_are_bounded_and_counted() {
        let log = recording();
        log.record(|buffer| {
            for _ in 0..MAX_DEPTH + 3 {
                buffer.push(b"deep", at(1));
            }
            for _ in 0..MAX_DEPTH + 2 {
                buffer.pop(at(2));
            }
            for n in 0..MAX_EVENTS {
                buffer.add((n % 5000).to_string().as_bytes(), at(3), BufferedKind::Mark);
            }
        });
        assert_eq!(log.collect(OpenRanges::Keep).len(), 1 + MAX_EVENTS);
        assert_eq!(log.loss(), HostLoss { dropped: 3 + MAX_DEPTH as u64 - 1, unbalanced: 0 });
        log.record(|buffer| assert_eq!(buffer.names.len(), 1));
        assert_eq!(ranges(&log.collect(OpenRanges::Close)), [("deep", 1)]);
    }
}
