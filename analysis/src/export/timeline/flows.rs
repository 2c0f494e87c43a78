//! Pairs the graph launches that the host announced with the device work that they caused.
//!
//! Records carry no launch number, so the n-th announcement of a model goes with its n-th step.

use std::collections::{HashMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use skprof_formats::data::{DeviceTime, FileError, HostEvent, HostEventKind, HostTime, ModelIndex};

use crate::export::Subject;
use crate::measure::Launch;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Announcement {
    time: HostTime,
    thread: u32,
}

impl Announcement {
    fn of(event: &HostEvent) -> Self {
        Self { time: event.time, thread: event.thread }
    }
}

/// What is kept of a model's latest launch.
#[derive(Clone, Copy)]
struct Latest {
    window: u32,
    step: u32,
    end: DeviceTime,
}

#[derive(Default)]
struct Model {
    waiting: VecDeque<Announcement>,
    latest: Option<Latest>,
    /// Steps may have been lost since the last pairing.
    interrupted: bool,
    /// The announcement of the current step, until a drawn launch takes it.
    current: Option<Announcement>,
}

#[derive(Default)]
pub struct Flows {
    models: HashMap<ModelIndex, Model>,
    /// The arrows' numbers.
    drawn: HashMap<Announcement, u64>,
}

impl Flows {
    /// Reads a device's announcements, if anchors and steps allow pairing them.
    pub fn of(subject: &Subject<'_>) -> Result<Self, FileError> {
        let recording = &subject.recording.recording;
        if subject.clock.error_ns().is_none() || !subject.cut.counts_steps() {
            return Ok(Self::default());
        }
        let mut by_id: HashMap<Arc<str>, Vec<Announcement>> = HashMap::new();
        recording.source.scan_host(&mut |batch| {
            let ours = HostEventKind::GraphLaunch { device: recording.device.id };
            for event in batch.events.iter().filter(|event| event.kind == ours) {
                by_id.entry(event.name.clone()).or_default().push(Announcement::of(event));
            }
            ControlFlow::Continue(())
        })?;
        let mut flows = Self::default();
        // The runtime's `48` means the latest compiled `48_<n>`.
        for (&index, model) in recording.names.models.iter().rev() {
            let runtime_id = model.id.rsplit_once('_').map_or("", |(id, _)| id);
            let ids = [&**model.id, runtime_id];
            let mut waiting: Vec<_> =
                ids.iter().filter_map(|id| by_id.remove(*id)).flatten().collect();
            waiting.sort_unstable();
            if !waiting.is_empty() {
                flows.models.insert(index, Model { waiting: waiting.into(), ..Model::default() });
            }
        }
        Ok(flows)
    }

    /// Follows every launch, drawn or not. For the first drawn one of a step that was announced,
    /// returns the number of a new arrow, counting on from `arrows`.
    pub fn follow(
        &mut self,
        subject: &Subject<'_>,
        launch: &Launch<'_>,
        is_drawn: bool,
        arrows: &mut u64,
    ) -> Option<u64> {
        let model = self.models.get_mut(&launch.graph)?;
        let is_by = |it: &Announcement, deadline: DeviceTime| {
            subject.clock.host_to_device(it.time).is_some_and(|time| time <= deadline)
        };
        let &Launch { window, end, .. } = launch;
        let step = launch.step?;
        let previous = model.latest.replace(Latest { window, step, end });
        if previous.is_none_or(|previous| previous.window != window || previous.step != step) {
            let deadline = launch.start.saturating_add(subject.clock.error_ns()?);
            let due = model.waiting.partition_point(|it| is_by(it, deadline));
            let stale = match previous {
                _ if model.interrupted => due.saturating_sub(1),
                Some(previous) if previous.window != window => {
                    model.waiting.partition_point(|it| is_by(it, previous.end)).min(due)
                }
                _ => 0,
            };
            model.interrupted = false;
            model.waiting.drain(..stale);
            model.current = (due > stale).then(|| model.waiting.pop_front()).flatten();
        }
        model.interrupted |= !launch.complete;
        let announcement = model.current.take_if(|_| is_drawn)?;
        // Within the clocks' error an arrow could point back in time, which viewers refuse.
        if subject.clock.place_host(announcement.time)? >= subject.clock.place(launch.start) {
            return None;
        }
        *arrows += 1;
        self.drawn.insert(announcement, *arrows);
        Some(*arrows)
    }

    /// The arrow that starts at a host event.
    pub fn take(&mut self, event: &HostEvent) -> Option<u64> {
        let is_launch = matches!(event.kind, HostEventKind::GraphLaunch { .. });
        is_launch.then(|| self.drawn.remove(&Announcement::of(event)))?
    }
}
