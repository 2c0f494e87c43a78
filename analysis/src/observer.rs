//! How a caller follows a long call.

use crate::{Control, Warning};

/// Hears of a call's progress and warnings, from any of its threads.
///
/// [`Warnings`](crate::Warnings) keeps the warnings, and `&()` ignores everything.
pub trait Observer: Sync {
    /// A stage with `total` units of work begins. The stages of one call do not overlap.
    fn stage_began(&self, stage: Stage, total: u64) {
        let _ = (stage, total);
    }

    /// So many more units are done. They need not add up to the total: work can be skipped.
    fn advanced(&self, units: u64) {
        let _ = units;
    }

    /// The stage is over, whether or not it succeeded.
    fn stage_ended(&self) {}

    /// The call carries on past something.
    fn warning(&self, warning: Warning) {
        let _ = warning;
    }

    /// What can stop the call from another thread. By default, nothing.
    fn control(&self) -> Option<&Control> {
        None
    }
}

impl Observer for () {}

/// One pass over the inputs. Its units are bytes when reading and drawing, and otherwise records.
/// A call may have the same stage twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Reading recordings for their statistics.
    Reading,
    /// Reading them again for the launches that a report draws.
    Drawing,
    /// Writing an export.
    Exporting,
    /// Writing a replay.
    Writing,
}

impl Stage {
    /// One word for a progress bar, such as `reading`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Reading => "reading",
            Self::Drawing => "drawing",
            Self::Exporting => "exporting",
            Self::Writing => "writing",
        }
    }
}

/// A stage under way. It ends when this is dropped, so also on an error.
pub(crate) struct Progress<'a>(&'a dyn Observer);

impl<'a> Progress<'a> {
    pub fn begin(observer: &'a dyn Observer, stage: Stage, total: u64) -> Self {
        observer.stage_began(stage, total);
        Self(observer)
    }

    pub fn advance(&self, units: u64) {
        self.0.advanced(units);
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.0.stage_ended();
    }
}
