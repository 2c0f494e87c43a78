//! What a question prints, kept for the next time that it is asked.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use skprof_analysis::{Observer, Run, Stage, Warning};

use super::terminal::{self, Console};

#[derive(Serialize, Deserialize)]
struct Answer {
    warnings: Vec<String>,
    /// With its styles, which are dropped if it goes to no terminal.
    text: String,
}

/// Prints what `answer` returns, or what it returned before for the same files and `question`.
pub fn print(
    run: &Run,
    question: &str,
    answer: impl FnOnce(&dyn Observer) -> anyhow::Result<String>,
) -> anyhow::Result<()> {
    let program = std::env::current_exe().and_then(|path| path.metadata()).ok();
    let version = program.and_then(|file| Some((file.len(), file.modified().ok()?)));
    let place = version.and_then(|version| run.answer_place(&format!("{version:?} {question}")));
    let kept = place.as_ref().and_then(|place| serde_json::from_slice(&place.read()?).ok());
    if let Some(Answer { warnings, text }) = kept {
        for warning in warnings {
            terminal::warn(warning);
        }
        return Ok(show(&text)?);
    }

    let console = RecordingConsole::default();
    let text = answer(&console)?;
    let warnings = console.warnings.into_inner().unwrap_or_else(PoisonError::into_inner);
    let answer = Answer { warnings, text };
    if let Some(place) = place {
        place.write(&serde_json::to_vec(&answer)?);
    }
    Ok(show(&answer.text)?)
}

fn show(text: &str) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

/// Shows progress and warnings, and keeps the warnings.
#[derive(Default)]
struct RecordingConsole {
    console: Console,
    warnings: Mutex<Vec<String>>,
}

impl Observer for RecordingConsole {
    fn stage_began(&self, stage: Stage, total: u64) {
        self.console.stage_began(stage, total);
    }

    fn advanced(&self, units: u64) {
        self.console.advanced(units);
    }

    fn stage_ended(&self) {
        self.console.stage_ended();
    }

    fn warning(&self, warning: Warning) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning.to_string());
        self.console.warning(warning);
    }
}
