//! Points and stretches on a device's clock.

use serde::{Deserialize, Serialize};

/// One instant on three clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The device's counter, as in records.
    pub device_ns: u64,
    /// The host's `CLOCK_MONOTONIC_RAW`, as in host events.
    pub host_ns: u64,
    /// The host's wall clock, since the Unix epoch.
    pub wall_ns: u64,
    /// How far `host_ns` may be from the instant at which the counter was read.
    pub error_ns: u64,
}

/// A stretch of time that was recorded. Launches at its edges may be partial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Its number on this device, from 1.
    pub index: u32,
    /// The earliest start in it, on the device's counter.
    pub from_ns: u64,
    /// The latest end in it; `None` while it is open, or if the process died in it.
    pub to_ns: Option<u64>,
    /// Its records, once it is closed.
    pub records: u64,
}
