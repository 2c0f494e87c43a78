//! What the server's scheduler decides: which graph runs when, and when a prompt comes between.

use super::layer::PREFILL_TOKENS;
use super::{Job, Purpose};

/// One decode step, and what precedes it.
#[derive(Clone, Copy)]
pub struct Round {
    /// The tokens of a prompt that is run first, outside any graph.
    pub prefill_tokens: Option<u32>,
    /// The position of the step's model.
    pub model: usize,
}

/// A request arrives before one step in eight, and one ends before about as many. Either may
/// change the batch size.
pub fn plan(job: &Job) -> Vec<Round> {
    let mut rng = Purpose::Rounds.rng(job.seed);
    let largest = job.batch_sizes.len() - 1;
    let mut model = rng.usize(..=largest);
    let round = |_| {
        let mut prefill_tokens = None;
        match rng.u8(..8) {
            0 => {
                prefill_tokens = Some(PREFILL_TOKENS * rng.u32(1..=8));
                model = (model + 1).min(largest);
            }
            1 => model = model.saturating_sub(1),
            _ => {}
        }
        Round { prefill_tokens, model }
    };
    (0..job.steps).map(round).collect()
}
