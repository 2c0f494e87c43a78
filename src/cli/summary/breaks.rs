//! The scope breaks, by what they cost.

use skprof_analysis::{ScopeBreak, Summary};
use skprof_formats::units::counted;

use super::findings::UNTRIED;
use super::overview::{BAD, PLAIN, cell, of_all};
use crate::cli::table::{BOLD, DIM, Screen, clip};

pub fn costliest(screen: &mut Screen, summary: &Summary) {
    let Some(first) = summary.scope_breaks.first() else { return };
    screen.heading("Costliest scope break", "--by break shows all, with advice");
    one(screen, summary, first);
}

pub fn all(screen: &mut Screen, summary: &Summary, most: usize) {
    let breaks = &summary.scope_breaks;
    if breaks.is_empty() {
        screen.heading("No scope break is known", "");
        let why = "It takes the graph, which `skprof record` keeps, or the compiler's `model_*` folders \
            beside the recording, which ASCEND_OP_COMPILE_SAVE_KERNEL_META=1 makes it write.";
        return screen.paragraph((PLAIN, "  "), PLAIN, why);
    }
    screen.heading("Scope breaks, by their gaps in the mean step", &of_all(most, breaks.len()));
    for scope_break in breaks.iter().take(most) {
        let indent = " ".repeat(one(screen, summary, scope_break));
        if let Some(detail) = &scope_break.detail {
            screen.paragraph((PLAIN, &indent), DIM, detail);
        }
        if let Some(advice) = &scope_break.advice {
            screen.paragraph((BOLD, &format!("{indent}Try: ")), PLAIN, advice);
        }
    }
    let remark = "A gap includes its kernels' own time, so fusing them would save less.";
    screen.paragraph((PLAIN, "  "), DIM, &format!("{remark} {UNTRIED}"));
}

/// Returns the columns that its text is indented by.
fn one(screen: &mut Screen, summary: &Summary, it: &ScopeBreak) -> usize {
    let what = if it.kernels.is_empty() { "A break" } else { &it.kernels };
    let mut text = format!("{what} before superkernel {}", it.superkernel);
    if summary.models.len() > 1 {
        text += &format!(" of model {}", clip(&it.model, 40));
    }
    if let Some(scope) = &it.scope {
        text += &format!(", in scope {scope}");
    }
    if it.count > 1 {
        text += &format!(", and in {}", counted(it.count - 1, "other place"));
    }
    if let Some(reason) = &it.reason {
        text += &format!(": {reason}");
    }
    let cost = format!("  {:>7}  ", cell(it.cost_per_step_ns));
    screen.paragraph((BAD, &cost), PLAIN, &text);
    cost.len()
}
