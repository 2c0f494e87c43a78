//! Launches grouped by the application's host ranges, such as `prefill` and `decode`.
//!
//! A device runs behind its host. If the host announced its graph launches, a step belongs to the
//! ranges that were open on that thread at its announcement. Otherwise a launch belongs to the
//! ranges that are open, on any thread, when it starts.
//!
//! Host events are stored as they end, so they are read twice: once for their names and their own
//! times, and then a *period* at a time, as the launches come to it.

mod phases;
mod pool;

use std::collections::VecDeque;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use skprof_formats::data::{DeviceTime, FileError, HostEventKind, HostTime, ModelIndex, Recording};

use self::phases::TokenCounts;
pub use self::phases::{Phase, PhasePool, PhaseTally};
pub use self::pool::RangePool;
use self::pool::RangeRows;
use crate::clock::{Base, Clock, ClockBasis, Timeline};
use crate::measure::{Distribution, Launch};

/// The ranges and announcements that end in one period.
const PERIOD_EVENTS: usize = if cfg!(test) { 5 } else { 1 << 16 };
/// More than two instants of the host can be apart that are one on the device.
const SLACK_NS: u64 = 1_000_000;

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

/// The times of one recording's ranges, and of the launches in them.
#[derive(Default)]
pub struct RangeTally {
    named: RangeRows,
    outside: Distribution,
    /// Host events that could not be read.
    pub lost: u64,
}

/// Puts launches in their ranges.
pub struct RangeReader<'a> {
    recording: &'a Recording,
    clock: Clock,
    error_ns: u64,
    /// Where each later period begins.
    seams: VecDeque<HostTime>,
    /// Where the period at hand ends, on both clocks. `None` before the first.
    end: Option<(HostTime, DeviceTime)>,
    /// Those of the period at hand, in order of start.
    ranges: Vec<Range>,
    sweep: Sweep,
    announced: FxHashMap<ModelIndex, Announced>,
    tally: RangeTally,
    failure: Option<FileError>,
}

impl<'a> RangeReader<'a> {
    /// `None` if the recording has no host ranges, or no anchors to place them with.
    pub fn of(recording: &'a Recording) -> Result<Option<Self>, FileError> {
        let clock = Timeline::new(&[ClockBasis::of(recording)], Base::Auto)?.clocks.swap_remove(0);
        let Some(error_ns) = clock.error_ns() else { return Ok(None) };
        let mut tally = RangeTally::default();
        let mut ends = Vec::new();
        let mut events = 0usize;
        let mut tokens = TokenCounts::default();
        recording.source.scan_host(&mut |batch| {
            tally.lost = tally.lost.saturating_add(batch.lost);
            for event in batch.events {
                match event.kind {
                    HostEventKind::Range { end } => {
                        let range = tally.named.of(&event.name);
                        range.on_host.add(end.since(event.time));
                        if range.phase.is_known() {
                            range.tokens += tokens.take_for(event);
                        }
                    }
                    HostEventKind::Counter(value) => {
                        tokens.offer(event, value);
                        continue;
                    }
                    HostEventKind::GraphLaunch { .. } => {}
                    _ => continue,
                }
                events += 1;
                if events.is_multiple_of(PERIOD_EVENTS) {
                    ends.push(event.end());
                }
            }
            ControlFlow::Continue(())
        })?;
        ends.sort_unstable();
        Ok((!tally.named.rows.is_empty() || tally.lost > 0).then(|| Self {
            recording,
            clock,
            error_ns,
            seams: ends.into(),
            end: None,
            ranges: Vec::new(),
            sweep: Sweep::default(),
            announced: FxHashMap::default(),
            tally,
            failure: None,
        }))
    }

    /// Takes the next launch. If that is wanted and complete, returns its phase.
    pub fn add(&mut self, launch: &Launch<'_>, wanted: bool) -> Option<&Phase> {
        while self.end.is_none_or(|(_, end)| launch.start > end) {
            if let Err(error) = self.read_next_period() {
                self.failure.get_or_insert(error);
            }
        }
        let model = self.announced.entry(launch.graph).or_default();
        let announced = model.advance(launch, self.error_ns);
        if !(wanted && launch.complete) {
            return None;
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
            self.tally.outside.add(launch.duration_ns());
        }
        for &name in names {
            self.tally.named.rows[name as usize].1.launches.add(launch.duration_ns());
        }
        let rows = &self.tally.named.rows;
        Some(Phase::the_only_one(names.iter().map(|&name| &rows[name as usize].1.phase)))
    }

    pub fn finish(self) -> Result<RangeTally, FileError> {
        self.failure.map_or(Ok(self.tally), Err)
    }

    /// Reads the ranges that its launches need, and queues the announcements that they may take.
    /// Within the clocks' error, an announcement may come after its launch.
    fn read_next_period(&mut self) -> Result<(), FileError> {
        let Self { recording, clock, error_ns, ranges, tally, .. } = self;
        let on_device = |time| clock.host_to_device(time).unwrap_or_default();
        let endless = (HostTime::from_ns(u64::MAX), DeviceTime::MAX);
        let (host_end, end) = self.seams.pop_front().map_or(endless, |it| (it, on_device(it)));
        let (host_start, start) = self.end.replace((host_end, end)).unzip();
        let is_due = |time, by: DeviceTime| time <= by.saturating_add(*error_ns);
        let from_ns = host_start.map_or(0, |time| time.ns().saturating_sub(SLACK_NS));
        let to_ns =
            host_end.ns().saturating_add(error_ns.saturating_mul(2)).saturating_add(SLACK_NS);

        let models = recording.names.models.iter();
        let models: FxHashMap<&str, _> = models.map(|(&index, it)| (&**it.id, index)).collect();
        let mut announcements = Vec::new();
        ranges.clear();
        self.sweep = Sweep::default();
        let near = HostTime::from_ns(from_ns)..=HostTime::from_ns(to_ns);
        recording.source.scan_host_near(near, &mut |batch| {
            for event in batch.events {
                let time = on_device(event.time);
                let thread = event.thread;
                match event.kind {
                    _ if !is_due(time, end) => {}
                    HostEventKind::Range { end } if Some(on_device(end)) >= start => {
                        let name = tally.named.number(&event.name);
                        ranges.push(Range { start: time, end: on_device(end), thread, name });
                    }
                    HostEventKind::GraphLaunch { device }
                        if device == recording.device.id
                            && !start.is_some_and(|start| is_due(time, start)) =>
                    {
                        announcements
                            .extend(models.get(&*event.name).map(|&it| (time, thread, it)));
                    }
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        })?;
        ranges.sort_unstable_by_key(|range| range.start);
        announcements.sort_unstable();
        let mut sweep = Sweep::default();
        for (time, thread, model) in announcements {
            let names = sweep.names(ranges, time, Some(thread));
            self.announced.entry(model).or_default().queue.push_back((time, names));
        }
        Ok(())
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
