//! The thread that answers `skprof trigger`, and looks out for the end of a profiler's warm-up.

mod caller;
mod schedule;

use std::sync::Weak;
use std::time::{Duration, Instant};

use skprof_formats::data::{SaveReason, Snapshot, WallTime};
use skprof_formats::layout;
use skprof_formats::meta::DeviceMeta;
use skprof_formats::trigger::{self, Request, Stage, Written};

use self::caller::Caller;
use self::schedule::{Action, LOOK_INTERVAL, Schedule};
use super::worker::{Routine, shut_down};
use super::{Recorder, Requester};
use crate::error::{Error, ErrorKind};
use crate::os;

/// Launches in this much of a profiler run's first active step may be missed.
const WARM_UP_LOOK_INTERVAL: Duration = Duration::from_millis(1);
const FOLDER_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Watches the output folder for a request.
pub struct TriggerWatcher {
    recorder: Weak<Recorder>,
    schedule: Schedule,
    /// Whose request the schedule has.
    caller: Option<Caller>,
    folder_checked_at: Instant,
}

impl TriggerWatcher {
    /// A watcher that serves `recorder`.
    pub fn new(recorder: Weak<Recorder>) -> Self {
        Self {
            recorder,
            schedule: Schedule::Watching,
            caller: None,
            folder_checked_at: Instant::now(),
        }
    }

    fn look_for_request(&mut self, recorder: &Recorder) {
        let path = recorder.folder().join(trigger::REQUEST);
        let request = trigger::read(&path);
        // The command finds a process by its metadata, and the request may be for another.
        if request.is_some() || self.folder_checked_at.elapsed() >= FOLDER_CHECK_INTERVAL {
            self.folder_checked_at = Instant::now();
            // The next write of the metadata warns of a failure.
            let _ = recorder.shared.keep_folder();
        }
        let Some(request) = request.filter(|_| path.parent() == Some(&recorder.folder())) else {
            return;
        };
        // Removing it is what takes it. If that fails, the command may have withdrawn it.
        if std::fs::remove_file(&path).is_ok()
            && self.schedule.accept(request, Instant::now(), os::wall_time().ns() / 1_000_000)
        {
            self.caller.insert(Caller::new(recorder.shared.clone(), request)).tell(Stage::Opening);
        }
    }

    fn open_window(&mut self, recorder: &Recorder, request: Request) {
        if let Some(number) = request.window {
            os::lock(&recorder.control).demand.skip_to(number);
        }
        let opened = recorder.request_window(Requester::Trigger, true);
        // This comes first, so that the window closes whatever becomes of the reply.
        self.schedule.note_opened(request, Instant::now());
        if let Some(caller) = &mut self.caller {
            caller.note(opened);
            caller.tell(Stage::Recording);
        }
    }

    fn save_past(&mut self, recorder: &Recorder, request: Request) {
        self.schedule.end();
        let Some(mut caller) = self.caller.take() else { return };
        // Every process derives the same id, and two commands of one millisecond hardly ever do.
        let wall_us = request.at_ms.saturating_mul(1000).saturating_add(request.id % 1000);
        let snapshot =
            Snapshot::new(SaveReason::Trigger, WallTime::from_ns(wall_us.saturating_mul(1000)));
        let name = layout::snapshot(&snapshot.id);
        match recorder.save_for_trigger(snapshot) {
            Ok(saved) => {
                caller.name_snapshot(name);
                caller.finish(saved.devices.into_iter().map(written).collect());
            }
            Err(error) => {
                caller.note(Err(error));
                caller.finish(Vec::new());
            }
        }
    }

    /// Ends the request, if there is one: closes its window, and replies.
    pub fn close_window(&mut self) {
        let is_open = self.schedule.end();
        let Some(mut caller) = self.caller.take() else { return };
        let Some(recorder) = self.recorder.upgrade() else { return };
        if !is_open {
            let has_left = caller.has_left();
            let withdrawn = Error::new(ErrorKind::Disabled, "the request was withdrawn");
            caller.note(Err(if has_left { withdrawn } else { shut_down() }));
            caller.finish(Vec::new());
            return;
        }
        // Telling may log, and the window must close even if the application's logger panics.
        os::or_default_on_panic(|| caller.tell(Stage::Closing));
        caller.note(recorder.request_window(Requester::Trigger, false));
        // Someone else may keep the window open, and then only a flush writes its records.
        caller.note(recorder.flush());
        caller.note(recorder.on_each(&recorder.handles(), |device| device.output.check_files()));
        let answers = recorder.ask_each(&recorder.handles(), |device| Ok(device.latest_window()));
        caller.finish(answers.into_iter().filter_map(Result::ok).collect());
    }
}

fn written(device: DeviceMeta) -> Written {
    let tally = device.recorded.unwrap_or_default();
    Written { id: device.info.id, window: None, records: tally.records, loss: tally.loss }
}

impl Routine for TriggerWatcher {
    fn tick(&mut self) -> Duration {
        let Some(recorder) = self.recorder.upgrade() else { return LOOK_INTERVAL };
        if self.caller.as_mut().is_some_and(Caller::has_left) {
            self.close_window();
        }
        match self.schedule.due(Instant::now()) {
            Some(Action::Look) => self.look_for_request(&recorder),
            Some(Action::Open(request)) if request.last => self.save_past(&recorder, request),
            Some(Action::Open(request)) => self.open_window(&recorder, request),
            Some(Action::Close) => self.close_window(),
            None => {}
        }
        if recorder.shared.host.gate.awaits_profiler() {
            recorder.follow_warm_ups();
            return WARM_UP_LOOK_INTERVAL;
        }
        self.schedule.rest(Instant::now())
    }
}
