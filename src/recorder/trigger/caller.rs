//! The command that has asked for a window: whether it is still there, and what it is told.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use skprof_formats::data::FileError;
use skprof_formats::trigger::{self, Lock, LockWatch, Reply, Request, Stage, Written};

use crate::error::Error;
use crate::os;
use crate::recorder::shared::Shared;

/// One request's command.
pub struct Caller {
    shared: Arc<Shared>,
    request: Request,
    hold: PathBuf,
    hold_watch: LockWatch,
    reply: Reply,
    /// Each reply so far. The command may be looking at the lock of one that has been replaced.
    sent: Vec<File>,
}

impl Caller {
    /// The command that has left `request` in the output folder.
    pub fn new(shared: Arc<Shared>, request: Request) -> Self {
        Self {
            hold: shared.folder.path().join(request.hold_name()),
            shared,
            request,
            hold_watch: LockWatch::default(),
            reply: Reply { id: request.id, ..Reply::default() },
            sent: Vec::new(),
        }
    }

    fn has_died(&mut self) -> bool {
        self.request.has_hold && self.hold_watch.is_released(&self.hold, self.request.lock)
    }

    /// Whether it wants the window no longer.
    pub fn has_left(&mut self) -> bool {
        (self.request.has_hold && trigger::is_absent(&self.hold)) || self.has_died()
    }

    /// Keeps the first failure for the replies.
    pub fn note(&mut self, outcome: Result<(), Error>) {
        if self.reply.error.is_none() {
            self.reply.error = outcome.err().map(|error| error.to_string());
        }
    }

    /// Keeps the folder name of its snapshot for the last reply.
    pub fn name_snapshot(&mut self, name: String) {
        self.reply.snapshot = Some(name);
    }

    /// Says how far the request has come.
    pub fn tell(&mut self, stage: Stage) {
        // A command of the first release takes any reply for an open window.
        if self.request.has_hold || stage == Stage::Recording {
            self.reply.stage = Some(stage);
            self.send();
        }
    }

    /// Gives the last reply, or clears up after a command that has died.
    pub fn finish(mut self, devices: Vec<Written>) {
        if self.has_died() {
            // What stays is harmless.
            let _ = fs::remove_file(self.hold.with_file_name(self.request.reply_name()));
            let _ = fs::remove_file(&self.hold);
            return;
        }
        self.reply.stage = None;
        self.reply.done = true;
        self.reply.devices = devices;
        self.send();
    }

    fn send(&mut self) {
        if let Err(error) = self.replace_reply()
            && !self.overwrite_reply()
        {
            self.shared.log.warn(format_args!("a trigger gets no answer: {error}"));
        }
    }

    fn replace_reply(&mut self) -> Result<(), FileError> {
        let file = self.shared.folder.replace(&self.request.reply_name(), |file| {
            let reply = Reply { lock: Lock::take(file), ..self.reply.clone() };
            file.write_all(&serde_json::to_vec(&reply)?)
        })?;
        self.sent.push(file);
        Ok(())
    }

    /// This needs no descriptor, and mostly no space, so it can tell of a full disk.
    fn overwrite_reply(&self) -> bool {
        let Some(file) = self.sent.last() else { return false };
        let written = os::without_io_signals(|| {
            let json = serde_json::to_vec(&self.reply)?;
            file.write_all_at(&json, 0)?;
            file.set_len(json.len() as u64)
        });
        written.is_ok()
    }
}
