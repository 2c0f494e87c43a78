//! One thread's host events, between two collections.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use skprof_formats::data::{CallArguments, HostEventKind as Kind, HostTime};
use skprof_formats::meta::HostLoss;

/// Events that a thread keeps between two collections.
pub(super) const MAX_EVENTS: usize = 1 << 18;
pub(super) const MAX_DEPTH: usize = 1024;
/// A thread that makes up a new name for every range starts its table anew at this size.
pub(super) const MAX_NAMES: usize = 4096;

/// An event as its thread stores it.
pub(super) struct Buffered {
    /// An index into the thread's names.
    pub(super) name: u32,
    pub(super) time: HostTime,
    pub(super) kind: BufferedKind,
}

/// [`Kind`] without the calls, which would make every event twice as large.
#[derive(Clone, Copy)]
pub enum BufferedKind {
    /// A range of the application's.
    Range {
        /// When it ended.
        end: HostTime,
    },
    /// A range of skprof's.
    OwnRange {
        /// When it ended.
        end: HostTime,
    },
    /// An instant.
    Mark,
    /// A counter's new value.
    Counter(f64),
    /// A graph is about to be launched.
    GraphLaunch {
        /// The device's user id.
        device: i32,
    },
}

impl From<BufferedKind> for Kind {
    fn from(kind: BufferedKind) -> Self {
        match kind {
            BufferedKind::Range { end } => Self::Range { end },
            BufferedKind::OwnRange { end } => Self::OwnRange { end },
            BufferedKind::Mark => Self::Mark,
            BufferedKind::Counter(value) => Self::Counter(value),
            BufferedKind::GraphLaunch { device } => Self::GraphLaunch { device },
        }
    }
}

/// A call into CANN's runtime.
pub struct Call {
    /// The function.
    pub name: &'static str,
    /// When it was made.
    pub start: HostTime,
    /// When it returned.
    pub end: HostTime,
    /// What it was given.
    pub arguments: CallArguments,
    /// What a replay launched, for it to announce.
    pub launched: &'static [Fusion],
}

/// A compile that gave a graph recorded superkernels. A graph may be compiled more than once.
#[derive(Clone)]
pub struct Fusion {
    /// The compiler's id for the model, such as `48_1`.
    pub model_id: Arc<str>,
    /// The device's user id.
    pub device: i32,
}

/// One thread's events since the last collection.
#[derive(Default)]
pub struct ThreadBuffer {
    pub(super) events: Vec<Buffered>,
    /// Apart from the application's own events, which a flood of calls must not crowd out.
    pub(super) calls: Vec<Call>,
    /// The application has announced a graph launch since this thread's last replay.
    has_announced: bool,
    pub(super) names: Vec<Arc<str>>,
    indices: FxHashMap<Box<[u8]>, u32>,
    /// The open ranges: name and start.
    stack: Vec<(u32, HostTime)>,
    /// Open ranges beyond [`MAX_DEPTH`].
    too_deep: u32,
    /// The thread's name, until a collection has taken it with some event.
    pub(super) unsent_name: Option<Arc<str>>,
    pub(super) loss: HostLoss,
}

impl ThreadBuffer {
    #[inline]
    fn intern(&mut self, name: &[u8]) -> Option<u32> {
        match self.indices.get(name) {
            Some(&index) => Some(index),
            None => self.add_name(name),
        }
    }

    /// The index of a new name, unless the table is full.
    fn add_name(&mut self, name: &[u8]) -> Option<u32> {
        if self.names.len() >= MAX_EVENTS {
            return None;
        }
        let index = self.names.len() as u32;
        self.names.push(String::from_utf8_lossy(name).into());
        self.indices.insert(name.into(), index);
        Some(index)
    }

    #[inline]
    fn store(&mut self, name: Option<u32>, time: HostTime, kind: BufferedKind) {
        match name {
            Some(name) if self.events.len() < MAX_EVENTS => {
                self.events.push(Buffered { name, time, kind })
            }
            _ => self.loss.dropped += 1,
        }
    }

    /// Adds a finished event.
    #[inline]
    pub fn add(&mut self, name: &[u8], time: HostTime, kind: BufferedKind) {
        let name = self.intern(name);
        self.store(name, time, kind);
    }

    /// Adds the application's announcement of a graph launch.
    #[inline]
    pub fn announce(&mut self, model_id: &[u8], time: HostTime, device: i32) {
        self.has_announced = true;
        self.add(model_id, time, BufferedKind::GraphLaunch { device });
    }

    /// Whether the application has announced the replay that this thread has just made.
    #[cfg(skprof_preload)]
    pub fn take_announcement(&mut self) -> bool {
        std::mem::take(&mut self.has_announced)
    }

    /// Adds a runtime call.
    #[cfg(skprof_preload)]
    #[inline]
    pub fn add_call(&mut self, call: Call) {
        if self.calls.len() < MAX_EVENTS {
            self.calls.push(call);
        } else {
            self.loss.dropped += 1;
        }
    }

    /// Opens a range.
    #[inline]
    pub fn push(&mut self, name: &[u8], time: HostTime) {
        match self.intern(name) {
            Some(name) if self.stack.len() < MAX_DEPTH && self.too_deep == 0 => {
                self.stack.push((name, time))
            }
            _ => {
                self.too_deep = self.too_deep.saturating_add(1);
                self.loss.dropped += 1;
            }
        }
    }

    /// Closes the innermost range.
    #[inline]
    pub fn pop(&mut self, end: HostTime) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
        } else if let Some((name, start)) = self.stack.pop() {
            self.store(Some(name), start, BufferedKind::Range { end: end.max(start) });
        } else {
            self.loss.unbalanced += 1;
        }
    }

    /// Names the thread.
    pub fn set_name(&mut self, name: &[u8]) {
        self.unsent_name = Some(String::from_utf8_lossy(name).into());
    }

    pub(super) fn close_all(&mut self, end: HostTime) {
        self.too_deep = 0;
        self.loss.unbalanced += self.stack.len() as u64;
        while !self.stack.is_empty() {
            self.pop(end);
        }
    }

    /// Starts the table anew with only the names of open ranges. No event may be waiting.
    pub(super) fn forget_names(&mut self) {
        let old = std::mem::take(&mut self.names);
        self.indices.clear();
        for (name, _) in &mut self.stack {
            self.names.push(old[*name as usize].clone());
            *name = self.names.len() as u32 - 1;
        }
    }
}
