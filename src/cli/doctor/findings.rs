//! The lines that `doctor` and `check` print.

use std::fmt::Display;

use skprof_formats::data::printable;

/// What has been found so far.
#[derive(Default)]
pub struct Findings {
    pub lines: Vec<String>,
    pub problems: usize,
}

impl Findings {
    fn say(&mut self, label: &str, text: impl Display) {
        self.lines.push(format!("{label:<9}{}", printable(&text.to_string())));
    }

    /// Begins a new part.
    pub fn heading(&mut self, title: &str) {
        self.lines.push(format!("\n{title}"));
    }

    /// A measurement, which is as it should be or else a problem.
    pub fn judge(&mut self, is_ok: bool, text: impl Display) {
        if is_ok { self.ok(text) } else { self.problem(text) }
    }

    /// Something that is as it should be.
    pub fn ok(&mut self, text: impl Display) {
        self.say("ok", text);
    }

    /// Something to know, which does not stop recording.
    pub fn note(&mut self, text: impl Display) {
        self.say("note", text);
    }

    /// Something that stops recording.
    pub fn problem(&mut self, text: impl Display) {
        self.problems += 1;
        self.say("problem", text);
    }
}
