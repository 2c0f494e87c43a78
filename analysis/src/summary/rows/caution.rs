//! What the numbers may seem to say, and do not.

use serde::Serialize;

/// A reason to read some of a summary's numbers with care.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Caution {
    /// What it is about.
    pub kind: CautionKind,
    /// The same, in words.
    pub message: String,
}

/// The kinds of [`Caution`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CautionKind {
    /// Nodes overlap, and without the task queues that may be waiting.
    OverlapMayBeWaiting,
}
