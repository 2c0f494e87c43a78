//! The page's timeline: a lane for each rank, over any stretch of time, in as much detail as fits.
//!
//! ```text
//! the summary's pass --> a Survey of each rank --> Atlas --.-> outline.rs   the ranks, and where to look
//!                        (steps, typical steps, loss)      |-> view.rs      lanes, as rows of bars
//!                                                          |-> step.rs      one step, and its cause
//! an index's outlines, and for cores a few records --------'-> path.rs      its critical path
//! ```
//!
//! Nothing is decided here. Steps, the names of gaps, causes, clocks and paths are the summary's.
//!
//! A time is in nanoseconds from the start of the run, on the axis that all lanes share.
//! So it is exact as a JavaScript number.

mod atlas;
mod axis;
mod bars;
mod cause;
mod device;
mod host;
mod inside;
mod lane;
mod loss;
mod outline;
mod path;
mod selection;
mod step;
mod survey;
#[cfg(test)]
mod tests;
mod view;

pub use self::atlas::{Atlas, Finds};
pub use self::outline::{Outline, outline};
pub use self::path::path;
pub use self::selection::{Selection, selected};
pub use self::step::{questions_for_step, step};
pub use self::survey::Survey;
pub use self::view::view;
