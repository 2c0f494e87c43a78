//! The launches that took longest against their own superkernel's median.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use skprof_formats::data::{DeviceTime, RecordingHeader, SuperkernelKey};

use super::Tally;
use super::cause::{Cause, Parts};
use crate::measure::packed::Unpacker;
use crate::measure::{Distribution, Launch, LaunchId};

/// A launch that took longer than is usual for its superkernel on its rank.
#[derive(Clone, Debug)]
pub struct Slow {
    /// Its id.
    pub id: LaunchId,
    /// Its superkernel.
    pub key: SuperkernelKey,
    /// Its step.
    pub step: u32,
    /// Its start.
    pub start: DeviceTime,
    /// Its end.
    pub end: DeviceTime,
    /// Its time less the median.
    pub excess_ns: f64,
    /// The part of it that grew most.
    pub cause: Option<Cause>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    duration_ns: u64,
    start: Reverse<DeviceTime>,
    step: u32,
    parts: Parts,
}

/// The longest launches of one superkernel. Its median is known only at the end.
#[derive(Default)]
pub struct Longest(BinaryHeap<Reverse<Candidate>>);

impl Longest {
    #[inline]
    pub fn offer(&mut self, launch: &Launch<'_>, keep: usize, unpacker: &mut Unpacker) {
        let duration_ns = launch.duration_ns();
        let mut parts = Parts::default();
        if self.0.len() >= keep {
            if self.0.peek().is_none_or(|Reverse(least)| least.duration_ns >= duration_ns) {
                return;
            }
            parts = self.0.pop().map(|Reverse(least)| least.parts).unwrap_or_default();
        }
        parts.refill(&unpacker.fill(launch));
        let start = Reverse(launch.start);
        self.0.push(Reverse(Candidate { duration_ns, start, step: launch.step_or_zero(), parts }));
    }
}

/// A superkernel's longest launches, and what they are set against.
#[derive(Clone, Copy)]
pub(super) struct Contender<'a> {
    pub key: SuperkernelKey,
    pub usual: &'a Tally,
    /// No shorter launch can be called slow.
    pub least_ns: f64,
    /// The times of the launches that are wanted.
    pub times: &'a Distribution,
    pub longest: &'a Longest,
}

struct Excess<'a> {
    ns: f64,
    launch: &'a Candidate,
    of: Contender<'a>,
}

/// The `keep` slowest launches of all superkernels, the slowest first.
pub(super) fn rank<'a>(
    recording: &RecordingHeader,
    contenders: impl Iterator<Item = Contender<'a>>,
    keep: usize,
) -> Vec<Slow> {
    let mut all = Vec::new();
    for contender in contenders {
        let median_ns = contender.usual.time.median();
        let longest = contender.longest.0.iter().map(|Reverse(launch)| launch);
        for launch in longest.filter(|launch| launch.duration_ns as f64 >= contender.least_ns) {
            all.push(Excess { ns: launch.duration_ns as f64 - median_ns, launch, of: contender });
        }
    }
    all.sort_unstable_by(|a, b| {
        b.ns.total_cmp(&a.ns).then_with(|| (b.launch, b.of.key).cmp(&(a.launch, a.of.key)))
    });
    all.iter().take(keep).map(|excess| explain(recording, excess)).collect()
}

fn explain(recording: &RecordingHeader, excess: &Excess<'_>) -> Slow {
    let Excess { launch, of: Contender { key, usual, .. }, .. } = *excess;
    let Reverse(start) = launch.start;
    Slow {
        id: LaunchId::at(recording, key.sk_id, start),
        key,
        step: launch.step,
        start,
        end: start + launch.duration_ns,
        excess_ns: excess.ns,
        cause: launch.parts.cause(usual, excess.ns),
    }
}
