//! Times, in bounded memory.

use serde::{Deserialize, Serialize};

/// Bits of a rounded value that are kept after its leading one. The middle of a bin is then within
/// 1/1024 of everything in it.
const PRECISION_BITS: u32 = 9;

/// A multiset of times. The count, the total and the extremes are always exact. Percentiles are
/// exact up to a number of *different* values, and within 0.1% after that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    /// In ascending order.
    bins: Vec<Bin>,
    count: u64,
    total_ns: u64,
    min_ns: u64,
    max_ns: u64,
    exact_values: u32,
    rounded: bool,
}

/// A value, and how often it occurs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Bin {
    ns: u64,
    count: u64,
}

impl Default for Distribution {
    fn default() -> Self {
        Self::exact_up_to(4096)
    }
}

impl FromIterator<u64> for Distribution {
    fn from_iter<I: IntoIterator<Item = u64>>(times_ns: I) -> Self {
        let mut all = Self::default();
        for ns in times_ns {
            all.add(ns);
        }
        all
    }
}

/// The middle of a time's bin: its leading bits, then a one, then zeros.
fn round(ns: u64) -> u64 {
    match (u64::BITS - ns.leading_zeros()).checked_sub(PRECISION_BITS + 2) {
        Some(half) => (ns >> half | 1) << half,
        None => ns,
    }
}

/// Like `binary_search_by_key`. These lists are visited once a step and so are never in the cache;
/// counting through a short one waits for memory once, and bisecting it several times.
pub(super) fn search<T, K: Ord + Copy>(
    sorted: &[T],
    wanted: K,
    key: impl Fn(&T) -> K,
) -> Result<usize, usize> {
    let at = match sorted.len() {
        ..=96 => sorted.iter().filter(|item| key(item) < wanted).count(),
        _ => sorted.partition_point(|item| key(item) < wanted),
    };
    if sorted.get(at).is_some_and(|item| key(item) == wanted) { Ok(at) } else { Err(at) }
}

impl Distribution {
    /// An empty one that begins to round when it holds more than this many different values.
    pub fn exact_up_to(exact_values: u32) -> Self {
        Self {
            bins: Vec::new(),
            count: 0,
            total_ns: 0,
            min_ns: u64::MAX,
            max_ns: 0,
            exact_values,
            rounded: false,
        }
    }

    /// Adds a time.
    pub fn add(&mut self, ns: u64) {
        self.count += 1;
        self.total_ns = self.total_ns.saturating_add(ns);
        self.min_ns = self.min_ns.min(ns);
        self.max_ns = self.max_ns.max(ns);
        self.insert(ns, 1);
    }

    /// Adds all of another's times.
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.min_ns = self.min_ns.min(other.min_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        if other.rounded && !self.rounded {
            self.start_rounding();
        }
        for bin in &other.bins {
            self.insert(bin.ns, bin.count);
        }
    }

    fn insert(&mut self, ns: u64, count: u64) {
        let ns = if self.rounded { round(ns) } else { ns };
        match search(&self.bins, ns, |bin| bin.ns) {
            Ok(at) => self.bins[at].count += count,
            Err(at) => {
                // Thousands of these are kept, so doubling would waste too much.
                if self.bins.len() == self.bins.capacity() {
                    self.bins.reserve_exact(2 + self.bins.len() / 2);
                }
                self.bins.insert(at, Bin { ns, count });
                if !self.rounded && self.bins.len() > self.exact_values as usize {
                    self.start_rounding();
                }
            }
        }
    }

    fn start_rounding(&mut self) {
        self.rounded = true;
        for bin in &mut self.bins {
            bin.ns = round(bin.ns);
        }
        self.bins.dedup_by(|next, kept| {
            let same = next.ns == kept.ns;
            if same {
                kept.count += next.count;
            }
            same
        });
        self.bins.shrink_to_fit();
    }

    /// How many times it holds.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum.
    pub fn total_ns(&self) -> u64 {
        self.total_ns
    }

    /// The shortest; `None` if it is empty.
    pub fn min_ns(&self) -> Option<u64> {
        (self.count > 0).then_some(self.min_ns)
    }

    /// The longest; `None` if it is empty.
    pub fn max_ns(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max_ns)
    }

    /// Whether percentiles are estimates.
    pub fn is_estimate(&self) -> bool {
        self.rounded
    }

    /// The different values in ascending order, each with its count.
    pub fn values(&self) -> impl Iterator<Item = (u64, u64)> + Clone {
        self.bins.iter().map(|bin| (bin.ns.clamp(self.min_ns, self.max_ns), bin.count))
    }

    /// The value at position (n-1)q, by linear interpolation; `None` if it is empty.
    pub fn quantile(&self, q: f64) -> Option<f64> {
        interpolate(self.values().map(|(ns, count)| (ns as f64, count)), self.count, q)
    }

    /// The median, or 0 if it is empty.
    pub fn median(&self) -> f64 {
        self.quantile(0.5).unwrap_or(0.0)
    }

    /// One of two times at most, which has the same median.
    pub fn middle(&self) -> Self {
        let time_at = |position: u64| {
            let mut seen = 0;
            self.values().find_map(|(ns, count)| {
                seen += count;
                (seen > position).then_some(ns)
            })
        };
        [self.count.saturating_sub(1) / 2, self.count / 2].into_iter().filter_map(time_at).collect()
    }

    /// The median distance from the median, or 0 if it is empty.
    pub fn mad(&self) -> f64 {
        let median = self.median();
        let mut distances: Vec<_> =
            self.values().map(|(ns, count)| ((ns as f64 - median).abs(), count)).collect();
        distances.sort_by(|a, b| a.0.total_cmp(&b.0));
        interpolate(distances.into_iter(), self.count, 0.5).unwrap_or(0.0)
    }
}

fn interpolate(sorted: impl Iterator<Item = (f64, u64)>, count: u64, q: f64) -> Option<f64> {
    let position = count.checked_sub(1)? as f64 * q;
    let mut seen = 0;
    let mut below = None;
    for (value, times) in sorted {
        seen += times;
        if seen > position as u64 {
            let below = *below.get_or_insert(value);
            if seen > position.ceil() as u64 {
                return Some(below + (value - below) * position.fract());
            }
        }
    }
    below
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn percentiles_interpolate() {
        let mut times = Distribution::default();
        assert_eq!((times.quantile(0.5), times.min_ns()), (None, None));
        for ns in [40, 10, 20, 20, 110] {
            times.add(ns);
        }
        assert_eq!(
            [0.0, 0.5, 0.625, 1.0].map(|q| times.quantile(q)),
            [10.0, 20.0, 30.0, 110.0].map(Some)
        );
        assert_eq!((times.mad(), times.total_ns(), times.is_estimate()), (10.0, 200, false));
    }

    proptest! {
        #[test]
        fn estimates_are_within_a_thousandth(
            values in prop::collection::vec((0..1u64 << 20, 0..44u32), 1..300),
            q in 0.0..=1.0f64,
        ) {
            let mut values: Vec<u64> = values.into_iter().map(|(ns, shift)| ns << shift).collect();
            let (mut whole, mut half) = (Distribution::default(), Distribution::exact_up_to(16));
            for (at, &ns) in values.iter().enumerate() {
                if at % 2 == 0 { whole.add(ns) } else { half.add(ns) }
            }
            whole.merge(&half);
            values.sort_unstable();
            let position = (values.len() - 1) as f64 * q;
            let [below, above] = [position.floor(), position.ceil()].map(|at| values[at as usize] as f64);
            let exact = below + (above - below) * position.fract();
            let allowed = if whole.is_estimate() { exact / 1000.0 } else { 0.0 };
            prop_assert!((whole.quantile(q).unwrap() - exact).abs() <= allowed);
            prop_assert_eq!(whole.middle().median(), whole.median());
            prop_assert_eq!(whole.max_ns(), values.last().copied());
        }
    }
}
