//! From the records of one recording to its launches, and their statistics.

mod anatomy;
pub mod cores;
mod distribution;
mod envelope;
mod filter;
mod folder;
mod launch;
pub mod launch_id;
mod launches;
pub mod naming;
pub mod overlap;
pub mod packed;
pub mod profile;
#[cfg(test)]
pub mod simulated;
mod source;
mod tasks;

pub use distribution::Distribution;
pub use filter::{Filter, Selection};
pub use launch::{FlawCounts, Flaws, KINDS, Launch, NodeSpan, other_kind};
pub use launch_id::LaunchId;
pub use launches::{
    Checkpoint, Event, Launches, MOST_SUPERKERNELS, Pace, QUIET_NS, Scanned, TOO_MANY_SUPERKERNELS,
    blind_span, full_slots,
};
pub use naming::{Family, ends, is_collective, operator, short_superkernel};
pub use profile::{NodeTally, Profile, Slow, Tally};
pub use source::{LaunchSource, until_needless};
