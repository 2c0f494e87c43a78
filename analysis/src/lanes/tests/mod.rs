//! The timeline's answers about simulated jobs, against the summary's and against the truth.

mod agreement;
mod drawing;

use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::{Job, Stall, Truth};
use tempfile::TempDir;

use super::bars::{Band, Bar, BarKind};
use super::lane::Lane;
use super::step::{StepAnswer, StepQuestion};
use super::view::ViewQuestion;
use super::{Atlas, Outline, outline, step, view};
use crate::{Filter, OpenOptions, Rank, Run, Summary, SummaryOptions, summary};

const STALLED_RANK: Rank = Rank(2);
const STALL_NS: u64 = 400_000;

/// What a user has of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Files {
    Captures,
    StockTraces,
    Profiler,
    Joined,
}

const ALL_FILES: [Files; 4] = [Files::Captures, Files::StockTraces, Files::Profiler, Files::Joined];

fn small_job() -> Job {
    Job { ranks: 3, batch_sizes: vec![8], steps: 14, ..Job::seeded(1) }
}

/// A job in which one rank stalls in the middle of a step, and that step's number.
fn stalled() -> (Truth, u32) {
    let healthy = small_job().run();
    let step = (6..).find(|&at| !healthy.ranks[0].steps[at].follows_prefill).unwrap();
    let stall = Stall { rank: STALLED_RANK.0 as usize, step, task: 8, duration_ns: STALL_NS };
    (Job { stall: Some(stall), ..small_job() }.run(), step as u32 + 1)
}

struct Opened {
    run: Run,
    summary: Summary,
    atlas: Atlas,
    _folder: TempDir,
}

impl Opened {
    fn of(truth: &Truth, files: Files) -> Self {
        Self::changed(truth, files, |_, _| {})
    }

    fn changed(truth: &Truth, files: Files, change: impl Fn(usize, &mut RankRecording)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let detail = if files == Files::StockTraces { Detail::Names } else { Detail::Queues };
        for (at, mut rank) in RankRecording::all(truth, detail).enumerate() {
            change(at, &mut rank);
            match files {
                Files::Captures | Files::Joined => rank.write_capture(folder.path()).unwrap(),
                Files::StockTraces => rank.write_trace(folder.path()).unwrap(),
                Files::Profiler => {}
            }
            if matches!(files, Files::Profiler | Files::Joined) {
                truth.write_profiler_folder(at, folder.path()).unwrap();
            }
        }
        let run = Run::open([folder.path()], &OpenOptions::default(), &()).unwrap();
        let (summary, atlas) =
            summary::with_atlas(&run, run.inputs(), &SummaryOptions::default(), &()).unwrap();
        Self { run, summary, atlas, _folder: folder }
    }

    fn outline(&self) -> Outline {
        outline(&self.atlas, &self.summary, None)
    }

    /// What `summary --step N --critical-path` gives.
    fn summary_of_step(&self, number: u32) -> Summary {
        let filter = Filter { steps: vec![number..=number], ..Filter::default() };
        let options = SummaryOptions { filter, critical_path: true, ..SummaryOptions::default() };
        self.run.summary(&options, &()).unwrap()
    }

    fn step(&self, rank: Option<Rank>, number: u32) -> StepAnswer {
        let first = &self.atlas.ranks[0];
        let model =
            first.survey.steps.iter().map(|it| first.model(it)).find(|it| !it.starts_with("eager"));
        step(&self.atlas, StepQuestion { rank, model: model.map(Into::into), step: number })
            .unwrap()
    }

    /// One rank's lane, open.
    fn lane(&self, rank: Rank, (from, to): (i64, i64), width: u32) -> Lane {
        let question = ViewQuestion { ranks: vec![rank], open: Some(rank), from, to, width };
        view(&self.atlas, question).unwrap().lanes.remove(0)
    }
}

/// A band's bars in order of start, each with its kind and its name.
fn bars(lane: &Lane, bands: &[Band]) -> Vec<(Bar, BarKind, String)> {
    let rows = lane.rows.iter().filter(|row| bands.contains(&row.band));
    let labelled =
        |bar: &Bar| (*bar, lane.labels[bar.label.0].kind, lane.labels[bar.label.0].name.clone());
    let mut bars: Vec<_> = rows.flat_map(|row| &row.bars).map(labelled).collect();
    bars.sort_by_key(|(bar, ..)| bar.start_ns);
    bars
}
