//! How long each model's steps take, and which of them are whole.
//!
//! Launches can be missing without a trace, so a step is known to be whole only by its size. Steps
//! are filed by size, and the usual size is chosen at the end:
//!
//! ```text
//! steps of a window     45 | 12345 | 12345 | 123      the size that holds the most launches
//! with a full slot   12345 | 12?45 | 25 | 25 | 25     the fullest, since small launches live longer
//! ```

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use skprof_formats::data::{ModelIndex, SuperkernelKey};
use skprof_formats::units::ratio;

use super::ranges::Phase;
use super::rows::{LeftOutStep, ModelRow, Times};
use crate::explain::{Account, Basis, Labels, LoggedStep, Sheet, StepLog};
use crate::measure::Distribution;
use crate::steps::{Budget, Step, StepSize, Wholeness};

/// How often each superkernel was launched.
pub type LaunchCounts = FxHashMap<SuperkernelKey, u64>;

/// What a summary notes of a step while its launches stream by.
#[derive(Default)]
pub struct StepNotes {
    /// A step counts whole if any of its launches is wanted.
    pub is_wanted: bool,
    pub log: StepLog,
    /// That of its first complete and wanted launch, if ranges are read.
    pub phase: Option<Phase>,
}

/// The steps of one model.
#[derive(Default)]
pub struct StepTally {
    /// The most that one rank has.
    most_steps: u64,
    whole: Pile,
    partial: Pile,
    /// Those that are whole if their size is the usual one.
    by_size: BTreeMap<StepSize, Pile>,
    /// How many steps without a partial launch have each size, wanted or not.
    sizes: BTreeMap<StepSize, u64>,
    /// The most superkernels in any step, wanted or not.
    most_superkernels: u64,
    /// Whether records are known to be missing.
    has_loss: bool,
    /// The fullest wanted step.
    fullest: (StepSize, LaunchCounts),
}

/// Some steps, added up.
#[derive(Default)]
struct Pile {
    times: Distribution,
    periods: Distribution,
    sizes: Distribution,
    budget: Budget,
    /// The time in which a launch ran. The kernels of a joined table are none.
    busy_ns: u64,
    longest: Option<LeftOutStep>,
    /// Of one rank only.
    launches: LaunchCounts,
    /// The steps' parts, until they are named.
    sheets: BTreeMap<Basis, Sheet>,
    accounts: BTreeMap<Basis, Account>,
}

impl Pile {
    fn add(&mut self, logged: &LoggedStep, joined: Option<&LoggedStep>) {
        let step = &logged.step;
        let duration_ns = step.span.duration_ns();
        self.times.add(duration_ns);
        if let Some(period_ns) = step.period_ns {
            self.periods.add(period_ns);
        }
        self.sizes.add(step.size.launches);
        self.busy_ns =
            self.busy_ns.saturating_add(duration_ns.saturating_sub(step.budget.unseen_ns));
        self.budget += joined.unwrap_or(logged).step.budget;
        self.offer(LeftOutStep { rank: step.rank, step: step.number, duration_ns });
        for (logged, is_joined) in [(logged, false)].into_iter().chain(joined.zip(Some(true))) {
            let basis = Basis { is_joined, has_period: logged.step.period_ns.is_some() };
            self.sheets.entry(basis).or_default().add(logged);
        }
    }

    fn name_parts(&mut self, model: ModelIndex, labels: &Labels, joined: Option<&Labels>) {
        for (basis, sheet) in std::mem::take(&mut self.sheets) {
            for (key, count) in sheet.wanted_launches().filter(|_| !basis.is_joined) {
                *self.launches.entry(key).or_default() += count;
            }
            let labels = joined.filter(|_| basis.is_joined).unwrap_or(labels);
            self.accounts.insert(basis, sheet.named(model, labels));
        }
    }

    fn merge(&mut self, other: &Self) {
        self.times.merge(&other.times);
        self.periods.merge(&other.periods);
        self.sizes.merge(&other.sizes);
        self.budget += other.budget;
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        for (&basis, account) in &other.accounts {
            self.accounts.entry(basis).or_default().merge(account);
        }
        if let Some(step) = other.longest {
            self.offer(step);
        }
    }

    fn offer(&mut self, step: LeftOutStep) {
        if self.longest.is_none_or(|longest| longest.duration_ns < step.duration_ns) {
            self.longest = Some(step);
        }
    }
}

impl StepTally {
    /// Takes a step that is over, when only its times matter.
    pub fn add(&mut self, step: Step, is_wanted: bool) {
        self.add_logged(&LoggedStep { step, log: StepLog::default() }, None, is_wanted);
    }

    /// Takes a step that is over. `joined` is the same with the profiler's kernels.
    pub fn add_logged(
        &mut self,
        logged: &LoggedStep,
        joined: Option<&LoggedStep>,
        is_wanted: bool,
    ) {
        self.most_superkernels = self.most_superkernels.max(logged.step.size.superkernels);
        if logged.step.wholeness == Wholeness::IfOfUsualSize {
            *self.sizes.entry(logged.step.size).or_default() += 1;
        }
        if !is_wanted {
            return;
        }
        let step = &logged.step;
        self.most_steps += 1;
        let pile = match step.wholeness {
            Wholeness::Whole => &mut self.whole,
            Wholeness::Partial => &mut self.partial,
            Wholeness::IfOfUsualSize => self.by_size.entry(step.size).or_default(),
        };
        pile.add(logged, joined);
        if step.size > self.fullest.0 {
            let mut sheet = Sheet::default();
            sheet.add(logged);
            self.fullest = (step.size, sheet.wanted_launches().collect());
        }
    }

    /// Gives the parts of one rank's steps the names that all ranks share, once all are there.
    pub fn name_parts(&mut self, model: ModelIndex, labels: &Labels, joined: Option<&Labels>) {
        self.partial.sheets = Default::default();
        for pile in self.by_size.values_mut().chain([&mut self.whole]) {
            pile.name_parts(model, labels, joined);
        }
    }

    /// Whether one of the steps lacks nothing, for all that these show.
    pub fn is_whole(&self, step: &Step) -> bool {
        match step.wholeness {
            Wholeness::Whole => true,
            Wholeness::Partial => false,
            Wholeness::IfOfUsualSize => self.usual_size() == Some(step.size),
        }
    }

    /// Says that records are missing.
    pub fn note_loss(&mut self) {
        self.has_loss = true;
    }

    /// Adds another rank's steps.
    pub fn merge(&mut self, other: &Self) {
        self.most_steps = self.most_steps.max(other.most_steps);
        self.whole.merge(&other.whole);
        self.partial.merge(&other.partial);
        for (&size, pile) in &other.by_size {
            self.by_size.entry(size).or_default().merge(pile);
        }
        for (&size, count) in &other.sizes {
            *self.sizes.entry(size).or_default() += count;
        }
        self.most_superkernels = self.most_superkernels.max(other.most_superkernels);
        self.has_loss |= other.has_loss;
    }

    /// The size of a whole step, if there is a step of that size with no partial launch.
    pub fn usual_size(&self) -> Option<StepSize> {
        let is_fullest = |size: &StepSize| size.superkernels == self.most_superkernels;
        // Without loss, a step that is fuller than all others may have run something only once.
        let recurs = |(size, &count): (&StepSize, &u64)| is_fullest(size) && count > 1;
        let needs_all = self.has_loss || self.sizes.iter().any(recurs);
        // But some steps may run one kernel more, such as a copy.
        let lacks_one = |size: &StepSize| size.superkernels + 1 == self.most_superkernels;
        let may_be_whole =
            |size: &StepSize| !needs_all || is_fullest(size) || (lacks_one(size) && !self.has_loss);
        let candidates = self.sizes.iter().filter(|(size, _)| may_be_whole(size));
        candidates.max_by_key(|&(size, count)| size.launches * count).map(|(&size, _)| size)
    }

    /// The wanted steps of that size.
    fn usual_pile(&self) -> Option<&Pile> {
        self.by_size.get(&self.usual_size()?)
    }

    /// One rank's wanted launches in its whole steps or, if it has none, in its fullest step.
    pub fn representative_launches(&self) -> Representative<'_> {
        match self.usual_pile() {
            Some(pile) => Representative { launches: &pile.launches, are_of_whole_steps: true },
            None => Representative { launches: &self.fullest.1, are_of_whole_steps: false },
        }
    }

    /// The step times and the periods of the whole steps.
    pub fn whole_times(&self) -> (Distribution, Distribution) {
        let mut whole = Pile::default();
        whole.merge(&self.whole);
        if let Some(pile) = self.usual_pile() {
            whole.merge(pile);
        }
        (whole.times, whole.periods)
    }

    /// The row, unless no step was wanted, and whether its percentiles are estimates.
    pub fn row(&self, model: &str) -> Option<(ModelRow, bool)> {
        let usual_size = self.usual_size();
        let mut whole = Pile::default();
        let mut left_out = Pile::default();
        whole.merge(&self.whole);
        left_out.merge(&self.partial);
        for (&size, pile) in &self.by_size {
            if Some(size) == usual_size { whole.merge(pile) } else { left_out.merge(pile) }
        }
        let total_ns = whole.times.total_ns();
        let recorded = whole.accounts.iter().rfind(|(basis, _)| !basis.is_joined);
        let mean_gaps_ns = recorded.map(|(_, account)| account.mean_gaps_ns()).unwrap_or_default();
        let row = ModelRow {
            model: model.into(),
            steps: self.most_steps,
            whole_steps: whole.times.count(),
            left_out_steps: left_out.times.count(),
            longest_left_out: left_out.longest,
            launches_per_step: whole.sizes.median().round() as u64,
            busy_share: ratio(whole.busy_ns as f64, total_ns as f64),
            times: Times::of(&whole.times),
            period: Times::of(&whole.periods),
            budget: whole.budget,
            account: whole.accounts.pop_last().and_then(|(basis, account)| account.into_row(basis)),
            mean_gaps_ns,
            network: model.into(),
        };
        let is_estimate = whole.times.is_estimate() || whole.periods.is_estimate();
        (self.most_steps > 0).then_some((row, is_estimate))
    }
}

/// The launches that shares are counted from after a loss.
pub struct Representative<'a> {
    launches: &'a LaunchCounts,
    are_of_whole_steps: bool,
}

impl Representative<'_> {
    /// A superkernel that even the fullest step lacks is taken to run once in it.
    pub fn count(&self, key: SuperkernelKey) -> u64 {
        self.launches.get(&key).copied().unwrap_or(u64::from(!self.are_of_whole_steps))
    }
}
