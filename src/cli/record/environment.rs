//! The variables that make a process record, for a command or in print.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};

use super::STOCK_SWITCH;
use super::cache::PRELOAD_NAME;
use super::folder::Pattern;
use crate::recorder::Settings;

/// How `--print-env` prints.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Lines for a shell's `eval`
    Shell,
    /// A flat object, for Ray's `env_vars`
    Json,
    /// Lines for `docker run --env-file`
    EnvFile,
}

/// The variables to set. [`STOCK_SWITCH`] is always turned off as well.
pub struct Environment(BTreeMap<&'static str, OsString>);

impl Environment {
    /// States every setting, so that the result is the same wherever it is used.
    pub fn new(settings: &Settings, pattern: &Pattern, preload: &Path) -> Self {
        let mut variables = BTreeMap::from([
            ("LD_PRELOAD", preload_list(preload)),
            ("SKPROF_DIR", pattern.text().into()),
            ("SKPROF_SLOT_KIB", (settings.slot_bytes / 1024).to_string().into()),
            ("SKPROF_START", settings.start.name().into()),
            ("SKPROF_BUFFER", settings.buffer.name().into()),
            ("SKPROF_JSON", if settings.json { "on" } else { "off" }.into()),
            ("SKPROF_DISK_MIB", (settings.disk_bytes >> 20).to_string().into()),
        ]);
        let of_the_past = settings.keep.iter().flat_map(|keep| keep.variables());
        variables.extend(of_the_past.map(|(name, value)| (name, value.into())));
        Self(variables)
    }

    /// Gives the variables to a command.
    pub fn apply(&self, command: &mut Command) {
        command.envs(&self.0).env_remove(STOCK_SWITCH);
    }

    /// The variables as text.
    pub fn print(&self, format: Format) -> anyhow::Result<Vec<u8>> {
        match format {
            Format::Shell => Ok(self.shell_lines()),
            Format::Json => {
                let object = crate::cli::terminal::json(&self.as_text()?)?;
                Ok(format!("{object}\n").into())
            }
            Format::EnvFile => {
                let mut lines = String::new();
                for (name, value) in self.as_text()? {
                    ensure!(
                        !value.contains(['\n', '\r']),
                        "{name} has a line break, which an env file cannot hold; use another path"
                    );
                    lines += &format!("{name}={value}\n");
                }
                Ok(lines.into())
            }
        }
    }

    /// Bytes, since a path need not be UTF-8.
    fn shell_lines(&self) -> Vec<u8> {
        let mut lines = Vec::new();
        for (name, value) in &self.0 {
            let between_quotes: Vec<_> = value.as_bytes().split(|&byte| byte == b'\'').collect();
            lines.extend(format!("export {name}='").bytes());
            lines.extend(between_quotes.join(&br"'\''"[..]));
            // The semicolon keeps the lines apart under an `eval` that lacks its quotes.
            lines.extend(b"';\n");
        }
        lines.extend(format!("unset {STOCK_SWITCH};\n").bytes());
        lines
    }

    /// For formats that cannot unset a variable. The stock recorder takes 0 for unset.
    fn as_text(&self) -> anyhow::Result<BTreeMap<&str, &str>> {
        let mut variables = BTreeMap::from([(STOCK_SWITCH, "0")]);
        for (name, value) in &self.0 {
            let text = value.to_str().with_context(|| {
                format!("{name} is not UTF-8, which this format needs; use another path")
            })?;
            variables.insert(name, text);
        }
        Ok(variables)
    }
}

/// Ours comes first, since it must see who calls ACL. Any other copy of it goes.
fn preload_list(ours: &Path) -> OsString {
    let inherited = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let mut list = OsString::from(ours);
    for entry in inherited.as_bytes().split(|byte| b" :".contains(byte)) {
        let library = Path::new(OsStr::from_bytes(entry));
        if library.file_name().is_some_and(|name| name != PRELOAD_NAME) {
            list.push(":");
            list.push(library);
        }
    }
    list
}
