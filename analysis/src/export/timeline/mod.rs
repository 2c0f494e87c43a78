//! Lays recordings out as tracks and bars, for any format that can draw those.
//!
//! ```text
//! host
//!   rank
//!     host threads    one track a thread, and counters
//!     device          Chosen launches, Gaps, Superkernels, Cube, Vector, busy counters
//!       Cube cores    one track a core
//!       Vector cores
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
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;

use skprof_formats::data::CoreKind;

pub use self::canvas::Canvas;
use self::canvas::{Track, TrackId, TrackKind};
use self::device::Device;
use self::flows::Flows;
use self::host::{Host, Survey};
use super::{Subject, Totals};
use crate::clock::Placement;
use crate::error::Failure;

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

/// The disjoint stretches of the timeline that an export shows, in order.
struct Shown(Vec<(u64, u64)>);

impl Shown {
    fn start_ns(&self) -> Option<u64> {
        self.0.first().map(|&(from_ns, _)| from_ns)
    }

    /// A stretch without the ends that are not shown, or `None` if none of it is. A long bar
    /// would otherwise make the viewer open far from the launches that were asked for.
    fn clip(&self, start_ns: u64, end_ns: u64) -> Option<(u64, u64)> {
        let first = self.0.partition_point(|&(_, to_ns)| to_ns < start_ns);
        let after = self.0.partition_point(|&(from_ns, _)| from_ns <= end_ns);
        let met = self.0.get(first..after)?;
        Some((start_ns.max(met.first()?.0), end_ns.min(met.last()?.1)))
    }
}

/// A timeline of any number of recordings.
pub struct Drawing<C> {
    canvas: C,
    lanes: Lanes,
    hosts: HashMap<String, TrackId>,
    /// By run: the stretch of host time whose events are drawn.
    runs: HashMap<String, (u64, u64)>,
    arrows: u64,
    extra_core_lanes: u64,
}

impl<C: Canvas> Drawing<C> {
    /// An empty timeline.
    pub fn new(canvas: C, lanes: Lanes) -> Self {
        let (hosts, runs) = Default::default();
        Self { canvas, lanes, hosts, runs, arrows: 0, extra_core_lanes: 0 }
    }

    /// Draws a recording.
    pub fn add(&mut self, subject: &Subject<'_>) -> Result<Totals, Failure> {
        self.canvas.start_recording();
        let (rank, group) = self.groups(subject);
        let canvas = &mut self.canvas;
        let mut flows = Flows::of(subject)?;
        let mut device = Device::new(canvas, subject, group, self.lanes);
        let mut drawn_ns: Option<(u64, u64)> = None;
        let (mut totals, damage) = subject.scan_all(|launch, wanted| {
            let flow = flows.follow(subject, launch, wanted, &mut self.arrows);
            if wanted {
                let (_, last_ns) = drawn_ns.get_or_insert((launch.start_ns, 0));
                *last_ns = launch.end_ns.max(*last_ns);
                device.add(canvas, launch, flow)?;
            }
            Ok(())
        })?;
        self.extra_core_lanes += device.finish(canvas)?;

        let place = |&(from, to): &(u64, u64)| (subject.clock.place(from), subject.clock.place(to));
        let shown = Shown(match subject.cut.stretches() {
            _ if subject.cut.is_whole() => vec![(0, u64::MAX)],
            Some(stretches) => stretches.iter().map(place).collect(),
            None => drawn_ns.iter().map(place).collect(),
        });
        gaps::draw(canvas, subject, (&device, group), &damage, &shown)?;

        let survey = Survey::of(subject.recording)?;
        totals.lost_host_events = survey.lost;
        if let Some(span_ns) = survey.ends_ns {
            let run = subject.recording.process.run_id.clone();
            let run = run.filter(|_| subject.clock.placement() == Placement::Wall);
            let drawn_ns = run.as_ref().and_then(|run| self.runs.get(run)).copied();
            Host::new(subject, survey, rank).draw(canvas, flows, &shown, drawn_ns)?;
            let hull = match drawn_ns {
                Some((from, to)) if from <= span_ns.1 && span_ns.0 <= to => {
                    (from.min(span_ns.0), to.max(span_ns.1))
                }
                _ => span_ns,
            };
            self.runs.extend(run.map(|run| (run, hull)));
        }
        Ok(totals)
    }

    /// Adds the groups of a recording, and returns the rank's and the device's.
    fn groups(&mut self, subject: &Subject<'_>) -> (TrackId, TrackId) {
        let Subject { recording, rank, label, clock, .. } = *subject;
        let mut group = |kind, parent, name: &str, order| {
            self.canvas.track(Track { kind, parent, name, order })
        };
        let host = recording.process.host.as_ref().map(|name| {
            *(self.hosts.entry(name.clone()))
                .or_insert_with(|| group(TrackKind::Group, None, &format!("host {name}"), rank))
        });
        let origin = if clock.placement() == Placement::OwnOrigin { " (own origin)" } else { "" };
        let rank = group(TrackKind::Group, host, &format!("{label}{origin}"), rank);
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
