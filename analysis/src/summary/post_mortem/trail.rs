//! What the pass over a recording's launches must remember, for a look at its end.

use skprof_formats::data::{DeviceTime, ModelIndex, Span, SuperkernelKey};

use crate::growing::at_index;
use crate::measure::Launch;

/// So many complete launches show what a superkernel runs, and whether it keeps to its cores.
const EXAMPLES: usize = 3;

/// The latest launch of one superkernel.
#[derive(Clone, Copy, Default)]
pub struct LatestLaunch {
    pub key: SuperkernelKey,
    /// The model whose steps it is in.
    pub graph: ModelIndex,
    pub span: Span,
    pub step: u32,
    pub is_complete: bool,
    pub is_ambiguous: bool,
    /// The start and the step of the launch before.
    pub previous: Option<(DeviceTime, u32)>,
    /// The end of the launch before, if that is partial.
    pub partial_before: Option<DeviceTime>,
    /// The latest complete launches, the newest first.
    pub examples: [Option<Span>; EXAMPLES],
}

/// The latest launch of each superkernel.
#[derive(Default)]
pub struct Trail {
    /// By ordinal.
    sightings: Vec<Option<LatestLaunch>>,
    /// The ordinal of the launch that started last.
    last: usize,
    /// The last window, and the end of its first launch.
    window: Option<(u32, DeviceTime)>,
}

impl Trail {
    #[inline]
    pub fn add(&mut self, launch: &Launch<'_>) {
        if launch.task.is_some() {
            return;
        }
        if self.window.is_none_or(|(window, _)| window != launch.window) {
            self.window = Some((launch.window, launch.end));
        }
        self.last = launch.ordinal;
        let place = at_index(&mut self.sightings, launch.ordinal);
        let previous = place.as_ref().map(|it| (it.span.start, it.step));
        let partial_before = place.as_ref().filter(|it| !it.is_complete).map(|it| it.span.end);
        let key = launch.key();
        let first = || LatestLaunch { key, graph: launch.graph, ..LatestLaunch::default() };
        let sighting = place.get_or_insert_with(first);
        sighting.previous = previous;
        sighting.partial_before = partial_before;
        sighting.span = Span { start: launch.start, end: launch.end };
        sighting.step = launch.step_or_zero();
        sighting.is_complete = launch.complete;
        sighting.is_ambiguous = launch.is_ambiguous();
        if launch.complete {
            let [newest, older, _] = sighting.examples;
            sighting.examples = [Some(sighting.span), newest, older];
        }
    }

    /// The launch that started last.
    pub fn last(&self) -> Option<&LatestLaunch> {
        self.sightings.get(self.last)?.as_ref()
    }

    pub fn of(&self, key: SuperkernelKey) -> Option<&LatestLaunch> {
        self.sightings.iter().flatten().find(|it| it.key == key)
    }

    /// Those of which `keep` holds, in order of start.
    pub fn in_order(&self, keep: impl Fn(&LatestLaunch) -> bool) -> Vec<&LatestLaunch> {
        let mut kept: Vec<_> = self.sightings.iter().flatten().filter(|it| keep(it)).collect();
        kept.sort_by_key(|it| (it.span, it.key));
        kept
    }

    /// Whether some of a launch may have run before the last window began.
    pub fn may_precede_window(&self, launch: &LatestLaunch) -> bool {
        self.window.is_some_and(|(_, first_end)| launch.span.start <= first_end)
    }
}
