//! Steps: one replay of a model's graph, or what the profiler's `Step Id` says.
//!
//! This is the only place of the analysis that knows where a step begins. The summary, the diff, the
//! filters and the exports all read the number that it gives each launch. The flight recorder, which
//! must keep the analysis out of the server, times steps by a rougher rule of its own.
//!
//! ```text
//! records --> launches --> StepCounter --.
//!                          (counter.rs)   \     launches, each        StepTracker     a Step: its span,
//!                                          >--> with the number  -->  (tracker.rs) -> period and budget,
//! the profiler's rows --> RowSteps -------'     of its step                           and if it is whole
//!                         (rows.rs)
//! ```
//!
//! Both ways rest on one fact: a graph runs the same things in the same order each time, so a
//! replay is over when something that runs once in it comes round again. They differ in what else
//! is known, and each has a worked example:
//!
//! | File | Question |
//! |---|---|
//! | `cycle.rs` | Records name no step, and may begin in the middle of one. Which superkernel opens it? |
//! | `counter.rs` | Given that, which step is the next launch in? |
//! | `replays.rs` | Which of the profiler's rows are one replay? |
//! | `adoption.rs` | Which rows without a `Model ID` are part of it? |
//! | `eager.rs` | Without graphs and `Step Id`, do the rows come round as steps do? |
//! | `rows.rs` | Which step is a row in, given `Step Id`, the replays, and the work outside graphs? |
//! | `step_ids.rs` | Which `Step Id` is a row under, and which of the profiler's steps are missing? |
//! | `tracker.rs` | When is a step over, and which step came before it? |
//! | `budget.rs` | How much of a step is compute, communication, and neither? |

mod adoption;
mod budget;
mod counter;
mod cycle;
mod eager;
mod pause;
mod replays;
mod rows;
mod step;
mod step_ids;
#[cfg(test)]
mod tests;
mod tracker;

pub use budget::Budget;
pub use counter::{Sighting, Sightings, StepCounter};
pub use replays::{GraphPlace, Replay, repeats};
pub use rows::{Owner, RowStep, RowSteps};
pub use step::{Step, StepSize, Wholeness};
pub use tracker::StepTracker;
