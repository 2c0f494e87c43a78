//! Asks one process for a window, and follows its replies.
//!
//! ```text
//!         the request is placed       it is gone        a reply
//! Queued ──────────────────────▶ Asked ─────────▶ Taken ───────▶ Answering
//!    └─────────────────────────────┴────────────────┴───────────────┴──▶ Ended
//!            a reply is done, the process dies, or the state has lasted too long
//! ```

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use skprof_formats::data::IoContext;
use skprof_formats::trigger::{self, Lock, LockWatch, REPLY, REQUEST, Reply, Request, Stage};
use tempfile::NamedTempFile;

use super::LEAD;
use super::search::Process;
use crate::cli::terminal;
use crate::os::AwakeTime;

/// The longest that a process takes to open or to close a window.
const LONGEST_EDGE: Duration = Duration::from_secs(70);

/// What became of a process.
#[derive(Clone)]
pub enum Ending {
    /// It has given its last reply.
    Answered(Reply),
    /// It opened no window, for this reason.
    NotRecorded(String),
    /// It took the request, and then this happened.
    BrokeOff(String),
    /// It has finished in good order, so nobody expects an answer.
    Finished,
}

impl Ending {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Answered(reply) if reply.error.is_none())
    }
}

enum State {
    /// Another command's request is in the way.
    Queued,
    Asked,
    Taken,
    /// A process of the first release names no stage.
    Answering(Option<Stage>),
    Ended(Ending),
}

/// The exchange with one process.
pub struct Exchange<'a> {
    process: &'a Process,
    request: Request,
    timeout: Duration,
    /// Open, for the sake of its lock.
    hold: Option<File>,
    is_cancelled: bool,
    reply_watch: LockWatch,
    state: State,
    /// When the time for this state began to run.
    since: AwakeTime,
    has_said_it_is_slow: bool,
}

/// The hidden file in which one of ours is written before it gets its name.
fn stage_file(folder: &Path) -> io::Result<NamedTempFile> {
    // The server may run as another user.
    let permissions = Permissions::from_mode(0o644);
    tempfile::Builder::new().prefix(".skprof-").permissions(permissions).tempfile_in(folder)
}

fn place(mut staged: NamedTempFile, request: &Request, path: &Path) -> io::Result<File> {
    serde_json::to_writer(&mut staged, request)?;
    staged.persist_noclobber(path).map_err(|failure| failure.error)
}

/// The files in a folder whose names begin so, each with its content.
pub fn files_with<T: DeserializeOwned>(prefix: &str, folder: &Path) -> Vec<(PathBuf, T)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()))
        .filter_map(|entry| Some((entry.path(), trigger::read(&entry.path())?)))
        .collect()
}

impl<'a> Exchange<'a> {
    /// Asks the process, if that is of any use. It has `timeout` to take the request.
    pub fn begin(process: &'a Process, request: Request, timeout: Duration) -> Self {
        let mut exchange = Self {
            process,
            request,
            timeout,
            hold: None,
            is_cancelled: false,
            reply_watch: LockWatch::default(),
            state: State::Queued,
            since: AwakeTime::now(),
            has_said_it_is_slow: false,
        };
        match &process.obstacle {
            Some(ending) => exchange.state = State::Ended(ending.clone()),
            None => exchange.advance(),
        }
        exchange
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended(_))
    }

    pub fn into_ending(self) -> Option<Ending> {
        match self.state {
            State::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    /// Has the window closed now, or never opened.
    pub fn cancel(&mut self) {
        self.is_cancelled = true;
        self.since = AwakeTime::now();
        self.let_go();
    }

    /// Looks at the folder, and does what follows from it.
    pub fn advance(&mut self) {
        let ending = match self.state {
            State::Ended(_) => return,
            State::Queued => self.ask(),
            State::Asked | State::Taken | State::Answering(_) => self.listen(),
        };
        if let Some(ending) = ending.or_else(|| self.give_up_if_due()) {
            self.let_go();
            // What stays is harmless.
            let _ = fs::remove_file(self.path(&self.request.reply_name()));
            self.state = State::Ended(ending);
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.process.folder.join(name)
    }

    fn enter(&mut self, state: State) {
        self.state = state;
        self.since = AwakeTime::now();
    }

    fn let_go(&mut self) {
        if let Some(hold) = self.hold.take() {
            // If it stays, the loss of its lock says the same.
            let _ = fs::remove_file(self.path(&self.request.hold_name()));
            drop(hold);
        }
    }

    fn ask(&mut self) -> Option<Ending> {
        if self.is_cancelled {
            return None;
        }
        self.clear_dead_request();
        match self.place_request() {
            Ok(()) => self.state = State::Asked,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            failure => {
                let error = failure.cannot("write into", &self.process.folder).err()?;
                return Some(Ending::NotRecorded(error.to_string()));
            }
        }
        None
    }

    fn place_request(&mut self) -> io::Result<()> {
        let folder = &self.process.folder;
        if self.hold.is_none() {
            let staged = stage_file(folder)?;
            self.request.lock = Lock::take(staged.as_file());
            self.hold = Some(place(staged, &self.request, &self.path(&self.request.hold_name()))?);
        }
        place(stage_file(folder)?, &self.request, &self.path(REQUEST)).map(drop)
    }

    /// Removes the request of a command that was killed before the process took it.
    fn clear_dead_request(&self) {
        let Some(other) = trigger::read::<Request>(&self.path(REQUEST)) else { return };
        let hold = self.path(&other.hold_name());
        if other.has_hold && LockWatch::default().is_released(&hold, other.lock) {
            // If they stay, the wait runs out and says so.
            let _ = fs::remove_file(self.path(REQUEST));
            let _ = fs::remove_file(hold);
        }
    }

    /// The latest reply, and its file.
    fn reply(&self) -> Option<(Reply, PathBuf)> {
        [self.path(&self.request.reply_name()), self.path(REPLY)].into_iter().find_map(|path| {
            let reply = trigger::read::<Reply>(&path)?;
            (reply.id == self.request.id).then_some((reply, path))
        })
    }

    fn listen(&mut self) -> Option<Ending> {
        let (reply, path) = self.reply()?;
        if reply.done {
            let _ = fs::remove_file(path);
            return Some(Ending::Answered(reply));
        }
        if !matches!(self.state, State::Answering(stage) if stage == reply.stage) {
            self.enter(State::Answering(reply.stage));
        }
        // A process also lets go of the lock when it is done, but only after it has said so.
        let has_died = self.reply_watch.is_released(&path, reply.lock)
            && self.reply().is_some_and(|(latest, _)| !latest.done && latest.stage == reply.stage);
        has_died.then(|| self.broken_off(format!("died before it had {}", self.task_done())))
    }

    /// What the process was asked for, as something that it has done.
    fn task_done(&self) -> &'static str {
        if self.request.last { "saved the snapshot" } else { "closed the window" }
    }

    fn broken_off(&self, reason: String) -> Ending {
        let what_is_left = if self.request.last { "" } else { "; its capture has what it wrote" };
        Ending::BrokeOff(reason + what_is_left)
    }

    fn give_up_if_due(&mut self) -> Option<Ending> {
        let waited = self.since.elapsed();
        let timeout = self.timeout;
        match self.state {
            State::Queued | State::Asked if self.is_cancelled || waited > timeout + LEAD => {
                self.withdraw()
            }
            State::Taken if waited > timeout => Some(self.broken_off(format!(
                "took the request and gave no answer in {timeout:?}, so it has died, is stopped, \
                 or cannot write to its folder"
            ))),
            State::Answering(stage) => self.give_up_on_stage(stage, waited),
            _ => None,
        }
    }

    /// Takes the request back, so that a process that wakes later opens no window for nobody.
    fn withdraw(&mut self) -> Option<Ending> {
        let path = self.path(REQUEST);
        if matches!(self.state, State::Asked) {
            let waiting = trigger::read::<Request>(&path);
            let is_ours = waiting.is_some_and(|waiting| waiting.id == self.request.id);
            if !is_ours || fs::remove_file(&path).is_err() {
                self.enter(State::Taken);
                return None;
            }
        }
        let timeout = self.timeout;
        Some(Ending::NotRecorded(if self.is_cancelled {
            "the request was withdrawn".into()
        } else if self.serves_another() {
            format!(
                "it is still in another trigger's window after {timeout:?}; \
                 try again when that has closed, or raise --timeout"
            )
        } else if matches!(self.state, State::Queued) {
            format!(
                "another trigger's request has not been taken in {timeout:?}, so it has died or \
                 is stopped; if not, remove {}",
                path.display()
            )
        } else {
            format!("no answer in {timeout:?}; it has died or is stopped")
        }))
    }

    fn serves_another(&self) -> bool {
        let replies = files_with::<Reply>(trigger::REPLY_PREFIX, &self.process.folder);
        let is_alive = |path, reply: &Reply| !LockWatch::default().is_released(path, reply.lock);
        replies.iter().any(|(path, reply)| !reply.done && is_alive(path, reply))
    }

    fn give_up_on_stage(&mut self, stage: Option<Stage>, waited: Duration) -> Option<Ending> {
        let window = Duration::from_millis(self.request.duration_ms);
        let expected = match stage {
            Some(Stage::Opening) => LEAD,
            Some(Stage::Recording) | None if !self.is_cancelled => window,
            _ => Duration::ZERO,
        };
        let overdue = waited.saturating_sub(expected);
        if overdue <= self.timeout {
            return None;
        }
        // At a window's edge, a process may be waiting for its devices or its disk.
        let may_be_busy = stage != Some(Stage::Recording);
        if may_be_busy && overdue <= LONGEST_EDGE {
            if !self.has_said_it_is_slow {
                self.has_said_it_is_slow = true;
                terminal::note(format_args!("{}: busy or stopped; waiting", self.process.label));
            }
            return None;
        }
        let done = self.task_done();
        Some(self.broken_off(format!("has not {done}, so it is stopped or stuck, or has died")))
    }
}
