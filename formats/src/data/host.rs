//! What the application, and skprof itself, did on host threads.

use std::sync::Arc;

use super::HostTime;

/// One event on a host thread.
#[derive(Clone, Debug, PartialEq)]
pub struct HostEvent {
    /// The thread's id in the operating system.
    pub thread: u32,
    /// When it happened, or when the range began.
    pub time: HostTime,
    /// The name of the range, mark, counter or thread, or the launched model's id.
    pub name: Arc<str>,
    /// What happened.
    pub kind: HostEventKind,
}

impl HostEvent {
    /// When it ended, which for an instant is when it happened.
    pub fn end(&self) -> HostTime {
        match self.kind {
            HostEventKind::Range { end }
            | HostEventKind::OwnRange { end }
            | HostEventKind::Call { end, .. } => end.max(self.time),
            _ => self.time,
        }
    }
}

/// What is kept of a runtime call. Each has only the fields that apply to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallArguments {
    /// The size of a copy, or of a kernel's args.
    pub bytes: Option<u64>,
    /// The stream's id.
    pub stream_id: Option<u32>,
    /// A kernel's blocks.
    pub blocks: Option<u32>,
    /// A copy's `aclrtMemcpyKind`.
    pub copy_kind: Option<u16>,
    /// The `aclError` that it returned.
    pub status: i32,
}

/// The kinds of [`HostEvent`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostEventKind {
    /// A range of the application's. A thread's ranges nest, and are stored in the order they end.
    Range {
        /// When it was popped, or when recording stopped.
        end: HostTime,
    },
    /// A call into skprof, or a drain. It nests with the thread's other ranges.
    OwnRange {
        /// When it ended.
        end: HostTime,
    },
    /// A call into CANN's runtime, which the preload saw. Its name is the function's.
    Call {
        /// When it returned.
        end: HostTime,
        /// What it was given.
        arguments: CallArguments,
    },
    /// An instant.
    Mark,
    /// A counter's new value.
    Counter(f64),
    /// The application is about to launch the model's graph on a device.
    GraphLaunch {
        /// The device's user id.
        device: i32,
    },
    /// The thread's name. It holds for all of the thread's events.
    ThreadName,
}
