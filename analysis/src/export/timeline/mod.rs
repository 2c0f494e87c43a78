//! Lays recordings out as tracks and bars, for any format that can draw those.
//!
//! ```text
//! host
//!   rank
//!     host threads    one track a thread, and counters
//!     device          Chosen launches, Gaps, Superkernels, Cube, Vector, busy counters
//!       Cube cores    one track a core
//!       Vector cores
//!     profiler's tasks   one track a stream, if its table of the same run was given
//! ```

mod busy;
pub(super) mod canvas;
mod device;
mod edges;
mod flows;
mod gaps;
mod host;
mod labels;
mod row;
mod streams;
mod stretch;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::ops::{ControlFlow, RangeInclusive};

use skprof_formats::data::{CoreKind, HostTime, Span};

pub use self::canvas::Canvas;
use self::canvas::{Track, TrackId, TrackKind};
use self::device::Device;
use self::flows::Flows;
use self::host::{Host, Survey};
use self::streams::Streams;
use self::stretch::Shown;
pub use self::stretch::Stretch;
use super::source::Source;
use super::{Exported, Subject};
use crate::clock::{Clock, Placement};
use crate::error::Failure;
use crate::input::TaskList;
use crate::join::Join;
use crate::measure::LaunchSource;

/// Which of a device's tracks are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lanes {
    /// The merged lanes and every core.
    All,
    /// One bar for each launch and node, and no cores.
    Merged,
}

/// A device's rows from the top.
enum Order {
    Chosen = 1,
    Gaps,
    Launches,
    /// Vector follows.
    Cube,
    Busy = 6,
    Cores = 10,
}

fn kind_name(kind: CoreKind) -> &'static str {
    match kind {
        CoreKind::Cube => "Cube",
        CoreKind::Vector => "Vector",
    }
}

/// A timeline of any number of recordings.
pub struct Drawing<C> {
    canvas: C,
    lanes: Lanes,
    hosts: HashMap<String, TrackId>,
    /// By run: the stretch of host time whose events are drawn.
    runs: HashMap<String, RangeInclusive<HostTime>>,
    arrows: u64,
    extra_core_lanes: u64,
}

impl<C: Canvas> Drawing<C> {
    /// An empty timeline.
    pub fn new(canvas: C, lanes: Lanes) -> Self {
        Self {
            canvas,
            lanes,
            hosts: HashMap::new(),
            runs: HashMap::new(),
            arrows: 0,
            extra_core_lanes: 0,
        }
    }

    /// Draws a recording.
    pub fn add(&mut self, subject: &Subject<'_>) -> Result<Exported, Failure> {
        self.canvas.start_recording();
        let (rank, group) = self.groups(subject);
        let canvas = &mut self.canvas;
        let mut flows = Flows::of(subject)?;
        let mut device = Device::new(canvas, subject, group, self.lanes);
        let mut drawn: Option<Span> = None;
        let (mut exported, damage) = subject.scan_all(|launch, wanted| {
            let flow = flows.follow(subject, launch, wanted, &mut self.arrows);
            if wanted {
                let span = Span { start: launch.start, end: launch.end };
                drawn = Some(drawn.map_or(span, |before| before.union(span)));
                device.add(canvas, launch, flow)?;
            }
            Ok(())
        })?;
        self.extra_core_lanes += device.finish(canvas)?;

        let place = |&span: &Span| Stretch::placed(subject.clock, span);
        let shown = Shown(match subject.cut.stretches() {
            _ if subject.cut.is_whole() => vec![Stretch::ALL],
            Some(stretches) => stretches.iter().map(place).collect(),
            None => drawn.iter().map(place).collect(),
        });
        gaps::draw(canvas, subject, (&device, group), &damage, &shown)?;
        if let Some(join) = subject.join {
            draw_joined(canvas, join, subject.clock, rank, &shown)?;
        }

        let survey = Survey::of(&subject.recording.recording)?;
        exported.lost_host_events = survey.lost;
        if let Some(ends) = survey.ends.clone() {
            let run = subject.recording.process.run_id.clone();
            let run = run.filter(|_| subject.clock.placement() == Placement::Wall);
            let supplied = run.as_ref().and_then(|run| self.runs.get(run));
            let host = Host::new(subject, survey, rank);
            host.draw(canvas, flows, &shown, supplied, &mut exported)?;
            let hull = match supplied {
                Some(other) if other.start() <= ends.end() && ends.start() <= other.end() => {
                    *other.start().min(ends.start())..=*other.end().max(ends.end())
                }
                _ => ends,
            };
            self.runs.extend(run.map(|run| (run, hull)));
        }
        Ok(exported)
    }

    /// Draws the profiler's tasks of one device.
    pub fn add_tasks(&mut self, subject: &Subject<'_, TaskList>) -> Result<Exported, Failure> {
        self.canvas.start_recording();
        let (_, group) = self.groups(subject);
        let mut streams = Streams::new(subject.recording, group);
        subject.scan(|launch| streams.add(&mut self.canvas, launch, subject.cut))
    }

    /// Adds the groups of a recording, and returns the rank's and the device's.
    fn groups(&mut self, subject: &Subject<'_, impl Source>) -> (TrackId, TrackId) {
        let Subject { recording, rank, label, clock, .. } = *subject;
        let mut group = |kind, parent, name: &str, order| {
            self.canvas.track(Track { kind, parent, name, order })
        };
        let host = recording.process.host.as_ref().map(|name| {
            *(self.hosts.entry(name.clone()))
                .or_insert_with(|| group(TrackKind::Group, None, &format!("host {name}"), rank.0))
        });
        let origin = if clock.placement() == Placement::OwnOrigin { " (own origin)" } else { "" };
        let rank = group(TrackKind::Group, host, &format!("{label}{origin}"), rank.0);
        let device = match &*recording.device.soc {
            "" => format!("device {}", recording.device.id),
            soc => format!("device {} ({soc})", recording.device.id),
        };
        (rank, group(TrackKind::Process, Some(rank), &device, 1))
    }

    /// Ends the file, and returns how many lanes were added for records that cross on a core.
    pub fn finish(self) -> io::Result<u64> {
        self.canvas.finish().map(|()| self.extra_core_lanes)
    }
}

/// Draws the profiler's tasks below the device of a recording, on that recording's clock.
fn draw_joined(
    canvas: &mut impl Canvas,
    join: &Join,
    clock: &Clock,
    rank: TrackId,
    shown: &Shown,
) -> Result<(), Failure> {
    let name = "profiler's tasks";
    let group =
        canvas.track(Track { kind: TrackKind::Process, parent: Some(rank), name, order: 2 });
    let mut streams = Streams::new(&join.tasks, group);
    let mut drawn = Ok(());
    join.tasks.scan_launches(|task| {
        let stretch = Stretch::placed(clock, join.place(Span { start: task.start, end: task.end }));
        if shown.clip(stretch).is_some() {
            drawn = streams.add_at(canvas, task, stretch, None);
        }
        if drawn.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(drawn?)
}
