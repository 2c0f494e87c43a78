//! The launches that stand for a superkernel on one rank. They are picked by their outlines, and
//! only then are their records read.

use crate::LaunchId;

/// The launches that a heat map is made of.
const SAMPLED: usize = 16;

#[derive(Clone, Copy)]
pub struct Pick {
    pub id: LaunchId,
    pub duration_ns: u64,
}

pub struct Picks {
    median_ns: u64,
    slowest: Pick,
    /// Launches by chance, each with its ticket: those with the lowest, in that order.
    sample: Vec<(u64, Pick)>,
}

impl Picks {
    /// `first` must still be offered.
    pub fn new(first: Pick, median_ns: u64) -> Self {
        Self { median_ns, slowest: first, sample: Vec::new() }
    }

    pub fn offer(&mut self, pick: Pick, step: u32) {
        if pick.duration_ns > self.slowest.duration_ns {
            self.slowest = pick;
        }
        // The ticket is its step's, so that all superkernels want the same few stretches of records.
        let ticket = fastrand::Rng::with_seed(step.into()).u64(..);
        if self.sample.len() == SAMPLED {
            if ticket >= self.sample[SAMPLED - 1].0 {
                return;
            }
            self.sample.pop();
        }
        let place = self.sample.partition_point(|&(other, _)| other <= ticket);
        self.sample.insert(place, (ticket, pick));
    }

    pub fn slowest(&self) -> LaunchId {
        self.slowest.id
    }

    /// The launch of the sample that is nearest to the median of all.
    pub fn typical(&self) -> LaunchId {
        let sample = self.sample.iter().map(|(_, pick)| pick);
        let nearest = sample.min_by_key(|pick| pick.duration_ns.abs_diff(self.median_ns));
        nearest.unwrap_or(&self.slowest).id
    }

    /// The typical launch, and perhaps the slowest.
    pub fn shown(&self, with_slowest: bool) -> Vec<LaunchId> {
        let typical = self.typical();
        let slowest = Some(self.slowest.id).filter(|&id| with_slowest && id != typical);
        [typical].into_iter().chain(slowest).collect()
    }

    pub fn sample(&self) -> impl ExactSizeIterator<Item = LaunchId> {
        self.sample.iter().map(|(_, pick)| pick.id)
    }
}
