//! The guard around our code wherever a panic has no Rust caller to reach.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work`. A panic gives the default value.
#[inline]
pub fn or_default_on_panic<T: Default>(work: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_default()
}
