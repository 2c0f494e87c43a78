//! A second pass over one rank's outlines, for what can be chosen only once medians are known.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use skprof_formats::data::{FileError, ModelIndex, SuperkernelKey};

use super::catalog::address_in;
use super::periods::Periods;
use super::picks::{Pick, Picks};
use super::series::Series;
use crate::error::Failure;
use crate::growing::at_index;
use crate::input::Contents;
use crate::measure::{Launch, LaunchSource};
use crate::steps::{Step, StepSize, StepTracker, Wholeness};
use crate::summary::StepTally;
use crate::view::Subject;
use crate::{Error, ErrorKind, Filter, LaunchId, Rank, RankRow, Summary};

const SERIES_COLUMNS: usize = 320;
/// No file has room for more launches than this.
const MOST_LISTED: usize = 4096;

pub struct Survey {
    pub series: Series,
    /// By model id.
    pub periods: BTreeMap<String, Periods>,
    /// By the superkernel's address. Empty for the profiler's tasks, which have no cores to draw.
    pub picks: FxHashMap<String, Picks>,
    /// The launches of the rank's slowest steps, each with its step's place in the summary's list.
    /// In a run of few launches the others are here too, and have a place past its end.
    pub listed: Vec<(usize, LaunchId)>,
}

/// What is kept of a superkernel during the pass.
struct Followed {
    key: SuperkernelKey,
    median_ns: u64,
    /// Without shapes, a long task may only have had larger tensors.
    has_usual_time: bool,
    picks: Option<Picks>,
}

impl Survey {
    pub fn of(subject: &Subject, rank: Rank) -> Result<Arc<Self>, Failure> {
        subject.memo(rank, || {
            let summary = subject.summary(&())?;
            let row = summary.ranks.iter().find(|row| row.rank == rank).ok_or_else(|| {
                Error::new(ErrorKind::Options, format!("rank {rank} is not among those read"))
            })?;
            Ok(Self::scan(&subject.input(rank)?.contents()?, &subject.filter, &summary, row)?)
        })
    }

    fn scan(
        contents: &Contents,
        filter: &Filter,
        summary: &Summary,
        row: &RankRow,
    ) -> Result<Self, FileError> {
        let medians_ns = FxHashMap::from_iter(row.medians_ns.iter().copied());
        let follow = |key| Followed {
            key,
            median_ns: medians_ns.get(&key).copied().unwrap_or(0),
            has_usual_time: contents
                .task_kernel(key)
                .is_none_or(|it| it.is_uniform() && !it.is_setup),
            picks: None,
        };
        let mut followed: Vec<Option<Followed>> = Vec::new();
        let mut series = Series::new(contents, SERIES_COLUMNS);
        let mut selection = filter.select(contents);
        let mut steps = Steps::default();
        let mut tracker = StepTracker::<bool>::new(contents);
        let mut listing = Listing::new(summary, row.rank);
        let damage = contents.scan_launches(|launch| {
            let is_wanted = selection.keeps(launch);
            if let Some(is_step_wanted) = tracker.add(launch, |step, it| steps.add(step, it)) {
                *is_step_wanted |= is_wanted;
            }
            if !is_wanted {
                return ControlFlow::Continue(());
            }
            let known = at_index(&mut followed, launch.ordinal);
            let known = known.get_or_insert_with(|| follow(launch.key()));
            let duration_ns = launch.duration_ns();
            let usual_ns = if known.has_usual_time { known.median_ns } else { duration_ns };
            series.add(contents, launch, usual_ns);
            listing.offer(contents, launch);
            if launch.complete && launch.task.is_none() {
                let pick = Pick { id: LaunchId::of(contents, launch), duration_ns };
                let picks = known.picks.get_or_insert_with(|| Picks::new(pick, known.median_ns));
                picks.offer(pick, launch.step_or_zero());
            }
            ControlFlow::Continue(())
        })?;
        tracker.finish(|step, is_wanted| steps.add(step, is_wanted));
        for gap in contents.gaps.iter().chain(&damage) {
            series.mark(gap);
        }
        let picked = |it: Followed| Some((address_in(contents, it.key), it.picks?));
        Ok(Self {
            series,
            periods: steps.finish(contents, row.complete),
            picks: followed.into_iter().flatten().filter_map(picked).collect(),
            listed: listing.launches,
        })
    }
}

/// Which steps are whole is known only at the end, so until then they are filed by what decides it.
#[derive(Default)]
struct Steps(BTreeMap<ModelIndex, ModelSteps>);

#[derive(Default)]
struct ModelSteps {
    tally: StepTally,
    /// Like steps, with one of them.
    piles: BTreeMap<(u8, StepSize), (Step, Periods)>,
}

impl Steps {
    fn add(&mut self, step: Step, is_wanted: bool) {
        let model = self.0.entry(step.model).or_default();
        // Only the sizes are needed of it, which it notes of unwanted steps too.
        model.tally.add(step, false);
        if is_wanted {
            let is_by_size = step.wholeness == Wholeness::IfOfUsualSize;
            let size = if is_by_size { step.size } else { StepSize::default() };
            let pile = model.piles.entry((step.wholeness as u8, size));
            pile.or_insert_with(|| (step, Periods::default())).1.add(&step);
        }
    }

    fn finish(self, contents: &Contents, is_lossless: bool) -> BTreeMap<String, Periods> {
        let mut all = BTreeMap::<String, Periods>::new();
        for (model, ModelSteps { mut tally, piles }) in self.0 {
            if !is_lossless {
                tally.note_loss();
            }
            for (step, mut periods) in piles.into_values() {
                if !tally.is_whole(&step) {
                    periods.leave_out();
                }
                all.entry(contents.names.model_label(model).into()).or_default().merge(&periods);
            }
        }
        all
    }
}

/// Makes [`Survey::listed`].
struct Listing<'a> {
    /// The place, number and model of each of the rank's slowest steps.
    steps: Vec<(usize, u32, &'a str)>,
    takes_all: bool,
    launches: Vec<(usize, LaunchId)>,
}

impl<'a> Listing<'a> {
    fn new(summary: &'a Summary, rank: Rank) -> Self {
        let own = summary.slowest_steps.iter().enumerate().filter(|(_, step)| step.rank == rank);
        Self {
            steps: own.map(|(place, step)| (place, step.step, &*step.model)).collect(),
            takes_all: summary.launches + summary.partial_launches <= MOST_LISTED as u64,
            launches: Vec::new(),
        }
    }

    fn offer(&mut self, contents: &Contents, launch: &Launch<'_>) {
        let is_its = |&&(_, step, model): &&(usize, u32, &str)| {
            launch.step == Some(step) && contents.names.model_label(launch.graph) == model
        };
        let place = self.steps.iter().find(is_its).map(|&(place, ..)| place);
        if (place.is_some() || self.takes_all) && self.launches.len() < 2 * MOST_LISTED {
            self.launches.push((place.unwrap_or(usize::MAX), LaunchId::of(contents, launch)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::RankLabel;
    use crate::measure::simulated::{of_records, parent};
    use crate::summary::{RankReading, Request, Summarizer};

    #[test]
    fn a_series_is_against_the_medians_of_its_own_rank() {
        let contents = |rank: u32| {
            let time_ns = 100 + 100 * u64::from(rank);
            let mut recording =
                of_records([0, 1000, 2000].map(|ns| parent(0, (0, 1), ns, ns + time_ns)));
            recording.header.process.rank = Some(Rank(rank));
            Contents::Records(recording.into())
        };
        let request = Request::default();
        let mut summarizer = Summarizer::default();
        for number in 0..3 {
            let label = RankLabel { rank: Rank(number), origin: None };
            summarizer.add(RankReading::of(contents(number), label, &request).unwrap());
        }
        let summary = summarizer.finish(&request).unwrap().0;
        let survey = Survey::scan(&contents(2), &request.filter, &summary, &summary.ranks[2]);
        let first = &serde_json::to_value(&survey.unwrap().series).unwrap()["columns"][0];
        assert_eq!([&first["time_ns"], &first["usual_ns"]], [300, 300]);
    }
}
