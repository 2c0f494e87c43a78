//! The superkernels and launches that a file should hold, in the order in which they matter.

use rustc_hash::FxHashSet;

use super::answers::{overview, verdict};
use super::catalog::{Catalog, Target, address};
use super::survey::Survey;
use crate::error::Failure;
use crate::view::Subject;
use crate::{LaunchId, Level, Rank, SuperkernelRow};

/// A launch that lies apart from all others costs the decoding of a poll. A run of no more records
/// than this has few polls, so there any launch is cheap.
const FEW_RECORDS: u64 = 4 << 20;
/// In a longer run, so many such launches are read beyond those that the first screen points at.
const SEEKS: usize = 32;
/// A launch of so many times its median is an outlier in the chart of the run.
const OUTLIER_RATIO: f64 = 1.5;
/// No file has room for more.
const MOST_WISHES: usize = 8192;

pub enum Wish<'a> {
    /// Its numbers and nodes. If cores are known, also its chart and typical launch on a rank.
    Superkernel {
        row: &'a SuperkernelRow,
        rank: Rank,
        with_slowest: bool,
    },
    Launch(LaunchId),
}

struct List<'a> {
    catalog: &'a Catalog,
    wishes: Vec<Wish<'a>>,
    charts: FxHashSet<(String, Rank)>,
    launches: FxHashSet<LaunchId>,
    /// `None` if they are cheap.
    seeks_left: Option<usize>,
}

pub fn wishes<'a>(subject: &Subject, catalog: &'a Catalog) -> Result<Vec<Wish<'a>>, Failure> {
    let summary = &catalog.summary;
    let is_small = summary.records <= FEW_RECORDS || summary.level == Level::Kernel;
    let mut list = List {
        catalog,
        wishes: Vec::new(),
        charts: FxHashSet::default(),
        launches: FxHashSet::default(),
        seeks_left: (!is_small).then_some(SEEKS),
    };
    let leading_ranks = catalog.leading_ranks();
    let surveys: Result<Vec<_>, _> =
        leading_ranks.iter().map(|&it| Survey::of(subject, it)).collect();
    let surveys = surveys?;
    let mut worst = Vec::from_iter(surveys.iter().flat_map(|survey| survey.series.worst()));
    worst.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (outliers, ordinary) = worst.split_at(worst.partition_point(|it| it.1 > OUTLIER_RATIO));
    let (changed, changed_again) = changed(subject, catalog)?;

    for target in overview::pointed_at(subject, catalog)?.iter().chain(&changed) {
        list.add_target(target);
    }
    for &(id, _) in outliers.iter().take(SEEKS) {
        list.add_lone_launch(id);
    }
    for row in catalog.superkernels() {
        // On one rank, all superkernels' samples lie in the same few steps.
        let rank = if is_small { row.slowest_rank } else { row.first_rank };
        list.add_superkernel(row, rank, false);
    }
    for target in &changed_again {
        list.add_target(target);
    }
    for &(id, _) in outliers {
        list.add_lone_launch(id);
    }
    let mut listed = Vec::from_iter(surveys.iter().flat_map(|survey| &survey.listed));
    listed.sort_unstable();
    let (of_slowest_step, others) = listed.split_at(listed.partition_point(|it| it.0 == 0));
    for (_, id) in of_slowest_step {
        list.add_launch(*id);
    }
    if is_small {
        for row in catalog.superkernels() {
            for &rank in &leading_ranks {
                list.add_superkernel(row, rank, false);
            }
        }
        for id in others.iter().map(|it| it.1).chain(ordinary.iter().map(|it| it.0)) {
            list.add_launch(id);
        }
    }
    Ok(list.wishes)
}

/// The rows of the comparison that changed, or whose nodes did: each superkernel's first, and those
/// of its other ranks.
fn changed(subject: &Subject, catalog: &Catalog) -> Result<(Vec<Target>, Vec<Target>), Failure> {
    let Some(comparison) = subject.comparison(&())? else { return Ok(Default::default()) };
    let rows = comparison.rows.iter();
    let changed =
        rows.filter(|row| row.change.verdict.is_change() || verdict::hidden_node(row).is_some());
    let mut seen = FxHashSet::default();
    Ok(changed
        .filter_map(|row| verdict::target(catalog, row))
        .partition(|it| seen.insert(it.sk.clone())))
}

impl<'a> List<'a> {
    fn add_target(&mut self, target: &Target) {
        if let Some(row) = target.sk.as_ref().and_then(|sk| self.catalog.get(sk)) {
            self.add_superkernel(row, target.on.unwrap_or(row.slowest_rank), true);
        }
        if let Some(id) = target.launch {
            self.add_launch(id);
        }
    }

    fn add_superkernel(&mut self, row: &'a SuperkernelRow, rank: Rank, is_pointed_at: bool) {
        if self.wishes.len() < MOST_WISHES && self.charts.insert((address(row), rank)) {
            let with_slowest = is_pointed_at || self.may_seek();
            self.wishes.push(Wish::Superkernel { row, rank, with_slowest });
        }
    }

    fn add_lone_launch(&mut self, id: LaunchId) {
        if !self.launches.contains(&id) && self.may_seek() {
            self.add_launch(id);
        }
    }

    fn add_launch(&mut self, id: LaunchId) {
        if self.wishes.len() < MOST_WISHES && self.launches.insert(id) {
            self.wishes.push(Wish::Launch(id));
        }
    }

    /// Uses up one seek, if one is left.
    fn may_seek(&mut self) -> bool {
        let may = self.seeks_left != Some(0);
        self.seeks_left = self.seeks_left.map(|left| left.saturating_sub(1));
        may
    }
}
