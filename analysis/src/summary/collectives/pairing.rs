//! Which parts of two ranks belong to one occurrence of a collective.
//!
//! No rank leaves a collective before the last has arrived, so the parts of one end together.
//!
//! ```text
//! ours     [1]        [2]        lost       [4]
//! theirs    [1]       lost        [3]        [4]       2 and 3 are nearest, and a step apart
//! ```
//!
//! Step numbers are no guide once a rank has lost records, since it counts only what it kept.

use super::arrivals::Arrival;

/// How far two ranks' recordings can be trusted.
#[derive(Clone, Copy)]
pub struct Trust {
    /// The most that their clocks are apart.
    pub error_ns: u64,
    /// Parts that end closer together than this cannot be of different occurrences.
    pub reach_ns: u64,
    /// Neither has lost anything.
    pub is_lossless: bool,
}

/// For each of our arrivals, the position of the other rank's part in it.
pub fn pair(ours: &[Arrival], theirs: &[Arrival], trust: Trust) -> Vec<Option<usize>> {
    let reach_ns = trust.reach_ns.min(spacing_ns(ours).min(spacing_ns(theirs)) / 4);
    let partner = |(at, own): (usize, &Arrival)| {
        let other_at = nearest(theirs, own);
        let other = &theirs[other_at];
        let last_start_ns = own.start_ns.max(other.start_ns);
        let first_end_ns = own.end_ns.min(other.end_ns);
        let meet = last_start_ns <= first_end_ns.saturating_add(trust.error_ns);
        let end_together = own.end_ns.abs_diff(other.end_ns) < reach_ns;
        (nearest(ours, other) == at && (meet || end_together)).then_some(other_at)
    };
    let mut pairs: Vec<_> = ours.iter().enumerate().map(partner).collect();
    if trust.is_lossless {
        // If none pair, the clocks are further off than they claim, and the order is the guide.
        if pairs.iter().all(Option::is_none) && ours.len() == theirs.len() {
            return (0..ours.len()).map(Some).collect();
        }
        extend_by_steps(ours, theirs, &mut pairs);
    }
    pairs
}

/// The shortest time from one occurrence to the next.
fn spacing_ns(arrivals: &[Arrival]) -> u64 {
    let spacings = arrivals.windows(2).map(|pair| pair[1].end_ns.abs_diff(pair[0].end_ns));
    spacings.min().unwrap_or(u64::MAX)
}

/// The position of the one of some `arrivals` that ends nearest to `wanted`.
fn nearest(arrivals: &[Arrival], wanted: &Arrival) -> usize {
    let after = arrivals.partition_point(|it| it.end_ns < wanted.end_ns).min(arrivals.len() - 1);
    let before = after.saturating_sub(1);
    let distance_ns = |at: usize| arrivals[at].end_ns.abs_diff(wanted.end_ns);
    if distance_ns(before) < distance_ns(after) { before } else { after }
}

/// Pairs the arrivals that lie as many steps from a pair on both ranks, however far apart in time.
fn extend_by_steps(ours: &[Arrival], theirs: &[Arrival], pairs: &mut [Option<usize>]) {
    let mut taken = vec![false; theirs.len()];
    for &at in pairs.iter().flatten() {
        taken[at] = true;
    }
    let steps = |from: &Arrival, to: &Arrival| {
        (from.window == to.window).then(|| from.step.abs_diff(to.step))
    };
    let forwards = (1..ours.len()).map(|at| (at - 1, at, 1));
    let backwards = (1..ours.len()).rev().map(|at| (at, at - 1, -1));
    for (known, next, direction) in forwards.chain(backwards) {
        if let (Some(other), None) = (pairs[known], pairs[next])
            && let Some(beside) = other.checked_add_signed(direction)
            && taken.get(beside) == Some(&false)
            && let Some(apart) = steps(&ours[known], &ours[next])
            && steps(&theirs[other], &theirs[beside]) == Some(apart)
        {
            pairs[next] = Some(beside);
            taken[beside] = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pairs arrivals that start at these times, last 20 ns, and count their own steps.
    fn paired(ours: &[u64], theirs: &[u64], is_lossless: bool) -> Vec<Option<usize>> {
        let arrival = |(step, &start_ns): (u32, &u64)| Arrival {
            start_ns,
            end_ns: start_ns + 20,
            step,
            ..Arrival::default()
        };
        let [ours, theirs] = [ours, theirs].map(|it| Vec::from_iter((1..).zip(it).map(arrival)));
        pair(&ours, &theirs, Trust { error_ns: 0, reach_ns: 300, is_lossless })
    }

    #[test]
    fn parts_are_paired_by_time_when_windows_differ() {
        assert_eq!(paired(&[0, 100, 200], &[110, 210, 310], true), [None, Some(0), Some(1)]);
    }

    #[test]
    fn an_arrival_that_is_later_than_a_step_counts_if_nothing_is_lost() {
        let pairs = paired(&[0, 100, 200, 550, 650], &[10, 110, 210, 310, 410], true);
        assert_eq!(pairs, [0, 1, 2, 3, 4].map(Some));
    }

    #[test]
    fn the_loss_of_different_steps_is_no_lag() {
        // The parts need not even overlap.
        let pairs = paired(&[0, 1000, 3000, 4000], &[30, 2030, 3030, 4030], false);
        assert_eq!(pairs, [Some(0), None, Some(2), Some(3)]);
        assert_eq!(paired(&[0, 10_000], &[1030, 11_030], false), [None, None]);
    }
}
