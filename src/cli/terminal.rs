//! Messages and progress, on standard error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
pub use skprof_analysis::arguments::shell_word;
use skprof_analysis::{Observer, Stage, Warning};
use skprof_formats::data::{Loss, printable, printable_lines};

fn say(style: Style, label: &str, message: impl Display) {
    // A closed standard error is no reason to fail.
    let _ =
        writeln!(anstream::stderr(), "{style}{label}{style:#}{}", printable(&message.to_string()));
}

/// Tells the user something, on one line.
pub fn note(message: impl Display) {
    say(Style::new(), "", message);
}

/// Tells the user about something that the command carried on past.
pub fn warn(message: impl Display) {
    say(AnsiColor::Yellow.on_default().bold(), "warning: ", message);
}

/// Tells the user why the command failed.
pub fn error(message: impl Display) {
    say(AnsiColor::Red.on_default().bold(), "error: ", message);
}

/// What `--json` prints. It is safe to show, whatever names are in it.
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string_pretty(value)?;
    Ok(match printable_lines(&text) {
        Cow::Borrowed(_) => text,
        Cow::Owned(escaped) => escaped,
    })
}

/// Some loss in a few words.
pub fn describe(loss: &Loss) -> String {
    loss.describe()
}

/// A progress bar that shows on a terminal once the work has proved long. Threads can share it.
pub struct Progress {
    bar: ProgressBar,
    started: Instant,
    shown: std::sync::Once,
}

impl Progress {
    /// A bar for `total` units of work.
    pub fn new(label: &'static str, total: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(label)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, started: Instant::now(), shown: std::sync::Once::new() }
    }

    /// Counts work done.
    pub fn advance(&self, units: u64) {
        if !self.shown.is_completed() && self.started.elapsed() > Duration::from_millis(500) {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.inc(units);
    }
}

/// Shows the analysis's progress and warnings.
#[derive(Default)]
pub struct Console {
    /// The bar of the stage that is under way.
    progress: Mutex<Option<Progress>>,
}

impl Console {
    fn progress(&self) -> MutexGuard<'_, Option<Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Console {
    fn stage_began(&self, stage: Stage, total: u64) {
        *self.progress() = Some(Progress::new(stage.label(), total));
    }

    fn advanced(&self, units: u64) {
        if let Some(progress) = &*self.progress() {
            progress.advance(units);
        }
    }

    fn stage_ended(&self) {
        *self.progress() = None;
    }

    fn warning(&self, warning: Warning) {
        match &*self.progress() {
            Some(progress) => progress.bar.suspend(|| warn(warning)),
            None => warn(warning),
        }
    }
}
