//! Which launches of a recording an export holds.

use std::ops::{ControlFlow, RangeInclusive};

use skprof_formats::data::{ALL_TIME, DeviceTime, FileError, Gap, RecordingHeader, Span};

use super::source::Source;
use crate::measure::{Filter, Launch, LaunchId};

/// How far before a stretch a seek lands, so that a launch that reaches into it is seen whole.
/// The longest known launches take 6 ms.
const LEAD_IN_NS: u64 = 100_000_000;

/// The launches that a filter keeps, and of those perhaps only the ones around a chosen few.
pub struct Cut<'a> {
    filter: &'a Filter,
    /// The chosen launches, sorted. Other recordings' may be among them.
    chosen: &'a [LaunchId],
    /// Disjoint stretches of the counter, in order; `None` if no launch was chosen.
    stretches: Option<Vec<Span>>,
    /// Launches that share time with the stretches are wanted too.
    has_context: bool,
    seeks: bool,
    /// Every launch is visited, even those after the last that is wanted.
    reads_all: bool,
}

impl<'a> Cut<'a> {
    /// Every launch that `filter` keeps.
    pub fn all(filter: &'a Filter) -> Self {
        Self {
            filter,
            chosen: &[],
            stretches: None,
            has_context: false,
            seeks: false,
            reads_all: false,
        }
    }

    /// The `chosen` launches, which must be sorted, and as context those that share time with `stretches`.
    ///
    /// Steps can be counted only from the start, so `needs_steps` forbids seeking.
    pub fn around(
        filter: &'a Filter,
        chosen: &'a [LaunchId],
        stretches: Vec<Span>,
        has_context: bool,
        needs_steps: bool,
    ) -> Self {
        let seeks = !needs_steps && filter.steps.is_empty();
        Self {
            filter,
            chosen,
            stretches: Some(joined(stretches)),
            has_context,
            seeks,
            reads_all: false,
        }
    }

    /// The same for a reader that needs whole steps, and all of them to know which are whole.
    pub fn reading_all(self) -> Self {
        Self { reads_all: true, ..self }
    }

    /// Whether nothing is left out.
    pub(super) fn is_whole(&self) -> bool {
        self.stretches.is_none() && self.filter.keeps_all_launches()
    }

    /// The stretches around the chosen launches, if some were chosen.
    pub(super) fn stretches(&self) -> Option<&[Span]> {
        self.stretches.as_deref()
    }

    /// Whether the launches' steps are right.
    pub(super) fn counts_steps(&self) -> bool {
        !self.seeks
    }

    pub(super) fn is_chosen(&self, recording: &RecordingHeader, launch: &Launch<'_>) -> bool {
        self.chosen.binary_search(&LaunchId::of(recording, launch)).is_ok()
    }

    /// Visits launches in order of start with whether each is wanted, and returns damage met.
    pub(super) fn scan(
        &self,
        recording: &impl Source,
        mut visit: impl FnMut(&Launch<'_>, bool) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let scan_from = recording.scanner()?;
        let mut damage = Vec::new();
        let mut flow = ControlFlow::Continue(());
        for starts in self.passes() {
            let mut selection = self.filter.select(recording);
            let met = scan_from(*starts.start(), &mut |launch| {
                if launch.start > *starts.end() || (selection.is_over(launch) && !self.reads_all) {
                    return ControlFlow::Break(());
                }
                if launch.start >= *starts.start() {
                    flow =
                        visit(launch, selection.keeps(launch) && self.is_near(recording, launch));
                }
                flow
            })?;
            damage.extend(met);
            if flow.is_break() {
                break;
            }
        }
        Ok(damage)
    }

    /// The starts of the launches that each scan looks at.
    fn passes(&self) -> Vec<RangeInclusive<DeviceTime>> {
        match &self.stretches {
            None => vec![ALL_TIME],
            Some(_) if self.reads_all => vec![ALL_TIME],
            Some(stretches) if self.seeks => {
                let early = stretches
                    .iter()
                    .map(|it| Span { start: it.start.saturating_sub(LEAD_IN_NS), end: it.end });
                joined(early.collect()).into_iter().map(|it| it.start..=it.end).collect()
            }
            Some(stretches) => {
                stretches.last().map(|it| DeviceTime::ZERO..=it.end).into_iter().collect()
            }
        }
    }

    fn is_near(&self, recording: &RecordingHeader, launch: &Launch<'_>) -> bool {
        let Some(stretches) = &self.stretches else { return true };
        let next = stretches.partition_point(|it| it.end <= launch.start);
        (self.has_context && stretches.get(next).is_some_and(|it| it.start < launch.end))
            || self.is_chosen(recording, launch)
    }
}

/// The union of some stretches, in order.
fn joined(mut stretches: Vec<Span>) -> Vec<Span> {
    stretches.sort_unstable();
    stretches.dedup_by(|next, kept| {
        let meets = next.start <= kept.end;
        if meets {
            *kept = kept.union(*next);
        }
        meets
    });
    stretches
}

/// The start and end of a launch, if it is one of this recording's.
pub fn find_launch(recording: &impl Source, id: LaunchId) -> Result<Option<Span>, FileError> {
    let Some(start) = id.start(recording) else { return Ok(None) };
    let mut found = None;
    recording.scanner()?(start.saturating_sub(LEAD_IN_NS), &mut |launch| {
        found = id.is(recording, launch).then_some(Span { start: launch.start, end: launch.end });
        let is_over = found.is_some() || launch.start > start;
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(found)
}
