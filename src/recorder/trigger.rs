//! The thread that answers `skprof trigger`, and looks out for the end of a profiler's warm-up.

use std::io::Write;
use std::sync::Weak;
use std::time::{Duration, Instant};

use skprof_formats::trigger::{self, MAX_DURATION_MS, Reply, Request, Written};

use super::worker::Routine;
use super::{Holder, Recorder};
use crate::os;

const ROUND: Duration = Duration::from_millis(50);
/// Launches in this much of a profiler run's first active step may be missed.
const WARM_UP_ROUND: Duration = Duration::from_millis(1);
/// Clocks of other hosts differ, so a start further ahead than this is not waited for.
const LONGEST_LEAD_MS: u64 = 1_000;
/// A request this old was left behind by a command that was killed.
const STALE_MS: u64 = 600_000;

enum Phase {
    Watching,
    Waiting(Request, Instant),
    Recording(Reply, Instant),
}

/// Watches the output folder for a request.
pub struct TriggerWatcher {
    recorder: Weak<Recorder>,
    phase: Phase,
}

impl TriggerWatcher {
    /// A watcher that serves `recorder`.
    pub fn new(recorder: Weak<Recorder>) -> Self {
        Self { recorder, phase: Phase::Watching }
    }

    /// Closes the window, if one is open, and replies.
    pub fn finish(&mut self) {
        if let (Phase::Recording(mut reply, _), Some(recorder)) =
            (std::mem::replace(&mut self.phase, Phase::Watching), self.recorder.upgrade())
        {
            let closed = recorder.hold(Holder::Trigger, false).and_then(|()| recorder.flush());
            let written = recorder.ask_each(&recorder.handles(), |recorder| {
                let (window, loss) = if recorder.is_attached() {
                    recorder.output.latest_window()
                } else {
                    Default::default()
                };
                Ok(Written {
                    id: recorder.output.device.id,
                    window: window.map(|it| it.index),
                    records: window.map_or(0, |it| it.records),
                    loss,
                })
            });
            reply.error = reply.error.or(closed.err().map(|error| error.to_string()));
            send(
                &recorder,
                &Reply { done: true, devices: written.into_iter().flatten().collect(), ..reply },
            );
        }
    }
}

fn send(recorder: &Recorder, reply: &Reply) {
    let json = serde_json::to_vec(reply).unwrap_or_default();
    if let Err(error) = recorder.shared.folder.replace(trigger::REPLY, |file| file.write_all(&json))
    {
        recorder.shared.log.warn(format_args!("a trigger gets no answer: {error}"));
    }
}

/// Removes the request, if there is one, and says when its window is to open.
fn take_request(recorder: &Recorder) -> Option<Phase> {
    let path = recorder.folder().join(trigger::REQUEST);
    let request: Request = trigger::read(&path)?;
    std::fs::remove_file(&path).ok()?;
    let now_ms = os::wall_clock_ns() / 1_000_000;
    let lead = Duration::from_millis(request.at_ms.saturating_sub(now_ms).min(LONGEST_LEAD_MS));
    (now_ms.saturating_sub(request.at_ms) < STALE_MS)
        .then(|| Phase::Waiting(request, Instant::now() + lead))
}

impl Routine for TriggerWatcher {
    fn tick(&mut self) -> Duration {
        let Some(recorder) = self.recorder.upgrade() else { return ROUND };
        match self.phase {
            Phase::Watching => self.phase = take_request(&recorder).unwrap_or(Phase::Watching),
            Phase::Waiting(request, at) if at <= Instant::now() => {
                let error =
                    recorder.hold(Holder::Trigger, true).err().map(|error| error.to_string());
                let until = Instant::now()
                    + Duration::from_millis(request.duration_ms.min(MAX_DURATION_MS));
                let reply = Reply { id: request.id, error, ..Reply::default() };
                send(&recorder, &reply);
                self.phase = Phase::Recording(reply, until);
            }
            Phase::Recording(_, until) if until <= Instant::now() => self.finish(),
            _ => {}
        }
        if recorder.shared.host.gate.awaits_profiler() {
            recorder.follow_warm_ups();
            return WARM_UP_ROUND;
        }
        match self.phase {
            Phase::Watching => ROUND,
            Phase::Waiting(_, next) | Phase::Recording(_, next) => {
                next.saturating_duration_since(Instant::now()).min(ROUND)
            }
        }
    }
}
