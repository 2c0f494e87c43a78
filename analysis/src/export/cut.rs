//! Which launches of a recording an export holds.

use std::ops::ControlFlow;

use skprof_formats::data::{DeviceTime, FileError, Gap, RecordingHeader, Span};

use super::source::Source;
use crate::index::{Index, Indexed, Need};
use crate::measure::{Filter, Launch, LaunchId, Selection, until_needless};

/// How far before a record a seek lands, so that its launch is seen whole. The blocks of the longest
/// known launches start within 6 ms.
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
    /// Steps can be counted only from the start, so they are wrong if it `may_seek`.
    pub fn around(
        filter: &'a Filter,
        chosen: &'a [LaunchId],
        stretches: Vec<Span>,
        has_context: bool,
        may_seek: bool,
    ) -> Self {
        let seeks = may_seek && filter.steps.is_empty();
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
    ///
    /// Of those that are not wanted it may give only the outline.
    pub(super) fn scan(
        &self,
        recording: &impl Source,
        mut visit: impl FnMut(&Launch<'_>, bool) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let mut selection = self.filter.select(recording);
        let visit = |launch: &Launch<'_>| {
            visit(launch, self.need(recording, &mut selection, launch) == Need::Records)
        };
        match &self.stretches {
            _ if self.reads_all => self.scan_from_the_start(recording, visit),
            Some(stretches) if stretches.is_empty() => Ok(Vec::new()),
            Some(stretches) if self.seeks => self.seek(recording, stretches, visit),
            _ => self.scan_from_the_start(recording, visit),
        }
    }

    fn need(
        &self,
        recording: &RecordingHeader,
        selection: &mut Selection<'_>,
        launch: &Launch<'_>,
    ) -> Need {
        let last_stretch = self.stretches.as_ref().and_then(|stretches| stretches.last());
        let is_over =
            selection.is_over(launch) || last_stretch.is_some_and(|it| launch.start > it.end);
        if is_over && !self.reads_all {
            Need::NothingMore
        } else if selection.keeps(launch) && self.is_near(recording, launch) {
            Need::Records
        } else {
            Need::Outline
        }
    }

    fn scan_from_the_start(
        &self,
        recording: &impl Source,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let mut selection = self.filter.select(recording);
        let mut end = DeviceTime::MAX;
        let need = |launch: &Launch<'_>| {
            let need = self.need(recording, &mut selection, launch);
            if need == Need::NothingMore {
                end = launch.start;
            }
            need
        };
        let index = recording.indexed().map(|it| self.useful_index(it)).transpose()?.flatten();
        let mut damage = match recording.indexed().zip(index) {
            Some((indexed, index)) => {
                indexed.fetch(index, DeviceTime::ZERO, need, visit)?;
                index.scanned().damage.clone()
            }
            None => recording.scanner()?(DeviceTime::ZERO, &mut until_needless(need, visit))?,
        };
        // An index knows of damage that a scan would not have come to.
        damage.retain(|gap| gap.from <= end);
        Ok(damage)
    }

    /// An index helps if most records are not wanted. Making one pays unless a scan could end early.
    fn useful_index<'i>(&self, indexed: &'i Indexed) -> Result<Option<&'i Index>, FileError> {
        if self.stretches.is_none() && self.filter.keeps_all_times() {
            Ok(None)
        } else if self.stretches.is_none() && !self.filter.steps.is_empty() {
            indexed.index()
        } else {
            Ok(indexed.ready_index())
        }
    }

    fn seek(
        &self,
        recording: &impl Source,
        stretches: &[Span],
        mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let starts = stretches.iter().map(|&stretch| self.starts_near(recording, stretch));
        let starts = joined(starts.collect::<Result<_, _>>()?);
        let mut damage = match recording.indexed().and_then(|it| Some((it, it.ready_index()?))) {
            Some((indexed, index)) => {
                let mut selection = self.filter.select(recording);
                let need = |launch: &Launch<'_>| self.need(recording, &mut selection, launch);
                indexed.fetch(index, starts[0].start, need, |launch| {
                    let next = starts.partition_point(|it| it.end < launch.start);
                    let is_sought = starts.get(next).is_some_and(|it| it.start <= launch.start);
                    if is_sought { visit(launch) } else { ControlFlow::Continue(()) }
                })?;
                index.scanned().damage.clone()
            }
            None => self.scan_each(recording, &starts, visit)?,
        };
        // The two ways know of different damage further off, and scans may meet some twice.
        let meets = |gap: &Gap, it: &Span| gap.from <= it.end && gap.to >= Some(it.start);
        damage.retain(|gap| starts.iter().any(|it| meets(gap, it)));
        damage.sort_by_key(|gap| (gap.from, gap.to, gap.lost));
        damage.dedup();
        Ok(damage)
    }

    /// When the launches start that are wanted for a stretch. A neighbour may have run for seconds.
    fn starts_near(&self, recording: &impl Source, stretch: Span) -> Result<Span, FileError> {
        let mut earliest = stretch.start;
        if let Some(indexed) = recording.indexed().filter(|_| self.has_context) {
            indexed.recording.source.scan(stretch.start..=stretch.start, &mut |batch| {
                let not_over = batch.records.iter().filter(|record| record.end > stretch.start);
                earliest = not_over.map(|record| record.start).fold(earliest, DeviceTime::min);
                ControlFlow::Continue(())
            })?;
        }
        Ok(Span { start: earliest.saturating_sub(LEAD_IN_NS), end: stretch.end })
    }

    /// Visits the launches that start in some spans, with a scan for each.
    fn scan_each(
        &self,
        recording: &impl Source,
        starts: &[Span],
        mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let scan_from = recording.scanner()?;
        let mut damage = Vec::new();
        let mut flow = ControlFlow::Continue(());
        for starts in starts {
            damage.extend(scan_from(starts.start, &mut |launch| {
                if launch.start > starts.end {
                    return ControlFlow::Break(());
                }
                if launch.start >= starts.start {
                    flow = visit(launch);
                }
                flow
            })?);
            if flow.is_break() {
                break;
            }
        }
        Ok(damage)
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
