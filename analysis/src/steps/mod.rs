//! Steps: where one replay of a model's graph ends, and the next begins.
//!
//! No record says which step it is in, and recording may begin in the middle of one. But a graph
//! runs the same things in the same order each time, so a step is over when something that runs
//! once in it comes round again. Every part of the analysis asks here:
//!
//! | Question | Answered by | For |
//! |---|---|---|
//! | In what order does a step run its superkernels? | [`put_in_step_order`] | The counter, and the diff, which pairs layer with layer |
//! | Which step is this launch in? | [`StepCounter`] | Summaries, filters and exports |
//! | Which rows of the profiler are one replay? | [`split_replays`] | Summaries, and the diff against an unfused run |
//!
//! # An example
//!
//! A graph runs superkernel 1, then 3 three times, then 4 and 5. Recording begins late:
//!
//! ```text
//! launches    4 5 1 3 3 3 4 5 1 3 3 3 4 5 1 3
//! steps       1 1 2 2 2 2 2 2 3 3 3 3 3 3 4 4
//! ```
//!
//! 1. **The period.** 1, 4 and 5 come round after six launches, and nothing takes longer.
//! 2. **Repeats.** 3 comes round within half of that, so it runs several times a step, and its
//!    return means nothing.
//! 3. **The order.** They were first seen as 4 5 1 3. The compiler numbers scopes in graph order,
//!    and these ids fall only once, as they would if recording began in mid-step. So a step runs
//!    1 3 4 5, and 1 is its *opener*.
//! 4. **The count.** The first launch begins step 1, which may be only the end of one, so the
//!    opener ends it at once. Later steps end at the opener too. If that launch was lost, they end
//!    when 4 comes a second time.
//!
//! Had the ids been in no order, steps would begin with 4, which was seen first. A new window
//! always begins a new step.
//!
//! The profiler's rows need no guess at repeats, since each task of a graph has an id of its own.
//! Where no task comes round, a summary counts kernels as if they were superkernels. The diff needs
//! steps that are all alike, so [`split_rows`] goes by `Step Id` or by an exact period.

mod counter;
mod order;
mod rows;

pub use counter::StepCounter;
pub use order::{Ids, Member, put_in_step_order};
pub use rows::{TaskIdentity, repeats, split_replays, split_rows, task_identity};
