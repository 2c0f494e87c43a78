//! What to try next, from what is known of how each model was compiled.
//!
//! Advice on options and scopes follows from CANN's documents and from what its compiler does. That
//! on dies and hosts is general practice. None of it has been tried on an NPU.

mod breaks;
mod for_breaks;
mod for_findings;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use skprof_formats::data::{ModelIndex, QueueTask};

use crate::explain::Labels;
use crate::input::compiler::{CompilerOptions, ModelFolder};
use crate::{Caution, CautionKind, ScopeBreak, Summary};

/// With any of these, the times are not those of the model as it is served.
const DEBUG_OPTIONS: [&str; 4] = [
    "debug_sync_all",
    "debug_op_exec_trace",
    "debug_cross_core_sync_check",
    "debug_per_op_max_core_num",
];

/// Each model as the first rank that has it knows it, by id.
#[derive(Default)]
pub struct Advisor(BTreeMap<String, Compiled>);

struct Compiled {
    labels: Arc<Labels>,
    index: ModelIndex,
    folder: Option<ModelFolder>,
    options: Option<CompilerOptions>,
}

impl Advisor {
    /// Notes a model of a recording that lies in `folder`.
    pub fn offer(&mut self, labels: &Arc<Labels>, index: ModelIndex, folder: Option<&Path>) {
        let id = labels.names.model_label(index);
        self.0.entry(id.to_string()).or_insert_with(|| {
            let folder = folder.and_then(|folder| ModelFolder::of(folder, &id));
            let options = folder.as_ref().and_then(ModelFolder::options);
            Compiled { labels: labels.clone(), index, folder, options }
        });
    }

    /// Gives the findings their advice, and the summary its scope breaks.
    pub fn advise(&self, summary: &mut Summary) {
        let mut findings = std::mem::take(&mut summary.findings);
        for finding in &mut findings {
            let model = finding.place.model.as_ref().and_then(|id| self.0.get(id));
            finding.advice = for_findings::advice(finding, model, summary);
        }
        summary.findings = findings;

        for row in &summary.models {
            let Some(model) = self.0.get(&row.model) else { continue };
            summary.scope_breaks.extend(breaks::of(row, model));
        }
        let cost_ns = |it: &ScopeBreak| it.cost_per_step_ns.unwrap_or(0.0);
        summary.scope_breaks.sort_by(|a, b| cost_ns(b).total_cmp(&cost_ns(a)));
        summary.cautions.extend(self.debug_caution());
    }

    fn debug_caution(&self) -> Option<Caution> {
        let (id, option) = self.0.iter().find_map(|(id, model)| {
            Some((id, DEBUG_OPTIONS.into_iter().find(|name| model.is_on(name) == Some(true))?))
        })?;
        Some(Caution {
            kind: CautionKind::DebugOption,
            message: format!(
                "model {id} was compiled with {option}, which spoils its times; unset that and \
                 record again"
            ),
        })
    }
}

impl Compiled {
    /// Whether an option was in force; `None` if nothing tells.
    fn is_on(&self, option: &str) -> Option<bool> {
        let listed = self.options.as_ref().and_then(|options| options.is_on(option));
        listed.or_else(|| (option == "early_start" && self.starts_early()).then_some(true))
    }

    fn starts_early(&self) -> bool {
        let model = self.labels.names.models.get(&self.index);
        let superkernels = model.into_iter().flat_map(|model| model.superkernels.values());
        let queues = superkernels.filter_map(|superkernel| superkernel.queues.as_ref());
        queues.flat_map(|it| it.cube.iter().chain(&it.vector)).any(|task| match task {
            QueueTask::Kernel { early_start, .. } | QueueTask::Sync { early_start, .. } => {
                early_start.0 != 0
            }
            _ => false,
        })
    }
}

/// An experiment and its risk, as one text.
fn experiment(action: &str, risk: &str) -> String {
    format!("{action}. Risk: {risk}.")
}

/// The experiment of setting an option, unless it is known to be in force.
fn setting(entry: &str, is_on: Option<bool>, risk: &str) -> Option<String> {
    let doubt = if is_on.is_none() { ", unless it is set already" } else { "" };
    let action = format!("Compile with `super_kernel_optimize_options={{{entry}}}`{doubt}");
    (is_on != Some(true)).then(|| experiment(&action, risk))
}
