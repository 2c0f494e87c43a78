//! Ties two ranks' counters together by instants that they share.
//!
//! All ranks leave a collective together, so the time from one collective's end to the next is the
//! same on all of them, whatever their counters read. And it differs from step to step. So the
//! right shift of one rank's beats against another's is that which makes the intervals agree.
//!
//! ```text
//! reference   |--500--|--512--|--803--|--497--|
//! other               |--512--|-------1300----|--505--|      it began a step later, and lost one
//! ```
//!
//! Step numbers are no guide once a rank has lost steps. They decide only when intervals do not.

use skprof_formats::data::DeviceTime;

use crate::explain::median;

/// A rank keeps this many beats: an hour of steps of 50 ms. Later times are placed from the last.
const MOST_BEATS: usize = 1 << 16;
/// Shifts are tried that pair one of the first few beats of a rank with any early one of the other.
const SEED_BEATS: usize = 4;
const EARLY_BEATS: usize = 2048;
const EARLY_BEATS_OF_NARROW_SEARCH: usize = 16;
/// All shifts get a glance at so many beats on each side of their pair. The best are judged by more.
const GLANCED_BEATS: usize = 2;
const JUDGED_SEEDS: usize = 64;
const JUDGED_BEATS: usize = 24;
/// Intervals that differ by this little, and by the counters' drift, agree as well as they can.
const RESOLUTION_NS: f64 = 200.0;
const MOST_DRIFT: f64 = 1e-4;
/// Ends of collectives that agree this well need no other evidence.
const CLOSE_NS: f64 = 2_000.0;
/// So few cannot show a rhythm. Real ones of two ranks have been seen to differ by 5 us.
const FEW_BEATS: usize = 8;
const CLOSE_WITH_FEW_BEATS_NS: f64 = 10_000.0;
/// A stall that two ranks share is so many times what their intervals differ by.
const STALL_FACTOR: f64 = 30.0;
/// Evidence is the logarithm of odds. A beat that finds no partner counts this much against a shift.
const UNPAIRED_EVIDENCE: f64 = -0.5;
/// It takes this much to overrule the step numbers.
const CLEAR_EVIDENCE: f64 = 3.0;
/// One guess needs less proof than the best of thousands.
const PROOF_OF_A_GUESS: Proof = Proof { intervals: 4, factor: 4.0 };
const PROOF_OF_A_SEARCH: Proof = Proof { intervals: 8, factor: 6.0 };

/// Ranks share their jitter if so many intervals differ so many times less between them than
/// between steps.
#[derive(Clone, Copy)]
struct Proof {
    intervals: usize,
    factor: f64,
}

/// An instant that all ranks share, on one rank's counter.
#[derive(Clone, Copy, Debug)]
pub struct Beat {
    pub time: DeviceTime,
    pub step: u32,
}

/// One rank's beats, in order.
#[derive(Clone, Default)]
pub struct Beats(Vec<Beat>);

impl Beats {
    /// Adds a beat, unless it is out of order.
    pub fn add(&mut self, beat: Beat) {
        if self.0.len() < MOST_BEATS && self.0.last().is_none_or(|last| last.time < beat.time) {
            self.0.push(beat);
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn times(&self) -> impl Iterator<Item = DeviceTime> {
        self.0.iter().map(|beat| beat.time)
    }

    fn ns(&self, at: usize) -> i128 {
        self.0[at].time.ns().into()
    }

    fn nearest(&self, ns: i128) -> usize {
        let after = self.0.partition_point(|beat| i128::from(beat.time.ns()) < ns);
        let candidates = [after.saturating_sub(1), after.min(self.len() - 1)];
        candidates.into_iter().min_by_key(|&at| self.ns(at).abs_diff(ns)).unwrap_or(0)
    }

    fn usual_interval_ns(&self) -> f64 {
        const BEATS: usize = 128;
        let early = &self.0[..self.len().min(BEATS)];
        let intervals_ns = early.windows(2).map(|pair| (pair[1].time - pair[0].time) as f64);
        median(&mut Vec::from_iter(intervals_ns)).unwrap_or(0.0)
    }
}

/// Pairs of beats: one rank's, and the reference's.
#[derive(Clone)]
pub struct Ties {
    /// In order.
    pairs: Vec<(DeviceTime, DeviceTime)>,
    /// How far two ranks' beats usually lie apart at most.
    pub error_ns: u64,
}

impl Ties {
    /// Those of the reference.
    pub fn to_itself(beats: &Beats) -> Self {
        let first = beats.times().next().unwrap_or_default();
        Self { pairs: vec![(first, first)], error_ns: 0 }
    }

    /// A time on the reference's counter, counted from the tie before it. So drift does not add up.
    pub fn place(&self, time: DeviceTime) -> u64 {
        let before = self.pairs.partition_point(|&(own, _)| own <= time).saturating_sub(1);
        let (own, reference) = self.pairs[before];
        reference.saturating_add(time.since(own)).saturating_sub(own.since(time)).ns()
    }
}

/// How two ranks are tied.
#[derive(Clone, Copy)]
pub struct Search {
    /// The beats are ends of collectives. Ends of steps may agree for no reason but a common pace.
    pub are_collectives: bool,
    /// The ranks may be thousands of steps apart.
    pub is_wide: bool,
}

/// Ties a rank to the reference; `None` if nothing shows that the two keep in step.
pub fn tie(own: &Beats, reference: &Beats, search: Search) -> Option<Ties> {
    let ranks = Ranks { own, reference, interval_ns: reference.usual_interval_ns().max(1.0) };
    let by_numbers = ranks.seed_by_step_numbers()?;
    let glance = ranks.walk(by_numbers, JUDGED_BEATS);
    let seed = if glance.shares_jitter(PROOF_OF_A_GUESS) {
        by_numbers
    } else {
        let overrules = |best: &BeatPairing| {
            let is_clearly_better = best.evidence >= glance.evidence.max(0.0) + CLEAR_EVIDENCE;
            let is_proven = best.shares_jitter(PROOF_OF_A_SEARCH) || best.shares_stall();
            is_clearly_better && is_proven
        };
        // Where every beat falls on its like, no other shift can fit better.
        let whole = ranks.walk(by_numbers, usize::MAX);
        let is_flawless =
            whole.unpaired == 0 && whole.misses_ns.iter().all(|&ns| ns <= RESOLUTION_NS);
        let best = if is_flawless { None } else { ranks.best_walk(search) };
        match best.filter(overrules) {
            Some(best) => best.seed(),
            None if search.are_collectives && ranks.is_close(&glance) => by_numbers,
            None if whole.shares_stall() => by_numbers,
            None => return None,
        }
    };

    let BeatPairing { mut pairs, mut misses_ns, .. } = ranks.walk(seed, usize::MAX);
    pairs.sort_unstable();
    Some(Ties {
        pairs: pairs.iter().map(|&(at, other)| (own.0[at].time, reference.0[other].time)).collect(),
        error_ns: (2.0 * median(&mut misses_ns).unwrap_or(0.0)) as u64,
    })
}

/// The positions of a beat of ours, and of the reference's beat that is taken to be the same.
type Seed = (usize, usize);

struct Ranks<'a> {
    own: &'a Beats,
    reference: &'a Beats,
    interval_ns: f64,
}

#[derive(Default)]
struct BeatPairing {
    pairs: Vec<Seed>,
    /// By how much each pair's intervals differ.
    misses_ns: Vec<f64>,
    /// By how much they would under any other shift.
    surprises_ns: Vec<f64>,
    unpaired: usize,
    evidence: f64,
}

impl BeatPairing {
    fn seed(&self) -> Seed {
        self.pairs[0]
    }

    /// It is endless if most beats are unpaired.
    fn usual_miss_ns(&self) -> f64 {
        let mut misses_ns = [self.misses_ns.clone(), vec![f64::INFINITY; self.unpaired]].concat();
        median(&mut misses_ns).unwrap_or(0.0)
    }

    /// Whether both ranks have an interval that is far off the usual, and by the same amount.
    fn shares_stall(&self) -> bool {
        let noise_ns = self.usual_miss_ns() + RESOLUTION_NS;
        let mut intervals = self.misses_ns.iter().zip(&self.surprises_ns);
        intervals
            .any(|(&miss_ns, &surprise_ns)| surprise_ns >= STALL_FACTOR * noise_ns.max(miss_ns))
    }

    fn shares_jitter(&self, proof: Proof) -> bool {
        let [miss_ns, surprise_ns] =
            [&self.misses_ns, &self.surprises_ns].map(|it| median(&mut it.clone()).unwrap_or(0.0));
        self.misses_ns.len() >= proof.intervals
            && (miss_ns + RESOLUTION_NS) * proof.factor <= surprise_ns
    }
}

impl Ranks<'_> {
    fn seed_by_step_numbers(&self) -> Option<Seed> {
        let first = self.own.0.first()?;
        let same_step = self.reference.0.iter().position(|beat| beat.step == first.step);
        same_step.or((!self.reference.is_empty()).then_some(0)).map(|other| (0, other))
    }

    fn best_walk(&self, search: Search) -> Option<BeatPairing> {
        let early = if search.is_wide { EARLY_BEATS } else { EARLY_BEATS_OF_NARROW_SEARCH };
        let mut glances = Vec::new();
        // The smallest shifts come first, and so are judged if a glance tells nothing.
        for far in 0..early {
            for near in 0..SEED_BEATS.min(far + 1) {
                let seeds = [(near, far), (far, near)].into_iter();
                let seeds = seeds
                    .filter(|&(at, other)| at < self.own.len() && other < self.reference.len());
                glances.extend(seeds.map(|seed| (self.walk(seed, GLANCED_BEATS).evidence, seed)));
            }
        }
        glances.sort_by(|a, b| b.0.total_cmp(&a.0));
        let walks =
            glances.iter().take(JUDGED_SEEDS).map(|&(_, seed)| self.walk(seed, JUDGED_BEATS));
        walks.reduce(|best, next| if next.evidence > best.evidence { next } else { best })
    }

    /// Whether ends of collectives agree so well that no other evidence is needed.
    fn is_close(&self, walk: &BeatPairing) -> bool {
        let is_short = self.own.len().min(self.reference.len()) <= FEW_BEATS;
        let close_ns = if is_short { CLOSE_WITH_FEW_BEATS_NS } else { CLOSE_NS };
        walk.usual_miss_ns() <= close_ns + self.interval_ns * MOST_DRIFT
    }

    /// Pairs up to so many beats on each side of a seed, each by its interval from the last pair.
    fn walk(&self, seed: Seed, most: usize) -> BeatPairing {
        let mut walk = BeatPairing { pairs: vec![seed], ..BeatPairing::default() };
        self.extend(&mut walk, seed, (seed.0 + 1..self.own.len()).take(most));
        self.extend(&mut walk, seed, (0..seed.0).rev().take(most));
        walk
    }

    fn extend(
        &self,
        walk: &mut BeatPairing,
        mut last: Seed,
        positions: impl Iterator<Item = usize>,
    ) {
        let reach_ns = self.interval_ns / 4.0;
        let known = self.reference.ns(0)..=self.reference.ns(self.reference.len() - 1);
        for at in positions {
            let interval_ns = self.own.ns(at) - self.own.ns(last.0);
            let expected_ns = self.reference.ns(last.1) + interval_ns;
            let other = self.reference.nearest(expected_ns);
            let miss_ns = self.reference.ns(other).abs_diff(expected_ns) as f64;
            if miss_ns < reach_ns && other != last.1 {
                // An interval that skips beats on both ranks spans a stall under a wrong shift too.
                let skips = [at.abs_diff(last.0), other.abs_diff(last.1)].map(|apart| apart > 1);
                let is_direct = skips != [true, true];
                let surprise_ns = self.surprise_ns(interval_ns);
                let odds = (surprise_ns + RESOLUTION_NS) / (miss_ns + RESOLUTION_NS);
                walk.evidence += if is_direct { odds.ln() } else { odds.ln().min(0.0) };
                walk.misses_ns.push(miss_ns);
                walk.surprises_ns.push(if is_direct { surprise_ns } else { 0.0 });
                last = (at, other);
                walk.pairs.push(last);
            } else if known.contains(&expected_ns) {
                walk.evidence += UNPAIRED_EVIDENCE;
                walk.unpaired += 1;
            } else {
                return;
            }
        }
    }

    /// How far an interval is from a whole number of usual ones, which any shift would match.
    fn surprise_ns(&self, interval_ns: i128) -> f64 {
        let interval_ns = interval_ns.unsigned_abs() as f64;
        let steps = (interval_ns / self.interval_ns).round().max(1.0);
        (interval_ns - steps * self.interval_ns).abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEARCH: Search = Search { are_collectives: true, is_wide: true };

    /// The beats that a rank kept, on a counter of its own which runs 50 ppm fast.
    fn kept(times_ns: &[u64], zero_ns: u64, lost: &[usize]) -> Beats {
        let mut beats = Beats::default();
        let kept = times_ns.iter().enumerate().filter(|(at, _)| !lost.contains(at));
        for (step, (_, ns)) in (1..).zip(kept) {
            beats.add(Beat { time: DeviceTime::from_ns(zero_ns + ns + ns / 20_000), step });
        }
        beats
    }

    fn times_ns(intervals_ns: impl Iterator<Item = u64>) -> Vec<u64> {
        let add = |now_ns: &mut u64, ns| {
            *now_ns += ns;
            Some(*now_ns)
        };
        intervals_ns.scan(0, add).collect()
    }

    /// The most that a beat is placed away from the reference's.
    fn worst_miss_ns(times_ns: &[u64], lost: [&[usize]; 2]) -> u64 {
        let ties =
            tie(&kept(times_ns, 7_000_000_000, lost[0]), &kept(times_ns, 0, lost[1]), SEARCH);
        let ties = ties.unwrap();
        let [own, reference] = [7_000_000_000, 0].map(|zero_ns| kept(times_ns, zero_ns, &[]));
        let misses = own.times().zip(reference.times());
        misses.map(|(own, it)| ties.place(own).abs_diff(it.ns())).max().unwrap()
    }

    #[test]
    fn jitter_tells_the_shift_when_ranks_lost_different_steps() {
        let mut rng = fastrand::Rng::with_seed(1);
        let times_ns = times_ns((0..60).map(|_| rng.u64(490_000..510_000)));
        assert_eq!(worst_miss_ns(&times_ns, [&[0, 1, 2, 20, 21], &[5, 30, 59]]), 0);
        assert_eq!(worst_miss_ns(&times_ns, [&[9], &[0, 1, 2, 3, 4, 5, 6]]), 0);
    }

    #[test]
    fn one_stall_tells_it_when_nothing_jitters() {
        let times_ns = times_ns((0..12).map(|at| if at == 7 { 800_000 } else { 500_000 }));
        assert_eq!(worst_miss_ns(&times_ns, [&[0, 3], &[5]]), 0);
    }

    #[test]
    fn step_numbers_decide_when_intervals_cannot() {
        let times_ns = times_ns((0..12).map(|_| 500_000));
        assert_eq!(worst_miss_ns(&times_ns, [&[11], &[]]), 0);
        let of_steps = Search { are_collectives: false, ..SEARCH };
        assert!(tie(&kept(&times_ns, 9, &[]), &kept(&times_ns, 0, &[]), of_steps).is_none());
    }

    #[test]
    fn ranks_that_jitter_apart_are_not_tied() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut beats = || kept(&times_ns((0..200).map(|_| rng.u64(490_000..510_000))), 0, &[]);
        for _ in 0..20 {
            assert!(tie(&beats(), &beats(), SEARCH).is_none());
        }
    }
}
