//! What the event behind a snapshot says of one of its recordings.

use skprof_formats::data::{
    DeviceTime, Exception, RecordingHeader, SaveReason, Snapshot, SuperkernelKey, shared_hang_ns,
};

use crate::steps::Step;
use crate::summary::StepName;
use crate::{LaunchFate, Rank, SlowStep, SnapshotReason, SnapshotRow};

/// No launch takes this long.
const LONG_SILENCE_NS: u64 = 1_000_000_000;
/// A device whose records outlast another's event by this much was not held up by it.
const GOING_ON_NS: u64 = 10_000_000;

#[derive(Clone, Copy)]
pub struct Event<'a> {
    header: &'a RecordingHeader,
    pub snapshot: &'a Snapshot,
}

impl<'a> Event<'a> {
    pub fn of(header: &'a RecordingHeader) -> Option<Self> {
        Some(Self { header, snapshot: header.snapshot.as_ref()? })
    }

    /// Whether it happened on this recording's device.
    pub fn is_own(self) -> bool {
        self.snapshot.began_in(&self.header.process)
            && self.snapshot.device.is_none_or(|device| device == self.header.device.id)
    }

    /// The exception of this recording's device.
    pub fn exception(self) -> Option<&'a Exception> {
        match &self.snapshot.reason {
            SaveReason::Exception(exception) if self.is_own() => Some(exception),
            _ => None,
        }
    }

    /// Whether the exception is known to be of this superkernel.
    pub fn blames(self, key: SuperkernelKey) -> bool {
        let label = self.header.names.model_label(key.model);
        self.exception().is_some_and(|it| {
            it.superkernel == Some(key.sk_id) && it.model.as_deref().is_none_or(|id| id == label)
        })
    }

    fn last_end(self) -> DeviceTime {
        self.header.span.unwrap_or_default().end
    }

    /// When it was noticed, on this device's counter.
    fn noticed(self) -> Option<DeviceTime> {
        let anchor = self.header.anchors.last().filter(|_| self.snapshot.wall.ns() > 0)?;
        let ns = anchor.device.ns().checked_add(self.snapshot.wall.ns())?;
        Some(DeviceTime::from_ns(ns.saturating_sub(anchor.wall.ns())))
    }

    /// What has become of the launches in which the records end.
    pub fn fate(self) -> LaunchFate {
        let fate = self.fate_in_whole_file();
        if self.header.cut { fate.max(LaunchFate::Unknown) } else { fate }
    }

    fn fate_in_whole_file(self) -> LaunchFate {
        let last_end = self.last_end();
        let silence_ns = self.snapshot.own_silence_ns;
        let goes_on = self.noticed().is_some_and(|noticed| last_end.since(noticed) > GOING_ON_NS);
        match self.snapshot.reason {
            SaveReason::Exception(_) if self.is_own() => LaunchFate::Exception,
            SaveReason::Hang { silent_ns, .. } if self.is_own() => {
                let has_resumed = |before| last_end.since(before) > silent_ns / 2;
                match self.snapshot.device_time.is_some_and(has_resumed) {
                    true => LaunchFate::CutOff,
                    false => LaunchFate::Hang,
                }
            }
            // One that has run for half of another's hang was neither held up nor the cause.
            SaveReason::Hang { silent_ns, .. } if silence_ns.is_some() => {
                let has_hung_too = silence_ns > Some(shared_hang_ns(silent_ns));
                if has_hung_too { LaunchFate::Hang } else { LaunchFate::CutOff }
            }
            SaveReason::SlowStep { .. } => LaunchFate::CutOff,
            _ if silence_ns >= Some(LONG_SILENCE_NS) => LaunchFate::Hang,
            SaveReason::Hang { .. } | SaveReason::Exception(_) if !goes_on => LaunchFate::Unknown,
            _ => LaunchFate::CutOff,
        }
    }

    /// Whether some device is known to have stopped, at least for a while.
    pub fn is_failure(self) -> bool {
        self.snapshot.reason.is_failure()
    }

    /// How well a step fits the one that saved the snapshot; `None` if it cannot be that one.
    pub fn fit(self, step: &Step) -> Option<StepFit> {
        let SaveReason::SlowStep { model, step_ns, .. } = &self.snapshot.reason else {
            return None;
        };
        if !self.is_own() || self.header.names.model_label(step.model) != **model {
            return None;
        }
        let end = self.snapshot.device_time?;
        if end == step.span.end {
            return Some(StepFit::SameEnd);
        }
        let period_ns = step.period_ns.unwrap_or(step.span.duration_ns());
        let overlaps = step.span.end > end.saturating_sub(*step_ns)
            && step.span.end.saturating_sub(period_ns) < end;
        overlaps.then_some(StepFit::Overlap { period_ns })
    }
}

/// The greater fits better. Without a graph, the recorder may take steps to begin elsewhere. The
/// delay is then in the longer of the two that its step overlaps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepFit {
    Overlap { period_ns: u64 },
    SameEnd,
}

/// The recording on whose device a snapshot's event happened.
#[derive(Clone, Copy)]
pub struct Origin {
    pub rank: Rank,
    pub fate: LaunchFate,
    /// The number of the step that saved the snapshot.
    pub slow_step: Option<u32>,
}

/// `slow_steps` are those of all ranks.
pub fn row(snapshot: &Snapshot, origin: Option<Origin>, slow_steps: &[SlowStep]) -> SnapshotRow {
    let reason = match &snapshot.reason {
        SaveReason::Trigger => SnapshotReason::Trigger,
        SaveReason::Application { text } => SnapshotReason::Application { text: text.to_string() },
        &SaveReason::SlowStep { ref model, step_ns, usual_ns } => {
            let step = origin.and_then(|origin| origin.slow_step);
            let own =
                origin.zip(step).map(|(origin, step)| StepName::new(origin.rank, model, step));
            let explanation = own.and_then(|own| slow_steps.iter().find(|it| it.includes(&own)));
            let explanation = explanation.cloned().map(Box::new);
            let model = model.to_string();
            SnapshotReason::SlowStep { model, step_ns, usual_ns, step, explanation }
        }
        &SaveReason::Exception(Exception {
            code,
            task_id,
            stream_id,
            superkernel,
            ref cores,
            ..
        }) => {
            let mut cores = cores.clone();
            cores.sort_unstable();
            SnapshotReason::Exception { code, task_id, stream_id, superkernel, cores }
        }
        &SaveReason::Hang { silent_ns, .. } => {
            let resumed = origin.is_some_and(|origin| origin.fate == LaunchFate::CutOff);
            SnapshotReason::Hang { silent_ns, resumed }
        }
        SaveReason::Other => SnapshotReason::Other,
    };
    SnapshotRow {
        id: snapshot.id.clone(),
        reason,
        rank: origin.map(|origin| origin.rank),
        wall_ns: snapshot.wall.ns(),
        others: Vec::new(),
    }
}
