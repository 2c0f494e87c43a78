//! Inputs that stay open from one question to the next, with their indexes.

use std::collections::HashSet;
use std::sync::Arc;
use std::{fmt, fs};

use rustix::process::{Resource, getrlimit};
use skprof_formats::data::{FileError, Record, Recording, RecordingHeader, RecordingKind};

use super::{Input, TaskList, state};
use crate::index::{CaptureFile, Shared, hash_of};
use crate::memo::Memos;

/// An open input has its own file and its index's. Half of all files are left for other uses.
const FILES_FOR_AN_INPUT: u64 = 4;

/// About what parts of an open input take in memory.
const NODE_BYTES: u64 = 320;
const TASK_BYTES: u64 = 256;
const RECORDS_FOR_A_BYTE_OF_CAPTURE: u64 = 64;

/// Where inputs are held.
pub struct Hold {
    open: Memos,
}

impl Hold {
    /// Holds inputs up to both bounds.
    pub fn new(most_bytes: u64, most_inputs: usize) -> Arc<Self> {
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let most_open = (files / FILES_FOR_AN_INPUT).clamp(1, most_inputs as u64) as usize;
        Arc::new(Self { open: Memos::of_bytes(most_bytes, most_open) })
    }

    /// Lets go of all inputs but these.
    pub fn keep_only<'a>(&self, inputs: impl IntoIterator<Item = &'a Input>) {
        let with_companion = |it: &'a Input| [it].into_iter().chain(it.companion.as_deref());
        let inputs = inputs.into_iter().flat_map(with_companion);
        let states: HashSet<_> = inputs.filter_map(Input::held_state).collect();
        self.open.keep_owners(|state| states.contains(&state));
    }
}

/// An input's place in a [`Hold`].
#[derive(Clone)]
pub struct Held {
    hold: Arc<Hold>,
    /// Of the input and its files. An input that is found again unchanged has the same.
    state: u64,
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Held").finish_non_exhaustive()
    }
}

impl Input {
    /// From now on it stays open in `hold`, unless it has a hold already.
    ///
    /// `other_files` is the state of those that it is read with, and that are not its own.
    pub(crate) fn hold_in(&mut self, hold: &Arc<Hold>, other_files: u64) {
        if self.held.is_some() {
            return;
        }
        if let Some(companion) = &mut self.companion {
            companion.hold_in(hold, other_files);
        }
        let own_files = state::of_files(self.files());
        let companion = self.companion.as_ref().map(|it| it.held_state());
        let identity = (self.rank, self.process_rank, self.device, self.file.process.rank);
        let state = hash_of((own_files, other_files, self.bytes, identity, companion));
        self.held = Some(Held { hold: hold.clone(), state });
    }

    /// What tells it from any other input, and from itself after a change, if it is held.
    pub(crate) fn held_state(&self) -> Option<u64> {
        Some(self.held.as_ref()?.state)
    }

    /// Not for a dump that has shrunk, whose mapping would raise SIGBUS.
    pub(super) fn held(&self) -> Option<&Held> {
        let has_shrunk = || fs::metadata(&self.path).is_ok_and(|file| file.len() < self.bytes);
        self.held.as_ref().filter(|_| !(self.kind == RecordingKind::Dump && has_shrunk()))
    }
}

impl Held {
    /// What `open` gives, or gave before.
    pub fn recording(
        &self,
        open: impl FnOnce() -> Result<(Option<CaptureFile>, Recording), FileError>,
    ) -> Result<Arc<OpenRecording>, FileError> {
        let open = || {
            let (capture_file, recording) = open()?;
            Ok(OpenRecording { recording, capture_file, shared: Shared::default() })
        };
        self.hold.open.get_owned(self.state, (), open, |it| bytes_in_memory(&it.recording))
    }

    /// Likewise. The copy shares the rows.
    pub fn tasks(
        &self,
        open: impl FnOnce() -> Result<TaskList, FileError>,
    ) -> Result<TaskList, FileError> {
        let bytes = |tasks: &TaskList| tasks.ordinals.len() as u64 * TASK_BYTES;
        Ok(TaskList::clone(&*self.hold.open.get_owned(self.state, (), open, bytes)?))
    }
}

/// A recording that any number of questions use at once.
pub struct OpenRecording {
    /// A clone shares its names and its records.
    pub recording: Recording,
    pub capture_file: Option<CaptureFile>,
    pub shared: Shared,
}

fn bytes_in_memory(header: &RecordingHeader) -> u64 {
    let superkernels = header.names.models.values().flat_map(|it| it.superkernels.values());
    let nodes: usize = superkernels.map(|it| 1 + it.nodes.len()).sum();
    let record_bytes = match header.kind {
        RecordingKind::Capture => header.records / RECORDS_FOR_A_BYTE_OF_CAPTURE,
        _ => header.records * size_of::<Record>() as u64,
    };
    nodes as u64 * NODE_BYTES + record_bytes
}
