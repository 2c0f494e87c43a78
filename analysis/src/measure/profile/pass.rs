//! The one pass over a recording's launches, or over their outlines if it has an index.

use std::ops::ControlFlow;

use skprof_formats::data::{FileError, Gap, Span};

use super::slowest::Longest;
use super::tallies::{Tallier, Tallies};
use crate::growing::at_index;
use crate::index::{Index, Indexed};
use crate::measure::cores::Cores;
use crate::measure::packed::Unpacker;
use crate::measure::{Filter, FlawCounts, Launch, LaunchSource, Selection};
use crate::threads;

/// What a pass notes of each launch, which takes no look at its nodes.
pub struct Census<'a> {
    filter: &'a Filter,
    selection: Selection<'a>,
    slowest: usize,
    unpacker: Unpacker,
    /// From the earliest start of a wanted launch to the latest.
    wanted_starts: Option<Span>,
    /// By ordinal.
    pub wanted: Vec<Wanted>,
    pub partial_launches: u64,
    pub flaws: FlawCounts,
}

/// The wanted launches of one superkernel.
#[derive(Default)]
pub struct Wanted {
    pub longest: Longest,
    /// The steps that they are in.
    pub steps: u64,
    last_step: Option<u32>,
}

/// What a pass adds up.
pub struct Totals {
    pub wanted: Tallies,
    /// The same superkernels over the whole recording, if that is more and slow launches are sought.
    pub whole: Tallies,
    pub cores: Cores,
    pub damage: Vec<Gap>,
}

impl<'a> Census<'a> {
    pub fn new(recording: &'a impl LaunchSource, filter: &'a Filter, slowest: usize) -> Self {
        Self {
            filter,
            selection: filter.select(recording),
            slowest,
            unpacker: Unpacker::default(),
            wanted_starts: None,
            wanted: Vec::new(),
            partial_launches: 0,
            flaws: FlawCounts::default(),
        }
    }

    /// Makes the pass, while `watch` sees every launch and whether it is wanted.
    pub fn take(
        &mut self,
        recording: &impl LaunchSource,
        watch: impl FnMut(&Launch<'_>, bool),
    ) -> Result<Totals, FileError> {
        if let Some(indexed) = recording.indexed()
            && let Some(index) = indexed.index()?
        {
            return self.take_of_outlines(indexed, index, watch);
        }
        self.take_of_launches(recording, watch)
    }

    fn needs_whole(&self) -> bool {
        self.slowest > 0 && !self.filter.keeps_all_times()
    }

    /// Returns whether the launch is wanted.
    #[inline]
    fn add(&mut self, launch: &Launch<'_>) -> bool {
        self.flaws.add(launch.flaws);
        self.partial_launches += u64::from(!launch.complete);
        if !self.selection.keeps(launch) {
            return false;
        }
        let start = Span { start: launch.start, end: launch.start };
        self.wanted_starts = Some(self.wanted_starts.map_or(start, |starts| starts.union(start)));
        let wanted = at_index(&mut self.wanted, launch.ordinal);
        let step = Some(launch.step_or_zero());
        wanted.steps += u64::from(wanted.last_step != step);
        wanted.last_step = step;
        if launch.complete {
            wanted.longest.offer(launch, self.slowest, &mut self.unpacker);
        }
        true
    }

    fn take_of_launches(
        &mut self,
        recording: &impl LaunchSource,
        mut watch: impl FnMut(&Launch<'_>, bool),
    ) -> Result<Totals, FileError> {
        let mut wanted = Tallier::default();
        let mut whole = Tallier::default();
        let mut cores = Cores::default();
        let damage = recording.scan_launches(|launch| {
            let is_wanted = self.add(launch);
            watch(launch, is_wanted);
            cores.add(launch.records, |_, _| {});
            if is_wanted {
                wanted.add(launch);
            }
            if self.needs_whole() && self.selection.keeps_superkernel(launch) {
                whole.add(launch);
            }
            ControlFlow::Continue(())
        })?;
        Ok(Totals { wanted: wanted.finish(), whole: whole.finish(), cores, damage })
    }

    fn take_of_outlines(
        &mut self,
        indexed: &Indexed,
        index: &Index,
        mut watch: impl FnMut(&Launch<'_>, bool),
    ) -> Result<Totals, FileError> {
        let mut selection = self.selection.clone();
        let watch_all = || {
            index.scan(|outline| {
                watch(outline, selection.keeps(outline));
                ControlFlow::Continue(())
            })
        };
        let (totals, watched) =
            threads::both(indexed.threads(), || self.add_up(indexed, index), watch_all);
        watched.and(totals)
    }

    fn add_up(&mut self, indexed: &Indexed, index: &Index) -> Result<Totals, FileError> {
        let threads = indexed.threads();
        index.scan(|outline| {
            self.add(outline);
            ControlFlow::Continue(())
        })?;
        let mut all = Tallies::default();
        if self.needs_whole()
            && let Some(yardsticks) = indexed.yardsticks()
        {
            all = yardsticks.selected(&mut self.selection);
        } else if self.filter.keeps_all_times() || self.needs_whole() {
            all = index.whole_tallies(&self.selection, threads)?;
            if self.filter.keeps_all_superkernels() {
                indexed.keep_yardsticks(&all);
            }
        }
        let (wanted, whole) = match self.wanted_starts {
            _ if self.filter.keeps_all_times() => (all, Tallies::default()),
            Some(starts) => (index.selected_tallies(&self.selection, starts, threads)?, all),
            None => (Tallies::default(), all),
        };
        let scanned = index.scanned();
        Ok(Totals { wanted, whole, cores: scanned.cores.clone(), damage: scanned.damage.clone() })
    }
}
