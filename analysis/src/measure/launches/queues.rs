//! Turns parts that arrive core by core into parts that come launch by launch.
//!
//! A poll holds hundreds of launches. Dealing each core's parts out to all of them misses the cache
//! at every part, and sorting costs more still. So parts wait in a queue for each core, and those
//! of the earliest launch are then picked from the heads of the queues.

use std::collections::VecDeque;

use branches::prefetch_read_data;
use skprof_formats::data::{DeviceTime, ModelIndex, Record, ScopeId, SuperkernelKey};

/// Every launch looks at every queue, so only cores that chips have get one.
const CORES: usize = 128;
/// The processor does not foresee reads from so many queues, and would wait for memory at each part.
/// So these records, counted from a queue's head, are asked for ahead. Two share a cache line.
const FETCHED_AHEAD: [usize; 3] = [8, 10, 12];
/// For `prefetch_read_data`.
const NEAREST_CACHE: i32 = 0;

#[derive(Default)]
struct Queue {
    /// Whole parts, in order of start.
    records: Vec<Record>,
    taken: usize,
    /// The records of each part after the first. Anything larger would miss the cache.
    later_lengths: VecDeque<u32>,
    last_start: DeviceTime,
}

/// The first part of a queue.
#[derive(Clone, Copy)]
struct Head {
    start: DeviceTime,
    key: SuperkernelKey,
    length: usize,
}

/// Stands for the head of an empty queue, so that finding the earliest is a plain minimum. No part
/// that starts at the end of time is queued.
const NO_HEAD: Head = Head {
    start: DeviceTime::MAX,
    key: SuperkernelKey { model: ModelIndex(u16::MAX), sk_id: ScopeId(u32::MAX) },
    length: 0,
};

impl Head {
    fn of(parent: &Record, length: usize) -> Self {
        Self { start: parent.start, key: parent.key(), length }
    }
}

impl Queue {
    #[inline]
    fn head(&mut self) -> Head {
        let rest = &self.records[self.taken..];
        for ahead in FETCHED_AHEAD {
            prefetch_read_data::<_, NEAREST_CACHE>(rest.as_ptr().wrapping_add(ahead));
        }
        let length = self.later_lengths.pop_front().map(|length| length as usize);
        length.map_or(NO_HEAD, |length| Head::of(&rest[length - 1], length))
    }
}

#[derive(Default)]
pub struct Queues {
    queues: Vec<Queue>,
    /// Side by side, for a quick look at all of them.
    heads: Vec<Head>,
}

impl Queues {
    /// Queues some parts of one core, unless that would put its queue out of order. They must be in
    /// order of start. `ends` says where in `records` each ends.
    #[inline]
    pub fn push(&mut self, records: &[Record], ends: impl IntoIterator<Item = usize>) -> bool {
        let mut part_start = 0;
        let mut lengths = ends.into_iter().map(|end| end - std::mem::replace(&mut part_start, end));
        let (Some(length), Some(last)) = (lengths.next(), records.last()) else { return true };
        let first = Head::of(&records[length - 1], length);
        let core = last.core.index();
        if core >= CORES || last.start == NO_HEAD.start {
            return false;
        }
        if self.queues.len() <= core {
            self.queues.resize_with(core + 1, Queue::default);
            self.heads.resize(core + 1, NO_HEAD);
        }
        let queue = &mut self.queues[core];
        if queue.taken == queue.records.len() {
            self.heads[core] = first;
        } else if queue.last_start > first.start {
            return false;
        } else {
            queue.later_lengths.push_back(length as u32);
        }
        if queue.taken * 2 > queue.records.len() {
            queue.records.drain(..queue.taken);
            queue.taken = 0;
        }
        queue.last_start = last.start;
        queue.records.extend_from_slice(records);
        queue.later_lengths.extend(lengths.map(|length| length as u32));
        true
    }

    /// The superkernel record of the part that starts first.
    pub fn earliest(&self) -> Option<Record> {
        let start = self.heads.iter().map(|head| head.start).min()?;
        let core = self.heads.iter().position(|head| head.start == start)?;
        let queue = &self.queues[core];
        Some(queue.records[queue.taken + self.heads[core].length.checked_sub(1)?])
    }

    /// Takes the earliest part, whose record is `first`, and the other heads of its superkernel
    /// that start before it ends.
    #[inline]
    pub fn take(&mut self, first: &Record, mut give: impl FnMut(&[Record])) {
        let key = first.key();
        let last = first.end.saturating_sub(1).max(first.start);
        for (head, queue) in self.heads.iter_mut().zip(&mut self.queues) {
            if head.key == key && head.length > 0 && head.start <= last {
                give(&queue.records[queue.taken..][..head.length]);
                queue.taken += head.length;
                *head = queue.head();
            }
        }
    }
}
