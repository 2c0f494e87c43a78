//! Where the command keeps things for itself, and how much.

use std::env;
use std::path::PathBuf;

use skprof_analysis::OpenOptions;

use super::terminal;

/// The folder that `SKPROF_CACHE` names.
pub fn chosen_folder() -> Option<PathBuf> {
    env::var_os("SKPROF_CACHE").filter(|cache| !cache.is_empty()).map(PathBuf::from)
}

/// Ours in the user's cache folder.
pub fn default_folder() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let all_caches = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
    Some(all_caches.join("skprof"))
}

/// The options that keep indexes in the cache.
pub fn open_options() -> OpenOptions {
    let mut options = OpenOptions::default();
    options.cache = chosen_folder().or_else(default_folder);
    if let Some(text) = env::var_os("SKPROF_CACHE_MIB").filter(|text| !text.is_empty()) {
        match text.to_str().and_then(|text| text.trim().parse::<u64>().ok()) {
            Some(0) => options.cache = None,
            Some(mib) => options.cache_bytes = mib.saturating_mul(1 << 20),
            None => terminal::warn(format_args!(
                "SKPROF_CACHE_MIB is {text:?}, which is no whole number of MiB; {} is used",
                options.cache_bytes >> 20
            )),
        }
    }
    options
}
