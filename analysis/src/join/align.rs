//! Puts the profiler's rows on a recording's counter, by the superkernels that both have.
//!
//! The profiler's clock has another origin and a slightly other rate, and either may have begun
//! first. So one row is paired with each launch of its superkernel in turn, and the pairing wins
//! after which most other rows fall on their own launches too.
//!
//! ```text
//! launches   [1] [2]   [1] [2]        [1] [2]  [1] [2]
//! rows                 [1] [2]        [1] [2]              a step earlier, the pause would not fit
//! ```

use rustc_hash::FxHashMap;
use skprof_formats::data::{DeviceTime, ScopeId, Span};

/// A row's middle lies this near to that of its launch.
const REACH_NS: f64 = 5_000.0;
/// The two clocks' rates differ by less than this.
const MOST_DRIFT: f64 = 2e-4;
/// Each pair may move the offset by this much more, so that a seed's own error wears off.
const SETTLING_NS: f64 = 20.0;
/// All seeds are tried on a few rows on each side, and the best on many.
const FIRST_TRIAL_ROWS: usize = 16;
const SECOND_TRIAL_ROWS: usize = 4096;
const SECOND_TRIAL_SEEDS: usize = 64;

/// One launch of a superkernel, or one row of it.
#[derive(Clone, Copy)]
pub struct Occurrence {
    pub id: ScopeId,
    pub span: Span,
}

impl Occurrence {
    fn middle_ns(&self) -> i128 {
        (i128::from(self.span.start.ns()) + i128::from(self.span.end.ns())) / 2
    }
}

/// A row and its launch, by their positions.
#[derive(Clone, Copy)]
pub struct Pair {
    pub row: usize,
    pub launch: usize,
    /// What to add to the profiler's times near it.
    offset_ns: i128,
}

/// The pairs of one alignment, in order of row. There is one at least.
pub struct Alignment {
    pub pairs: Vec<Pair>,
    /// The start of each pair's row.
    starts: Vec<DeviceTime>,
}

impl Alignment {
    /// Both lists are in order of start. `openers` are the launches that open a window.
    pub fn find(rows: &[Occurrence], launches: &[Occurrence], openers: &[usize]) -> Option<Self> {
        let aligner = Aligner::new(rows, launches);
        let best = |seeds: Vec<(usize, usize)>, most_rows, kept| {
            let judged = seeds.into_iter().map(|seed| (aligner.walk(seed, most_rows).merit, seed));
            let mut judged: Vec<_> = judged.collect();
            judged.sort_by(|a, b| b.0.total_cmp(&a.0));
            Vec::from_iter(judged.into_iter().take(kept).map(|(_, seed)| seed))
        };
        let seeds = best(aligner.seeds(openers), FIRST_TRIAL_ROWS, SECOND_TRIAL_SEEDS);
        let seed = best(seeds, SECOND_TRIAL_ROWS, 1).pop()?;
        let mut pairs = aligner.walk(seed, usize::MAX).pairs;
        pairs.sort_by_key(|pair| pair.row);
        let starts = pairs.iter().map(|pair| rows[pair.row].span.start).collect();
        Some(Self { pairs, starts })
    }

    /// One of the profiler's spans, on the recording's counter.
    pub fn place(&self, span: Span) -> Span {
        let before = self.starts.partition_point(|&start| start <= span.start).saturating_sub(1);
        let place = |time: DeviceTime| {
            let ns = i128::from(time.ns()) + self.pairs[before].offset_ns;
            DeviceTime::from_ns(ns.clamp(0, u64::MAX.into()) as u64)
        };
        Span { start: place(span.start), end: place(span.end) }
    }
}

struct Aligner<'a> {
    rows: &'a [Occurrence],
    launches: &'a [Occurrence],
    /// The positions of each superkernel's launches.
    launches_by_id: FxHashMap<ScopeId, Vec<usize>>,
}

#[derive(Default)]
struct Pairing {
    pairs: Vec<Pair>,
    /// Each pair counts for up to 1, by how near it is.
    merit: f64,
}

impl<'a> Aligner<'a> {
    fn new(rows: &'a [Occurrence], launches: &'a [Occurrence]) -> Self {
        let mut launches_by_id = FxHashMap::<_, Vec<_>>::default();
        for (at, launch) in launches.iter().enumerate() {
            launches_by_id.entry(launch.id).or_default().push(at);
        }
        Self { rows, launches, launches_by_id }
    }

    /// Two stretches that overlap both have the start of one of them.
    fn seeds(&self, openers: &[usize]) -> Vec<(usize, usize)> {
        let launches_of = |row: usize| self.launches_by_id.get(&self.rows[row].id);
        let first_rows = (0..self.rows.len()).filter_map(|row| Some((row, launches_of(row)?)));
        let mut seeds = Vec::new();
        // The second stands in if the first is the one that disagrees.
        for (row, launches) in first_rows.take(2) {
            seeds.extend(launches.iter().map(|&launch| (row, launch)));
        }
        for &launch in openers {
            let rows =
                (0..self.rows.len()).filter(|&row| self.rows[row].id == self.launches[launch].id);
            seeds.extend(rows.map(|row| (row, launch)));
        }
        seeds
    }

    /// Pairs up to so many rows on each side of a seed.
    fn walk(&self, (row, launch): (usize, usize), most_rows: usize) -> Pairing {
        let offset_ns = self.launches[launch].middle_ns() - self.rows[row].middle_ns();
        let seed = Pair { row, launch, offset_ns };
        let mut walk = Pairing { pairs: vec![seed], merit: 0.0 };
        self.extend(&mut walk, seed, (row + 1..self.rows.len()).take(most_rows));
        self.extend(&mut walk, seed, (0..row).rev().take(most_rows));
        walk
    }

    fn extend(&self, walk: &mut Pairing, mut last: Pair, rows: impl Iterator<Item = usize>) {
        for row in rows {
            let middle_ns = self.rows[row].middle_ns();
            let Some(launch) = self.nearest(self.rows[row].id, middle_ns + last.offset_ns) else {
                continue;
            };
            let miss_ns = (self.launches[launch].middle_ns() - middle_ns - last.offset_ns) as f64;
            let drift_ns = middle_ns.abs_diff(self.rows[last.row].middle_ns()) as f64 * MOST_DRIFT;
            if miss_ns.abs() <= REACH_NS + drift_ns {
                let most_ns = drift_ns + SETTLING_NS;
                last = Pair {
                    row,
                    launch,
                    offset_ns: last.offset_ns + miss_ns.clamp(-most_ns, most_ns) as i128,
                };
                walk.pairs.push(last);
                walk.merit += (1.0 - miss_ns.abs() / REACH_NS).max(0.0);
            }
        }
    }

    fn nearest(&self, id: ScopeId, middle_ns: i128) -> Option<usize> {
        let launches = self.launches_by_id.get(&id)?;
        let after = launches.partition_point(|&at| self.launches[at].middle_ns() < middle_ns);
        let beside = &launches[after.saturating_sub(1)..launches.len().min(after + 1)];
        beside.iter().copied().min_by_key(|&at| self.launches[at].middle_ns().abs_diff(middle_ns))
    }
}
