//! The two files through which `skprof trigger` talks to a process, both in its output folder.
//!
//! The command creates the request. The process takes it by removing it, and replaces the reply
//! when the window opens and again when it has closed. Neither file names a path.

use std::fs::OpenOptions;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data::Loss;

/// The request's file name.
pub const REQUEST: &str = "sk_trigger.json";
/// The reply's file name.
pub const REPLY: &str = "sk_trigger_reply.json";
/// The longest window that can be asked for: a day.
pub const MAX_DURATION_MS: u64 = 86_400_000;

/// Asks for one window.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Repeated in the reply.
    pub id: u64,
    /// When to open it, on the wall clock, so that all ranks open together.
    pub at_ms: u64,
    /// How long to keep it open.
    pub duration_ms: u64,
}

/// Says how a request is going.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// The request's.
    pub id: u64,
    /// The window is closed and its files are whole.
    pub done: bool,
    /// What went wrong, if anything.
    pub error: Option<String>,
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

/// Reads either file. Whatever else may be planted there, this follows no link and does not block.
pub fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)
        .ok()?;
    let mut bytes = Vec::new();
    file.take(1 << 20).read_to_end(&mut bytes).ok()?;
    serde_json::from_slice(&bytes).ok()
}
