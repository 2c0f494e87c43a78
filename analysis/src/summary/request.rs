//! From a caller's options to a summary of a run.

use super::rows::Summary;
use super::{RankReading, Request, Summarizer, losses};
use crate::error::Failure;
use crate::input::{Contents, parallel};
use crate::join::Join;
use crate::lanes::{Atlas, Finds};
use crate::observer::Progress;
use crate::{Error, ErrorKind, Filter, Input, LaunchId, Observer, Run, Stage};
use crate::{Warning, WarningKind, WhatIf, path};

/// What [`Run::summary`] is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SummaryOptions {
    /// The launches to look at. By default, all.
    pub filter: Filter,
    /// How many of the slowest launches, and of the slowest steps, to list. By default, 10.
    pub slowest: usize,
    /// A launch to describe node by node, in [`Summary::launch`]. The summary is then of its
    /// superkernel on its rank, over the whole recording.
    pub launch: Option<LaunchId>,
    /// Whether to fill [`Summary::ranges`] and [`Summary::phases`], which reads the host events.
    pub ranges: bool,
    /// Whether to fill [`Summary::critical_paths`], which goes through the launches once more.
    pub critical_path: bool,
    /// Changes to suppose, all together. Each critical path then has a prediction.
    pub what_if: Vec<WhatIf>,
}

impl Default for SummaryOptions {
    fn default() -> Self {
        Self {
            filter: Filter::default(),
            slowest: 10,
            launch: None,
            ranges: false,
            critical_path: false,
            what_if: Vec::new(),
        }
    }
}

pub(crate) fn of_run(
    run: &Run,
    options: &SummaryOptions,
    observer: &dyn Observer,
) -> Result<Summary, Failure> {
    options.what_if.iter().try_for_each(WhatIf::check)?;
    let Some(id) = options.launch else {
        return of_inputs(run, &run.wanted(&options.filter, observer)?, options, observer);
    };
    let filter = Filter {
        ranks: vec![id.rank()..=id.rank()],
        superkernels: vec![id.sk_id()..=id.sk_id()],
        // The id says when, and the medians that it is set against are of the whole recording.
        steps: Vec::new(),
        windows: Vec::new(),
        time_ns: None,
        ..options.filter.clone()
    };
    let inputs = run.wanted(&filter, observer).map_err(|_| no_launch(id))?;
    let summary = of_inputs(run, &inputs, &SummaryOptions { filter, ..options.clone() }, observer)?;
    if summary.launch.is_none() {
        return Err(no_launch(id).into());
    }
    Ok(summary)
}

fn no_launch(id: LaunchId) -> Error {
    Error::new(ErrorKind::Options, format!("there is no launch {id}"))
        .with_remedy("give the inputs of the summary that named it, and no filter that excludes it")
}

/// Reads some of a run's ranks in parallel, a few at a time.
fn of_inputs(
    run: &Run,
    inputs: &[Input],
    options: &SummaryOptions,
    observer: &dyn Observer,
) -> Result<Summary, Failure> {
    Ok(read(run, inputs, options, false, observer)?.0)
}

/// The same, with what the timeline needs to know of those ranks.
pub(crate) fn with_atlas(
    run: &Run,
    inputs: &[Input],
    options: &SummaryOptions,
    observer: &dyn Observer,
) -> Result<(Summary, Atlas), Failure> {
    let (summary, finds) = read(run, inputs, options, true, observer)?;
    let atlas = Atlas::new(inputs, &summary, finds);
    Ok((summary, atlas))
}

fn read(
    run: &Run,
    inputs: &[Input],
    options: &SummaryOptions,
    surveys: bool,
    observer: &dyn Observer,
) -> Result<(Summary, Finds), Failure> {
    let request = Request {
        filter: options.filter.clone(),
        slowest: options.slowest,
        launch: options.launch,
        ranges: options.ranges,
        several_ranks: inputs.len() > 1,
        surveys,
    };
    let read = |input: &Input, contents: Contents| {
        let attempt = Join::attempt(input, &contents)?;
        let mut reading = RankReading::joined(contents, attempt, input.label.clone(), &request)?;
        reading.folder = input.folder().map(Into::into);
        reading.circumstances.is_manual = input.was_started_manually();
        if request.ranges {
            reading.circumstances.dropped_host_events = input.dropped_host_events();
        }
        Ok(reading)
    };
    let mut summarizer = Summarizer::default();
    let mut surveys = Vec::new();
    let progress = Progress::begin(observer, Stage::Reading, parallel::total_bytes(inputs));
    for round in parallel::rounds(inputs) {
        for mut reading in parallel::read_each(round, &progress, observer, Input::contents, read)? {
            surveys.extend(reading.survey.take().map(|it| it.into_one_of(inputs.len())));
            summarizer.add(reading);
        }
    }
    drop(progress);
    let (mut summary, clocks, slow_steps) = summarizer.finish(&request)?;
    summary.losses.extend(run.unread(&options.filter).map(losses::of_unread));
    summary.complete &= summary.losses.is_empty();
    summary.earlier_runs = run.earlier_runs();
    if let Some(snapshot) = &mut summary.snapshot {
        snapshot.others = run.other_snapshots().to_vec();
    }
    for error in &clocks.unusable {
        observer.warning(Warning::of_error(WarningKind::Clock, error));
    }
    if options.critical_path || !options.what_if.is_empty() {
        let paths = path::critical_paths(inputs, &summary, &clocks.bridges, options, observer)?;
        summary.critical_paths = Some(paths);
    }
    Ok((summary, Finds { surveys, clocks, slow_steps }))
}
