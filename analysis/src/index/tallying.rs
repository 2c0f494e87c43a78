//! Statistics from an index, on any number of threads.
//!
//! Each thread has some of the superkernels, and takes their launches in order. So even sums in
//! floating point come out as they do on one thread.

use std::ops::{ControlFlow, Range};

use skprof_formats::data::{FileError, Span};

use super::Index;
use crate::measure::packed::Unpacker;
use crate::measure::profile::{Tallier, Tallies};
use crate::measure::{Launch, Selection};
use crate::threads;

/// Each thread reads all rows to find its own, which with more would be most of its work.
const MOST_THREADS: usize = 16;

impl Index {
    /// The tallies of all launches of the superkernels that a selection keeps, at whatever time.
    pub fn whole_tallies(
        &self,
        selection: &Selection<'_>,
        threads: usize,
    ) -> Result<Tallies, FileError> {
        let mut selection = selection.clone();
        let (stored, tallied_blocks) = self.stored_tallies()?;
        let stored = stored.selected(&mut selection);
        let blocks = tallied_blocks..self.trailer.blocks.len();
        self.tally(stored, blocks, move |launch| selection.keeps_superkernel(launch), threads)
    }

    /// The tallies of the launches that a selection keeps, which all start within a span.
    pub fn selected_tallies(
        &self,
        selection: &Selection<'_>,
        starts: Span,
        threads: usize,
    ) -> Result<Tallies, FileError> {
        let mut selection = selection.clone();
        let is_wanted = move |launch: &Launch<'_>| selection.keeps(launch);
        self.tally(Tallies::default(), self.blocks_in(starts), is_wanted, threads)
    }

    /// Adds the wanted launches of some blocks to the `earlier` tallies.
    pub(super) fn tally(
        &self,
        earlier: Tallies,
        blocks: Range<usize>,
        is_wanted: impl FnMut(&Launch<'_>) -> bool + Clone + Sync,
        threads: usize,
    ) -> Result<Tallies, FileError> {
        let threads = threads.min(self.scanned().superkernels.len()).clamp(1, MOST_THREADS);
        let tally_share = |(share, tallies): (usize, Tallies)| {
            let mut is_wanted = is_wanted.clone();
            let mut is_own =
                |launch: &Launch<'_>| launch.ordinal % threads == share && is_wanted(launch);
            let mut tallier = Tallier::continuing(tallies);
            let mut unpacker = Unpacker::default();
            let mut buffer = Vec::new();
            for block in &self.trailer.blocks[blocks.clone()] {
                self.read(block.rows, &mut buffer)?;
                let mut own = Vec::with_capacity(block.launches as usize / threads);
                let _ = self.visit_rows(&buffer, |outline| {
                    own.extend(is_own(outline).then_some(*outline));
                    ControlFlow::Continue(())
                });
                // A step's tallies do not fit in a core's cache, but one superkernel's do.
                let mut order: Vec<_> = (0..).zip(&own).map(|(at, it)| (it.ordinal, at)).collect();
                order.sort_by_key(|&(ordinal, _)| ordinal);
                for (_, at) in order {
                    tallier.add(&unpacker.fill(&own[at]));
                }
            }
            Ok(tallier.finish())
        };
        let shares = threads::map(earlier.deal(threads).into_iter().enumerate(), tally_share);
        Ok(Tallies::gather(shares.into_iter().collect::<Result<_, FileError>>()?))
    }
}
