//! Recognises one core's records as a device writes them, which nearly all are.
//!
//! Parts have two to five records, as chance has it. A loop that stops at each one's end is
//! mispredicted there, which costs more than all its work. This one has no branch.

use std::hint::select_unpredictable;

use skprof_formats::data::Record;

/// Finds where parts end, with no allocation once it is warm.
#[derive(Default)]
pub struct PartFinder {
    /// From the last to the first.
    ends: Vec<usize>,
}

impl PartFinder {
    /// The end of each part, if `run` is nothing but parts in order of start and of end, each with its nodes
    /// inside it, and has no block 255.
    #[inline]
    pub fn ends(&mut self, run: &[Record]) -> Option<impl Iterator<Item = usize> + use<'_>> {
        let mut parent = run.last().filter(|last| last.is_superkernel())?;
        self.ends.resize(self.ends.len().max(run.len()), 0);
        let mut parts = 0;
        let mut is_regular = true;
        for (at, record) in run.iter().enumerate().rev() {
            let is_parent = record.is_superkernel();
            is_regular &=
                (record.end <= parent.end) & (!is_parent | (record.start <= parent.start));
            parent = select_unpredictable(is_parent, record, parent);
            is_regular &= record.start >= parent.start;
            is_regular &= (record.sk_id == parent.sk_id) & (record.model == parent.model);
            is_regular &= record.block != u8::MAX;
            self.ends[parts] = at + 1;
            parts += usize::from(is_parent);
        }
        is_regular.then(|| self.ends[..parts].iter().rev().copied())
    }
}
