//! The profiler's own step numbers. All models of a device share one series of them.

use crate::input::Kernel;

/// Every `Step Id` that a row has, in order and once.
#[derive(Clone)]
pub struct StepIds(Vec<u32>);

impl StepIds {
    pub(super) fn of(rows: &[Kernel]) -> Self {
        let mut ids: Vec<u32> = rows.iter().filter_map(|row| row.step).collect();
        ids.sort_unstable();
        ids.dedup();
        Self(ids)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number that our own count of steps follows, so that none passes for the profiler's.
    pub(super) fn last(&self) -> u32 {
        self.0.last().copied().unwrap_or(0)
    }

    /// Whether both numbers are the profiler's, and a step between them has no row.
    pub fn skips(&self, one: u32, other: u32) -> bool {
        let (Ok(one_at), Ok(other_at)) = (self.0.binary_search(&one), self.0.binary_search(&other))
        else {
            return false;
        };
        one_at.abs_diff(other_at) < one.abs_diff(other) as usize
    }
}

/// Gives a row that has no `Step Id` that of the rows on both sides, if they agree.
pub(super) fn filled(mut ids: Vec<Option<u32>>) -> Vec<Option<u32>> {
    let stated: Vec<usize> = (0..ids.len()).filter(|&at| ids[at].is_some()).collect();
    for pair in stated.windows(2) {
        let id = ids[pair[0]];
        if id == ids[pair[1]] {
            ids[pair[0]..pair[1]].fill(id);
        }
    }
    ids
}
