//! A model's scope breaks, from its graph and from the compiler's log.

use std::collections::BTreeMap;

use super::{Compiled, for_breaks};
use crate::input::compiler::Reason;
use crate::measure::operator;
use crate::summary::rows::tidy;
use crate::{ModelRow, ScopeBreak, ScopeId};

/// What lies before one superkernel.
struct BreakSite<'a> {
    superkernel: ScopeId,
    reason: Option<&'a Reason>,
    gap_ns: Option<f64>,
}

/// Like breaks make one row, as those of all layers do.
pub fn of(row: &ModelRow, model: &Compiled) -> Vec<ScopeBreak> {
    // A log that cannot be read has had its warning.
    let log = model.folder.as_ref().and_then(|folder| folder.reasons().ok()?);
    let reasons = log.map(|log| log.breaks()).unwrap_or_default();
    let leads = model.labels.leads(model.index);
    let known = model.labels.names.models.get(&model.index);

    let mut alike = BTreeMap::<_, Vec<BreakSite<'_>>>::new();
    for &superkernel in known.into_iter().flat_map(|it| it.superkernels.keys()) {
        let lead = leads.and_then(|leads| leads.of_launch(superkernel));
        let in_graph = lead.filter(|lead| !lead.nodes.is_empty()).map(|lead| lead.name());
        let in_graph = in_graph.filter(|name| !name.is_empty());
        // The log does not say whether a kernel between two scopes is on their stream.
        let is_borne_out =
            |reason: &&Reason| reason.scope.is_some() || lead.is_none() || in_graph.is_some();
        let reason = reasons.get(&superkernel).filter(is_borne_out);
        let in_log = reason.map(|it| operator(it.kernel.as_deref().unwrap_or_default()).into());
        if let Some(kernels) = in_graph.or(in_log) {
            let gap_ns = row.mean_gaps_ns.get(&superkernel).copied();
            let key = (kernels, reason.map(|it| &it.code));
            alike.entry(key).or_default().push(BreakSite { superkernel, reason, gap_ns });
        }
    }

    let scope_break = |((kernels, _), places): ((String, _), Vec<BreakSite<'_>>)| {
        let gap_ns = |place: &BreakSite<'_>| place.gap_ns.unwrap_or(0.0);
        let costliest = places.iter().max_by(|a, b| gap_ns(a).total_cmp(&gap_ns(b)))?;
        let reason = costliest.reason;
        Some(ScopeBreak {
            model: row.model.clone(),
            advice: for_breaks::advice(&kernels, reason, model),
            kernels,
            reason: reason.map(|it| it.code.clone()),
            detail: reason.and_then(|it| it.detail.clone()),
            scope: reason.and_then(|it| it.scope.clone()),
            count: places.len() as u64,
            superkernel: costliest.superkernel,
            cost_per_step_ns: costliest.gap_ns.map(|_| tidy(places.iter().map(gap_ns).sum())),
        })
    };
    alike.into_iter().filter_map(scope_break).collect()
}
