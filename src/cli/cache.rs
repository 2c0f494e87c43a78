//! Where the command keeps things for itself, and how much.

use skprof_analysis::{OpenOptions, arguments};

use super::terminal::Console;

/// The options that keep indexes in the cache.
pub fn open_options() -> OpenOptions {
    arguments::open_options(&Console::default())
}
