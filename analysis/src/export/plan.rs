//! What must be known of all recordings before one is exported: the clock and the chosen launches.

use std::path::Path;

use rayon::prelude::*;
use skprof_formats::data::FileError;

use super::choice::{self, Chosen};
use super::source::Source;
use super::timeline::Stretch;
use super::{Cut, Exported, Subject};
use crate::clock::{Base, ClockBasis, Timeline};
use crate::error::Failure;
use crate::input::parallel;
use crate::join::{Attempt, Join};
use crate::observer::Progress;
use crate::output::Output;
use crate::{
    Control, Destination, ExportClock, ExportFormat, ExportOptions, Input, Observer, Run, Stage,
    Table, Warning, WarningKind,
};

pub struct Plan<'a, S> {
    pub options: &'a ExportOptions,
    pub observer: &'a dyn Observer,
    pub inputs: Vec<Input>,
    pub timeline: Timeline,
    /// One for each input.
    clock_bases: Vec<ClockBasis>,
    /// A lone input stays open. Several are each opened again, as a trace's records are in memory.
    lone_recording: Option<S>,
    records: u64,
    protected: Vec<&'a Path>,
    /// `None` if every launch is wanted.
    chosen: Option<Chosen>,
    format: ExportFormat,
}

impl<'a, S: Source> Plan<'a, S> {
    pub fn new(
        run: &'a Run,
        format: ExportFormat,
        options: &'a ExportOptions,
        observer: &'a dyn Observer,
    ) -> Result<Self, Failure> {
        let inputs = run.wanted(&options.filter, observer)?;

        let progress = Progress::begin(observer, Stage::Reading, parallel::total_bytes(&inputs));
        let first_looks =
            parallel::read_each(&inputs, &progress, observer, S::open, |_, recording| {
                Ok(FirstLook {
                    candidates: choice::candidates(options, &recording)?,
                    clock_basis: ClockBasis::of(&recording),
                    records: recording.records,
                    recording: (inputs.len() == 1).then_some(recording),
                })
            })?;
        drop(progress);
        let mut candidates = Vec::new();
        let mut clock_bases = Vec::new();
        let mut records = 0;
        let mut lone_recording = None;
        for look in first_looks {
            candidates.push(look.candidates);
            clock_bases.push(look.clock_basis);
            records += look.records;
            lone_recording = look.recording;
        }

        let timeline = match S::IS_TASKS {
            true => Timeline::of_wall_times(&clock_bases),
            false => Timeline::new(&clock_bases, clock_base(format, options.clock))?,
        };
        for error in &timeline.warnings {
            observer.warning(Warning::of_error(WarningKind::Clock, error));
        }
        check_times_fit(&clock_bases, &timeline)?;
        Ok(Self {
            chosen: choice::choose(options, candidates, &timeline)?,
            options,
            observer,
            inputs,
            timeline,
            clock_bases,
            lone_recording,
            records,
            protected: run.files().collect(),
            format,
        })
    }

    /// The first and last time of any record, on the timeline.
    pub fn stretch(&self) -> Stretch {
        let clocks = self.clock_bases.iter().zip(&self.timeline.clocks);
        let placed = clocks.filter_map(|(basis, clock)| Some(Stretch::placed(clock, basis.span?)));
        placed.reduce(Stretch::union).unwrap_or_default()
    }

    /// Has `write` fill a file, which appears only if that succeeds.
    pub fn write_file(
        &self,
        destination: &Destination,
        write: impl FnOnce(&mut Output) -> Result<Exported, Failure>,
    ) -> Result<Exported, Failure> {
        let mut out = Output::create(destination, self.protected.iter().copied())?;
        out.control = Control::of(self.observer);
        let exported = write(&mut out)?;
        out.commit()?;
        Ok(exported)
    }

    /// Exports the recordings one after another.
    pub fn in_order(
        &self,
        mut export: impl FnMut(&Subject<'_, S>) -> Result<Exported, Failure>,
    ) -> Result<Exported, Failure> {
        let progress = Progress::begin(self.observer, Stage::Exporting, self.records);
        sum((0..self.inputs.len()).map(|index| self.export(index, &progress, &mut export)))
    }

    /// Exports the recordings at the same time.
    pub fn in_parallel(
        &self,
        export: impl Fn(&Subject<'_, S>) -> Result<Exported, Failure> + Sync,
    ) -> Result<Exported, Failure> {
        let progress = Progress::begin(self.observer, Stage::Exporting, self.records);
        let indices = (0..self.inputs.len()).into_par_iter().with_max_len(1);
        let done: Vec<_> = indices.map(|index| self.export(index, &progress, &export)).collect();
        sum(done)
    }

    fn join(&self, input: &Input, recording: &S) -> Result<Option<Join>, FileError> {
        let Some(Attempt { row, join }) = Join::attempt(input, recording)? else { return Ok(None) };
        if let Some(message) = row.refusal() {
            self.observer.warning(Warning::new(WarningKind::Input, message));
        }
        Ok(join)
    }

    fn export(
        &self,
        index: usize,
        progress: &Progress<'_>,
        export: impl FnOnce(&Subject<'_, S>) -> Result<Exported, Failure>,
    ) -> Result<Exported, Failure> {
        let input = &self.inputs[index];
        let recording = match &self.lone_recording {
            Some(recording) => recording,
            None => &S::open(input)?,
        };
        let filter = &self.options.filter;
        let cut = match &self.chosen {
            Some(chosen) => {
                let stretches = chosen.stretches[index].clone();
                let has_context = self.options.context_ns > 0;
                let needs_steps = self.format.is_table() || S::IS_TASKS;
                Cut::around(filter, &chosen.ids, stretches, has_context, !needs_steps)
            }
            None => Cut::all(filter),
        };
        let is_of_steps = self.format.is_table() && self.options.table == Table::Steps;
        let cut = if is_of_steps { cut.reading_all() } else { cut };
        let shows_tasks = is_of_steps || self.format.is_timeline();
        let join = if shows_tasks { self.join(input, recording)? } else { None };
        export(&Subject {
            recording,
            join: join.as_ref(),
            // Tables of separate exports are read together, so theirs must not depend on the inputs.
            rank: if self.format.is_table() { input.process_rank } else { input.rank },
            label: &input.label.to_string(),
            clock: &self.timeline.clocks[index],
            cut: &cut,
            progress: &|records| progress.advance(records),
        })
    }
}

/// What is kept of a recording's first opening.
struct FirstLook<S> {
    candidates: Vec<choice::Candidate>,
    clock_basis: ClockBasis,
    records: u64,
    /// The recording itself, if it is the only one.
    recording: Option<S>,
}

/// Adds up what was written of each recording, as far as the first failure.
fn sum(parts: impl IntoIterator<Item = Result<Exported, Failure>>) -> Result<Exported, Failure> {
    let mut exported = Exported::default();
    for part in parts {
        exported.add(&part?);
    }
    Ok(exported)
}

fn clock_base(format: ExportFormat, clock: Option<ExportClock>) -> Base {
    match clock {
        None if format.is_table() => Base::WallIfAnchored,
        None => Base::Auto,
        Some(ExportClock::Device) => Base::Device,
        Some(ExportClock::Wall) => Base::Wall,
        Some(ExportClock::Profiler) => Base::Profiler,
    }
}

/// Other programs hold times as signed 64-bit numbers.
fn check_times_fit(bases: &[ClockBasis], timeline: &Timeline) -> Result<(), FileError> {
    for (basis, clock) in bases.iter().zip(&timeline.clocks) {
        let last = basis.span.unwrap_or_default().end;
        if i64::try_from(last.ns().max(clock.place(last))).is_err() {
            let cause = "its times pass 292 years, which other programs cannot hold";
            return Err(FileError::new(&basis.path, cause, "check that it is undamaged"));
        }
    }
    Ok(())
}
