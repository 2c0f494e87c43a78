//! Fuzzes the parser that `PARSER` names. Start it with `fuzz/run`.
#![no_main]

mod targets;

use std::sync::LazyLock;

use targets::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("PARSER").unwrap_or_default();
    TARGETS.iter().find(|(known, _)| *known == name).expect("PARSER must name a parser").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
