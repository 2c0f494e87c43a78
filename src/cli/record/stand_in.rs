//! Notices when `cargo run` would give the command the tests' simulated CANN for the real one.
//!
//! Cargo puts its build folder first in `LD_LIBRARY_PATH`, and the tests' build leaves the
//! stand-ins there.

use std::env;
use std::path::PathBuf;

use crate::cli::terminal;

const RUNTIME: &str = "libacl_rt.so";

/// Warns if the command would load the stand-in because cargo has started us.
pub fn warn_if_cargo_hides_cann() {
    if let Some(stand_in) = runtime_from_cargo() {
        terminal::warn(format_args!(
            "{}: cargo has put this simulated runtime first in LD_LIBRARY_PATH, so the command \
             will not reach an NPU; start skprof itself, without `cargo run`",
            stand_in.display()
        ));
    }
}

/// The runtime that the library path leads to, if that lies in our own build folder.
fn runtime_from_cargo() -> Option<PathBuf> {
    // Cargo sets this for what it runs. Without it, the path is the user's own choice.
    env::var_os("CARGO")?;
    let search = env::var_os("LD_LIBRARY_PATH")?;
    let mut candidates = env::split_paths(&search).map(|folder| folder.join(RUNTIME));
    let runtime = candidates.find(|path| path.is_file())?;
    let folder = runtime.parent()?.canonicalize().ok()?;
    let program = env::current_exe().ok()?;
    folder.starts_with(program.parent()?).then_some(runtime)
}
