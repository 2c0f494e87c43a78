//! The recordings of one run, and the questions that they answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skprof_formats::data::RecordingKind;

use crate::error::Failure;
use crate::index::hash_of;
use crate::input::{Hold, Unread, parallel, state};
use crate::{
    AnswerPlace, CompareOptions, Comparison, Control, Destination, Error, ErrorKind, ExportFormat,
    ExportOptions, Exported, Filter, Input, Observer, OpenOptions, Preparation, Replayed, Report,
    ReportOptions, Summary, SummaryOptions, Sweep, SweepOptions, Table, TableBatch, Warning,
    WarningKind, compare, export, input, prepare, replay, report, summary, sweep,
};

/// The recordings of one run of a program: one for each device of each process.
///
/// It holds no records, and its paths as they were given. Each question opens the files again, and scans those that have no index.
#[derive(Clone, Debug)]
pub struct Run {
    /// The first path that was given, which stands for the run in messages.
    path: PathBuf,
    inputs: Vec<Input>,
    unread: Vec<Unread>,
    earlier_runs: usize,
    other_snapshots: Vec<String>,
    options: OpenOptions,
}

impl Run {
    /// Finds the recordings in files and folder trees. `-` is standard input.
    ///
    /// Captures, GM dumps, trace JSON and the profiler's CSVs and databases are known by content,
    /// gzipped or not. Of one device's files in a folder only the richest is taken, and of several
    /// runs of the profiler, or snapshots, the newest. A rank that cannot be read is a warning, and makes results
    /// incomplete.
    ///
    /// The profiler's tables that are found together with recordings are no inputs of their own.
    /// They are joined to the recordings, and give unfused kernels their times.
    pub fn open(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &OpenOptions,
        observer: &dyn Observer,
    ) -> Result<Self, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let Some(path) = paths.first().cloned() else {
            let error = Error::new(ErrorKind::Options, "there is no input");
            return Err(error.with_remedy("give a recording, or a folder of them"));
        };
        options.check()?;
        crate::threads::fit_pool();
        let found = Control::of(observer).guard(|| Ok(input::discover(&paths, options)?))?;
        for warning in found.warnings {
            observer.warning(warning);
        }
        Ok(Self {
            path,
            inputs: found.inputs,
            unread: found.unread,
            earlier_runs: found.earlier_runs,
            other_snapshots: found.other_snapshots,
            options: options.clone(),
        })
    }

    /// Its recordings in order of rank. There is at least one.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// Says whether the data is complete, where the time goes, and what is slow.
    pub fn summary(
        &self,
        options: &SummaryOptions,
        observer: &dyn Observer,
    ) -> Result<Summary, Error> {
        warn_of_unused_options(&[self], observer);
        Control::of(observer).guard(|| summary::of_run(self, options, observer))
    }

    /// Judges this run against the run before a change: each model's step, then rank by rank.
    ///
    /// When one of the two is a CSV without superkernels, each superkernel of the other is set
    /// against the operators that it replaced. Runs with nothing in common give no rows and no
    /// error; see [`Comparison::check`].
    pub fn compare_with_base(
        &self,
        base: &Run,
        options: &CompareOptions,
        observer: &dyn Observer,
    ) -> Result<Comparison, Error> {
        warn_of_unused_options(&[base, self], observer);
        Control::of(observer).guard(|| self.compare_inputs(base, options, observer))
    }

    /// Ranks labelled runs by their step, against those with the first label.
    ///
    /// Runs with one label are repeats of one variant, and their spread enters the certainty.
    pub fn sweep(
        runs: &[(&str, &Run)],
        options: &SweepOptions,
        observer: &dyn Observer,
    ) -> Result<Sweep, Error> {
        warn_of_unused_options(&runs.iter().map(|&(_, run)| run).collect::<Vec<_>>(), observer);
        Control::of(observer).guard(|| sweep::of_runs(runs, options, observer))
    }

    /// Writes the launches for another program.
    ///
    /// The destination is a folder for Chakra traces of several ranks, and for Parquet unless its
    /// name ends in `.parquet`.
    pub fn export(
        &self,
        format: ExportFormat,
        options: &ExportOptions,
        destination: &Destination,
        observer: &dyn Observer,
    ) -> Result<Exported, Error> {
        warn_of_unused_options(&[self], observer);
        Control::of(observer).guard(|| export::write(self, format, options, destination, observer))
    }

    /// For the Python package, and no part of this library's promise: gives `take` the rows that
    /// an export of a table would write, a batch at a time, until it breaks.
    #[doc(hidden)]
    pub fn stream_table(
        &self,
        options: &ExportOptions,
        observer: &dyn Observer,
        take: &mut dyn FnMut(TableBatch) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        warn_of_unused_options(&[self], observer);
        Control::of(observer).guard(|| export::stream(self, options, observer, take))
    }

    /// Likewise: fails if inputs of this sort cannot give that table. It reads nothing.
    #[doc(hidden)]
    pub fn check_table(&self, options: &ExportOptions) -> Result<(), Error> {
        export::check_table(self, options)
    }

    /// Likewise: the table that a user gets without naming one.
    #[doc(hidden)]
    pub fn finest_table(&self) -> Table {
        if self.inputs[0].has_tasks() { Table::Tasks } else { Table::Records }
    }

    /// Reads what one self-contained HTML page shows. [`Report::write`] then writes it.
    ///
    /// The destination is tried first, so that a bad one costs no reading.
    pub fn report(
        &self,
        options: &ReportOptions,
        destination: &Destination,
        observer: &dyn Observer,
    ) -> Result<Report, Error> {
        let runs: Vec<&Run> = [self].into_iter().chain(&options.base).collect();
        warn_of_unused_options(&runs, observer);
        let control = Control::of(observer);
        let inputs = self.inputs.iter().map(|input| input.under(&control)).collect();
        // A page's answers open inputs without an observer.
        let run = Self { inputs, ..self.clone() };
        control.guard(|| report::read(&run, options, destination, observer))
    }

    /// Writes a run of one device as the trace JSON that the stock recorder writes.
    pub fn replay(
        &self,
        destination: &Destination,
        observer: &dyn Observer,
    ) -> Result<Replayed, Error> {
        Control::of(observer).guard(|| replay::write(self, destination, observer))
    }

    /// Writes each capture's index beside it, so that no reader of the folder scans its records.
    ///
    /// Returns what came of each of [`Self::inputs`].
    pub fn prepare(&self, observer: &dyn Observer) -> Result<Vec<Preparation>, Error> {
        let inputs = self.wanted(&Filter::default(), observer)?;
        Control::of(observer).guard(|| Ok(prepare::all(&inputs, observer)?))
    }

    /// For the `skprof` command, and no part of this library's promise: where it may keep what it
    /// prints for a `question`, which must say all that that depends on beyond the files.
    #[doc(hidden)]
    pub fn answer_place(&self, question: &str) -> Option<AnswerPlace<'_>> {
        AnswerPlace::of(self, &self.options, question)
    }

    /// The same run, whose inputs stay open from one question to the next.
    pub(crate) fn held_in(mut self, hold: &Arc<Hold>) -> Self {
        if self.inputs.iter().all(|input| input.held_state().is_some()) {
            return self;
        }
        let meta = state::of_files(&self.options.meta);
        let beside = self.states_beside();
        for input in &mut self.inputs {
            let beside = input.folder().map(|folder| beside[folder]);
            input.hold_in(hold, hash_of((meta, beside)));
        }
        self
    }

    /// It changes with any file that a question may read.
    pub(crate) fn state_of_files(&self) -> u64 {
        hash_of((state::of_files(self.files()), self.states_beside()))
    }

    /// By the inputs' folders.
    fn states_beside(&self) -> BTreeMap<PathBuf, u64> {
        let folders = BTreeSet::from_iter(self.inputs.iter().filter_map(Input::folder));
        folders.into_iter().map(|folder| (folder.into(), state::beside(folder))).collect()
    }

    /// The same for two held runs that give the same answers.
    pub(crate) fn held_state(&self) -> u64 {
        let inputs = Vec::from_iter(self.inputs.iter().map(Input::held_state));
        hash_of((inputs, Vec::from_iter(self.unread.iter().map(|it| it.error.to_string()))))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The ranks that were not read, and that the filter may want.
    pub(crate) fn unread(&self, filter: &Filter) -> impl Iterator<Item = &Unread> {
        let of_ranks = Filter { ranks: filter.ranks.clone(), ..Filter::default() };
        self.unread.iter().filter(move |unread| match unread.device {
            Some(device) => filter.keeps_recording(unread.rank, device),
            None => of_ranks.keeps_recording(unread.rank, 0),
        })
    }

    /// The runs of the profiler that lie beside this one.
    pub(crate) fn earlier_runs(&self) -> usize {
        self.earlier_runs
    }

    /// The ids of the snapshots that lie beside the one that it is.
    pub(crate) fn other_snapshots(&self) -> &[String] {
        &self.other_snapshots
    }

    /// Compares the ranks that the filter wants. A side with an unread rank is not complete.
    pub(crate) fn compare_inputs(
        &self,
        base: &Run,
        options: &CompareOptions,
        observer: &dyn Observer,
    ) -> Result<Comparison, Failure> {
        let filter = &options.filter;
        let mut sides =
            [base.wanted(filter, observer)?, self.wanted(filter, &Control::of(observer))?];
        let found_ranks = sides[0].len() + sides[1].len();
        // Equally many ranks are paired in order, which unread ones would put out of step.
        let is_read = |input: &Input| {
            base.unread.iter().chain(&self.unread).all(|unread| unread.rank != input.rank)
        };
        if sides[0].len() == sides[1].len() && sides.iter().all(|side| side.iter().any(is_read)) {
            for side in &mut sides {
                side.retain(is_read);
            }
        }
        parallel::read_together(sides.iter_mut().flatten());
        let mut comparison = compare::compare(&sides[0], &sides[1], options, observer)?;
        comparison.base_path = base.path.clone();
        comparison.new_path = self.path.clone();
        let dropped_ranks = found_ranks - sides[0].len() - sides[1].len();
        comparison.unread_ranks =
            dropped_ranks + base.unread(filter).chain(self.unread(filter)).count();
        comparison.base.complete &= base.unread(filter).next().is_none();
        comparison.new.complete &= self.unread(filter).next().is_none();
        Ok(comparison)
    }

    /// The files that an output must not replace.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        let companions = self.inputs.iter().filter_map(|input| input.companion.as_deref());
        self.inputs
            .iter()
            .chain(companions)
            .flat_map(Input::files)
            .chain(self.options.meta.as_deref())
    }

    /// The inputs whose rank and device the filter wants. There is at least one.
    pub(crate) fn wanted(
        &self,
        filter: &Filter,
        observer: &dyn Observer,
    ) -> Result<Vec<Input>, Error> {
        filter.check()?;
        let is_wanted = |input: &&Input| filter.keeps_recording(input.rank, input.device);
        let own =
            |input: &Input| observer.control().map_or_else(|| input.clone(), |it| input.under(it));
        let mut wanted: Vec<Input> = self.inputs.iter().filter(is_wanted).map(own).collect();
        parallel::read_together(&mut wanted);
        if wanted.is_empty() {
            let cause = format!("--rank and --device match no input; there is {}", self.listed());
            return Err(Error::new(ErrorKind::Options, cause));
        }
        if !filter.windows.is_empty()
            && let Some(input) = wanted.iter().find(|input| input.kind != RecordingKind::Capture)
        {
            let message =
                "only a capture has windows, so --window takes all of this file for window 1";
            observer.warning(Warning::about(WarningKind::Options, &input.path, message));
        }
        Ok(wanted)
    }

    /// The first few inputs, in words.
    fn listed(&self) -> String {
        const MOST: usize = 4;
        let name = |input: &Input| format!("rank {} on device {}", input.rank, input.device);
        let mut names: Vec<String> = self.inputs.iter().take(MOST).map(name).collect();
        if self.inputs.len() > MOST {
            names.push(format!("{} more", self.inputs.len() - MOST));
        }
        names.join(", ")
    }
}

/// Warns of an option that applies to no input of any of the runs that a question is about.
fn warn_of_unused_options(runs: &[&Run], observer: &dyn Observer) {
    let has = |kind| runs.iter().flat_map(|run| &run.inputs).any(|input| input.kind == kind);
    let warn = |message| observer.warning(Warning::new(WarningKind::Options, message));
    let has_dump = has(RecordingKind::Dump);
    if runs.iter().any(|run| run.options.meta.is_some()) && !has_dump {
        warn("--meta is unused: it is for GM dumps, and none is read");
    }
    if runs.iter().any(|run| run.options.soc.is_some()) && !has_dump && !has(RecordingKind::Trace) {
        warn("--soc is unused: it is for GM dumps and trace JSON, and none is read");
    }
}
