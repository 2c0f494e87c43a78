//! Finds the launches in which one recording ends, and reads only their records again.

use std::ops::ControlFlow;

use skprof_formats::data::{
    CoreId, DeviceTime, FileError, Gap, GapCause, Record, Recording, Span, SuperkernelKey,
};

use super::blocks::CoreFacts;
use super::event::Event;
use super::launch::StoppedLaunch;
use super::plan::Plan;
use super::trail::{LatestLaunch, Trail};
use crate::explain::Labels;
use crate::measure::cores::Cores;
use crate::measure::full_slots::{SlotSize, may_hide_full_slots};
use crate::measure::launch_id::rank;
use crate::measure::{Profile, blind_span};
use crate::{LaunchFate, LaunchId, Unfinished};

/// A device runs few launches at once. Of more that may be open, the first and the last are read.
const MOST_LAUNCHES: usize = 8;

/// The end of one recording.
pub struct Tail<'a> {
    pub recording: &'a Recording,
    pub labels: &'a Labels,
    pub trail: &'a Trail,
    pub profile: &'a Profile,
}

/// A launch that has no end.
pub struct OpenLaunch {
    pub key: SuperkernelKey,
    pub row: Unfinished,
    /// No other has started since.
    pub is_last: bool,
    /// Most blocks ended it, and the slots of the others had room.
    pub rules_out_full_slots: bool,
}

impl<'a> Tail<'a> {
    /// The launches that have no end, in order of start.
    pub fn open_launches(&self, fate: LaunchFate) -> Result<Vec<OpenLaunch>, FileError> {
        let event = self.event();
        let has_stopped = fate < LaunchFate::Unknown;
        // An idle device is silent too, and its last launches may only have lost records.
        let has_failed = has_stopped && event.is_some_and(Event::is_failure);
        let Some(last) = self.trail.last().filter(|_| has_stopped || !self.has_full_slots()) else {
            return Ok(self.failed_without_records()?.into_iter().collect());
        };
        let is_blamed = |it: &LatestLaunch| {
            event.is_some_and(|event| event.blames(it.key))
                && (it.graph, it.step) == (last.graph, last.step)
        };
        let may_be_open = |it: &LatestLaunch| {
            let may_lack_only_its_start =
                !has_stopped && it.key != last.key && self.trail.may_precede_window(it);
            let is_ruled_out = it.is_complete || it.is_ambiguous || may_lack_only_its_start;
            !is_ruled_out && (self.has_silent_core(it) || is_blamed(it))
        };
        let mut sightings = self.trail.in_order(may_be_open);
        if sightings.len() > MOST_LAUNCHES {
            sightings.drain(MOST_LAUNCHES / 2..sightings.len() - MOST_LAUNCHES / 2);
        }

        let mut open = Vec::new();
        for sighting in sightings {
            let LatestLaunch { key, span, step, .. } = *sighting;
            let records = self.records(key, span)?;
            let launch = self.stopped(key, &records, span, is_blamed(sighting))?;
            if !(launch.is_seen_to_be_open() || has_failed && launch.is_open()) {
                continue;
            }
            let blamed = event
                .and_then(Event::exception)
                .filter(|it| it.superkernel.is_none() || is_blamed(sighting));
            let mut row = launch.row(rank(self.recording), blamed.map_or(&[], |it| &it.cores));
            row.launch = Some(LaunchId::at(self.recording, key.sk_id, span.start));
            row.step = Some(step);
            // Only the cache may keep back an end that all nodes precede.
            let may_have_ended = row.node.is_none() && !is_blamed(sighting);
            row.fate = if may_have_ended { fate.max(LaunchFate::Unknown) } else { fate };
            row.is_in_cut_file = self.recording.cut;
            let rules_out_full_slots =
                launch.most_blocks_ended() && launch.open_cores().all(|core| self.has_room(core));
            open.push(OpenLaunch { key, row, is_last: key == last.key, rules_out_full_slots });
        }
        if !open.iter().any(|it| event.is_some_and(|event| event.blames(it.key))) {
            open.extend(self.failed_without_records()?);
        }
        Ok(open)
    }

    /// The snapshot's event, unless the file may end before it.
    fn event(&self) -> Option<Event<'a>> {
        Event::of(self.recording).filter(|_| !self.recording.cut)
    }

    /// The launch that an exception names, as one that has recorded nothing.
    fn failed_without_records(&self) -> Result<Option<OpenLaunch>, FileError> {
        let Some(event) = self.event() else { return Ok(None) };
        let Some(exception) = event.exception() else { return Ok(None) };
        let models = self.recording.names.models.keys();
        let keys = models.filter_map(|&model| {
            let key = SuperkernelKey { model, sk_id: exception.superkernel? };
            (event.blames(key) && self.labels.superkernel(key).is_some()).then_some(key)
        });
        let Some(key) = keys.max_by_key(|&key| self.trail.of(key).map(|it| it.span)) else {
            return Ok(None);
        };
        let mut row = self.unrecorded(key)?.row(rank(self.recording), &exception.cores);
        row.fate = LaunchFate::Exception;
        Ok(Some(OpenLaunch { key, row, is_last: true, rules_out_full_slots: false }))
    }

    /// A launch that may have begun after the last record.
    pub fn unrecorded(&self, key: SuperkernelKey) -> Result<StoppedLaunch<'a>, FileError> {
        let end = self.end();
        self.stopped(key, &[], Span { start: end, end }, false)
    }

    fn stopped(
        &self,
        key: SuperkernelKey,
        records: &[Record],
        span: Span,
        has_failed: bool,
    ) -> Result<StoppedLaunch<'a>, FileError> {
        let earlier = self.trail.of(key).into_iter().flat_map(|it| it.examples).flatten();
        let examples: Vec<_> =
            earlier.map(|span| self.records(key, span)).collect::<Result<_, _>>()?;
        let cores = &self.profile.cores;
        let plan = Plan::of(self.labels.superkernel(key), records, &examples, cores);
        let gaps = self.gaps_after(span.start).collect();
        let partial_before = self.trail.of(key).and_then(|it| it.partial_before);
        let facts = Facts { cores, gaps, partial_before, has_failed };
        Ok(StoppedLaunch::of(self.labels, key, plan, records, span.end, &facts))
    }

    fn records(&self, key: SuperkernelKey, span: Span) -> Result<Vec<Record>, FileError> {
        let is_its_own =
            |it: &&Record| it.key() == key && it.start >= span.start && it.end <= span.end;
        let mut records = Vec::new();
        self.recording.source.scan(span.start..=span.end, &mut |batch| {
            records.extend(batch.records.iter().filter(is_its_own));
            ControlFlow::Continue(())
        })?;
        Ok(records)
    }

    pub fn end(&self) -> DeviceTime {
        self.recording.span.unwrap_or_default().end
    }

    /// Whether some core that ran since the launch before has no record after this one.
    fn has_silent_core(&self, launch: &LatestLaunch) -> bool {
        let since = launch.previous.map_or(DeviceTime::ZERO, |(start, _)| start);
        let mut used = self.profile.cores.iter().filter(|(_, core)| core.all_records() > 0);
        used.any(|(_, core)| (since..=launch.span.end).contains(&core.last_end))
    }

    /// The gaps that last beyond an instant.
    fn gaps_after(&self, time: DeviceTime) -> impl Iterator<Item = &'a Gap> {
        let windows = &self.recording.windows;
        let gaps = self.recording.gaps.iter().chain(&self.profile.damage);
        gaps.filter(move |gap| blind_span(gap, windows).end > time)
    }

    /// Whether the records may end only because of a loss.
    pub fn ends_in_loss(&self) -> bool {
        let ends_in_gap = self.gaps_after(self.end().saturating_sub(1)).next().is_some();
        self.recording.cut || ends_in_gap || self.has_full_slots()
    }

    /// The records of the core that has most.
    fn most_records(&self) -> u64 {
        self.profile.cores.iter().map(|(_, core)| core.all_records()).max().unwrap_or(0)
    }

    /// Whether a core's slot is known not to be nearly full. `None` is a core that could be any.
    fn has_room(&self, core: Option<CoreId>) -> bool {
        let Some(slot) = SlotSize::holding(self.most_records()) else { return true };
        let core = core.and_then(|core| self.profile.cores.0.get(core.index()));
        core.is_some_and(|core| core.all_records() < slot.nearly_full())
    }

    fn has_full_slots(&self) -> bool {
        let most = self.most_records();
        let fills_a_slot = SlotSize::holding(most).is_some_and(|slot| slot.records == most);
        self.gaps_after(self.end()).any(|gap| gap.cause == GapCause::SlotFull)
            || may_hide_full_slots(self.recording) && fills_a_slot
    }
}

struct Facts<'a> {
    cores: &'a Cores,
    /// Those that last beyond the launch's start.
    gaps: Vec<&'a Gap>,
    /// The end of the launch before, if that is partial. It did end, so a core that has been silent
    /// since has lost its records, though no gap may say so.
    partial_before: Option<DeviceTime>,
    /// An exception has ended the launch, so later records say nothing of it.
    has_failed: bool,
}

impl CoreFacts for Facts<'_> {
    fn goes_on_after(&self, core: CoreId, time: DeviceTime) -> bool {
        !self.has_failed && self.cores.0.get(core.index()).is_some_and(|it| it.last_end > time)
    }

    fn is_unrecorded(&self, core: Option<CoreId>) -> bool {
        let last_end = core.and_then(|core| self.cores.0.get(core.index())).map(|it| it.last_end);
        let is_in_gap = |gap: &&Gap| gap.core.is_none() || core.is_none() || gap.core == core;
        self.gaps.iter().any(is_in_gap)
            || self.partial_before.is_some_and(|end| last_end <= Some(end))
    }
}
