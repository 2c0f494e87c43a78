//! A map from one clock to another, fitted to readings of both. It is plain arithmetic, and knows
//! nothing of which clocks they are.
//!
//! ```text
//! to |                 ___o----   o  knots: readings far enough apart to measure a rate
//!    |   x       ___.--           .  a reading too close to a knot; it only checks the error
//!    |    ___o.--                 x  a reading that no drift explains; it only widens the error
//!    |--o-
//!    +------------------------ from
//! ```
//!
//! Before the first knot and after the last, the line goes on at the rate between those two.

/// Bits after the point in a rate. A day of extrapolation rounds by less than a nanosecond.
const FRACTION_BITS: u32 = 48;
const ONE: u64 = 1 << FRACTION_BITS;
/// Two readings measure a rate once they are this many times their errors apart. Closer ones
/// would stretch durations by more than the drift that they correct.
const SPACING: u64 = 10_000;
/// The drift that is assumed, and not corrected, until one is measured: a plain crystal's.
const ASSUMED_DRIFT_PPM: u64 = 100;
/// Clocks that part faster than this were set or reset. NTP slews by 500 at most.
const MAX_DRIFT_PPM: u64 = 1000;

/// One instant on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub from_ns: u64,
    pub to_ns: u64,
    pub error_ns: u64,
}

/// Straight pieces between readings. It never runs backwards, so what nests still nests.
#[derive(Clone, Debug)]
pub struct Line {
    /// Each reading that is used, and the rate after it. Never empty.
    knots: Vec<(Reading, u64)>,
    /// The error between the first and the last knot.
    error_ns: u64,
}

impl Line {
    /// The line through one reading, with `rate` nanoseconds for each one of the first clock.
    pub fn through(reading: Reading, rate: f64) -> Self {
        Self { knots: vec![(reading, (rate * ONE as f64) as u64)], error_ns: reading.error_ns }
    }

    /// The line through the best of `readings`; `None` without any.
    ///
    /// A reading that contradicts the others is not followed, but widens the error bound.
    pub fn fit(mut readings: Vec<Reading>) -> Option<Self> {
        readings.sort_by_key(|reading| reading.from_ns);
        let typical = typical(&readings)?;
        let mut kept: Vec<Reading> = Vec::new();
        for &reading in readings.iter().filter(|reading| agree(&typical, reading)) {
            let follows =
                |knots: &[Reading]| knots.last().is_none_or(|it| measure_rate(it, &reading));
            if follows(&kept) {
                kept.push(reading);
            } else if let Some((last, before)) = kept.split_last_mut()
                // Only a much better reading replaces a knot, or it would creep for ever.
                && reading.error_ns < last.error_ns / 2
                && follows(before)
            {
                *last = reading;
            }
        }
        let mut line = Self::joining(&kept, kept.iter().map(|knot| knot.error_ns).max()?);
        let miss =
            |it: &Reading| line.at(it.from_ns).abs_diff(it.to_ns).saturating_sub(it.error_ns);
        line.error_ns = readings.iter().map(miss).fold(line.error_ns, u64::max);
        Some(line)
    }

    /// The second clock when the first shows `ns`.
    pub fn at(&self, ns: u64) -> u64 {
        let scale = |span: u64, rate: u64| {
            u64::try_from((u128::from(span) * u128::from(rate)) >> FRACTION_BITS)
                .unwrap_or(u64::MAX)
        };
        match self.knots.partition_point(|(knot, _)| knot.from_ns <= ns) {
            0 => {
                let (first, _) = self.knots[0];
                first.to_ns.saturating_sub(scale(first.from_ns - ns, self.overall_rate()))
            }
            after => {
                let (knot, rate) = self.knots[after - 1];
                knot.to_ns.saturating_add(scale(ns - knot.from_ns, rate))
            }
        }
    }

    /// The map in the other direction.
    pub fn inverse(&self) -> Self {
        let flip = |it: Reading| Reading { from_ns: it.to_ns, to_ns: it.from_ns, ..it };
        if let [(only, rate)] = self.knots[..] {
            return Self::through(flip(only), ONE as f64 / rate as f64);
        }
        let flipped: Vec<_> = self.knots.iter().map(|&(knot, _)| flip(knot)).collect();
        Self::joining(&flipped, self.error_ns)
    }

    /// How much faster the second clock runs, in parts per million, if that was measured.
    pub fn drift_ppm(&self) -> Option<f64> {
        (self.knots.len() > 1).then(|| (self.overall_rate() as f64 / ONE as f64 - 1.0) * 1e6)
    }

    /// The most that [`Self::at`] is off in a span, if rates are steady between readings.
    pub fn error_ns(&self, (from_ns, to_ns): (u64, u64)) -> u64 {
        let (first, _) = self.knots[0];
        let (last, _) = self.knots[self.knots.len() - 1];
        let beyond = first.from_ns.saturating_sub(from_ns).max(to_ns.saturating_sub(last.from_ns));
        let doubt = match last.from_ns - first.from_ns {
            0 => ASSUMED_DRIFT_PPM as f64 / 1e6,
            span => (first.error_ns as f64 + last.error_ns as f64) / span as f64,
        };
        self.error_ns.saturating_add((beyond as f64 * doubt).ceil() as u64)
    }

    fn joining(knots: &[Reading], error_ns: u64) -> Self {
        let overall = rate(&knots[0], &knots[knots.len() - 1]);
        let rates = knots.windows(2).map(|pair| rate(&pair[0], &pair[1])).chain([overall]);
        Self { knots: knots.iter().copied().zip(rates).collect(), error_ns }
    }

    fn overall_rate(&self) -> u64 {
        self.knots[self.knots.len() - 1].1
    }
}

/// The reading with the median offset, which a few wild ones cannot move.
fn typical(readings: &[Reading]) -> Option<Reading> {
    let mut by_offset = readings.to_vec();
    by_offset.sort_by_key(|it| i128::from(it.to_ns) - i128::from(it.from_ns));
    by_offset.get(readings.len() / 2).copied()
}

/// Whether drift and the readings' own errors can explain the change in offset between them.
fn agree(a: &Reading, b: &Reading) -> bool {
    let offset = |it: &Reading| i128::from(it.to_ns) - i128::from(it.from_ns);
    let drift = u128::from(a.from_ns.abs_diff(b.from_ns)) * u128::from(MAX_DRIFT_PPM) / 1_000_000;
    offset(a).abs_diff(offset(b)) <= drift + u128::from(a.error_ns) + u128::from(b.error_ns)
}

fn measure_rate(earlier: &Reading, later: &Reading) -> bool {
    let errors = earlier.error_ns.saturating_add(later.error_ns).max(1);
    (later.from_ns - earlier.from_ns) / SPACING >= errors && agree(earlier, later)
}

/// Rounded down, so that a piece never overshoots the next knot.
fn rate(earlier: &Reading, later: &Reading) -> u64 {
    let rise = u128::from(later.to_ns - earlier.to_ns) << FRACTION_BITS;
    rise.checked_div(u128::from(later.from_ns - earlier.from_ns)).map_or(ONE, |rate| rate as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn truth(ns: u64) -> u64 {
        7 * SECOND + ns + ns / 25_000
    }

    fn noisy(count: u64, step_ns: u64) -> Vec<Reading> {
        let reading = |n: u64| {
            let from_ns = 100 * SECOND + n * step_ns;
            Reading { from_ns, to_ns: truth(from_ns) + n * 7919 % 4001 - 2000, error_ns: 2000 }
        };
        (0..count).map(reading).collect()
    }

    #[test]
    fn drift_is_measured_and_the_bound_holds_inside_and_outside() {
        let line = Line::fit(noisy(10, SECOND)).unwrap();
        assert!((line.drift_ppm().unwrap() - 40.0).abs() < 0.5);
        for ns in (0..300).map(|n| n * SECOND / 2 + 12_345) {
            assert!(line.at(ns).abs_diff(truth(ns)) <= line.error_ns((ns, ns)), "{ns}");
            assert!(line.inverse().at(line.at(ns)).abs_diff(ns) <= 2, "{ns}");
        }
        assert_eq!(line.error_ns((100 * SECOND, 109 * SECOND)), 2000);
    }

    #[test]
    fn close_readings_do_not_stretch_durations() {
        let line = Line::fit(noisy(10, 100_000)).unwrap();
        assert_eq!(line.drift_ppm(), None);
        assert_eq!(line.at(100 * SECOND + 500_000) - line.at(100 * SECOND), 500_000);
        assert_eq!(line.error_ns((100 * SECOND, 101 * SECOND)), 2000 + 100_000);
    }

    #[test]
    fn a_wild_reading_is_not_followed_but_widens_the_bound() {
        let mut readings = noisy(10, SECOND);
        readings[0].to_ns += SECOND;
        let line = Line::fit(readings).unwrap();
        assert!(line.at(100 * SECOND).abs_diff(truth(100 * SECOND)) < 5000);
        assert!(line.error_ns((101 * SECOND, 102 * SECOND)) > SECOND / 2);
    }

    proptest! {
        #[test]
        fn no_readings_make_it_run_backwards(
            readings in prop::collection::vec((any::<u64>(), any::<u64>(), any::<u64>(), 0..64u32, 0..64u32), 1..8),
            mut times in prop::collection::vec(any::<u64>(), 8),
        ) {
            let readings: Vec<_> = readings.into_iter().map(|(from_ns, offset, error, a, b)| {
                Reading { from_ns, to_ns: from_ns.wrapping_add(offset >> a), error_ns: error >> b }
            }).collect();
            times.extend(readings.iter().flat_map(|it| [it.from_ns.saturating_sub(1), it.from_ns]));
            times.sort();
            let line = Line::fit(readings).unwrap();
            prop_assert!(times.iter().map(|&ns| line.at(ns)).is_sorted());
            prop_assert!(times.iter().map(|&ns| line.inverse().at(ns)).is_sorted());
        }
    }
}
