//! The part of a recording that one profiler run gets.
//!
//! A section may begin and end in the middle of a window. What the sink got in between is not a
//! recording by itself, so its copy also gets what came before and still holds, and what is yet to
//! come.

use skprof_formats::data::{Anchor, FileError, Gap, HostEvent};
use skprof_formats::meta::Tally;

use crate::recorder::folder::Folder;
use crate::recorder::sink::{Note, Sink};
use crate::recorder::window::Ledger;

/// What a section needs from before it began.
#[derive(Default)]
pub struct Section {
    inherited_gaps: Vec<Gap>,
    /// A short section may have no anchor of its own.
    latest_anchor: Option<Anchor>,
}

impl Section {
    pub fn note_anchor(&mut self, anchor: Anchor) {
        self.latest_anchor = Some(anchor);
    }

    /// Starts the next section.
    pub fn begin(&mut self, ledger: &mut Ledger, sink: &mut dyn Sink) {
        self.inherited_gaps = ledger.begin_section();
        sink.begin_section();
    }

    /// Writes the section so far into `folder`, and says what it holds.
    pub fn copy(
        &self,
        ledger: &Ledger,
        sink: &dyn Sink,
        thread_names: &[HostEvent],
        folder: &Folder,
        progress: &dyn Fn(),
    ) -> Result<Tally, FileError> {
        let mut gaps = self.inherited_gaps.clone();
        gaps.extend(ledger.outstanding_gaps());
        let mut notes = vec![Note::Gaps(&gaps)];
        notes.extend(ledger.window_in_section().map(Note::Window));
        notes.extend(self.latest_anchor.map(Note::Anchor));
        notes.push(Note::HostEvents(thread_names));
        sink.copy_section(folder, &notes, progress)?;
        Ok(ledger.section())
    }
}
