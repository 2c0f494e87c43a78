//! Rebuilds launches from records, which carry no launch number, in bounded memory.
//!
//! ```text
//! records -> parts (one core's share) -> fragments (parts that overlap) -> launches
//! '-------- in each piece of the recording, on any thread ----------'    '- in order -'
//! ```
//!
//! No stage has a fixed threshold of time. A block that occurs twice separates two launches, and
//! blocks that complement each other join one. Where the records allow two readings, the launches
//! are ambiguous, and so not complete.

mod coverage;
mod cuts;
mod fragment;
pub mod full_slots;
mod gather;
mod join;
mod judge;
mod numbering;
mod parallel;
mod piece;
mod queues;
mod regular;
#[cfg(test)]
mod rough;
mod stored_records;
mod survey;
#[cfg(test)]
mod tests;
mod untangle;

use std::ops::{ControlFlow, RangeInclusive};

use skprof_formats::data::{ALL_TIME, DeviceTime, FileError, Gap, Recording, RecordingKind};

use self::coverage::Coverage;
pub use self::coverage::blind_span;
use self::cuts::Cuts;
pub use self::cuts::QUIET_NS;
use self::judge::{Judge, Memory};
use self::numbering::Numbering;
pub use self::parallel::{Checkpoint, Event, Scanned};
use self::piece::{Piece, Yield};
use self::survey::{Catalog, Reach, SURVEY_RECORDS, survey};
pub use self::survey::{MOST_SUPERKERNELS, TOO_MANY_SUPERKERNELS};
use super::Launch;
use crate::steps::StepCounter;

/// How many records a scan takes at a time. Tests choose few, to have many seams.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The most that one survey reads.
    pub survey_records: usize,
    pub piece_records: u64,
}

impl Pace {
    pub fn of(recording: &Recording) -> Self {
        // A capture is decoded a whole poll at a time, so a cut costs it some 400,000 records more.
        let piece_records =
            if recording.kind == RecordingKind::Capture { 1 << 21 } else { 1 << 17 };
        Self { survey_records: SURVEY_RECORDS, piece_records }
    }
}

/// The launches of a recording, to be scanned any number of times.
pub struct Launches<'a> {
    recording: &'a Recording,
    catalog: Catalog,
    steps: StepCounter,
    /// The most records that one survey reads.
    survey_records: usize,
    coverage: Coverage<'a>,
    cuts: Cuts<'a>,
}

impl<'a> Launches<'a> {
    /// Reads the first few steps of a recording, to learn what a whole launch looks like.
    pub fn of(recording: &'a Recording) -> Result<Self, FileError> {
        Self::at(recording, Pace::of(recording))
    }

    pub fn at(recording: &'a Recording, pace: Pace) -> Result<Self, FileError> {
        let Pace { survey_records, piece_records } = pace;
        let reach = Reach { from: DeviceTime::ZERO, most_records: survey_records, model: None };
        let (catalog, first_launches) = survey(recording, reach)?;
        Ok(Self {
            recording,
            catalog,
            steps: StepCounter::new(&recording.names, &recording.windows, &first_launches),
            survey_records,
            coverage: Coverage::of(recording)?,
            cuts: Cuts::new(recording, piece_records),
        })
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
        let (from, to) = range.into_inner();
        let look_ahead_records = (from == DeviceTime::ZERO).then_some(self.survey_records);
        let numbering = Numbering { recording: self.recording, look_ahead_records };
        let mut judge = Judge::new(self, numbering, Memory::at_the_start(self));
        let mut failure = None;
        let mut fail = |error| {
            failure = Some(error);
            ControlFlow::Break(())
        };
        let mut take = |yielded| match yielded {
            Yield::Fragment(gathered) => {
                judge.add(gathered).map_or_else(&mut fail, ControlFlow::Continue)?;
                judge.emit(false, &mut visit)
            }
            Yield::Damage(gap) => {
                judge.add_damage(gap);
                ControlFlow::Continue(())
            }
            Yield::End(_) => ControlFlow::Continue(()),
            Yield::Failure(error) => fail(error),
        };
        if self
            .pieces_of(from, to)
            .try_for_each(|piece| piece.gather(self, &mut take))
            .is_continue()
        {
            let _ = judge.emit(true, visit);
        }
        failure.map_or(Ok(judge.memory.damage), Err)
    }

    /// The pieces that a stretch of time lies in, cut down to it.
    fn pieces_of(&self, from: DeviceTime, to: DeviceTime) -> impl Iterator<Item = Piece> {
        let [first, last] = [from, to].map(|time| self.cuts.piece_marked_by(time));
        (first..=last).filter_map(move |number| {
            let is_first = number == first;
            let start = if is_first { from } else { self.cuts.start(number)? };
            let end = if number == last { to } else { *self.cuts.rest_of(number, start).end() };
            (start <= to).then_some(Piece { times: start..=end.min(to), is_first, packs: false })
        })
    }
}
