//! The thread that announces events, follows those of other ranks, and writes snapshots.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use skprof_formats::data::{HostTime, SaveReason, Snapshot};
use skprof_formats::meta::SkipCause;

use super::agenda::{Agenda, Planned};
use super::board::{Board, Posted};
use super::excerpt::Excerpt;
use super::shelf::{NotSaved, Saved, Shelf};
use super::words;
use crate::error::{Error, ErrorKind};
use crate::os::{self, lock};
use crate::recorder::device_handle::{DeviceHandles, forward_host_events};
use crate::recorder::device_recorder::DeviceRecorder;
use crate::recorder::host::OpenRanges;
use crate::recorder::log::LogLevel;
use crate::recorder::settings::Keep;
use crate::recorder::shared::Shared;
use crate::recorder::worker::{Heartbeat, Routine};

const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// How long the dump threads get to read their devices' tails.
const LONGEST_TAIL_WAIT: Duration = Duration::from_secs(2);
/// An event that is overtaken so often is saved without being announced.
const ATTEMPTS_TO_ANNOUNCE: usize = 8;

/// The state of that thread.
pub struct Saver {
    shared: Arc<Shared>,
    handles: DeviceHandles,
    heartbeat: Heartbeat,
    keep: Keep,
    agenda: Agenda,
    board: Board,
    shelf: Shelf,
    causes_met: BTreeSet<SkipCause>,
    has_warned_of_board: bool,
}

impl Saver {
    pub fn new(
        shared: Arc<Shared>,
        handles: DeviceHandles,
        heartbeat: Heartbeat,
        keep: Keep,
    ) -> Self {
        Self {
            board: Board::new(&shared.settings.job_folder),
            shared,
            handles,
            heartbeat,
            keep,
            agenda: Agenda::new(keep),
            shelf: Shelf::default(),
            causes_met: BTreeSet::new(),
            has_warned_of_board: false,
        }
    }

    /// Writes every snapshot that is planned, without waiting for what follows its event.
    pub fn hurry(&mut self) {
        self.gather();
        self.write_due(HostTime::MAX);
    }

    /// The same, if the application has asked for one of them.
    pub fn hurry_for_application(&mut self) {
        self.gather();
        if self.agenda.awaits_application() {
            self.write_due(HostTime::MAX);
        }
    }

    fn gather(&mut self) {
        self.follow_others();
        for event in self.shared.events.take() {
            if let Err(cause) = self.plan_own(event) {
                self.skip(cause);
            }
        }
    }

    fn follow_others(&mut self) {
        for snapshot in self.board.read() {
            let planned = Planned { snapshot, noticed: os::host_time(), is_own: false };
            if let Err(cause) = self.agenda.add(planned) {
                self.skip(cause);
            }
        }
    }

    fn plan_own(&mut self, snapshot: Snapshot) -> Result<(), SkipCause> {
        let noticed = snapshot.host.unwrap_or_else(os::host_time);
        for _ in 0..ATTEMPTS_TO_ANNOUNCE {
            self.agenda.judge(&snapshot.reason, noticed)?;
            // Otherwise ranks that fail together would each save a snapshot for every other.
            if self.agenda.follows_foreign_exception(&snapshot.reason, noticed) {
                break;
            }
            match self.board.post(&snapshot) {
                Ok(Posted::Done) => break,
                Ok(Posted::Overtaken) => self.follow_others(),
                Err(error) => {
                    if !std::mem::replace(&mut self.has_warned_of_board, true) {
                        self.shared
                            .log
                            .warn(format_args!("other ranks are not told to save: {error}"));
                    }
                    break;
                }
            }
        }
        self.agenda.add(Planned { snapshot, noticed, is_own: true })
    }

    /// Counts an event that gets no snapshot, and says whether it is the first for this cause.
    fn count_skip(&mut self, cause: SkipCause) -> bool {
        self.shared.events.skip(cause);
        self.causes_met.insert(cause)
    }

    fn skip(&mut self, cause: SkipCause) {
        if self.count_skip(cause) && cause == SkipCause::RateLimit {
            let warning =
                "events come too often for each to get a snapshot; sk_meta.json counts them";
            self.shared.log.warn(warning);
        }
    }

    fn write_due(&mut self, now: HostTime) {
        while let Some(planned) = self.agenda.take_due(now) {
            // A failure has been counted and logged.
            let _ = self.save(&planned);
        }
    }

    /// Writes a snapshot now, whatever the rate.
    pub fn save(&mut self, planned: &Planned) -> Result<Saved, Error> {
        let snapshot = &planned.snapshot;
        let mut excerpts = self.take_excerpts();
        if excerpts.is_empty() {
            if planned.is_own && self.count_skip(SkipCause::NoDevice) {
                let why = words::why(snapshot);
                self.shared.log.warn(format_args!(
                    "no superkernel has been built yet, so there is no snapshot of this: {why}"
                ));
            }
            return Err(Error::new(ErrorKind::NoDevice, "it has built no superkernel yet"));
        }
        // A step may be longer than the time that is kept.
        let step_ns = match snapshot.reason {
            SaveReason::SlowStep { step_ns, .. } => step_ns,
            _ => 0,
        };
        for excerpt in &mut excerpts {
            excerpt.past.cut_to(self.keep.time_ns.saturating_add(step_ns), planned.noticed);
        }
        match self.shelf.put(&self.shared, snapshot, excerpts, &|| self.heartbeat.beat()) {
            Ok(saved) => {
                lock(&self.shared.events.counts).saved += 1;
                let is_asked =
                    matches!(snapshot.reason, SaveReason::Trigger | SaveReason::Application { .. });
                // A job of many ranks gets one warning, and none for what the user did.
                let level =
                    if planned.is_own && !is_asked { LogLevel::Warning } else { LogLevel::Info };
                let why = words::why(snapshot);
                self.shared.log.say(level, format_args!("saved {}: {why}", saved.path.display()));
                Ok(saved)
            }
            Err(NotSaved { cause, error }) => {
                if self.count_skip(cause) {
                    self.shared.log.warn(format_args!(
                        "a snapshot was not saved, and sk_meta.json counts further cases: {error}"
                    ));
                }
                Err(Error::of_file(error))
            }
        }
    }

    /// Each device's past up to now. Of one that does not answer, what has been read.
    fn take_excerpts(&self) -> Vec<Excerpt> {
        let handles = lock(&self.handles).clone();
        forward_host_events(&self.shared, &handles, OpenRanges::Keep);
        let mut asked = Vec::new();
        for handle in &handles {
            let Some(past) = handle.past.clone() else { continue };
            let for_job = past.clone();
            let job = move |device: &mut DeviceRecorder| device.excerpt(&for_job);
            asked.push((past, handle.worker.submit(job)));
        }
        let mut excerpts = Vec::new();
        for (past, job) in asked {
            excerpts.push(job.wait_at_most(LONGEST_TAIL_WAIT).unwrap_or_else(|_| {
                let mut excerpt = past.excerpt();
                excerpt.abandon_tail();
                excerpt
            }));
            self.heartbeat.beat();
        }
        excerpts
    }
}

impl Routine for Saver {
    fn tick(&mut self) -> Duration {
        self.gather();
        // One at a time, so that an exception's job waits for no more than that.
        match self.agenda.take_due(os::host_time()) {
            Some(planned) => {
                // A failure has been counted and logged.
                let _ = self.save(&planned);
                Duration::ZERO
            }
            None => LOOK_INTERVAL,
        }
    }
}
