//! The files through which `skprof trigger` talks to a process, all in its output folder.
//!
//! ```text
//! the command                          the process
//! creates its hold, and locks it
//! creates the request          ──▶     takes it by removing it
//!                              ◀──     replaces the reply at each stage, and keeps it locked
//! removes the hold, or dies    ──▶     closes the window early
//! removes the reply            ◀──     replaces the reply with one that is done
//! ```
//!
//! The hold and the reply have the request's id in their names, so commands do not disturb each
//! other. No file names a path. The first release knew no holds, stages or locks, and had one name
//! for all replies. Either side may still be of that release.

mod lock;

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::lock::{Lock, LockWatch};
use crate::data::Loss;

/// The request's file name.
pub const REQUEST: &str = "sk_trigger.json";
/// The file name of the reply to a request that has no hold.
pub const REPLY: &str = "sk_trigger_reply.json";
/// How the name of each reply begins.
pub const REPLY_PREFIX: &str = "sk_trigger_reply";
/// How the name of each hold begins. A hold has its request for content.
pub const HOLD_PREFIX: &str = "sk_trigger_hold";
/// The longest window that can be asked for: a day.
pub const MAX_DURATION_MS: u64 = 86_400_000;

/// Asks for one window.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// The same for every process that one command asks, and repeated in the reply.
    pub id: u64,
    /// When to open it, on the wall clock, so that all ranks open together.
    pub at_ms: u64,
    /// How long to keep it open.
    pub duration_ms: u64,
    /// It asks for a snapshot of the past at that time, and for no window.
    #[serde(default)]
    pub last: bool,
    /// Its number, which no process that is asked has used yet.
    #[serde(default)]
    pub window: Option<u32>,
    /// The window is wanted only while the command's hold is there.
    #[serde(default)]
    pub has_hold: bool,
    /// The command's lock on that.
    #[serde(default)]
    pub lock: Option<Lock>,
}

impl Request {
    /// The file name of its hold.
    pub fn hold_name(&self) -> String {
        format!("{HOLD_PREFIX}_{:x}.json", self.id)
    }

    /// The file name of its reply.
    pub fn reply_name(&self) -> String {
        if self.has_hold { format!("{REPLY_PREFIX}_{:x}.json", self.id) } else { REPLY.into() }
    }
}

/// How far a process has come with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It has taken the request.
    Opening,
    /// The window is open.
    Recording,
    /// It is reading the last records.
    Closing,
}

/// Says how a request is going.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// The request's.
    pub id: u64,
    /// How far it has come, unless it is done.
    pub stage: Option<Stage>,
    /// The process's lock on this file, which it keeps until it is done.
    pub lock: Option<Lock>,
    /// The window is closed and its files are whole.
    pub done: bool,
    /// What went wrong, if anything.
    pub error: Option<String>,
    /// The folder name of the snapshot, if one was asked for and saved.
    pub snapshot: Option<String>,
    /// What each device wrote in the window.
    pub devices: Vec<Written>,
}

/// One device's part in a window.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    /// The device.
    pub id: i32,
    /// The window's number in the device's capture, if it holds records.
    pub window: Option<u32>,
    /// Its records.
    pub records: u64,
    /// What it lost.
    pub loss: Loss,
}

/// Whatever else may be planted at `path`, this follows no link and does not block.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// Reads any of the files.
pub fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let mut bytes = Vec::new();
    open(path).ok()?.take(1 << 20).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok()
}

/// Whether a file is certainly not there.
pub fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}
