//! What both the `skprof` command and the page say of a comparison. It is no part of the library's
//! promise.

use std::collections::BTreeMap;

use serde::Serialize;
use skprof_formats::units::counted;

use crate::{Comparison, StepChange, Verdict};

/// The most pressing verdict on a step.
#[doc(hidden)]
#[derive(Serialize)]
pub struct Headline {
    pub text: String,
    pub verdict: Verdict,
    /// Some period regressed, and the verdict does not say so.
    pub hides_longer_period: bool,
}

impl Comparison {
    #[doc(hidden)]
    pub fn headline(&self) -> Headline {
        let steps = &self.steps;
        let verdict = steps.first().map_or(Verdict::InsufficientEvidence, |it| it.change.verdict);
        let mut text = String::from(match verdict {
            _ if steps.is_empty() => "No step is compared: no model is clearly in both runs",
            Verdict::Regressed => "The step regressed",
            Verdict::Beneficial => "The step got faster",
            Verdict::Neutral => "The step is about the same",
            Verdict::InsufficientEvidence => "The step has too little evidence for a verdict",
        });
        if steps.len() > 1 {
            let alike = steps.iter().filter(|step| step.change.verdict == verdict).count();
            text += &format!(" in {alike} of {}", counted(steps.len() as u64, "model"));
        }
        let is_hidden = |step: &StepChange| verdict.hides_longer_period(step.period.verdict);
        let hides_longer_period = steps.iter().any(is_hidden);
        if hides_longer_period {
            text += ", but the period grew";
        }
        Headline { text, verdict, hides_longer_period }
    }
}

/// Says each remark once, after the names of what it is about unless that is `all` there are.
#[doc(hidden)]
pub fn remarks<'a>(named: impl Iterator<Item = (&'a str, &'a str)>, all: usize) -> Vec<String> {
    let mut names = BTreeMap::<&str, Vec<&str>>::new();
    for (name, remark) in named {
        names.entry(remark).or_default().push(name);
    }
    let sentence = |(remark, names): (&str, Vec<&str>)| match names.len() == all {
        true => format!("Here {remark}."),
        false => format!("{}: {remark}.", names.join(", ")),
    };
    names.into_iter().map(sentence).collect()
}
