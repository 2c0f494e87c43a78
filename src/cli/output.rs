//! The argument of `-o`.

use std::borrow::Cow;
use std::path::Path;

use skprof_analysis::Destination;

/// `-` is standard output.
pub fn destination(path: &Path) -> Destination {
    if is_stdout(path) { Destination::Stdout } else { Destination::Path(path.into()) }
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// The place, for the line that says what was written.
pub fn name(path: &Path) -> Cow<'_, str> {
    if is_stdout(path) { "standard output".into() } else { path.to_string_lossy() }
}
