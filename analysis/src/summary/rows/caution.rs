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
    /// A rank lacks steps that the others ran, though its file does not say so.
    StepsMissing,
    /// A model was compiled with an option that is for debugging, and spoils its times.
    DebugOption,
    /// A recording and the profiler's table of its device do not seem to be of one run.
    NotJoined,
    /// They are of one run, and differ on some launches.
    JoinDisagrees,
    /// A model has too few steps for a typical one, and one of them is suspiciously long.
    TooFewSteps,
    /// Two recordings are of one device at different times, as after a restart.
    SeveralStarts,
}
