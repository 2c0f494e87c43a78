//! The arguments that name recordings, and opening them with warnings and progress.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skprof_analysis::input::{self, Input};
use skprof_formats::data::{Chip, FileError, Recording, RecordingKind};

use super::terminal::{self, Progress};

/// `INPUT... [--meta FILE] [--soc NAME]`.
#[derive(clap::Args)]
pub(super) struct Inputs {
    /// Captures, trace JSON or GM dumps, gzipped or not, or folders of them
    #[arg(value_name = "INPUT", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    dumps: DumpOptions,
}

/// `[--meta FILE] [--soc NAME]`.
#[derive(clap::Args)]
pub(super) struct DumpOptions {
    /// The sk_meta.json with a dump's names [default: the one beside the dump]
    #[arg(long, value_name = "FILE")]
    meta: Option<PathBuf>,
    /// The SoC that a dump came from, such as Ascend910B2 [default: as in sk_meta.json]
    #[arg(long, value_name = "NAME", value_parser = soc)]
    soc: Option<String>,
}

fn soc(name: &str) -> Result<String, &'static str> {
    Chip::from_soc(name)
        .map(|_| name.trim().into())
        .ok_or("give a name that starts with Ascend910B, Ascend910_93, Ascend950 or Ascend350")
}

impl DumpOptions {
    /// The recordings at `paths`, profiler CSVs included, in order of rank.
    pub fn find(&self, paths: &[PathBuf]) -> Result<Vec<Input>, FileError> {
        let options = input::Options { meta: self.meta.clone(), soc: self.soc.clone() };
        let found = input::discover(paths, &options)?;
        found.warnings.iter().for_each(terminal::warn);
        Ok(found.inputs)
    }

    /// Warns of a flag that applies to none of a command's inputs.
    pub fn warn_if_unused<'a>(&self, inputs: impl Iterator<Item = &'a Input> + Clone) {
        let has = |kind| inputs.clone().any(|input| input.kind == kind);
        if self.meta.is_some() && !has(RecordingKind::Dump) {
            terminal::warn("--meta is unused: it is for GM dumps, and none is read");
        }
        if self.soc.is_some() && !has(RecordingKind::Dump) && !has(RecordingKind::Trace) {
            terminal::warn("--soc is unused: it is for GM dumps and trace JSON, and none is read");
        }
    }
}

impl Inputs {
    /// The recordings, in order of rank. There is at least one.
    pub fn find(&self) -> Result<Vec<Input>, FileError> {
        let found = self.find_with_csv()?;
        match found.iter().find(|input| input.kind == RecordingKind::Kernels) {
            Some(csv) => Err(FileError::new(
                &csv.path,
                "it is a profiler CSV, which holds no records of cores",
                "give a capture, a trace JSON or a GM dump, or read it with `skprof summary` or `skprof diff`",
            )),
            None => Ok(found),
        }
    }

    /// Like [`Self::find`], for a command that can also work from the profiler's CSV.
    pub fn find_with_csv(&self) -> Result<Vec<Input>, FileError> {
        Ok(self.find_with_base(None)?.0)
    }

    /// The same, and the recordings at `base`, found with the same `--meta` and `--soc`.
    pub fn find_with_base(
        &self,
        base: Option<&Path>,
    ) -> Result<(Vec<Input>, Option<Vec<Input>>), FileError> {
        let found = self.dumps.find(&self.paths)?;
        let base = base.map(|path| self.dumps.find(&[path.into()])).transpose()?;
        self.dumps.warn_if_unused(found.iter().chain(base.iter().flatten()));
        Ok((found, base))
    }

    /// These arguments again, for a command that is suggested to the user.
    pub fn words(&self) -> Vec<OsString> {
        let meta = self.dumps.meta.iter().flat_map(|meta| ["--meta".into(), meta.into()]);
        let soc = self.dumps.soc.iter().flat_map(|soc| ["--soc".into(), soc.into()]);
        self.paths.iter().map(OsString::from).chain(meta).chain(soc).collect()
    }

    /// The files that an output must not replace.
    pub fn protected(&self, found: &[Input]) -> Vec<PathBuf> {
        let read = found.iter().flat_map(Input::files).map(PathBuf::from);
        read.chain(self.dumps.meta.clone()).collect()
    }
}

/// Opens a recording and prints its warnings.
pub(super) fn open(input: &Input) -> Result<Recording, FileError> {
    let recording = input.open()?;
    warn(input, &recording.warnings);
    Ok(recording)
}

/// Does `work` on every recording, in parallel, with one open at a time on each thread.
///
/// Warnings, results and the first error come in order of rank.
pub(super) fn map<T: Send>(
    inputs: &[Input],
    work: impl Fn(&Input, Recording) -> anyhow::Result<T> + Sync,
) -> anyhow::Result<Vec<T>> {
    let progress = Progress::new("reading", inputs.iter().map(|input| input.bytes).sum());
    let one = |input: &Input| {
        let mut warnings = Vec::new();
        let result = input.open().map_err(Into::into).and_then(|recording| {
            warnings.clone_from(&recording.warnings);
            work(input, recording)
        });
        progress.advance(input.bytes);
        (warnings, result)
    };
    let done: Vec<_> = match inputs {
        [only] => vec![one(only)],
        _ => inputs.par_iter().with_max_len(1).map(one).collect(),
    };
    drop(progress);
    let report = |(input, (warnings, result)): (&Input, (Vec<String>, _))| {
        warn(input, &warnings);
        result
    };
    inputs.iter().zip(done).map(report).collect()
}

fn warn(input: &Input, warnings: &[String]) {
    for warning in warnings {
        terminal::warn(format_args!("{}: {warning}", input.path.display()));
    }
}
