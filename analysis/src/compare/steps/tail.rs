//! Whether slow steps became more common, which a median does not show.

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use crate::measure::Distribution;

/// A step is slow if it takes this much longer than nine in ten of the base's steps do.
const SLOW_FACTOR: f64 = 1.1;
/// How often like runs may differ so much in their numbers of slow steps.
const RISK: f64 = 0.01;

/// Whether over a tenth of the new steps are slow, and so many that it is no chance: Fisher's test.
pub fn has_more_slow_steps(base: &Distribution, new: &Distribution) -> bool {
    let Some((base_p90_ns, new_p90_ns)) = base.quantile(0.9).zip(new.quantile(0.9)) else {
        return false;
    };
    let slow_ns = base_p90_ns * SLOW_FACTOR;
    let slow_steps = |times: &Distribution| -> u64 {
        times.values().filter(|&(ns, _)| ns as f64 > slow_ns).map(|(_, count)| count).sum()
    };
    let [base_slow, new_slow] = [base, new].map(slow_steps);
    let draw = Hypergeometric::new(base.count() + new.count(), base_slow + new_slow, new.count());
    new_p90_ns > slow_ns && new_slow > 0 && draw.is_ok_and(|draw| draw.sf(new_slow - 1) <= RISK)
}
