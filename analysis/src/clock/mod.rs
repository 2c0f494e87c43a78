//! Puts devices' counters and hosts' clocks on one timeline, and says how well.
//!
//! Counters of two devices start seconds apart, so nothing is aligned without anchors.

mod basis;
mod line;
mod profiler;
mod timeline;

pub use basis::ClockBasis;
pub use timeline::{Base, Clock, Placement, Timeline};
