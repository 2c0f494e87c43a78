//! The findings, with their stakes and advice.

use skprof_analysis::{CautionKind, Summary};
use skprof_formats::units::time;

use super::overview::{BAD, PLAIN, of_all};
use super::room::Room;
use crate::cli::table::{BOLD, DIM, Screen};

pub const UNTRIED: &str =
    "No advice has been tried on an NPU: judge each change with `skprof diff`.";

pub fn leading(screen: &mut Screen, summary: &Summary, room: Room) {
    if summary.findings.is_empty() {
        let has_slow_step = summary.slowest_steps.iter().any(|step| step.stands_out);
        let cannot_tell = summary.cautions.iter().any(|it| it.kind == CautionKind::TooFewSteps);
        let why = match (has_slow_step, cannot_tell) {
            (true, _) => "none beyond the slow steps",
            (false, true) => "none beyond the caution above",
            (false, false) => "none: nothing stands out",
        };
        return screen.heading("Findings", why);
    }
    let shown = summary.leading_findings(room.findings);
    let all = summary.findings.len() + summary.findings_left_out as usize;
    screen.heading("Findings, with their stake in the mean step", &of_all(shown.len(), all));
    let mut advised = 0;
    for finding in &shown {
        let stake = format!("  {:>7}  ", time(finding.stake_per_step_ns as f64));
        let indent = " ".repeat(stake.len());
        screen.paragraph((BAD, &stake), BOLD, &finding.title);
        screen.paragraph((PLAIN, &indent), PLAIN, &finding.evidence);
        if let Some(advice) = finding.advice.as_ref().filter(|_| advised < room.advised) {
            advised += 1;
            screen.paragraph((BOLD, &format!("{indent}Try: ")), PLAIN, advice);
        }
    }
    if advised > 0 {
        screen.paragraph((PLAIN, "  "), DIM, UNTRIED);
    }
}
