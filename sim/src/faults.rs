//! Failures and delays of device calls.

use std::time::Duration;

use fastrand::Rng;

/// The calls that can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// `aclrtMalloc`.
    Malloc,
    /// `aclrtSetCurrentContext`.
    Bind,
    /// `aclrtMemset`.
    Memset,
    /// `aclrtMemcpy` to the host.
    Read,
    /// `aclrtMemcpy2d` to the host.
    Read2d,
    /// `aclrtMemcpy` to the device.
    Write,
}

/// What goes wrong. The default is nothing.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// So many of the next calls of a kind fail.
    pub fail_next: Vec<(Call, u32)>,
    /// Of every thousand copies and memsets, so many fail.
    pub fail_per_mille: u32,
    /// Of every thousand copies and memsets, so many take `delay` longer.
    pub delay_per_mille: u32,
    /// See `delay_per_mille`.
    pub delay: Duration,
    /// The driver has no 2D copy.
    pub no_2d: bool,
    /// Chooses which calls fail or are slow.
    pub seed: u64,
}

/// What happens to one call.
pub(crate) struct Outcome {
    pub delay: Duration,
    pub fails: bool,
}

impl Faults {
    /// Decides what happens to the next call.
    pub(crate) fn draw(&mut self, call: Call) -> Outcome {
        let mut outcome = Outcome { delay: Duration::ZERO, fails: false };
        let moves_bytes = !matches!(call, Call::Malloc | Call::Bind);
        if moves_bytes {
            let mut rng = Rng::with_seed(self.seed);
            if rng.u32(..1000) < self.delay_per_mille {
                outcome.delay = self.delay;
            }
            outcome.fails = rng.u32(..1000) < self.fail_per_mille;
            self.seed = rng.get_seed();
        }
        let owed = self.fail_next.iter_mut().find(|(kind, left)| *kind == call && *left > 0);
        if let Some((_, left)) = owed {
            *left -= 1;
            outcome.fails = true;
        }
        outcome
    }
}
