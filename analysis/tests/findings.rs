//! How often each kind of finding is raised on a healthy simulated job, and how often a planted
//! problem is found.
//!
//! By default it takes a few seeds. docs/verification.md has the table that this prints:
//!
//! ```text
//! SEEDS=200 cargo test --release -p skprof-analysis --test findings -- --nocapture
//! ```
//!
//! `FIRST_SEED` chooses other seeds, to confirm a change on runs that it was not made for. `RANKS`
//! chooses the size of the job.

mod simulated;

use std::collections::BTreeMap;

use rayon::prelude::*;
use simulated::Files;
use skprof_analysis::{Finding, FindingFacts, FindingKind, Summary, SummaryOptions};
use skprof_sim::job::{Job, Model, Plant, Planted, Truth};

const MOST_FALSE_SHARE: f64 = 0.05;
const LEAST_FOUND_SHARE: f64 = 0.9;

impl Files {
    fn can_show(self, plant: Plant) -> bool {
        match self {
            Self::Recorded => true,
            Self::Stock => plant != Plant::SerialisedNodes,
            Self::Profiler => {
                matches!(plant, Plant::Outlier | Plant::Stall | Plant::SlowRank | Plant::LateRank)
            }
            // These show what the captures do, and are tried only for false findings.
            Self::Joined => false,
        }
    }

    /// The profiler knows `48_1` as `48`.
    fn model_id(self, model: &Model) -> &str {
        match self {
            Self::Profiler => model.id.split_once('_').unwrap().0,
            _ => &model.id,
        }
    }

    fn checked_summary(self, truth: &Truth) -> Summary {
        let summary = self.summarize(truth, &SummaryOptions::default());
        assert_shares_are_parts_of_a_whole(&summary);
        summary
    }
}

/// Whether a finding is of the plant's kind, and points at its place.
fn names_it(finding: &Finding, truth: &Truth, files: Files) -> bool {
    let planted = truth.planted.as_ref().unwrap();
    let place = &finding.place;
    let has_rank = place.rank.map(|rank| rank.0 as usize) == planted.rank;
    let has_core = place.core.map(|core| core.0) == planted.core;
    let has_superkernel = planted.superkernels.iter().any(|it| {
        let has_model = place.model.as_deref() == Some(files.model_id(&truth.models[it.model]));
        has_model && place.superkernel.map(|id| id.0) == Some(it.sk_id.into())
    });
    let has_node = has_superkernel && place.node.map(|node| node.0) == planted.node;
    let has_launch = has_rank && has_superkernel && has_step(finding, truth, planted);
    let (kind, has_place) = match planted.plant {
        // The profiler does not see nodes.
        Plant::Outlier if files == Files::Profiler => (FindingKind::Outlier, has_launch),
        Plant::Outlier => (FindingKind::Outlier, has_launch && has_node),
        Plant::LongWait => (FindingKind::LongWait, has_node),
        Plant::StragglingCore => (FindingKind::Straggler, has_rank && has_core),
        Plant::StragglingBlock => (FindingKind::Straggler, has_node && has_core),
        Plant::NarrowNode => (FindingKind::IdleCores, has_node),
        Plant::SerialisedNodes => (FindingKind::NoOverlap, has_node),
        Plant::SlowRank => (FindingKind::SlowRank, has_rank),
        Plant::LateRank => (FindingKind::LateRank, has_rank),
        Plant::Stall => (FindingKind::Stall, has_launch),
    };
    finding.kind == kind && has_place
}

fn blames_another_rank(finding: &Finding, planted: &Planted) -> bool {
    let is_of_rank = matches!(finding.kind, FindingKind::SlowRank | FindingKind::LateRank);
    is_of_rank && finding.place.rank.map(|rank| rank.0 as usize) != planted.rank
}

/// Whether the finding is an outlier or a stall in the step of the plant.
fn has_step(finding: &Finding, truth: &Truth, planted: &Planted) -> bool {
    let planted_step = planted.step.map(|position| truth.ranks[0].steps[position].number);
    match &finding.facts {
        FindingFacts::Outlier { step, .. } => Some(*step) == planted_step,
        FindingFacts::Stall { worst, .. } => Some(worst.step) == planted_step,
        _ => false,
    }
}

fn assert_shares_are_parts_of_a_whole(summary: &Summary) {
    let families: f64 = summary.families.iter().map(|it| it.stats.share).sum();
    let operators: f64 = summary.operators.iter().map(|it| it.share).sum();
    assert!(families.max(operators) <= 1.0 + 1e-9, "{families} and {operators}");
    assert!(summary.models.iter().all(|model| model.busy_share <= 1.0));
    for stats in summary.superkernels.iter().map(|it| &it.stats) {
        assert!(stats.nodes.iter().map(|it| it.own_ns).sum::<u64>() <= stats.times.total_ns);
    }
}

/// What happened in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    AnyFalseFinding,
    FalseFinding(FindingKind),
    Found(Plant),
    /// A rank that does not have the plant is called slow or late.
    WrongRankBlamed(Plant),
}

fn outcomes(job: Job) -> Vec<(Files, Outcome)> {
    let seed = job.seed;
    let mut outcomes = Vec::new();
    let healthy = job.run();
    for files in Files::ALL {
        let summary = files.checked_summary(&healthy);
        let mut own = Vec::new();
        for finding in &summary.findings {
            println!("seed {seed}, {files:?}, healthy: {}. {}", finding.title, finding.evidence);
            own.extend([Outcome::AnyFalseFinding, Outcome::FalseFinding(finding.kind)]);
        }
        own.sort_unstable();
        own.dedup();
        outcomes.extend(own.into_iter().map(|outcome| (files, outcome)));
    }
    for plant in Plant::ALL {
        let truth = Job { plant: Some(plant), ..job.clone() }.run();
        let planted = truth.planted.as_ref().unwrap();
        for files in Files::ALL.into_iter().filter(|files| files.can_show(plant)) {
            let summary = files.checked_summary(&truth);
            if summary.findings.iter().any(|finding| blames_another_rank(finding, planted)) {
                println!("seed {seed}, {files:?}, blamed another rank for {plant:?}");
                outcomes.push((files, Outcome::WrongRankBlamed(plant)));
            }
            // It counts only on the first screen.
            let shown = summary.leading_findings(5);
            if shown.iter().any(|finding| names_it(finding, &truth, files)) {
                outcomes.push((files, Outcome::Found(plant)));
            } else {
                let titles: Vec<_> = shown.iter().map(|it| &it.title).collect();
                println!("seed {seed}, {files:?}, missed {planted:?}: {titles:?}");
            }
        }
    }
    outcomes
}

#[test]
fn healthy_jobs_have_no_findings_and_plants_are_found() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first: u64 = setting("FIRST_SEED", 0);
    let seeds = setting("SEEDS", 2);
    let ranks = setting("RANKS", 4) as usize;
    let jobs =
        (first..first + seeds).into_par_iter().map(|seed| Job { ranks, ..Job::seeded(seed) });
    let mut counts: BTreeMap<(Files, Outcome), u64> = BTreeMap::new();
    for outcome in jobs.flat_map(outcomes).collect::<Vec<_>>() {
        *counts.entry(outcome).or_default() += 1;
    }
    for ((files, outcome), count) in &counts {
        println!("{files:?}: {outcome:?} in {count} of {seeds}");
    }

    let share = |files, outcome| *counts.get(&(files, outcome)).unwrap_or(&0) as f64 / seeds as f64;
    for files in Files::ALL {
        assert!(share(files, Outcome::AnyFalseFinding) <= MOST_FALSE_SHARE, "{files:?}");
        for plant in Plant::ALL.into_iter().filter(|&plant| files.can_show(plant)) {
            let found = share(files, Outcome::Found(plant));
            assert!(found >= LEAST_FOUND_SHARE, "{files:?}: {plant:?}");
            let blamed = share(files, Outcome::WrongRankBlamed(plant));
            assert!(blamed <= MOST_FALSE_SHARE, "{files:?}: {plant:?}");
        }
    }
}

/// In this job another rank's step jitters by about as much, just before the plant.
#[test]
fn an_outlier_in_the_profilers_table_is_not_taken_for_a_wait() {
    let truth = Job { plant: Some(Plant::Outlier), ..Job::seeded(417) }.run();
    let findings = Files::Profiler.checked_summary(&truth).findings;
    assert!(findings.iter().any(|it| names_it(it, &truth, Files::Profiler)), "{findings:#?}");
}
