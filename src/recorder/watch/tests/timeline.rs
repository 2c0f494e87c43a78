//! The first rank of a simulated job, changed at will, and polled for a watch.

use std::ops::Range;
use std::sync::Arc;

use skprof_formats::data::{Anchor, CoreId, DeviceTime, HostTime, Record, WallTime};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::Truth;

use crate::recorder::Registry;
use crate::recorder::watch::{Finding, Watch};

pub const HANG_AFTER_NS: u64 = 1_000_000_000;
/// From a replay's announcement to its first task.
const DISPATCH_NS: u64 = 20_000;

/// From this time of the job on, times move by so much, and pass at so many times their rate.
#[derive(Clone, Copy)]
struct Shift {
    from_ns: u64,
    added_ns: u64,
    factor: u64,
}

/// Changes are given in the job's own times, and in their order.
#[derive(Clone)]
pub struct Timeline {
    pub cores: Vec<Vec<Record>>,
    /// Each core's newest record stays in its cache until it writes another.
    pub hides_newest: bool,
    /// Every poll reports loss on this core, and none of its records.
    pub corrupt_core: Option<CoreId>,
    pub poll_ns: u64,
    joins_late: bool,
    registry: Arc<Registry>,
    /// When each replay is announced, and its model.
    replays: Vec<(u64, Arc<str>)>,
    shifts: Vec<Shift>,
    /// For each core, the positions of the records that are lost.
    lost: Vec<Vec<Range<usize>>>,
}

impl Timeline {
    pub fn of(truth: &Truth, detail: Detail) -> Self {
        let recording = RankRecording::all(truth, detail).next().unwrap();
        let registry = Registry::default();
        for model in recording.names.models.values() {
            let index = registry.model_index(&model.id).unwrap();
            for superkernel in model.superkernels.values() {
                registry.register(index, (**superkernel).clone());
            }
        }
        let steps = truth.ranks[0].steps.iter();
        Self {
            lost: vec![Vec::new(); recording.cores.len()],
            cores: recording.cores,
            hides_newest: false,
            corrupt_core: None,
            poll_ns: 50_000_000,
            joins_late: false,
            registry: registry.into(),
            replays: steps
                .map(|it| (it.start_ns - DISPATCH_NS, truth.models[it.model].id.as_str().into()))
                .collect(),
            shifts: vec![Shift { from_ns: 0, added_ns: 0, factor: 1 }],
        }
    }

    /// Where a time of the job has moved to.
    pub fn moved_ns(&self, ns: u64) -> u64 {
        let shift = self.shifts[self.shifts.partition_point(|shift| shift.from_ns < ns) - 1];
        shift.from_ns + shift.added_ns + (ns - shift.from_ns) * shift.factor
    }

    fn shift(&mut self, from_ns: u64, pause_ns: u64, factor: u64) {
        let added_ns = self.moved_ns(from_ns) - from_ns + pause_ns;
        self.shifts.push(Shift { from_ns, added_ns, factor });
    }

    /// Holds everything up for a while.
    pub fn pause(&mut self, at_ns: u64, pause_ns: u64) {
        self.shift(at_ns, pause_ns, 1);
    }

    /// Makes everything in this time take twice as long.
    pub fn double(&mut self, time_ns: Range<u64>) {
        self.shift(time_ns.start, 0, 2);
        self.shift(time_ns.end, 0, 1);
    }

    /// Makes every core blind, each so much later than the one before.
    pub fn lose(&mut self, time_ns: Range<u64>, stagger_ns: u64) {
        for (core, (records, lost)) in (0..).zip(self.cores.iter().zip(&mut self.lost)) {
            let position = |ns| records.partition_point(|it| it.end.ns() < ns + core * stagger_ns);
            lost.push(position(time_ns.start)..position(time_ns.end));
        }
    }

    /// The window opens at this time.
    pub fn start_at(&mut self, time: DeviceTime) {
        self.joins_late = true;
        for records in &mut self.cores {
            records.retain(|record| record.end > time);
        }
    }

    /// Nothing ends after this.
    pub fn stop_at(&mut self, time: DeviceTime) {
        for records in &mut self.cores {
            records.retain(|record| record.end <= time);
        }
    }

    /// All that a watch finds, until well after the last record. Host and device have one clock.
    pub fn watch(mut self) -> Vec<Finding> {
        let mut cores = std::mem::take(&mut self.cores);
        for record in cores.iter_mut().flatten() {
            record.start = DeviceTime::from_ns(self.moved_ns(record.start.ns()));
            record.end = DeviceTime::from_ns(self.moved_ns(record.end.ns()));
        }
        let moved = |(ns, model): &(u64, Arc<str>)| (self.moved_ns(*ns), model.clone());
        let mut replays = self.replays.iter().map(moved).peekable();
        let last_end = cores.iter().filter_map(|records| records.last()).map(|it| it.end).max();
        let polls_ns = replays.peek().unwrap().0..last_end.unwrap().ns() + 3 * HANG_AFTER_NS;

        let mut watch = Watch::new(self.registry.clone(), cores.len() as u16, HANG_AFTER_NS);
        if self.joins_late {
            watch.join_late();
        }
        watch.note_anchor(Anchor {
            device: DeviceTime::from_ns(polls_ns.start),
            host: HostTime::from_ns(polls_ns.start),
            wall: WallTime::ZERO,
            error_ns: 5_000,
        });
        let mut read = vec![0; cores.len()];
        let mut findings = Vec::new();
        for now_ns in polls_ns.step_by(self.poll_ns as usize) {
            for (core, (records, read)) in (0..).zip(cores.iter().zip(&mut read)) {
                let unread = records[*read..].iter().take_while(|it| it.end.ns() <= now_ns).count();
                let visible = *read + unread.saturating_sub(self.hides_newest.into());
                self.deliver(&mut watch, CoreId(core), records, *read..visible);
                *read = visible;
            }
            while let Some((ns, model)) = replays.next_if(|replay| replay.0 <= now_ns) {
                watch.announce(model, HostTime::from_ns(ns));
            }
            findings.extend(watch.conclude(HostTime::from_ns(now_ns)));
        }
        findings.extend(watch.finish());
        findings
    }

    fn deliver(&self, watch: &mut Watch, core: CoreId, records: &[Record], mut new: Range<usize>) {
        if self.corrupt_core == Some(core) {
            return watch.lose(core);
        }
        if new.is_empty() {
            return;
        }
        for lost in &self.lost[core.index()] {
            if lost.start.max(new.start) < lost.end.min(new.end) {
                watch.see(&records[new.start..lost.start.max(new.start)]);
                watch.lose(core);
                new.start = lost.end.min(new.end);
            }
        }
        watch.see(&records[new]);
    }
}
