//! The arguments that name recordings.

use std::path::{Path, PathBuf};

use skprof_analysis::{Error, OpenOptions, Run, arguments};
use skprof_formats::data::Chip;

use super::cache;
use super::terminal::Console;

/// `INPUT... [--snapshot ID] [--meta FILE] [--soc NAME]`.
#[derive(clap::Args)]
pub(super) struct Inputs {
    /// Captures, trace JSON, GM dumps, or the profiler's CSVs or databases, gzipped or not, or folders of them
    #[arg(value_name = "INPUT", required = true)]
    paths: Vec<PathBuf>,
    /// The snapshot to read on every rank: an id, or a kind such as hang [default: the newest, or
    /// a failure in the minute before it]
    #[arg(long, value_name = "ID")]
    snapshot: Option<String>,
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
    /// The run at `paths`.
    pub fn open(&self, paths: &[impl AsRef<Path>]) -> Result<Run, Error> {
        Run::open(paths, &self.open_options(), &Console::default())
    }

    /// Some inputs and then these arguments again, for a command that is suggested to the user.
    pub fn shell_words(&self, paths: &[PathBuf], snapshot: Option<&str>) -> String {
        arguments::shell_words(paths, snapshot, self.meta.as_deref(), self.soc.as_deref())
    }

    fn open_options(&self) -> OpenOptions {
        let mut options = cache::open_options();
        options.meta = self.meta.clone();
        options.soc = self.soc.clone();
        options
    }
}

impl Inputs {
    pub fn open(&self) -> Result<Run, Error> {
        Run::open(&self.paths, &self.open_options(), &Console::default())
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    pub fn open_options(&self) -> OpenOptions {
        let mut options = self.dumps.open_options();
        options.snapshot = self.snapshot.clone();
        options
    }

    /// Another run, with the same `--meta` and `--soc`.
    pub fn open_other(&self, path: &Path) -> Result<Run, Error> {
        self.dumps.open(&[path])
    }

    /// These arguments again, for a command that is suggested to the user.
    pub fn shell_words(&self) -> String {
        self.dumps.shell_words(&self.paths, self.snapshot.as_deref())
    }
}
