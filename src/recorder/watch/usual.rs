//! Judges a step against its model's recent ones.

const RECENT_STEPS: usize = 32;
/// No step is judged against fewer.
const FEWEST_STEPS: usize = 8;

/// The times of a model's latest steps.
#[derive(Default)]
pub struct RecentSteps {
    times_ns: [u64; RECENT_STEPS],
    /// All that there have been.
    count: usize,
}

impl RecentSteps {
    pub fn add(&mut self, time_ns: u64) {
        self.times_ns[self.count % RECENT_STEPS] = time_ns;
        self.count += 1;
    }

    /// The median, if a step of this time is slow.
    ///
    /// It must take over 1.5 times the median, and over 1.25 times what seven in eight stay
    /// within. The second keeps a model quiet whose steps vary widely, or have become longer.
    pub fn usual_if_slow(&self, time_ns: u64) -> Option<u64> {
        let known = self.count.min(RECENT_STEPS);
        let is_far_below = |usual_ns: u64| usual_ns.saturating_add(usual_ns / 2) < time_ns;
        // Counting answers for nearly every step, and spares the sort.
        let far_below = self.times_ns[..known].iter().filter(|&&ns| is_far_below(ns)).count();
        if known < FEWEST_STEPS || far_below <= known / 2 {
            return None;
        }
        let mut sorted_ns = self.times_ns;
        sorted_ns[..known].sort_unstable();
        let high_ns = sorted_ns[(known - 1) * 7 / 8];
        (high_ns.saturating_add(high_ns / 4) < time_ns).then_some(sorted_ns[known / 2])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(times_ns: impl IntoIterator<Item = u64>) -> RecentSteps {
        let mut recent = RecentSteps::default();
        for time_ns in times_ns {
            recent.add(time_ns);
        }
        recent
    }

    #[test]
    fn a_step_is_slow_from_one_and_a_half_times_the_median_of_eight_or_more() {
        assert_eq!(after([100; 7]).usual_if_slow(1000), None);
        assert_eq!([150, 151].map(|ns| after([100; 8]).usual_if_slow(ns)), [None, Some(100)]);
    }

    #[test]
    fn what_happens_often_is_not_slow() {
        let one_in_four_is_long = after((0..32).map(|step| if step % 4 == 0 { 200 } else { 100 }));
        assert_eq!([250, 251].map(|ns| one_in_four_is_long.usual_if_slow(ns)), [None, Some(100)]);
        let after_a_rise = |steps| after([100; 32].into_iter().chain(vec![300; steps]));
        assert_eq!([4, 5].map(|steps| after_a_rise(steps).usual_if_slow(300)), [Some(100), None]);
    }
}
