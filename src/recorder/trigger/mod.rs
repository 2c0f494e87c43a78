//! The thread that answers `skprof trigger`, and looks out for the end of a profiler's warm-up.

mod schedule;

use std::io::Write;
use std::sync::Weak;
use std::time::{Duration, Instant};

use skprof_formats::trigger::{self, Reply, Request};

use self::schedule::{Action, LOOK_INTERVAL, Schedule};
use super::worker::Routine;
use super::{Recorder, Requester};
use crate::os;

/// Launches in this much of a profiler run's first active step may be missed.
const WARM_UP_LOOK_INTERVAL: Duration = Duration::from_millis(1);

/// Watches the output folder for a request.
pub struct TriggerWatcher {
    recorder: Weak<Recorder>,
    schedule: Schedule,
}

impl TriggerWatcher {
    /// A watcher that serves `recorder`.
    pub fn new(recorder: Weak<Recorder>) -> Self {
        Self { recorder, schedule: Schedule::Watching }
    }

    fn look_for_request(&mut self, recorder: &Recorder) {
        let path = recorder.folder().join(trigger::REQUEST);
        let Some(request) = trigger::read(&path) else { return };
        // Removing it is what takes it. If that fails, the command may have withdrawn it.
        if std::fs::remove_file(&path).is_ok() {
            self.schedule.accept(request, Instant::now(), os::wall_time().ns() / 1_000_000);
        }
    }

    fn open_window(&mut self, recorder: &Recorder, request: Request) {
        let opened = recorder.request_window(Requester::Trigger, true);
        let error = opened.err().map(|error| error.to_string());
        let reply = Reply { id: request.id, error, ..Reply::default() };
        // This comes first, so that the window closes whatever becomes of the reply.
        self.schedule.note_opened(request, reply.clone(), Instant::now());
        send(recorder, &reply);
    }

    /// Closes the window, if one is open, and replies.
    pub fn close_window(&mut self) {
        let Some(mut reply) = self.schedule.end() else { return };
        let Some(recorder) = self.recorder.upgrade() else { return };
        // Someone else may keep the window open, and then only a flush writes its records.
        let closed =
            recorder.request_window(Requester::Trigger, false).and_then(|()| recorder.flush());
        if reply.error.is_none() {
            reply.error = closed.err().map(|error| error.to_string());
        }
        let answers = recorder.ask_each(&recorder.handles(), |device| Ok(device.latest_window()));
        reply.devices = answers.into_iter().filter_map(Result::ok).collect();
        reply.done = true;
        send(&recorder, &reply);
    }
}

fn send(recorder: &Recorder, reply: &Reply) {
    let json = serde_json::to_vec(reply).unwrap_or_default();
    let written = recorder.shared.folder.replace(trigger::REPLY, |file| file.write_all(&json));
    if let Err(error) = written {
        recorder.shared.log.warn(format_args!("a trigger gets no answer: {error}"));
    }
}

impl Routine for TriggerWatcher {
    fn tick(&mut self) -> Duration {
        let Some(recorder) = self.recorder.upgrade() else { return LOOK_INTERVAL };
        match self.schedule.due(Instant::now()) {
            Some(Action::Look) => self.look_for_request(&recorder),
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
