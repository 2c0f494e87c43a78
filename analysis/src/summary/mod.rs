//! The answers of `summary` and `report`, pooled over ranks.

mod advice;
mod cautions;
mod collectives;
mod counters;
mod detail;
mod ensemble;
mod findings;
mod jitter;
mod losses;
mod pool;
mod post_mortem;
mod ranges;
mod ranks;
mod reading;
mod request;
pub mod rows;
mod starts;
mod steps;
mod tabulator;
#[cfg(test)]
mod task_tests;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use skprof_formats::data::{CoreId, FileError, Names, RecordingHeader, RecordingKind};

use self::advice::Advisor;
use self::collectives::RankArrivals;
pub use self::ensemble::Clocks;
use self::ensemble::Ensemble;
pub use self::findings::FindingFacts;
use self::findings::{Detection, OutlierPool};
pub use self::losses::LossCause;
use self::pool::{Contribution, Pool};
use self::post_mortem::Ending;
pub use self::post_mortem::Opening;
use self::ranges::{PhasePool, RangePool};
use self::ranks::RankCosts;
pub use self::reading::{RankReading, Request};
pub use self::request::SummaryOptions;
pub(crate) use self::request::{of_run, with_atlas};
pub(crate) use self::rows::StepName;
use self::rows::{
    CauseRow, JoinRow, LaunchDetail, Level, Loss, RankRow, SlowRow, SlowStep, Summary,
    leading_steps,
};
use self::starts::Starts;
pub(crate) use self::steps::StepTally;
use self::tabulator::Tabulator;
use crate::clock::ClockBasis;
use crate::explain::name_networks;
use crate::input::{RankLabel, TaskKernel};
use crate::measure::launch_id::rank;
use crate::measure::{Family, KINDS, Slow};
use crate::path::Exemplars;

/// Pools readings one at a time, so that hundreds of ranks need not be in memory together.
#[derive(Default)]
pub struct Summarizer {
    pool: Pool,
    ranks: Vec<RankRow>,
    costs: RankCosts,
    shares_from_whole_steps: bool,
    ensemble: Ensemble,
    exemplars: Exemplars,
    advisor: Advisor,
    joins: Vec<JoinRow>,
    starts: Starts,
    /// Whether any input says anything about cores.
    has_cores: bool,
    models: BTreeMap<String, StepTally>,
    ranges: RangePool,
    phases: PhasePool,
    losses: Vec<Loss>,
    endings: Vec<Ending>,
    slowest: Vec<SlowRow>,
    outliers: OutlierPool,
    straggling_cores: Vec<Detection>,
    /// The most cores of each kind that a rank used.
    cores: [usize; 2],
    launch: Option<LaunchDetail>,
}

impl Summarizer {
    /// Adds the next rank.
    pub fn add(&mut self, reading: RankReading) {
        let RankReading {
            label,
            header,
            profile,
            mut steps,
            ranges,
            phases,
            arrivals,
            launch,
            circumstances,
            labels,
            mut explained,
            join,
            folder,
            counters,
            mut ending,
            survey: _,
        } = reading;
        let kernels = &labels.kernels;
        let names = &header.names;
        let rank = rank(&header);
        let host_events = ranges.as_ref().map_or(0, |it| it.lost);
        let losses = losses::of(&header, &profile, circumstances, host_events, &ending);
        if losses.iter().any(|it| it.cause == LossCause::SlotFullInferred) {
            ending.put_down_to_full_slots();
        }
        let is_closed = !header.cut && header.windows.last().is_some_and(|it| it.to.is_some());
        if is_closed && (circumstances.is_manual || header.windows.len() > 1) {
            ending.note_closed_window(&header);
        }
        self.endings.push(ending);
        let is_lossless = losses.is_empty();
        let mut row = rank_row(&header, label, is_lossless);
        if !is_lossless {
            steps.values_mut().for_each(StepTally::note_loss);
        }
        let needs_whole_steps = !is_lossless && header.kind != RecordingKind::Kernels;
        self.shares_from_whole_steps |= needs_whole_steps;
        let in_whole_steps: BTreeMap<_, _> =
            steps.iter().map(|(&model, steps)| (model, steps.representative_launches())).collect();
        self.costs.begin_rank();
        for (&key, tally) in &profile.superkernels {
            let launches = tally.time.count();
            let counted_launches = match in_whole_steps.get(&key.model) {
                Some(counts) if needs_whole_steps => counts.count(key),
                _ => launches,
            };
            let kernel = kernels.get(&key);
            let counters = counters.get(&key);
            let contribution =
                Contribution { rank, key, tally, kernel, counters, counted_launches };
            let family = self.pool.add(&labels, contribution);
            self.costs.add(family, &names.model_label(key.model), kernel, &tally.time);
            row.medians_ns.push((key, profile.usual(key).time.median() as u64));
            row.launches += launches;
            row.partial_launches += tally.partial_launches;
            row.total_ns = row.total_ns.saturating_add(tally.time.total_ns());
        }
        let slow_row = |slow: &Slow| slow_row(names, slow, kernels.get(&slow.key));
        self.slowest.extend(profile.slowest.iter().filter(|it| it.excess_ns > 0.0).map(slow_row));
        for found in &profile.outliers {
            self.outliers.add(found, slow_row(&found.worst));
        }
        if header.kind != RecordingKind::Kernels {
            self.has_cores = true;
            self.straggling_cores.extend(findings::straggling_cores(rank, names, &profile));
            self.cores = KINDS.map(|kind| self.cores[kind as usize].max(profile.cores.count(kind)));
        }
        for (model, steps) in &steps {
            self.models.entry(names.model_label(*model).into()).or_default().merge(steps);
            self.advisor.offer(&labels, *model, folder.as_deref());
        }
        if let Some(ranges) = ranges {
            self.phases.add(phases, names);
            self.ranges.add(ranges, &header.process);
        }
        self.launch = self.launch.take().or(launch);
        self.losses.extend(losses);
        self.joins.extend(join);
        // Files that state ranks of their own are of one job.
        if row.origin.is_some() {
            self.starts.add(rank, &header);
        }
        self.ranks.push(row);
        for sample in std::mem::take(&mut explained.samples).values() {
            self.exemplars.offer(&labels, sample);
        }
        let arrivals = RankArrivals { rank, is_lossless, arrivals };
        self.ensemble.add(ClockBasis::of(&header), arrivals, explained);
    }

    /// The summary, what it found out about the ranks' clocks, and all the slow steps that it explained.
    pub fn finish(
        mut self,
        request: &Request,
    ) -> Result<(Summary, Clocks, Vec<SlowStep>), FileError> {
        let pool = &self.pool;
        let has_cores = self.has_cores;
        let mut table = Tabulator::new(pool);
        let families = table.families(pool);
        let models = self.models.iter().filter_map(|(model, steps)| steps.row(model));
        let (mut models, estimates): (Vec<_>, Vec<bool>) = models.unzip();
        if models.len() > 1 {
            name_networks(&mut models, &pool.operators_by_model());
        }
        self.costs.compare(&mut self.ranks, pool);
        self.slowest.sort_by(|a, b| b.excess_ns.total_cmp(&a.excess_ns));
        self.slowest.truncate(request.slowest);

        let together = self.ensemble.finish()?;
        let incidents = &together.incidents;

        let mut found = findings::over_ranks(self.straggling_cores);
        if has_cores {
            let slow_cores: Vec<CoreId> = found.iter().filter_map(|it| it.place.core).collect();
            found.extend(findings::patterns(
                pool,
                self.ranks.len() as u64,
                self.cores,
                &slow_cores,
            ));
        }
        let collectives = together.collectives.as_ref();
        found.extend(findings::slow_and_late_ranks(&self.ranks, collectives, &together.ranks));
        found.extend(findings::stalls(&incidents.steps, &together.ranks));
        self.outliers.leave_out(&incidents.waits);
        let outliers = self.outliers.total();
        found.extend(self.outliers.into_detections());
        for row in &mut self.slowest {
            row.waited_for = incidents.awaited_ranks.get(&row.launch).copied();
        }
        let slowest_steps = leading_steps(&incidents.steps, request.slowest).cloned().collect();

        // The steps that a filter leaves are still judged against all.
        let unfiltered_models = if request.filter.keeps_all_times() { &models[..] } else { &[] };

        let phases =
            request.ranges.then(|| self.phases.rows(&self.ranges, &self.models, &mut table));
        let mut summary = Summary {
            version: 1,
            level: if has_cores { Level::Superkernel } else { Level::Kernel },
            records: self.ranks.iter().map(|rank| rank.records).sum(),
            complete: self.losses.is_empty(),
            launches: self.ranks.iter().map(|rank| rank.launches).sum(),
            partial_launches: self.ranks.iter().map(|rank| rank.partial_launches).sum(),
            ambiguous_launches: pool.members.values().map(|it| it.tally.ambiguous_launches).sum(),
            total_ns: table.total_ns,
            setup: pool.setup(),
            shares_from_whole_steps: self.shares_from_whole_steps,
            superkernels: table.superkernels(pool),
            operators: table.operators(pool),
            ranges: request.ranges.then(|| self.ranges.rows(&mut table)),
            phases,
            estimated: table.estimated || estimates.contains(&true),
            losses: self.losses,
            snapshot: None,
            unfinished: Vec::new(),
            stops: Vec::new(),
            missed_collective: None,
            cautions: cautions::of(
                pool,
                unfiltered_models,
                &incidents.ranks_with_holes,
                &self.joins,
                &self.starts,
            ),
            earlier_runs: 0,
            findings: Vec::new(),
            findings_left_out: 0,
            scope_breaks: Vec::new(),
            joins: self.joins,
            outliers,
            models,
            families,
            slowest: self.slowest,
            ranks: self.ranks,
            slowest_steps,
            collectives: together.collectives,
            launch: self.launch,
            step: together.details,
            critical_paths: None,
        };
        post_mortem::conclude(
            self.endings,
            &together.clocks.bridges,
            &incidents.steps,
            &mut summary,
        );
        let all = found.len();
        summary.findings = findings::ranked(found, &summary, &self.exemplars);
        summary.findings_left_out = (all - summary.findings.len()) as u64;
        self.advisor.advise(&mut summary);
        Ok((summary, together.clocks, together.incidents.steps))
    }
}

fn rank_row(recording: &RecordingHeader, label: RankLabel, complete: bool) -> RankRow {
    let device = &recording.device;
    let chip = || device.chip().map(|chip| format!("architecture {}", chip.arch()));
    RankRow {
        rank: rank(recording),
        label: label.to_string(),
        origin: label.origin,
        file: recording.path.to_string_lossy().into(),
        host: recording.process.host.clone(),
        device: device.id,
        soc: Some(device.soc.clone()).filter(|soc| !soc.is_empty()).or_else(chip),
        records: recording.records,
        complete,
        launches: 0,
        partial_launches: 0,
        total_ns: 0,
        span_ns: recording.span.unwrap_or_default().duration_ns(),
        excess_ns: 0.0,
        slow_family: None,
        families: Vec::new(),
        medians_ns: Vec::new(),
    }
}

fn slow_row(names: &Names, slow: &Slow, kernel: Option<&TaskKernel>) -> SlowRow {
    SlowRow {
        launch: slow.id,
        model: names.model_label(slow.key.model).into(),
        superkernel: slow.key.sk_id,
        family: Family::of(names, slow.key).id(),
        step: slow.step,
        duration_ns: slow.end - slow.start,
        median_ns: (slow.end - slow.start) as f64 - slow.excess_ns,
        shapes: kernel.and_then(|kernel| kernel.form.shapes.text()),
        excess_ns: slow.excess_ns,
        cause: slow.cause.map(|cause| CauseRow::of(names, slow.key, cause)),
        waited_for: None,
    }
}
