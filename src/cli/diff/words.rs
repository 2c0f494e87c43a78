//! Changes as people read them.

use anstyle::{AnsiColor, Style};
use skprof_analysis::{Certainty, Verdict};
use skprof_formats::units::time;

use crate::cli::table::BOLD;

pub fn known_time(ns: Option<u64>) -> String {
    ns.map_or("-".into(), |ns| time(ns as f64))
}

pub fn signed(ns: i64) -> String {
    format!("{}{}", if ns > 0 { "+" } else { "" }, time(ns as f64))
}

pub fn signed_percent(percent: Option<f64>) -> String {
    percent.map_or("-".into(), |percent| format!("{percent:+.1}%"))
}

pub fn percent_of(change_ns: i64, base_ns: Option<u64>) -> Option<f64> {
    base_ns.filter(|&ns| ns > 0).map(|ns| 100.0 * change_ns as f64 / ns as f64)
}

/// An interval as shares of the base, as in `-3.1% to -1.7%`. It is empty if there is none.
pub fn interval(certainty: Option<Certainty>, base_ns: Option<u64>) -> String {
    let Some(Certainty { low_ns, high_ns, .. }) = certainty else { return String::new() };
    let [low, high] = [low_ns, high_ns].map(|ns| signed_percent(percent_of(ns, base_ns)));
    format!("{low} to {high}")
}

pub fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Regressed => AnsiColor::Red.on_default().bold(),
        Verdict::Beneficial => AnsiColor::Green.on_default().bold(),
        _ => BOLD,
    }
}
