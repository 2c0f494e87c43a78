//! What must be known of all recordings before one is exported: the clock and the chosen launches.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skprof_analysis::analysis::{Filter, LaunchId, Profile};
use skprof_analysis::clock::{Placement, Timeline};
use skprof_analysis::export::{Cut, Error, Subject, Totals, find_launch};
use skprof_analysis::input::Input;
use skprof_formats::blocks::MemorySource;
use skprof_formats::data::{FileError, Recording};

use super::Args;
use crate::cli::output::Output;
use crate::cli::terminal::{self, Progress};
use crate::cli::{UsageError, filter, inputs};

/// A launch that `--launch` or `--slowest` means.
struct Chosen {
    id: LaunchId,
    span_ns: (u64, u64),
    excess_ns: f64,
}

pub struct Plan {
    pub inputs: Vec<Input>,
    pub timeline: Timeline,
    /// Of several, only the headers: a trace's records are in memory, so each is read again.
    recordings: Vec<Recording>,
    protected: Vec<PathBuf>,
    filter: Filter,
    /// Sorted.
    chosen: Vec<LaunchId>,
    /// For each recording, the stretches around the chosen launches, if any were to be chosen.
    stretches: Option<Vec<Vec<(u64, u64)>>>,
    has_context: bool,
    is_table: bool,
}

impl Plan {
    pub fn new(args: &Args) -> anyhow::Result<Self> {
        let (found, filter) = (args.inputs.find()?, Filter::from(args.filter.clone()));
        let inputs = filter::wanted(&filter, &found)?;
        let opened = inputs::map(&inputs, |_, mut recording| {
            let candidates = candidates(args, &filter, &recording)?;
            if inputs.len() > 1 {
                recording.source = Box::new(MemorySource::new(Vec::new()));
                (recording.names, recording.gaps) = Default::default();
            }
            Ok((recording, candidates))
        })?;
        let (recordings, candidates): (Vec<_>, Vec<_>) = opened.into_iter().unzip();
        let timeline = Timeline::new(&recordings, args.base())?;
        timeline.warnings.iter().for_each(terminal::warn);
        for (recording, clock) in recordings.iter().zip(&timeline.clocks) {
            let (_, last_ns) = recording.span_ns.unwrap_or_default();
            if i64::try_from(last_ns.max(clock.place(last_ns))).is_err() {
                let cause = "its times pass 292 years, which other programs cannot hold";
                return Err(
                    FileError::new(&recording.path, cause, "check that it is undamaged").into()
                );
            }
        }

        let chosen = choose(args, candidates)?;
        let chooses = args.slowest.is_some() || !args.launch.is_empty();
        let stretches = chooses.then(|| stretches(&timeline, &chosen, args.context));
        let mut chosen: Vec<_> = chosen.into_iter().map(|(_, it)| it.id).collect();
        chosen.sort_unstable();
        let (protected, is_table) = (args.inputs.protected(&found), args.is_table());
        Ok(Self {
            inputs,
            timeline,
            recordings,
            protected,
            filter,
            chosen,
            stretches,
            has_context: args.context > 0,
            is_table,
        })
    }

    /// The first and last time of any record, on the timeline.
    pub fn span_ns(&self) -> (u64, u64) {
        let placed = self.recordings.iter().zip(&self.timeline.clocks).filter_map(|(it, clock)| {
            it.span_ns.map(|(from_ns, to_ns)| (clock.place(from_ns), clock.place(to_ns)))
        });
        placed.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
    }

    /// Has `write` fill a file, which appears only if that succeeds.
    pub fn write_file(
        &self,
        path: &Path,
        write: impl FnOnce(&mut Output) -> anyhow::Result<Totals>,
    ) -> anyhow::Result<Totals> {
        let mut out = Output::create(path, self.protected.iter().map(PathBuf::as_path))?;
        let totals = write(&mut out)?;
        out.commit()?;
        Ok(totals)
    }

    /// Exports the recordings one after another.
    pub fn in_order(
        &self,
        mut export: impl FnMut(&Subject<'_>) -> Result<Totals, Error>,
    ) -> anyhow::Result<Totals> {
        let progress = self.progress();
        let mut export = |subject: &Subject<'_>| match export(subject) {
            // On its own, so that a closed pipe is recognised.
            Err(Error::Write(error)) => Err(error.into()),
            other => Ok(other?),
        };
        (0..self.inputs.len()).map(|index| self.export(index, &progress, &mut export)).sum()
    }

    /// Exports the recordings at the same time.
    pub fn in_parallel(
        &self,
        export: impl Fn(&Subject<'_>) -> anyhow::Result<Totals> + Sync,
    ) -> anyhow::Result<Totals> {
        let progress = self.progress();
        let indices = (0..self.inputs.len()).into_par_iter().with_max_len(1);
        let done: Vec<_> = indices.map(|index| self.export(index, &progress, &export)).collect();
        done.into_iter().sum()
    }

    fn progress(&self) -> Progress {
        Progress::new("exporting", self.recordings.iter().map(|it| it.records).sum())
    }

    fn export(
        &self,
        index: usize,
        progress: &Progress,
        export: impl FnOnce(&Subject<'_>) -> anyhow::Result<Totals>,
    ) -> anyhow::Result<Totals> {
        let input = &self.inputs[index];
        let reopened = (self.inputs.len() > 1).then(|| input.open()).transpose()?;
        let cut = match &self.stretches {
            Some(all) => Cut::around(
                &self.filter,
                &self.chosen,
                all[index].clone(),
                self.has_context,
                self.is_table,
            ),
            None => Cut::all(&self.filter),
        };
        export(&Subject {
            recording: reopened.as_ref().unwrap_or(&self.recordings[index]),
            // Tables of separate exports are read together, so theirs must not depend on the inputs.
            rank: if self.is_table { input.process_rank } else { input.rank },
            label: &input.label,
            clock: &self.timeline.clocks[index],
            cut: &cut,
            progress: &|records| progress.advance(records),
        })
    }
}

/// The launches of one recording that may be chosen.
fn candidates(
    args: &Args,
    filter: &Filter,
    recording: &Recording,
) -> Result<Vec<Chosen>, FileError> {
    if let Some(count) = args.slowest {
        let slowest = Profile::of(recording, filter, count as usize)?.slowest.into_iter();
        return Ok(slowest
            .map(|it| Chosen {
                id: it.id,
                span_ns: (it.start_ns, it.end_ns),
                excess_ns: it.excess_ns,
            })
            .collect());
    }
    let find =
        |&id| Ok(find_launch(recording, id)?.map(|span_ns| Chosen { id, span_ns, excess_ns: 0.0 }));
    args.launch.iter().map(find).filter_map(Result::transpose).collect()
}

/// The chosen launches, each with the index of its recording.
fn choose(args: &Args, candidates: Vec<Vec<Chosen>>) -> Result<Vec<(usize, Chosen)>, UsageError> {
    let numbered = candidates.into_iter().enumerate();
    let mut all: Vec<_> =
        numbered.flat_map(|(index, its)| its.into_iter().map(move |it| (index, it))).collect();
    if let Some(count) = args.slowest {
        all.sort_by_key(|(_, it)| (Reverse(it.excess_ns as i64), it.id));
        all.truncate(count as usize);
    }
    match args.launch.iter().find(|&&id| all.iter().all(|(_, it)| it.id != id)) {
        Some(id) => Err(UsageError(format!(
            "there is no launch {id}; copy an id from `skprof summary` of the same inputs, and do not filter its rank out"
        ))),
        None => Ok(all),
    }
}

/// For each recording, the stretches of its counter that are near a chosen launch.
fn stretches(
    timeline: &Timeline,
    chosen: &[(usize, Chosen)],
    context_ns: u64,
) -> Vec<Vec<(u64, u64)>> {
    let mut all = vec![Vec::new(); timeline.clocks.len()];
    for (home, Chosen { span_ns: (start_ns, end_ns), .. }) in chosen {
        let span_ns = (start_ns.saturating_sub(context_ns), end_ns.saturating_add(context_ns));
        all[*home].push(span_ns);
        let own = &timeline.clocks[*home];
        if context_ns == 0 || own.placement() != Placement::Wall {
            continue;
        }
        for (index, other) in timeline.clocks.iter().enumerate() {
            if index != *home && other.placement() == Placement::Wall {
                let there = |ns| other.device_ns(own.place(ns));
                all[index].push((there(span_ns.0), there(span_ns.1)));
            }
        }
    }
    all
}
