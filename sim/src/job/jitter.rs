//! How much times vary.
//!
//! Two real launches of six unfused kernels differed by 0.1 to 9%, and real steps had a median of
//! 50.7 ms and a maximum 35% above it.

use fastrand::Rng;

/// A bell around 1, with a rare heavy tail on the slow side.
#[derive(Clone, Copy)]
pub struct Jitter {
    deviation: f64,
    /// One draw in so many gets the tail on top.
    tail_one_in: u32,
    /// The most that the tail adds.
    tail_limit: f64,
}

/// All blocks of a kernel together, from launch to launch.
pub const KERNEL: Jitter = Jitter { deviation: 0.03, tail_one_in: 30, tail_limit: 0.35 };
/// One block against the others.
pub const BLOCK: Jitter = Jitter { deviation: 0.015, tail_one_in: 300, tail_limit: 0.2 };
/// The time between two tasks, or two steps.
pub const GAP: Jitter = Jitter { deviation: 0.1, tail_one_in: 20, tail_limit: 0.5 };

impl Jitter {
    /// What a time is multiplied by.
    pub fn factor(self, rng: &mut Rng) -> f64 {
        let factor = 1.0 + self.deviation * bell(rng);
        if rng.u32(..self.tail_one_in) > 0 {
            return factor;
        }
        // Pareto with index 2: a quarter of the tail is over twice its least.
        let pareto = 1.0 / (1.0 - rng.f64()).sqrt();
        factor + (2.0 * self.deviation * pareto).min(self.tail_limit)
    }

    pub fn apply(self, time_ns: u64, rng: &mut Rng) -> u64 {
        scaled(time_ns, self.factor(rng))
    }
}

/// Nearly the standard normal distribution: the sum of four even draws, which ends at 3.5.
fn bell(rng: &mut Rng) -> f64 {
    let bits = rng.u64(..);
    let sum: f64 = (0..4).map(|part| f64::from((bits >> (16 * part)) as u16)).sum();
    (sum / f64::from(u16::MAX) - 2.0) * 3f64.sqrt()
}

/// An even draw within `spread` of 1.
pub fn within(spread: f64, rng: &mut Rng) -> f64 {
    1.0 + spread * (2.0 * rng.f64() - 1.0)
}

pub fn scaled(time_ns: u64, factor: f64) -> u64 {
    (time_ns as f64 * factor) as u64
}
