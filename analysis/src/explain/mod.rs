//! Where a step's time goes, and why one step was slow.
//!
//! A summary reads each rank once. It logs the step at hand, adds the log to an account, and keeps
//! only a few logs: a sample, and the slowest. All else is worked out from those.
//!
//! ```text
//!                       .-> account.rs   every step's parts, added up
//! launches -> log.rs --+
//!                       '-> keeper.rs -> sample  -> typical.rs --.
//!                                     -> slowest ----------------+-> growth.rs -> host.rs
//!
//! all ranks:  bridge/ puts them on one clock;  incidents.rs finds who waited for whom
//! ```

mod account;
mod bridge;
mod detail;
mod growth;
mod habit;
mod host;
mod incidents;
mod keeper;
mod labels;
mod log;
mod networks;
mod rank;
mod sample;
mod typical;

pub use self::account::{Account, Basis, Sheet};
pub use self::bridge::{Beat, Beats, Bridge, Bridges};
pub use self::growth::{Explainer, Wait, stands_out};
pub use self::habit::what_makes_late;
pub use self::host::busy_ns;
pub use self::incidents::{Incidents, incidents};
pub use self::keeper::{Keeper, STEPS_TO_JUDGE};
pub use self::labels::{Labels, PartLabel, UNFUSED};
pub use self::log::{LoggedNode, LoggedStep, Piece, StepLog};
pub use self::networks::{OperatorCounts, name_networks};
pub use self::rank::{Evidence, LongSteps, RankSteps, Typicals};
pub use self::sample::Sample;
pub use self::typical::{Typical, median};
