//! The host works between steps, so a long pause hints at where one begins.

/// A pause stands out when it is more than this many times another.
const LONGER_PAUSE: u64 = 2;

/// Whether one pause is so much longer than another that chance does not explain it.
pub fn stands_out(pause_ns: u64, other_ns: u64) -> bool {
    pause_ns > other_ns.saturating_mul(LONGER_PAUSE)
}
