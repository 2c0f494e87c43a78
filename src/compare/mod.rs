//! Verdicts on a change between two runs.
