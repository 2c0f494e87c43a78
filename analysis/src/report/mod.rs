//! The HTML report: a summary, a few chosen launches, and the page that draws them.

mod chart;
mod delivery;
mod page;
mod sample;
mod series;

use std::fmt;
use std::io::Write;

use rayon::prelude::*;
use skprof_formats::data::FileError;

use self::delivery::deliver;
use self::page::Page;
use self::sample::{SamplePlan, Samples};
use crate::error::Failure;
use crate::index::Indexed;
use crate::input::parallel;
use crate::measure::LaunchSource;
use crate::measure::launch_id::rank;
use crate::observer::Progress;
use crate::output::Output;
use crate::{
    CompareOptions, Destination, Error, Filter, Input, Observer, Run, Stage, Summary,
    SummaryOptions, summary,
};

/// What [`Run::report`] is asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The launches to look at. By default, all.
    pub filter: Filter,
    /// A run before a change, to compare with. Of the filter, only ranks and devices apply to that.
    pub base: Option<Run>,
    /// What stands for the inputs in the `skprof` commands that the page suggests, quoted for a
    /// shell. By default, `INPUT`.
    pub input_arguments: Option<String>,
}

/// A page that is ready to be written. If it is dropped, its destination stays as it was.
#[must_use = "nothing is written until `write` is called"]
pub struct Report {
    page: Page,
    output: Output,
}

impl Report {
    /// The numbers that it shows.
    pub fn summary(&self) -> &Summary {
        &self.page.summary
    }

    /// Writes it to its destination.
    pub fn write(mut self) -> Result<(), Error> {
        self.output.write_all(self.page.render().as_bytes()).map_err(Failure::from)?;
        Ok(self.output.commit().map_err(Failure::from)?)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").finish_non_exhaustive()
    }
}

pub(crate) fn read(
    run: &Run,
    options: &ReportOptions,
    destination: &Destination,
    observer: &dyn Observer,
) -> Result<Report, Failure> {
    let filter = &options.filter;
    let inputs = run.wanted(filter, observer)?;
    let protected = run.files().chain(options.base.iter().flat_map(Run::files));
    let output = Output::create(destination, protected)?;

    let asked = SummaryOptions { filter: filter.clone(), ranges: true, ..Default::default() };
    let summary = summary::of_inputs(run, &inputs, &asked, observer)?;
    let samples = sample(&inputs, filter, &SamplePlan::of(&summary), observer)?;
    let mut diff = None;
    if let Some(base) = &options.base {
        let mut asked = CompareOptions::default();
        asked.filter.ranks.clone_from(&filter.ranks);
        asked.filter.devices.clone_from(&filter.devices);
        diff = Some(run.compare_inputs(base, &asked, observer)?);
    }
    let page = Page {
        summary,
        samples,
        diff,
        inputs: options.input_arguments.clone().unwrap_or_else(|| "INPUT".into()),
        filtered: !filter.keeps_all_launches() || inputs.len() < run.inputs().len(),
    };
    Ok(Report { page, output })
}

/// The second pass. The first has passed on the files' warnings.
fn sample(
    inputs: &[Input],
    filter: &Filter,
    plan: &SamplePlan,
    observer: &dyn Observer,
) -> Result<Samples, FileError> {
    let progress = Progress::begin(observer, Stage::Drawing, parallel::total_bytes(inputs));
    let sample_one = |input: &Input| {
        let contents = input.contents()?;
        let mut samples = Samples::of(&contents, filter, plan)?;
        // Most ranks have no launch that is drawn in the end, but some cost a scan to open again.
        if inputs.len() == 1 || !contents.indexed().is_some_and(Indexed::has_kept_index) {
            let rank = rank(&contents);
            samples.receive(rank, deliver(&contents, &samples.order(rank))?);
        }
        progress.advance(input.bytes);
        Ok::<_, FileError>(samples)
    };
    let mut all = Samples::default();
    for round in parallel::rounds(inputs) {
        let ranks: Vec<_> = round.par_iter().with_max_len(1).map(sample_one).collect();
        for rank in ranks {
            all.merge(rank?);
        }
    }

    let orders = inputs.iter().map(|input| (input, all.order(input.rank)));
    let orders: Vec<_> = orders.filter(|(_, order)| !order.0.is_empty()).collect();
    let fetch = |(input, order): &(&Input, _)| deliver(&input.contents()?, order);
    let deliveries: Vec<_> = orders.par_iter().with_max_len(1).map(fetch).collect();
    for ((input, _), delivery) in orders.iter().zip(deliveries) {
        all.receive(input.rank, delivery?);
    }
    all.charts.retain(|_, chart| chart.is_drawn());
    Ok(all)
}
