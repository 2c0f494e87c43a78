//! The sentences under a sweep's table.

use skprof_formats::units::{counted, percent};

use super::{Sweep, Variant};
use crate::compare::words::remarks;

impl Sweep {
    /// For the `skprof` command, and no part of this library's promise: what the table rests on, and
    /// what it lacks.
    #[doc(hidden)]
    pub fn notes(&self) -> Vec<String> {
        let judged = || self.variants.iter().filter(|it| it.runs > 0 && it.label != self.base);
        let mut notes = remarks(judged().map(|it| (&*it.label, &*it.reason)), judged().count());
        let cautions = judged().flat_map(|it| it.cautions.iter().map(|text| (&*it.label, &**text)));
        notes.extend(remarks(cautions, judged().count()));
        if self.models.len() > 1 {
            let shares =
                self.models.iter().map(|it| format!("{} {}", it.model, percent(it.weight)));
            let shares = shares.collect::<Vec<_>>().join(", ");
            notes.push(format!("Each run's models are weighted as in the first: {shares}."));
        }
        if !self.left_out_models.is_empty() {
            let models = self.left_out_models.join(", ");
            notes.push(format!("Left out, since some run has too few steps of them: {models}."));
        }
        for Variant { label, left_out_runs, complete, .. } in &self.variants {
            if *left_out_runs > 0 {
                let runs = counted(*left_out_runs as u64, "run");
                notes
                    .push(format!("{label}: {runs} left out, with no whole step of these models."));
            } else if !complete {
                notes.push(format!("{label}: not complete; only whole steps count."));
            }
        }
        if self.variants.iter().all(|variant| variant.runs < 2) {
            notes.push(
                "No label is repeated, so the intervals leave out how much runs differ.".into(),
            );
        }
        notes
    }
}
