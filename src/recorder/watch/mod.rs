//! Looks in one device's records for a slow step or a hang. There is no I/O and no clock here.
//!
//! It runs on the dump thread, so it does little. Of all records it keeps two kinds:
//!
//! ```text
//! block 0's record of each launch ─▶ put in order ─▶ Steps, for each model ─▶ slow step
//!                                                      │ a step is unfinished
//! each core's last record ── a launch is unfinished ───┼─▶ and Silence lasts ─▶ hang
//! the host's announcements ── a replay is unanswered ──┘
//! ```

mod silence;
mod steps;
mod tails;
#[cfg(test)]
mod tests;
mod usual;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{
    Anchor, CoreId, DeviceTime, HostTime, ModelIndex, Name, Record, SaveReason, Span,
};

use self::silence::{Progress, Silence};
use self::steps::{SlowStep, Steps};
use super::registry::Registry;

/// After so long a silence, a step is judged though its last launches have not been seen.
const QUIET_NS: u64 = 150_000_000;
/// Launches pile up while no poll gets through. Beyond so many, they count as lost.
const MOST_WAITING: usize = 1 << 17;

/// Something that is worth a snapshot.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: SaveReason,
    /// The end of the slow step, or of the last record before the hang.
    pub at: Option<DeviceTime>,
}

#[derive(Clone, Copy, Default)]
struct Core {
    last: Option<Record>,
    /// Records may be missing after that.
    is_blind: bool,
}

impl Core {
    fn last_end(&self) -> DeviceTime {
        self.last.map_or(DeviceTime::ZERO, |record| record.end)
    }
}

/// Watches one device for one window.
pub struct Watch {
    registry: Arc<Registry>,
    hang_after_ns: u64,
    cores: Vec<Core>,
    /// Launches that wait until all that ended before them must have been read.
    waiting: Vec<Record>,
    /// The times in which a core was blind, and which those launches have not reached.
    blind_spans: Vec<Span>,
    /// The latest end of those that they have reached.
    blind_until: DeviceTime,
    latest_end: DeviceTime,
    /// What that was two polls ago and one. A slot's newest record is read twice.
    earlier_ends: [DeviceTime; 2],
    has_heard: bool,
    models: FxHashMap<ModelIndex, Steps>,
    /// The models whose first launch need not be the first of a step.
    running_before: Vec<ModelIndex>,
    latest_launch: Option<Record>,
    steps_begun: u64,
    silence: Silence,
    has_reported_hang: bool,
}

impl Watch {
    /// One that has seen nothing of so many cores.
    pub fn new(registry: Arc<Registry>, cores: u16, hang_after_ns: u64) -> Self {
        Self {
            registry,
            hang_after_ns,
            cores: vec![Core::default(); cores.into()],
            waiting: Vec::new(),
            blind_spans: Vec::new(),
            blind_until: DeviceTime::ZERO,
            latest_end: DeviceTime::ZERO,
            earlier_ends: [DeviceTime::ZERO; 2],
            has_heard: false,
            models: FxHashMap::default(),
            running_before: Vec::new(),
            latest_launch: None,
            steps_begun: 0,
            silence: Silence::default(),
            has_reported_hang: false,
        }
    }

    /// Notes that the models which exist by now may be in the middle of a step.
    pub fn join_late(&mut self) {
        self.running_before = self.registry.models().iter().map(|model| model.index).collect();
    }

    /// Takes consecutive records of one core.
    pub fn see(&mut self, records: &[Record]) {
        let (Some(first), Some(&last)) = (records.first(), records.last()) else { return };
        let Some(core) = self.cores.get_mut(last.core.index()) else { return };
        if core.is_blind {
            self.blind_spans.push(Span { start: core.last_end(), end: first.end });
        }
        *core = Core { last: Some(last), is_blind: false };
        self.latest_end = self.latest_end.max(last.end);
        self.has_heard = true;
        if self.waiting.len() > MOST_WAITING {
            self.waiting.clear();
            self.blind_spans = vec![Span { start: DeviceTime::ZERO, end: self.latest_end }];
        }
        // One test, which is nearly always false. Whether a record is a node's is chance.
        let is_launch =
            |record: &&Record| (record.node_id.0 ^ u32::MAX) | u32::from(record.block) == 0;
        self.waiting.extend(records.iter().filter(is_launch));
    }

    /// Notes loss on a core, which its next record ends.
    pub fn lose(&mut self, core: CoreId) {
        if let Some(core) = self.cores.get_mut(core.index()) {
            // Only a device that runs can begin to lose records. A corrupt header is reported
            // again by every poll.
            self.has_heard |= !core.is_blind;
            core.is_blind = true;
        }
    }

    /// Notes that the host has begun to replay a graph whose launches record.
    pub fn announce(&mut self, model_id: Arc<str>, at: HostTime) {
        self.silence.announce(model_id, at);
    }

    /// Notes a reading of both clocks.
    pub fn note_anchor(&mut self, anchor: Anchor) {
        self.silence.note_anchor(anchor);
    }

    /// Follows a poll that has read every slot.
    pub fn conclude(&mut self, now: HostTime) -> Vec<Finding> {
        let [settled_until, previous_end] = self.earlier_ends;
        self.earlier_ends = [previous_end, self.latest_end];
        let mut findings = self.add_launches(settled_until);

        let heard_until = std::mem::take(&mut self.has_heard).then_some(self.latest_end);
        let may_lack_last = self.any_is_blind();
        self.silence
            .note_poll(now, Progress { heard_until, steps_begun: self.steps_begun, may_lack_last });
        if heard_until.is_some() {
            self.has_reported_hang = false;
        }
        if self.silence.silent_ns() >= QUIET_NS {
            findings.extend(self.judge_latest_step());
        }
        if !self.has_reported_hang
            && let Some(reason) = self.hang()
        {
            self.has_reported_hang = true;
            let at = (self.latest_end > DeviceTime::ZERO).then_some(self.latest_end);
            findings.push(Finding { reason, at });
        }
        findings
    }

    /// Follows the last poll of a window.
    pub fn finish(&mut self) -> Vec<Finding> {
        let mut findings = self.add_launches(DeviceTime::MAX);
        findings.extend(self.judge_latest_step());
        findings
    }

    /// Gives the launches that had ended by `until` to their models.
    fn add_launches(&mut self, until: DeviceTime) -> Vec<Finding> {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|launch| launch.end);
        let settled = waiting.partition_point(|launch| launch.end <= until);
        self.blind_spans.sort_unstable_by(|a, b| b.cmp(a));
        let still_blind = self.cores.iter().filter(|core| core.is_blind);
        let blind_for_good_from = still_blind.map(Core::last_end).min().unwrap_or(DeviceTime::MAX);

        let mut findings = Vec::new();
        for launch in waiting.drain(..settled) {
            while let Some(span) = self.blind_spans.pop_if(|span| span.start <= launch.end) {
                self.blind_until = self.blind_until.max(span.end);
            }
            let is_still_blind = blind_for_good_from <= launch.end;
            let blind_until = if is_still_blind { DeviceTime::MAX } else { self.blind_until };
            if let Some(slow) = self.add_launch(launch, blind_until) {
                findings.push(self.finding(launch.model, slow));
            }
        }
        self.waiting = waiting;
        findings
    }

    fn add_launch(&mut self, launch: Record, blind_until: DeviceTime) -> Option<SlowStep> {
        let previous_end = self.latest_launch.replace(launch).map_or(DeviceTime::ZERO, |it| it.end);
        if !self.models.contains_key(&launch.model) {
            // A graph that is captured anew takes the place of one that is gone.
            self.models.retain(|&model, _| self.registry.model(model).is_some());
        }
        let knows_start =
            || blind_until <= previous_end && !self.running_before.contains(&launch.model);
        let steps = self.models.entry(launch.model).or_insert_with(|| Steps::new(knows_start()));
        let begun_before = steps.begun();
        let slow = steps.add(&launch, blind_until);
        self.steps_begun += steps.begun() - begun_before;
        slow
    }

    fn judge_latest_step(&mut self) -> Option<Finding> {
        let model = self.latest_launch?.model;
        let slow = self.models.get_mut(&model)?.judge()?;
        Some(self.finding(model, slow))
    }

    fn finding(&self, model: ModelIndex, slow: SlowStep) -> Finding {
        let reason = SaveReason::SlowStep {
            model: self.model_id(model),
            step_ns: slow.time_ns,
            usual_ns: slow.usual_ns,
        };
        Finding { reason, at: Some(slow.end) }
    }

    fn model_id(&self, model: ModelIndex) -> Name {
        match self.registry.model_id(model) {
            Some(id) => Name::clone(&id),
            None => Name::new(format!("model_{model}")),
        }
    }

    fn any_is_blind(&self) -> bool {
        self.cores.iter().any(|core| core.is_blind)
    }

    fn hang(&self) -> Option<SaveReason> {
        let silent_ns = self.silence.silent_ns();
        if silent_ns < self.hang_after_ns || !self.waiting.is_empty() {
            return None;
        }
        let sighted = self.cores.iter().filter(|core| !core.is_blind);
        let last_records: Vec<_> = sighted.filter_map(|core| core.last).collect();
        // A core that is blind may have done all that seems to be left.
        let unfinished = self
            .unfinished_launch(&last_records)
            .or_else(|| self.unfinished_step(&last_records).filter(|_| !self.any_is_blind()));
        if let Some(model) = unfinished {
            return Some(SaveReason::Hang { model: Some(self.model_id(model)), silent_ns });
        }
        let (model_id, silent_ns) = self.silence.unanswered()?;
        let model = Some(Name::new(model_id));
        (silent_ns >= self.hang_after_ns).then_some(SaveReason::Hang { model, silent_ns })
    }

    fn unfinished_launch(&self, last_records: &[Record]) -> Option<ModelIndex> {
        let is_unfinished = |last: &&Record| {
            let Some(model) = self.registry.model(last.model) else { return false };
            let superkernel = model.superkernel(last.sk_id);
            superkernel.is_some_and(|it| tails::owes_a_node(last, it, last_records))
        };
        let in_launches = last_records.iter().filter(|last| !last.is_superkernel());
        in_launches.filter(is_unfinished).map(|last| last.model).next()
    }

    fn unfinished_step(&self, last_records: &[Record]) -> Option<ModelIndex> {
        let model = self.latest_launch?.model;
        let of_model = last_records.iter().filter(|last| last.model == model);
        self.models.get(&model)?.has_more_to_start(of_model).then_some(model)
    }
}
