//! Messages and progress, on standard error.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::data::printable;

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
