//! Keeps a call's progress and warnings until Python comes for them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use skprof_analysis::{Control, Observer, Stage, Warning};

#[derive(Default)]
pub struct Listener {
    pub control: Control,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct Heard {
    /// The latest one, even if it is over.
    stage: Option<StageProgress>,
    warnings: Vec<Warning>,
}

struct StageProgress {
    stage: Stage,
    total: u64,
    done: u64,
    /// The most that was ever told, since an estimate can fall back.
    share: f64,
}

impl Listener {
    /// What the call is doing, and the share of that which is done if that is known.
    pub fn progress(&self) -> (&'static str, Option<f64>) {
        let Some(progress) = &mut self.heard().stage else { return ("opening", None) };
        let counts_bytes = matches!(progress.stage, Stage::Reading | Stage::Drawing);
        let under_way = if counts_bytes { self.control.bytes_under_way() } else { 0 };
        let share = (progress.done + under_way) as f64 / progress.total.max(1) as f64;
        progress.share = share.clamp(progress.share, 1.0);
        (progress.stage.label(), (progress.total > 0).then_some(progress.share))
    }

    pub fn has_warnings(&self) -> bool {
        !self.heard().warnings.is_empty()
    }

    pub fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut self.heard().warnings)
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Listener {
    fn stage_began(&self, stage: Stage, total: u64) {
        self.heard().stage = Some(StageProgress { stage, total, done: 0, share: 0.0 });
    }

    fn advanced(&self, units: u64) {
        if let Some(progress) = &mut self.heard().stage {
            progress.done += units;
        }
    }

    fn warning(&self, warning: Warning) {
        self.heard().warnings.push(warning);
    }

    fn control(&self) -> Option<&Control> {
        Some(&self.control)
    }
}
