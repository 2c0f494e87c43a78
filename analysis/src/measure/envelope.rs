//! The blocks of one node on one kind of core.

use std::hint::select_unpredictable;

use skprof_formats::data::{CoreId, DeviceTime, Record, Span};

/// The blocks of one node on one kind of core, in one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The earliest start.
    pub start: DeviceTime,
    /// When its blocks are done waiting for other nodes.
    pub work_start: DeviceTime,
    /// The latest end.
    pub end: DeviceTime,
    /// The latest end of the other blocks, or the clock's zero.
    pub(super) others_end: DeviceTime,
    /// The sum of the blocks' times.
    pub busy_ns: u64,
    /// The part of that in blocks with odd numbers. A 1:2 superkernel has them on second cores.
    pub(super) odd_busy_ns: u64,
    /// Those blocks only synchronise.
    pub(super) odd_blocks_idle: bool,
    /// The blocks that work, without their waits, if that is not all that was recorded.
    pub(super) working: Option<BlockTimes>,
    /// The longest block's time.
    pub longest_ns: u64,
    /// The blocks that were recorded.
    pub records: u32,
    /// The blocks that there should be.
    pub blocks: u8,
    /// The core that ends last; of several, the lowest. A task of the profiler has none.
    pub(super) straggler: Option<CoreId>,
}

impl Envelope {
    pub(super) fn of_block(span: Span, blocks: u8, core: Option<CoreId>) -> Self {
        Self {
            start: span.start,
            work_start: span.start,
            end: span.end,
            others_end: DeviceTime::ZERO,
            busy_ns: span.duration_ns(),
            odd_busy_ns: 0,
            odd_blocks_idle: false,
            working: None,
            longest_ns: span.duration_ns(),
            records: 1,
            blocks,
            straggler: core,
        }
    }

    /// The latest end of the other blocks, if there are any.
    pub(super) fn runner_up(&self) -> Option<DeviceTime> {
        (self.records > 1).then_some(self.others_end)
    }

    /// The core that ends last, if cores are known.
    pub fn straggler(&self) -> Option<CoreId> {
        self.straggler
    }

    /// The longest block's time over the mean, of the blocks that work and while they do.
    pub fn imbalance(&self) -> f64 {
        let BlockTimes { count, total_ns, longest_ns } = self.working_times();
        match total_ns {
            0 => 1.0,
            _ => longest_ns as f64 * f64::from(count) / total_ns as f64,
        }
    }

    /// The longest block's time less the mean, of the same blocks.
    pub fn surplus_ns(&self) -> u64 {
        let BlockTimes { count, total_ns, longest_ns } = self.working_times();
        longest_ns.saturating_sub(total_ns / u64::from(count.max(1)))
    }

    fn working_times(&self) -> BlockTimes {
        let recorded =
            BlockTimes { count: self.records, total_ns: self.busy_ns, longest_ns: self.longest_ns };
        self.working.unwrap_or(recorded)
    }

    pub(super) fn of_record(record: &Record) -> Self {
        let envelope = Self::of_block(record.span(), record.blocks, Some(record.core));
        Self { odd_busy_ns: odd_ns(record), ..envelope }
    }

    #[inline]
    pub(super) fn add(&mut self, record: &Record) {
        self.others_end = self.others_end.max(self.end.min(record.end));
        let last_core = self.straggler.unwrap_or(record.core);
        let is_last =
            (record.end > self.end) | (record.end == self.end) & (record.core < last_core);
        // Which block ends last is chance, so a branch on it would often be mispredicted.
        self.straggler = Some(select_unpredictable(is_last, record.core, last_core));
        self.end = self.end.max(record.end);
        self.start = self.start.min(record.start);
        self.busy_ns = self.busy_ns.saturating_add(record.duration_ns());
        self.odd_busy_ns = self.odd_busy_ns.saturating_add(odd_ns(record));
        self.longest_ns = self.longest_ns.max(record.duration_ns());
        self.records += 1;
        self.blocks = record.blocks;
    }
}

fn odd_ns(record: &Record) -> u64 {
    record.duration_ns() * u64::from(record.block & 1)
}

/// The times of some blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct BlockTimes {
    pub count: u32,
    pub total_ns: u64,
    pub longest_ns: u64,
}

impl BlockTimes {
    pub fn add(&mut self, ns: u64) {
        self.count += 1;
        self.total_ns = self.total_ns.saturating_add(ns);
        self.longest_ns = self.longest_ns.max(ns);
    }
}
