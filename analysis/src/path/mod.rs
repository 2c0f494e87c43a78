//! The critical path of a step, and what a change would do to the step.
//!
//! A step is a graph of *activities*: the entry and the exit of each launch, and between them each
//! node's work on each kind of core. An activity *needs* some others, and starts a measured delay
//! after the last of them has ended.
//!
//! ```text
//! Cube              .-- [ MatMul ==== ] --.
//! Vector   entry --+                       +-- [ Add ] -- exit ... entry -- [ reduce ] -- exit
//!                   '-- [ Rope ] - - - - -'                                     |
//! rank 1                                              ... entry ------ [ reduce ] -- exit
//! ```
//!
//! The path goes back from the step's end, each time to the need that ended last. At a collective
//! it goes on from the rank that came last, which is the one that spent least time there. Above, it
//! runs through MatMul, and so a faster Rope would gain nothing.
//!
//! A prediction goes forwards instead. It changes some activities' times, keeps every delay, and
//! sees when the last activity then ends. So it also finds when another path takes over.
//!
//! | File | Job |
//! |---|---|
//! | `activity.rs`, `frontier.rs` | The graph, and what an activity needs when only times are known |
//! | `builder.rs`, `inside.rs` | Needs between launches, and within one |
//! | `joint.rs`, `forecast.rs` | One step on all ranks: the walk back, and the prediction |
//! | `reading.rs`, `tables.rs`, `prediction.rs` | A second pass that fetches the same steps of every rank, and the rows |
//! | `single.rs` | One step's path with its times, to be drawn |
//! | `stake.rs` | How much of a finding's time is on the path |

mod activity;
mod builder;
mod forecast;
mod frontier;
mod inside;
mod joint;
mod prediction;
mod reading;
mod single;
mod stake;
mod tables;
mod what_if;

pub use self::reading::{Fetched, critical_paths};
pub use self::single::{PlacedLeg, of_one_step};
pub use self::stake::{Exemplars, Saving, Spot};
pub use self::what_if::WhatIf;
