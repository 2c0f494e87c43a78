//! The part of a recording that one profiler run gets.
//!
//! A section may begin and end in the middle of a window. What the sink got in between is not a
//! recording by itself, so its copy also gets what came before and still holds, and what is yet to
//! come.

use skprof_formats::data::{Anchor, FileError, Gap};
use skprof_formats::meta::Tally;

use crate::recorder::folder::Folder;
use crate::recorder::sink::{SectionEnd, Sink};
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
        folder: &Folder,
        progress: &dyn Fn(),
    ) -> Result<Tally, FileError> {
        let end = SectionEnd {
            inherited_gaps: self.inherited_gaps.clone(),
            outstanding_gaps: ledger.outstanding_gaps(),
            window: ledger.window_in_section(),
            anchor: self.latest_anchor,
            tally: ledger.section(),
        };
        sink.copy_section(folder, end, progress)
    }
}
