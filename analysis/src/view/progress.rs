//! How far the reads that are under way have come.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde::Serialize;

use crate::{Control, Observer, Stage, Warning, Warnings};

/// A stage that is under way.
#[derive(Clone, Copy)]
struct Count {
    stage: Stage,
    total: u64,
    done: u64,
}

struct Meter {
    count: Mutex<Option<Count>>,
    control: Control,
}

/// What the page shows of a read.
#[derive(Serialize)]
pub struct ReadProgress {
    stage: &'static str,
    /// From 0 to 1.
    share: f64,
}

impl Meter {
    fn progress(&self) -> Option<ReadProgress> {
        let Count { stage, total, mut done } = (*lock(&self.count))?;
        if stage == Stage::Reading {
            done = done.saturating_add(self.control.bytes_under_way());
        }
        let share = (done as f64 / total.max(1) as f64).min(1.0);
        Some(ReadProgress { stage: stage.label(), share })
    }
}

/// All reads, the oldest first.
#[derive(Default)]
pub struct Reads(Mutex<Vec<Weak<Meter>>>);

impl Reads {
    /// The observer of one more. It passes all that it hears on to `observer`.
    pub fn begin<'a>(&self, observer: &'a dyn Observer) -> Read<'a> {
        let meter = Arc::new(Meter { count: Mutex::default(), control: Control::of(observer) });
        let mut meters = lock(&self.0);
        meters.retain(|meter| meter.strong_count() > 0);
        meters.push(Arc::downgrade(&meter));
        Read { meter, observer, warnings: Warnings::default() }
    }

    /// That of the newest read which is in a stage.
    pub fn progress(&self) -> Option<ReadProgress> {
        lock(&self.0).iter().rev().filter_map(Weak::upgrade).find_map(|meter| meter.progress())
    }
}

/// Observes one read.
pub struct Read<'a> {
    meter: Arc<Meter>,
    observer: &'a dyn Observer,
    pub warnings: Warnings,
}

impl Observer for Read<'_> {
    fn stage_began(&self, stage: Stage, total: u64) {
        *lock(&self.meter.count) = Some(Count { stage, total, done: 0 });
        self.observer.stage_began(stage, total);
    }

    fn advanced(&self, units: u64) {
        if let Some(count) = &mut *lock(&self.meter.count) {
            count.done = count.done.saturating_add(units);
        }
        self.observer.advanced(units);
    }

    fn stage_ended(&self) {
        *lock(&self.meter.count) = None;
        self.observer.stage_ended();
    }

    fn warning(&self, warning: Warning) {
        self.observer.warning(warning.clone());
        self.warnings.warning(warning);
    }

    fn control(&self) -> Option<&Control> {
        Some(&self.meter.control)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_follows_a_stage_and_ends_with_it() {
        let reads = Reads::default();
        let share = || reads.progress().map(|progress| progress.share);
        let read = reads.begin(&());
        assert_eq!(share(), None);
        read.stage_began(Stage::Reading, 200);
        read.advanced(50);
        assert_eq!(share(), Some(0.25));
        read.stage_ended();
        assert_eq!(share(), None);
    }
}
