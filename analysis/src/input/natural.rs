//! The order in which a person would list names.

use std::cmp::Ordering;

/// Compares runs of digits by value, so that `rank2` comes before `rank10`.
pub fn order(a: &str, b: &str) -> Ordering {
    fn runs(text: &str) -> impl Iterator<Item = (Option<usize>, &[u8])> {
        text.as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
            .map(|run| (run[0].is_ascii_digit().then_some(run.len()), run))
    }
    runs(a).cmp(runs(b))
}
