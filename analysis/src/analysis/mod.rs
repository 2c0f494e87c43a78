//! From records to launches, statistics and findings.

mod distribution;
mod filter;
mod launch;
mod launch_id;
mod launches;
mod naming;
mod overlap;
mod profile;
#[cfg(test)]
pub mod simulated;
pub mod summary;
pub mod units;

pub use distribution::Distribution;
pub use filter::Filter;
pub use launch::{KINDS, Launch, NodeRun};
pub use launch_id::LaunchId;
pub use launches::Launches;
pub use naming::{Family, ends, is_collective, operator, short_superkernel};
pub use profile::{NodeTally, Profile, Slow, Tally};
