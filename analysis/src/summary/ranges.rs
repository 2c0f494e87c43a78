//! Launches grouped by the application's host ranges, such as `prefill` and `decode`.
//!
//! A device runs behind its host. If the host announced its graph launches, a step belongs to the
//! ranges that were open on that thread at its announcement. Otherwise a launch belongs to the
//! ranges that are open, on any thread, when it starts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    DeviceTime, FileError, HostEventKind, ModelIndex, ProcessInfo, Recording,
};

use super::rows::{GroupRow, RangeTimes, Times};
use super::tabulator::Tabulator;
use crate::clock::{Base, ClockBasis, Timeline};
use crate::measure::{Distribution, Launch};

/// The name of the row for launches in no range.
const OUTSIDE: &str = "(outside any range)";

#[derive(Clone, Copy)]
struct Range {
    start: DeviceTime,
    end: DeviceTime,
    thread: u32,
    name: u32,
}

/// Tells which ranges are open at each of some ascending instants.
#[derive(Default)]
struct Sweep {
    next: usize,
    open: Vec<Range>,
}

impl Sweep {
    fn names(&mut self, ranges: &[Range], time: DeviceTime, thread: Option<u32>) -> Vec<u32> {
        let begun = ranges[self.next..].iter().take_while(|range| range.start <= time).count();
        self.open.extend(&ranges[self.next..][..begun]);
        self.next += begun;
        self.open.retain(|range| range.end >= time);
        let on_thread =
            self.open.iter().filter(|it| thread.is_none_or(|thread| it.thread == thread));
        let mut names: Vec<u32> = on_thread.map(|range| range.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// A model's announcements, and the ranges of its current step.
#[derive(Default)]
struct Announced {
    queue: VecDeque<(DeviceTime, Vec<u32>)>,
    /// The window and the step of the last launch.
    step: Option<(u32, u32)>,
    names: Option<Vec<u32>>,
    /// Steps may have gone unrecorded, so the oldest announcement need not be the next step's.
    lost_count: bool,
}

/// The ranges of one name.
#[derive(Default)]
struct NamedRange {
    launches: Distribution,
    /// Their own times.
    on_host: Distribution,
}

pub struct RangeTally {
    ranges: Vec<Range>,
    sweep: Sweep,
    announced: FxHashMap<ModelIndex, Announced>,
    error_ns: u64,
    rows: Vec<(Arc<str>, NamedRange)>,
    outside: Distribution,
    /// Host events that could not be read.
    pub lost: u64,
}

impl RangeTally {
    /// Reads a recording's host ranges; `None` if it has none or no anchors to place them with.
    pub fn of(recording: &Recording) -> Result<Option<Self>, FileError> {
        let timeline = Timeline::new(&[ClockBasis::of(recording)], Base::Auto)?;
        let clock = &timeline.clocks[0];
        let Some(error_ns) = clock.error_ns() else { return Ok(None) };
        let on_device = |time| clock.host_to_device(time).unwrap_or_default();
        let models = recording.names.models.iter();
        let models: FxHashMap<&str, ModelIndex> =
            models.map(|(&index, it)| (&**it.id, index)).collect();
        let (mut ranges, mut launches, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        let mut numbers: FxHashMap<Arc<str>, u32> = FxHashMap::default();
        let mut lost = 0u64;
        recording.source.scan_host(&mut |batch| {
            lost = lost.saturating_add(batch.lost);
            for event in batch.events {
                let (start, thread) = (on_device(event.time), event.thread);
                match event.kind {
                    HostEventKind::Range { end } => {
                        let name = *numbers.entry(event.name.clone()).or_insert_with(|| {
                            rows.push((event.name.clone(), NamedRange::default()));
                            rows.len() as u32 - 1
                        });
                        rows[name as usize].1.on_host.add(end.since(event.time));
                        ranges.push(Range { start, end: on_device(end), thread, name });
                    }
                    HostEventKind::GraphLaunch { device } if device == recording.device.id => {
                        launches.extend(models.get(&*event.name).map(|&it| (start, thread, it)));
                    }
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        })?;
        ranges.sort_unstable_by_key(|range| range.start);
        launches.sort_unstable();
        let (mut sweep, mut announced) =
            (Sweep::default(), FxHashMap::<ModelIndex, Announced>::default());
        for (time, thread, model) in launches {
            let names = sweep.names(&ranges, time, Some(thread));
            announced.entry(model).or_default().queue.push_back((time, names));
        }
        let (sweep, outside) = Default::default();
        let tally = Self { ranges, sweep, announced, error_ns, rows, outside, lost };
        Ok(Some(tally).filter(|it| !it.ranges.is_empty() || lost > 0))
    }

    /// Takes the next launch.
    pub fn add(&mut self, launch: &Launch<'_>, wanted: bool) {
        let model = self.announced.get_mut(&launch.graph);
        let announced = model.and_then(|model| model.advance(launch, self.error_ns));
        if !(wanted && launch.complete) {
            return;
        }
        let running;
        let names = match announced {
            Some(names) => names,
            None => {
                running = self.sweep.names(&self.ranges, launch.start, None);
                &running
            }
        };
        if names.is_empty() {
            self.outside.add(launch.duration_ns());
        }
        for &name in names {
            self.rows[name as usize].1.launches.add(launch.duration_ns());
        }
    }
}

/// The ranges of all ranks.
#[derive(Default)]
pub struct RangePool {
    by_name: BTreeMap<Arc<str>, NamedRange>,
    /// The run ids of the processes whose ranges have been timed.
    processes: BTreeSet<String>,
}

impl RangePool {
    pub fn add(&mut self, tally: RangeTally, process: &ProcessInfo) {
        // The captures of all devices of a process hold the same ranges.
        let is_new_process = process.run_id.clone().is_none_or(|id| self.processes.insert(id));
        let outside = NamedRange { launches: tally.outside, ..NamedRange::default() };
        let outside = (outside.launches.count() > 0).then(|| (OUTSIDE.into(), outside));
        for (name, range) in tally.rows.into_iter().chain(outside) {
            let pooled = self.by_name.entry(name).or_default();
            pooled.launches.merge(&range.launches);
            if is_new_process {
                pooled.on_host.merge(&range.on_host);
            }
        }
    }

    /// The costliest on the device first, and then on the host.
    pub fn rows(self, table: &mut Tabulator) -> Vec<GroupRow> {
        let mut ranges: Vec<_> = self.by_name.into_iter().collect();
        ranges.sort_by_key(|(_, it)| Reverse((it.launches.total_ns(), it.on_host.total_ns())));
        let row = |(name, NamedRange { launches, on_host }): (Arc<str>, NamedRange)| {
            table.estimated |= on_host.is_estimate();
            let host = RangeTimes { count: on_host.count(), times: Times::of(&on_host) };
            let host = Some(host).filter(|it| it.count > 0);
            GroupRow { host, ..table.group(name.to_string(), &launches) }
        };
        ranges.into_iter().map(row).collect()
    }
}

impl Announced {
    fn advance(&mut self, launch: &Launch<'_>, error_ns: u64) -> Option<&Vec<u32>> {
        let step = Some((launch.window, launch.step_or_zero()));
        if self.step != step {
            let due = |by| self.queue.partition_point(|&(time, _)| time <= by);
            let next = due(launch.start.saturating_add(error_ns)).min(1);
            let opens_window = self.step.is_none_or(|(window, _)| window != launch.window);
            let start_over = self.lost_count || opens_window;
            let taken = if start_over { due(launch.start).max(next) } else { next };
            self.names = self.queue.drain(..taken).next_back().map(|(_, names)| names);
            self.step = step;
            self.lost_count = false;
        }
        self.lost_count |= !launch.complete;
        self.names.as_ref()
    }
}
