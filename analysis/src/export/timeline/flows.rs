//! Pairs the graph launches that the host announced with the device work that they caused.
//!
//! Records carry no launch number, so the n-th announcement of a model goes with its n-th step.

use std::collections::{HashMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use skprof_formats::data::{FileError, HostEvent, HostEventKind};

use crate::export::Subject;
use crate::measure::Launch;

/// An announcement's host time and thread.
type Announcement = (u64, u32);

#[derive(Default)]
struct Model {
    waiting: VecDeque<Announcement>,
    /// The window, step and end of the latest launch.
    latest: Option<(u32, u32, u64)>,
    /// Steps may have been lost since the last pairing.
    interrupted: bool,
    /// The announcement of the current step, until a drawn launch takes it.
    current: Option<Announcement>,
}

#[derive(Default)]
pub struct Flows {
    models: HashMap<u16, Model>,
    /// The arrows' numbers.
    drawn: HashMap<Announcement, u64>,
}

impl Flows {
    /// Reads a device's announcements, if anchors and steps allow pairing them.
    pub fn of(subject: &Subject<'_>) -> Result<Self, FileError> {
        let recording = subject.recording;
        if subject.clock.error_ns().is_none() || !subject.cut.counts_steps() {
            return Ok(Self::default());
        }
        let mut by_id: HashMap<Arc<str>, Vec<Announcement>> = HashMap::new();
        recording.source.scan_host(&mut |batch| {
            let ours = HostEventKind::GraphLaunch { device: recording.device.id };
            for event in batch.events.iter().filter(|event| event.kind == ours) {
                by_id.entry(event.name.clone()).or_default().push((event.time_ns, event.thread));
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
        let model = self.models.get_mut(&launch.model)?;
        let on_device = |it: &Announcement| subject.clock.host_to_device(it.0).unwrap_or(u64::MAX);
        let latest = model.latest.replace((launch.window, launch.step, launch.end_ns));
        if latest.is_none_or(|(window, step, _)| (window, step) != (launch.window, launch.step)) {
            let deadline_ns = launch.start_ns.saturating_add(subject.clock.error_ns()?);
            let due = model.waiting.partition_point(|it| on_device(it) <= deadline_ns);
            let stale = match latest {
                _ if std::mem::take(&mut model.interrupted) => due.saturating_sub(1),
                Some((window, _, end_ns)) if window != launch.window => {
                    model.waiting.partition_point(|it| on_device(it) <= end_ns).min(due)
                }
                _ => 0,
            };
            model.waiting.drain(..stale);
            model.current = (due > stale).then(|| model.waiting.pop_front()).flatten();
        }
        model.interrupted |= !launch.complete;
        let announcement = model.current.take_if(|_| is_drawn)?;
        // Within the clocks' error an arrow could point back in time, which viewers refuse.
        (subject.clock.place_host(announcement.0)? < subject.clock.place(launch.start_ns)).then(
            || {
                *arrows += 1;
                self.drawn.insert(announcement, *arrows);
                *arrows
            },
        )
    }

    /// The arrow that starts at a host event.
    pub fn take(&mut self, event: &HostEvent) -> Option<u64> {
        let is_launch = matches!(event.kind, HostEventKind::GraphLaunch { .. });
        is_launch.then(|| self.drawn.remove(&(event.time_ns, event.thread)))?
    }
}
