//! Puts devices' counters and hosts' clocks on one timeline, and says how well.
//!
//! Counters of two devices start seconds apart, so nothing is aligned without anchors.

mod line;
mod profiler;
mod timeline;

pub use timeline::{Base, Clock, Placement, Timeline};
