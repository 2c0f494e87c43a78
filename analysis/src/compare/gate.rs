//! Whether a comparison can be relied on, and whether it should stop a change.

use skprof_formats::data::FileError;

use super::{Comparison, Mismatch, Verdict};
use crate::Error;
use crate::error::Failure;

/// A comparison as a check that a change must pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gate {
    /// Something regressed.
    pub tripped: bool,
    /// The items that are unmatched or too rarely seen, and so could not be judged.
    pub undecided: usize,
}

impl Comparison {
    /// Fails if a run has no complete launch, or if no superkernel was found in an unfused run.
    pub fn check(&self) -> Result<(), Error> {
        // The launches of a rank without a partner are not counted, and may well be complete.
        let has_lone_rank = self.unmatched.iter().any(|it| it.mismatch == Mismatch::NoSuchRank);
        for (path, evidence) in [(&self.base_path, self.base), (&self.new_path, self.new)] {
            if evidence.launches == 0 && !has_lone_rank {
                let cause = "it has no complete launch to compare";
                let error = FileError::new(path, cause, "run `skprof summary` on it to see why");
                return Err(Failure::from(error).into());
            }
        }
        if self.fusion { self.require_rows() } else { Ok(()) }
    }

    /// Judges the change. It fails where [`Self::check`] does, and also if nothing matched: a
    /// comparison of nothing must not pass for one without regressions.
    pub fn gate(&self) -> Result<Gate, Error> {
        self.check()?;
        self.require_rows()?;
        Ok(Gate {
            tripped: self.count(Verdict::Regressed) > 0,
            undecided: self.count(Verdict::InsufficientEvidence) + self.unmatched.len(),
        })
    }

    fn require_rows(&self) -> Result<(), Error> {
        if !self.rows.is_empty() {
            return Ok(());
        }
        let first = self.unmatched.first().map(|it| &it.mismatch);
        let why = first.map(Mismatch::cause).unwrap_or_default();
        let cause = format!("nothing in it matches {}: {why}", self.base_path.display());
        let remedy = first
            .and_then(Mismatch::remedy)
            .unwrap_or("profile the same model and steps in both runs");
        Err(Failure::from(FileError::new(&self.new_path, cause, remedy)).into())
    }
}
