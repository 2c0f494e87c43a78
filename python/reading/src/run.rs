//! A run, and the questions about it. Each takes the audience of its call first.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::json;
use skprof_analysis::{
    self as analysis, Destination, InputKind, Opening, ReportOptions, SweepOptions, arguments,
};

use crate::call;
use crate::options::{self, Flags};
use crate::stream::Table;

/// The JSON that the command prints, and the sentences that it says beside those figures.
type Answer = (String, Vec<String>);

#[pyclass(frozen, module = "skprof._reading")]
pub struct Run {
    run: Arc<analysis::Run>,
    /// What opens it in the commands that a report suggests.
    input_arguments: String,
}

#[pyfunction]
pub fn open(
    audience: Bound<'_, PyAny>,
    paths: Vec<PathBuf>,
    meta: Option<PathBuf>,
    soc: Option<String>,
    snapshot: Option<String>,
) -> PyResult<Run> {
    call::once(audience, move |observer| {
        let input_arguments =
            arguments::shell_words(&paths, snapshot.as_deref(), meta.as_deref(), soc.as_deref());
        let mut options = arguments::open_options(observer);
        options.meta = meta;
        options.soc = soc;
        options.snapshot = snapshot;
        Ok(Run { run: analysis::Run::open(&paths, &options, observer)?.into(), input_arguments })
    })
}

#[pymethods]
impl Run {
    /// Each recording's rank, device, kind and file.
    fn inputs(&self) -> Vec<(u32, i32, &'static str, PathBuf)> {
        let row =
            |it: &analysis::Input| (it.rank().0, it.device(), words(it.kind()), it.path().into());
        self.run.inputs().iter().map(row).collect()
    }

    fn summary(&self, audience: Bound<'_, PyAny>, flags: Flags) -> PyResult<Answer> {
        let run = self.run.clone();
        let options = options::summary(&flags)?;
        call::once(audience, move |observer| {
            let summary = run.summary(&options, observer)?;
            Ok((to_json(&summary), summary.opening().map(sentences).unwrap_or_default()))
        })
    }

    fn table(&self, flags: Flags) -> PyResult<Table> {
        Ok(Table::new(self.run.clone(), options::export(&self.run, &flags)?)?)
    }

    fn export(
        &self,
        audience: Bound<'_, PyAny>,
        path: PathBuf,
        format: &str,
        flags: Flags,
    ) -> PyResult<String> {
        let run = self.run.clone();
        let format = options::format(format, &flags)?;
        let options = options::export(&run, &flags)?;
        call::once(audience, move |observer| {
            let exported = run.export(format, &options, &Destination::Path(path), observer)?;
            Ok(to_json(&json!({
                "launches": exported.launches,
                "records": exported.records,
                "clock": exported.clock,
            })))
        })
    }

    fn report(
        &self,
        audience: Bound<'_, PyAny>,
        path: PathBuf,
        base: Option<Py<Self>>,
        flags: Flags,
    ) -> PyResult<()> {
        let run = self.run.clone();
        let mut options = ReportOptions::default();
        options.filter = options::filter(&flags)?;
        options.base = base.map(|base| (*base.get().run).clone());
        options.input_arguments = Some(self.input_arguments.clone());
        call::once(audience, move |observer| {
            run.report(&options, &Destination::Path(path), observer)?.write()
        })
    }
}

#[pyfunction]
pub fn diff(audience: Bound<'_, PyAny>, base: &Run, new: &Run, flags: Flags) -> PyResult<Answer> {
    let base = base.run.clone();
    let new = new.run.clone();
    let options = options::diff(&flags)?;
    call::once(audience, move |observer| {
        let comparison = new.compare_with_base(&base, &options, observer)?;
        comparison.check()?;
        Ok((to_json(&comparison), vec![comparison.headline().text]))
    })
}

#[pyfunction]
pub fn sweep(
    audience: Bound<'_, PyAny>,
    runs: Vec<(String, Py<Run>)>,
    flags: Flags,
) -> PyResult<Answer> {
    let runs: Vec<_> = runs.into_iter().map(|(label, it)| (label, it.get().run.clone())).collect();
    let mut options = SweepOptions::default();
    options.filter = options::filter(&flags)?;
    call::once(audience, move |observer| {
        let runs: Vec<_> = runs.iter().map(|(label, run)| (label.as_str(), &**run)).collect();
        let sweep = analysis::Run::sweep(&runs, &options, observer)?;
        Ok((to_json(&sweep), sweep.notes()))
    })
}

fn to_json(answer: &impl serde::Serialize) -> String {
    serde_json::to_string(answer).expect("an answer has only texts for keys")
}

fn sentences(Opening { title, quotation, sentences, remark, .. }: Opening) -> Vec<String> {
    [title].into_iter().chain(quotation).chain(sentences).chain(remark).collect()
}

fn words(kind: InputKind) -> &'static str {
    match kind {
        InputKind::Capture => "capture",
        InputKind::Dump => "GM dump",
        InputKind::Trace => "trace JSON",
        InputKind::ProfilerCsv => "profiler's CSV",
        InputKind::ProfilerDatabase => "profiler's database",
        _ => "recording",
    }
}
