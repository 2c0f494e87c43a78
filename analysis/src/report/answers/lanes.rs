//! The timeline's first question, and the others that a file answers for it.

use serde_json::{Value, json};

use super::targets::first_step;
use crate::error::Failure;
use crate::lanes::{self, Outline};
use crate::view::Subject;
use crate::{Input, InputKind};

/// A step's path goes through its launches on every rank. A file has paths through so many in all.
const MOST_LAUNCHES: u64 = 1 << 17;
/// Larger traces and tables may not stay open together, and would be parsed again for each step.
const MOST_PARSED_BYTES: u64 = 256 << 20;

pub fn outline(subject: &Subject) -> Result<Outline, Failure> {
    let summary = subject.summary(&())?;
    let first = first_step(&summary);
    Ok(lanes::outline(&*subject.atlas(&())?, &summary, first))
}

/// Some questions, each as a kind and its parameters, that are of use only together.
type Questions = Vec<(&'static str, Value)>;

/// For the whole run, and then for each of a few steps, what matters most first.
pub fn for_a_file(subject: &Subject) -> Result<Vec<Questions>, Failure> {
    let inputs = subject.inputs()?;
    let summary = subject.summary(&())?;
    let launches = summary.models.iter().map(|it| it.launches_per_step).max().unwrap_or(0);
    let is_parsed = |input: &&Input| input.kind() != InputKind::Capture;
    let parsed_bytes: u64 = inputs.iter().filter(is_parsed).map(|it| it.bytes).sum();
    let steps = match inputs.len() > 1 && parsed_bytes > MOST_PARSED_BYTES {
        true => 1,
        false => (MOST_LAUNCHES / (launches * inputs.len() as u64).max(1)).max(1),
    };

    let atlas = subject.atlas(&())?;
    let outline = outline(subject)?;
    let mut all = vec![vec![("lanes", json!({})), ("lanes-view", json!(outline.filed))]];
    for place in outline.places.iter().take(steps as usize) {
        all.push(lanes::questions_for_step(&atlas, &place.name)?);
    }
    Ok(all)
}
