//! The header, and the frozen program of the first release against today's library.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::common::{ROOT, Ran, Scratch, compile};

static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| compile("tests/compat/v1/program.c", "program_v1", &["-lskprof"]));

/// Runs the program where the only libraries are ours and those in the scratch folder.
fn run(scratch: &Scratch, variables: &str, words: &[&str]) -> Ran {
    let search = std::env::join_paths([PROGRAM.parent().unwrap(), &scratch.path("")]).unwrap();
    Ran::from(
        scratch
            .command(&PROGRAM, variables)
            .env("LD_LIBRARY_PATH", search)
            .args(words)
            .output()
            .unwrap(),
    )
    .ok()
}

#[test]
fn the_header_is_what_cbindgen_generates() {
    let root = Path::new(ROOT);
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("src/capi/mod.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    if std::env::var_os("SKPROF_BLESS").is_some() {
        std::fs::write(root.join("include/skprof.h"), &generated).unwrap();
    }
    assert!(
        std::fs::read(root.join("include/skprof.h")).unwrap() == generated,
        "run SKPROF_BLESS=1 cargo test header"
    );
}

#[test]
fn everything_but_recording_works_with_profiling_off() {
    run(&Scratch::new(), "", &[]).says("set ASCEND_PROF_SK_ON");
}

#[test]
fn without_cann_the_message_says_where_we_looked() {
    let ran = run(&Scratch::new(), "ASCEND_PROF_SK_ON=64 ASCEND_HOME_PATH=/nowhere", &["failed"]);
    ran.says("LD_LIBRARY_PATH").says("/nowhere/lib64/libacl_rt.so").says("libascendcl.so");
}

#[test]
fn a_runtime_with_only_the_required_functions_records() {
    let scratch = Scratch::new();
    std::fs::copy(
        compile("tests/c/minimal_acl.c", "minimal_acl", &["-shared", "-fPIC"]),
        scratch.path("libascendcl.so"),
    )
    .unwrap();
    run(&scratch, "ASCEND_PROF_SK_ON=64 SKPROF_DIR=out", &["on"]);
    let event = &scratch.json("out/sk_prof_device_0.json")[0];
    assert_eq!((&event["name"], &event["pid"]), (&"[3/8]a\"\u{FFFD}".into(), &"AIV".into()));
}
