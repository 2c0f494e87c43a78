//! Rebuilds launches from records, which carry no launch number, in bounded memory.
//!
//! ```text
//! records -> parts (one core's share) -> fragments (parts that overlap) -> launches
//! ```
//!
//! No stage has a fixed threshold of time. A block that occurs twice separates two launches, and
//! blocks that complement each other join one. Where the records allow two readings, the launches
//! are ambiguous, and so not complete.

mod coverage;
mod fragment;
pub mod full_slots;
mod gather;
mod join;
mod judge;
mod numbering;
mod queues;
#[cfg(test)]
mod rough;
mod survey;
#[cfg(test)]
mod tests;
mod untangle;

use std::ops::{ControlFlow, RangeInclusive};

use skprof_formats::data::{ALL_TIME, Batch, DeviceTime, FileError, Gap, Recording};

use self::coverage::Coverage;
use self::gather::Gatherer;
use self::judge::Judge;
use self::numbering::Numbering;
use self::survey::{Catalog, Reach, SURVEY_RECORDS, survey};
use super::Launch;
use crate::steps::StepCounter;

/// The launches of a recording, to be scanned any number of times.
pub struct Launches<'a> {
    recording: &'a Recording,
    catalog: Catalog,
    steps: StepCounter,
    /// The most records that one survey reads.
    survey_records: usize,
    coverage: Coverage<'a>,
}

impl<'a> Launches<'a> {
    /// Reads the first few steps of a recording, to learn what a whole launch looks like.
    pub fn of(recording: &'a Recording) -> Result<Self, FileError> {
        Self::with_surveys_of(recording, SURVEY_RECORDS)
    }

    fn with_surveys_of(recording: &'a Recording, survey_records: usize) -> Result<Self, FileError> {
        let reach = Reach { from: DeviceTime::ZERO, most_records: survey_records, model: None };
        let (catalog, first_launches) = survey(recording, reach)?;
        let steps = StepCounter::new(&recording.names, &recording.windows, &first_launches);
        Ok(Self { recording, catalog, steps, survey_records, coverage: Coverage::of(recording)? })
    }

    /// Visits every launch in order of start, and returns the damage that it met.
    ///
    /// Every record but a stray is in exactly one launch: one that fits nowhere makes a partial
    /// launch.
    pub fn scan(
        &self,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        self.scan_near(ALL_TIME, visit)
    }

    /// Like [`Self::scan`], but seeks. Launches that lie within `range` are as in a whole scan
    /// except for their `step`. Others near it are visited too, and may lack records.
    pub fn scan_near(
        &self,
        range: RangeInclusive<DeviceTime>,
        mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<Vec<Gap>, FileError> {
        let mut catalog = self.catalog.clone();
        let mut gatherer = Gatherer::new(&self.recording.windows);
        let seeks = *range.start() > DeviceTime::ZERO;
        let steps = Numbering {
            recording: self.recording,
            counter: self.steps.clone(),
            look_ahead_records: (!seeks).then_some(self.survey_records),
        };
        let mut judge = Judge::new(&self.recording.names, self.coverage.clone(), steps);
        let mut damage = Vec::new();
        let mut take = |batch: Batch<'_>| {
            if let Some(gap) = batch.damage {
                judge.coverage().add(&gap);
                damage.push(gap);
            }
            gatherer.add(&mut catalog, batch.records);
            gatherer.release(&mut catalog, batch.horizon, |catalog, fragment| {
                judge.add(catalog, fragment);
                judge.emit(catalog, false, &mut visit)
            })?;
            judge.emit(&catalog, batch.horizon == DeviceTime::MAX, &mut visit)
        };
        let mut flow = ControlFlow::Continue(());
        self.recording.source.scan(range, &mut |batch| {
            flow = take(batch);
            flow
        })?;
        if flow.is_continue() {
            let _ = take(Batch { records: &[], horizon: DeviceTime::MAX, damage: None });
        }
        Ok(damage)
    }
}
