//! What CANN's compiler leaves beside a recording with `ASCEND_OP_COMPILE_SAVE_KERNEL_META=1`.
//!
//! ```text
//! sk_meta/<pid>/sk_prof_device_0.json
//!               model_<id>/sk_task_queue.json            the order inside each superkernel
//!                          sk_graph_origin.json          the graph before fusion, and the options
//!                          sk_graph_updated.json         the options again, in a smaller file
//!                          sk_fused_nodes.log            what each scope holds
//!                          sk_fusion_fail_reasons.log    the same, and why it ends
//! ```
//!
//! None of them is needed. One that cannot be understood costs a warning, and only what it tells.

mod graph;
mod options;
mod queues;
mod reasons;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use skprof_formats::data::{FileError, Model, RecordingHeader};

pub use self::options::CompilerOptions;
use self::reasons::Scope;
pub use self::reasons::{Reason, Reasons};
use super::content::{self, GZIP_ALLOWANCE, Reading};
use super::place::Place;

const QUEUES: &str = "sk_task_queue.json";
const GRAPH_BEFORE: &str = "sk_graph_origin.json";
const GRAPH_AFTER: &str = "sk_graph_updated.json";
const FUSED: &str = "sk_fused_nodes.log";
const REASONS: &str = "sk_fusion_fail_reasons.log";
/// A graph of 100,000 kernels takes half of this.
const MAX_BYTES: u64 = 512 << 20;
const REMEDY: &str = "copy it again from the run that was recorded";

/// The folder of one model.
pub struct ModelFolder(PathBuf);

/// Gives a recording in `folder` the queues and the graphs that it lacks.
pub fn enrich(recording: &mut RecordingHeader, folder: &Path) {
    let revisions = recording.names.originals();
    let models = recording.names.models.iter_mut();
    for (_, model) in models.filter(|(index, _)| !revisions.contains_key(index)) {
        let Some(folder) = ModelFolder::of(folder, &model.id) else { continue };
        let reasons = folder.reasons();
        let added = [
            folder.add_queues(model),
            folder.add_graph(model, reasons.as_ref().ok().and_then(Option::as_ref)),
        ];
        for error in added.into_iter().flat_map(Result::err).chain(reasons.err()) {
            recording.warnings.push(format!(
                "{} is left out: {}",
                error.path.display(),
                error.cause
            ));
        }
    }
}

impl ModelFolder {
    /// That of a model whose recording lies in `folder`, if it has one.
    pub fn of(folder: &Path, model: &str) -> Option<Self> {
        // A model's id comes from a file, and must not lead anywhere else.
        let is_plain = model.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        let path = folder.join(format!("model_{model}"));
        (is_plain && path.is_dir()).then_some(Self(path))
    }

    /// The options that the model was compiled with, if a file tells.
    pub fn options(&self) -> Option<CompilerOptions> {
        [GRAPH_AFTER, GRAPH_BEFORE].into_iter().find_map(|name| self.json(name).ok()?)
    }

    /// What the log says of its scopes, if there is one.
    pub fn reasons(&self) -> Result<Option<Reasons>, FileError> {
        let Some(bytes) = self.bytes(REASONS)? else { return Ok(None) };
        let reasons = Reasons::parse(&String::from_utf8_lossy(&bytes));
        reasons.ok_or_else(|| self.error(REASONS, "it lists no scopes after fusion")).map(Some)
    }

    fn add_queues(&self, model: &mut Model) -> Result<(), FileError> {
        if model.superkernels.values().all(|it| it.queues.is_some()) {
            return Ok(());
        }
        let Some(file) = self.json::<queues::File>(QUEUES)? else { return Ok(()) };
        file.add_to(model).map_err(|cause| self.error(QUEUES, cause))
    }

    fn add_graph(&self, model: &mut Model, reasons: Option<&Reasons>) -> Result<(), FileError> {
        if model.graph.is_some() {
            return Ok(());
        }
        let fused =
            self.bytes(FUSED)?.map(|log| reasons::fused_scopes(&String::from_utf8_lossy(&log)));
        let lists = [fused.as_deref(), reasons.map(Reasons::fused_scopes)].into_iter().flatten();
        // A log that is cut short would make the kernels of its last scopes look unfused.
        let is_whole = |scopes: &&[Scope]| {
            let ids: BTreeSet<_> = scopes.iter().map(|scope| scope.id).collect();
            model.superkernels.keys().all(|id| ids.contains(id))
        };
        let Some(scopes) = lists.clone().find(is_whole) else {
            let name = if fused.is_some() { FUSED } else { REASONS };
            let error = self.error(name, "it lacks some recorded superkernels");
            return if lists.count() == 0 { Ok(()) } else { Err(error) };
        };
        let Some(file) = self.json::<graph::File>(GRAPH_BEFORE)? else { return Ok(()) };
        let graph = file.into_graph(scopes, model);
        model.graph = Some(Arc::new(graph.map_err(|cause| self.error(GRAPH_BEFORE, cause))?));
        Ok(())
    }

    /// `None` if there is no such file.
    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, FileError> {
        let parsed = self.bytes(name)?.map(|bytes| serde_json::from_slice(&bytes));
        parsed.transpose().map_err(|error| self.error(name, error.to_string()))
    }

    fn bytes(&self, name: &str) -> Result<Option<Vec<u8>>, FileError> {
        let path = self.0.join(name);
        if !path.is_file() {
            return Ok(None);
        }
        let text = content::text(Place::file(path.clone()).content(GZIP_ALLOWANCE)?);
        let mut bytes = Vec::new();
        text.take(MAX_BYTES).read_to_end(&mut bytes).reading(&path)?;
        Ok(Some(bytes))
    }

    fn error(&self, name: &str, cause: impl Into<String>) -> FileError {
        FileError::new(self.0.join(name), cause.into(), REMEDY)
    }
}
