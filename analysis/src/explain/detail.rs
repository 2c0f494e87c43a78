//! One step against the typical one, part by part.

use skprof_formats::units::signed;

use super::growth::Explainer;
use super::typical::Typical;
use super::{LoggedStep, PartLabel, UNFUSED};
use crate::measure::launch_id::rank;
use crate::summary::rows::tidy;
use crate::{LaunchId, StepDetail, StepPart};

impl Explainer<'_> {
    pub fn detail(&self, logged: &LoggedStep, typical: &Typical) -> StepDetail {
        let step = &logged.step;
        let part = |label: PartLabel, ns: i64, typical_ns: Option<f64>| StepPart {
            part: label.with_time(ns),
            typical_ns: typical_ns.map(tidy),
            launch: None,
            node: None,
        };
        let mut parts = Vec::new();
        if let Some(ns) = logged.between_ns() {
            parts.push(part(self.labels.between_steps(step.model), ns, typical.between_ns));
        }
        for (piece, usual) in typical.beside(logged) {
            let launch = LaunchId::at(self.header, piece.key.sk_id, piece.span.start);
            let launch = (piece.key.model != UNFUSED).then_some(launch);
            let usual_gap_ns = usual.map(|it| it.gap_ns);
            if piece.gap_ns > 0 || usual_gap_ns.is_some_and(|ns| ns > 0.0) {
                let label = self.labels.gap_before(piece.key);
                parts.push(StepPart { launch, ..part(label, signed(piece.gap_ns), usual_gap_ns) });
            }
            let growth_ns = usual.map(|it| piece.span.duration_ns() as f64 - it.launch_ns);
            let growth_ns = growth_ns.filter(|&ns| ns > 0.0);
            let label = self.labels.launch(piece.key);
            parts.push(StepPart {
                launch,
                node: growth_ns.and_then(|ns| self.grown_node(logged, piece, ns)),
                ..part(label, signed(piece.own_ns), usual.map(|it| it.own_ns))
            });
        }
        StepDetail {
            rank: rank(self.header),
            model: self.labels.names.model_label(step.model).into(),
            step: step.number,
            period_ns: step.period_ns,
            duration_ns: step.span.duration_ns(),
            typical_period_ns: typical.period_ns.map(tidy),
            typical_duration_ns: tidy(typical.time_ns),
            parts,
        }
    }
}
