//! Where a device's recording is kept.

mod files;
mod memory;

use skprof_formats::data::{Anchor, FileError, Gap, GapCause, HostEvent, Record, Window};
use skprof_formats::meta::Tally;

pub use self::files::FileSink;
pub use self::memory::{MemorySink, SharedPast};
use super::folder::Folder;
use super::registry::Registry;

/// Anything in a recording but records and names.
#[derive(Clone, Copy)]
pub enum Note<'a> {
    /// Gaps. One that records close comes before them.
    Gaps(&'a [Gap]),
    /// A window. It replaces an earlier one with its index.
    Window(Window),
    /// A clock anchor.
    Anchor(Anchor),
    /// Host events.
    HostEvents(&'a [HostEvent]),
}

/// What a section lacks to be a recording by itself.
pub struct SectionEnd {
    /// The gaps from before it that reach into it.
    pub inherited_gaps: Vec<Gap>,
    /// Those that the sink has yet to get.
    pub outstanding_gaps: Vec<Gap>,
    /// Its part of the window that is open.
    pub window: Option<Window>,
    /// The latest anchor, since a short section may have none.
    pub anchor: Option<Anchor>,
    /// What it holds, if the sink has kept all of it.
    pub tally: Tally,
}

/// Why a sink can take nothing more.
pub struct SinkError {
    /// The cause for the gap.
    pub cause: GapCause,
    /// The explanation for the user.
    pub error: FileError,
}

impl From<FileError> for SinkError {
    fn from(error: FileError) -> Self {
        Self { cause: GapCause::WriteFailed, error }
    }
}

/// What a sink has had to start anew.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Renewed {
    Nothing,
    /// Its records are still there.
    Trace,
    /// It has nothing of the earlier windows.
    Capture,
}

/// Keeps what one device's drain produces. It is called for batches, never for single records.
///
/// A sink may gather what it is given until [`Self::commit`]. After [`Self::end`] it is given
/// nothing before [`Self::reopen`]. Once any call has failed, or the recorder has panicked, it gets
/// [`Self::salvage`], notes that state the loss, and a last `end`. Sections can still be copied.
pub trait Sink: Send {
    /// Learns the names that have been registered since the last call.
    fn update_names(&mut self, registry: &Registry);

    /// Takes consecutive records of one core.
    fn add_records(&mut self, records: &[Record]) -> Result<(), SinkError>;

    /// Takes a note.
    fn add_note(&mut self, note: Note);

    /// Says again whose records these are, since the process has been given a rank.
    fn restate_identity(&mut self);

    /// Keeps all that it has been given.
    fn commit(&mut self) -> Result<(), SinkError>;

    /// Notes that nothing is missing up to here.
    fn end(&mut self) -> Result<(), SinkError>;

    /// Between windows, and also after a failure: replaces the files that someone has removed.
    fn renew(&mut self) -> Result<Renewed, FileError> {
        Ok(Renewed::Nothing)
    }

    /// Fails if someone has removed what it has kept.
    fn check(&self) -> Result<(), FileError> {
        Ok(())
    }

    /// Goes on after an end, with the identity as it is now.
    fn reopen(&mut self) -> Result<(), SinkError>;

    /// Keeps what it still can, and says how many of the records it was given it has not kept.
    fn salvage(&mut self) -> u64;

    /// Starts a section after all that has been committed.
    fn begin_section(&mut self);

    /// Writes the section so far into `folder` as whole files, and says what they hold. It calls
    /// `progress` now and then.
    fn copy_section(
        &self,
        folder: &Folder,
        section: SectionEnd,
        progress: &dyn Fn(),
    ) -> Result<Tally, FileError>;
}
