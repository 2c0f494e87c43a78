//! The logic of windows. There is no I/O and no clock here.
//!
//! | Part | Answers |
//! |---|---|
//! | [`Demand`] | Should a device's window be open? |
//! | [`Phase`] | Which operations open or close it, from where the device's recording is now? |
//! | [`Ledger`] | What has it recorded and lost, and where in time is each gap? |

mod core_progress;
mod demand;
mod ledger;
#[cfg(test)]
mod ledger_tests;
mod phase;

pub use demand::{Demand, Requester};
pub use ledger::Ledger;
pub use phase::{Operation, Phase, Request};
