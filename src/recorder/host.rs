//! Host ranges, marks and counters: buffered on each thread, collected by ours.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::data::{HostEvent, HostEventKind as Kind};
use crate::format::meta::HostLoss;
use crate::os::{self, lock};

/// Events that a thread keeps between two collections.
const MAX_EVENTS: usize = 1 << 18;
const MAX_DEPTH: usize = 1024;
/// A thread that makes up a new name for every range starts its table anew at this size.
const MAX_NAMES: usize = 4096;

const LOCK_PATIENCE: std::time::Duration = std::time::Duration::from_millis(100);

/// Says whether host events are wanted: bit 0. The other bits number the [`HostLog`] that wants
/// them, and are 0 if there is none.
#[derive(Default)]
pub struct Gate(AtomicU32);

impl Gate {
    /// A gate with no log behind it.
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// All that a call costs while nothing is recorded.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.load(Relaxed) & 1 != 0
    }

    /// Closes it and forgets its log.
    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    /// Lends the calling thread's buffer. On a thread's first call, `join` must call
    /// [`HostLog::join`] on this gate's log.
    #[inline]
    pub fn with_buffer(
        &self,
        join: impl FnOnce() -> Option<Membership>,
        work: impl FnOnce(&mut ThreadBuffer),
    ) {
        thread_local!(static MEMBERSHIP: RefCell<Option<Membership>> = const { RefCell::new(None) });
        let log = self.0.load(Relaxed) >> 1;
        // A thread that is already destroying its locals records nothing.
        let _ = MEMBERSHIP.try_with(|cell| {
            let Ok(mut membership) = cell.try_borrow_mut() else { return };
            if membership.as_ref().is_none_or(|it| it.log != log) {
                *membership = join();
            }
            if let Some(membership) = &*membership {
                work(&mut lock(&membership.thread.buffer));
            }
        });
    }
}

/// A thread's place in a log.
pub struct Membership {
    log: u32,
    thread: Arc<ThreadLog>,
}

impl Drop for Membership {
    fn drop(&mut self) {
        // No lock: this also runs when a forked child exits.
        self.thread.exited_ns.store(os::host_clock_ns(), Relaxed);
    }
}

struct ThreadLog {
    id: u32,
    exited_ns: AtomicU64,
    buffer: Mutex<ThreadBuffer>,
}

/// One thread's events since the last collection.
#[derive(Default)]
pub struct ThreadBuffer {
    events: Vec<(u32, u64, Kind)>,
    names: Vec<Arc<str>>,
    indices: FxHashMap<Box<[u8]>, u32>,
    /// The open ranges: name and start.
    stack: Vec<(u32, u64)>,
    /// Open ranges beyond [`MAX_DEPTH`].
    too_deep: u32,
    /// The thread's name, until a collection has taken it with some event.
    unsent_name: Option<Arc<str>>,
    loss: HostLoss,
}

impl ThreadBuffer {
    #[inline]
    fn intern(&mut self, name: &[u8]) -> Option<u32> {
        self.indices.get(name).copied().or_else(|| {
            let index = u32::try_from(self.names.len())
                .ok()
                .filter(|&index| (index as usize) < MAX_EVENTS)?;
            self.names.push(String::from_utf8_lossy(name).into());
            self.indices.insert(name.into(), index);
            Some(index)
        })
    }

    #[inline]
    fn store(&mut self, name: Option<u32>, time_ns: u64, kind: Kind) {
        match name {
            Some(name) if self.events.len() < MAX_EVENTS => self.events.push((name, time_ns, kind)),
            _ => self.loss.dropped += 1,
        }
    }

    /// Adds a finished event.
    #[inline]
    pub fn add(&mut self, name: &[u8], time_ns: u64, kind: Kind) {
        let name = self.intern(name);
        self.store(name, time_ns, kind);
    }

    /// Opens a range.
    #[inline]
    pub fn push(&mut self, name: &[u8], time_ns: u64) {
        match self.intern(name) {
            Some(name) if self.stack.len() < MAX_DEPTH && self.too_deep == 0 => {
                self.stack.push((name, time_ns))
            }
            _ => {
                (self.too_deep, self.loss.dropped) =
                    (self.too_deep.saturating_add(1), self.loss.dropped + 1)
            }
        }
    }

    /// Closes the innermost range.
    #[inline]
    pub fn pop(&mut self, end_ns: u64) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
        } else if let Some((name, start_ns)) = self.stack.pop() {
            self.store(Some(name), start_ns, Kind::Range { end_ns: end_ns.max(start_ns) });
        } else {
            self.loss.unbalanced += 1;
        }
    }

    /// Names the thread.
    pub fn set_name(&mut self, name: &[u8]) {
        self.unsent_name = Some(String::from_utf8_lossy(name).into());
    }

    fn close_all(&mut self, end_ns: u64) {
        self.too_deep = 0;
        self.loss.unbalanced += self.stack.len() as u64;
        while !self.stack.is_empty() {
            self.pop(end_ns);
        }
    }

    fn forget_names(&mut self) {
        let old = std::mem::take(&mut self.names);
        self.indices.clear();
        for (name, _) in &mut self.stack {
            self.names.push(old[*name as usize].clone());
            *name = self.names.len() as u32 - 1;
        }
    }
}

/// The host events of all threads.
pub struct HostLog {
    gate: &'static Gate,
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
        self.gate.0.swap(self.number << 1 | u32::from(recording), Relaxed) & 1 != 0
    }

    /// Gives the calling thread a buffer.
    pub fn join(&self) -> Membership {
        let buffer =
            ThreadBuffer { unsent_name: Some(os::thread_name().into()), ..ThreadBuffer::default() };
        let thread =
            Arc::new(ThreadLog { id: os::thread_id(), exited_ns: 0.into(), buffer: buffer.into() });
        lock(&self.threads).push(thread.clone());
        Membership { log: self.number, thread }
    }

    /// Lends the calling thread's buffer if events are wanted.
    pub fn record(&self, work: impl FnOnce(&mut ThreadBuffer)) {
        if self.gate.is_open() {
            self.gate.with_buffer(|| Some(self.join()), work);
        }
    }

    /// Adds a range of skprof's own, from `start_ns` until now.
    pub fn own_range(&self, name: &str, start_ns: u64) {
        self.record(|buffer| {
            buffer.add(name.as_bytes(), start_ns, Kind::OwnRange { end_ns: os::host_clock_ns() })
        });
    }

    /// Takes every thread's events. Open ranges end if recording has `stopped` or their thread has.
    pub fn collect(&self, stopped: bool) -> Vec<HostEvent> {
        let mut all = Vec::new();
        let threads = lock(&self.threads).clone();
        for thread in threads {
            let exited_ns = Some(thread.exited_ns.load(Relaxed)).filter(|&time| time != 0);
            // The thread may be this one, calling `exit` from a signal handler in mid-range.
            let Some(mut buffer) = os::lock_within(&thread.buffer, LOCK_PATIENCE) else {
                self.lose(HostLoss { dropped: stopped.into(), unbalanced: 0 });
                continue;
            };
            if let Some(end_ns) = exited_ns.or(stopped.then(os::host_clock_ns)) {
                buffer.close_all(end_ns);
            }
            let room = Vec::with_capacity(buffer.events.len());
            let events = std::mem::replace(&mut buffer.events, room);
            let names = if events.is_empty() { Vec::new() } else { buffer.names.clone() };
            let new_name = buffer.unsent_name.take_if(|_| {
                !events.is_empty() || lock(&self.thread_names).contains_key(&thread.id)
            });
            let loss = std::mem::take(&mut buffer.loss);
            if buffer.names.len() > MAX_NAMES {
                buffer.forget_names();
            }
            drop(buffer);

            self.lose(loss);
            if let Some(name) = new_name {
                let time_ns = events.first().map_or_else(os::host_clock_ns, |event| event.1);
                let event = HostEvent { thread: thread.id, time_ns, name, kind: Kind::ThreadName };
                lock(&self.thread_names).insert(thread.id, event.clone());
                all.push(event);
            }
            all.extend(events.into_iter().map(|(name, time_ns, kind)| HostEvent {
                thread: thread.id,
                time_ns,
                name: names[name as usize].clone(),
                kind,
            }));
            if exited_ns.is_some() {
                lock(&self.threads).retain(|other| !Arc::ptr_eq(other, &thread));
                lock(&self.thread_names).remove(&thread.id);
            }
        }
        all
    }

    /// While there is nowhere to put events: counts loss, and drops those of threads that have exited.
    pub fn shed(&self) {
        lock(&self.threads).retain(|thread| {
            let lives = thread.exited_ns.load(Relaxed) == 0;
            if let Ok(mut buffer) = thread.buffer.try_lock() {
                buffer.loss.dropped += if lives { 0 } else { buffer.events.len() as u64 };
                self.lose(std::mem::take(&mut buffer.loss));
            }
            lives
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
    use super::*;

    fn recording() -> HostLog {
        let log = HostLog::new(Box::leak(Box::default()));
        log.record(|buffer| buffer.push(b"before recording", 0));
        log.set_recording(true);
        log
    }

    fn ranges(events: &[HostEvent]) -> Vec<(&str, u64)> {
        events
            .iter()
            .filter(|event| matches!(event.kind, Kind::Range { .. }))
            .map(|event| (&*event.name, event.time_ns))
            .collect()
    }

    #[test]
    fn unbalanced_calls_are_tolerated_and_counted() {
        let log = recording();
        log.record(|buffer| {
            buffer.pop(1);
            buffer.push(b"outer", 2);
            buffer.push(b"in\xFF", 3);
            buffer.pop(4);
        });
        assert_eq!(ranges(&log.collect(false)), [("in\u{FFFD}", 3)]);
        assert_eq!(ranges(&log.collect(true)), [("outer", 2)]);
        assert_eq!(log.loss(), HostLoss { dropped: 0, unbalanced: 2 });
    }

    #[test]
    fn a_thread_that_exits_leaves_its_events_and_its_name() {
        let log = recording();
        std::thread::scope(|scope| {
            let work =
                || log.record(|buffer| (buffer.set_name(b"sampler"), buffer.push(b"open", 5)).1);
            scope.spawn(work).join().unwrap();
        });
        let events = log.collect(false);
        assert_eq!(
            (&*events[0].name, events[0].kind, ranges(&events)),
            ("sampler", Kind::ThreadName, vec![("open", 5)])
        );
        assert!(lock(&log.threads).is_empty() && log.thread_names().is_empty());
    }

    #[test]
    fn with_no_capture_an_exited_threads_events_are_counted_and_freed() {
        let log = recording();
        let mark = || log.record(|buffer| buffer.add(b"mark", 1, Kind::Mark));
        std::thread::scope(|scope| scope.spawn(mark).join().unwrap());
        mark();
        log.shed();
        assert_eq!((log.loss().dropped, lock(&log.threads).len()), (1, 1));
    }

    #[test]
    fn collecting_in_the_middle_of_a_call_does_not_hang() {
        let log = recording();
        log.record(|_| assert_eq!(log.collect(true), []));
        assert_eq!(log.loss().dropped, 1);
    }

    #[test]
    fn floods_are_bounded_and_counted() {
        let log = recording();
        log.record(|buffer| {
            (0..MAX_DEPTH + 3).for_each(|_| buffer.push(b"deep", 1));
            (0..MAX_DEPTH + 2).for_each(|_| buffer.pop(2));
            (0..MAX_EVENTS)
                .for_each(|n| buffer.add((n % 5000).to_string().as_bytes(), 3, Kind::Mark));
        });
        assert_eq!(log.collect(false).len(), 1 + MAX_EVENTS);
        assert_eq!(log.loss(), HostLoss { dropped: 3 + MAX_DEPTH as u64 - 1, unbalanced: 0 });
        log.record(|buffer| assert_eq!(buffer.names.len(), 1));
        assert_eq!(ranges(&log.collect(true)), [("deep", 1)]);
    }
}
