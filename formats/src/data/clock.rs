//! Points and stretches on a device's clock.

use serde::{Deserialize, Serialize};

use super::{DeviceTime, HostTime, WallTime};

/// One instant on three clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The device's counter, as in records.
    #[serde(rename = "device_ns")]
    pub device: DeviceTime,
    /// The host's `CLOCK_MONOTONIC_RAW`, as in host events.
    #[serde(rename = "host_ns")]
    pub host: HostTime,
    /// The host's wall clock, since the Unix epoch.
    #[serde(rename = "wall_ns")]
    pub wall: WallTime,
    /// How far `host` may be from the instant at which the counter was read.
    pub error_ns: u64,
}

/// A stretch of time that was recorded. Launches at its edges may be partial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    /// Its number, from 1. Numbers rise and may skip, since a trigger has the same on every rank.
    pub index: u32,
    /// The earliest start in it.
    #[serde(rename = "from_ns")]
    pub from: DeviceTime,
    /// The latest end in it; `None` while it is open, or if the process died in it.
    #[serde(rename = "to_ns")]
    pub to: Option<DeviceTime>,
    /// Its records, once it is closed.
    pub records: u64,
}
