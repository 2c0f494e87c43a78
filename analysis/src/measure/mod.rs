//! From the records of one recording to its launches, and their statistics.

mod anatomy;
mod distribution;
mod envelope;
mod filter;
mod folder;
mod launch;
pub mod launch_id;
mod launches;
pub mod naming;
pub mod overlap;
pub mod profile;
#[cfg(test)]
pub mod simulated;
mod source;
mod tasks;

pub use distribution::Distribution;
pub use filter::Filter;
pub use launch::{FlawCounts, KINDS, Launch, NodeSpan, other_kind};
pub use launch_id::LaunchId;
pub use launches::{Launches, full_slots};
pub use naming::{Family, ends, is_collective, operator, short_superkernel};
pub use profile::{NodeTally, Profile, Slow, Tally};
pub use source::LaunchSource;
