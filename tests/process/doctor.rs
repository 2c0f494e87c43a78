//! `skprof doctor`, on the stand-ins and on tiny libraries that look like CANN's.

use std::fs;

use crate::common::{Ran, Scratch, compile};

const NOTHING_STOPS: &str = "Nothing here stops recording";
const WILL_NOT_WORK: &str = "Recording will not work here";

/// Builds `cann/lib64/<name>` from `fake_cann.c` with these flags.
fn install(scratch: &Scratch, name: &str, flags: &str) {
    let flags: Vec<_> = ["-shared", "-fPIC"].into_iter().chain(flags.split_whitespace()).collect();
    let thread = std::thread::current().id();
    let built =
        compile("tests/c/fake_cann.c", &format!("fake_cann{}{thread:?}", flags.concat()), &flags);
    fs::create_dir_all(scratch.path("cann/lib64")).unwrap();
    fs::copy(built, scratch.path("cann/lib64").join(name)).unwrap();
}

fn cann(compiler_flags: &str) -> Scratch {
    let scratch = Scratch::new();
    install(&scratch, "libacl_rt.so", "-DRUNTIME");
    install(&scratch, "libascendsk.so", compiler_flags);
    scratch
}

fn doctor(scratch: &Scratch, variables: &str) -> Ran {
    let variables = format!("SKPROF_CACHE=cache {variables}");
    let mut command = scratch.command(env!("CARGO_BIN_EXE_skprof").as_ref(), &variables);
    Ran::from(command.arg("doctor").output().unwrap()).ok()
}

fn doctor_of_fakes(scratch: &Scratch, variables: &str) -> Ran {
    doctor(scratch, &format!("LD_LIBRARY_PATH=cann/lib64 {variables}"))
}

#[test]
fn it_reports_the_libraries_the_chip_and_the_settings() {
    let scratch = Scratch::new();
    doctor(&scratch, "ASCEND_PROF_SK_ON=100")
        .says("libacl_rt.so has aclrtGetDevice")
        .says("75 slots")
        .says("=128 (");
    doctor(&scratch, "LD_LIBRARY_PATH=/nowhere ASCEND_PROF_SK_ON=yes")
        .says("set_env.sh")
        .says("from 1 to 5120")
        .says(WILL_NOT_WORK);
}

#[test]
fn a_stock_compiler_is_recorded_with_record() {
    let scratch = cann("");
    for variables in ["", "LD_LIBRARY_PATH=/nowhere ASCEND_HOME_PATH=cann"] {
        doctor_of_fakes(&scratch, variables)
            .says("cann/lib64/libascendsk.so is a stock compiler")
            .says("the preload is at")
            .says("SKPROF_SLOT_KIB=1024")
            .says("has no aclmdlRIGetStreams")
            .says("Nothing here stops recording. Run the server as `skprof record -- COMMAND`.");
    }
    doctor_of_fakes(&scratch, "SK_CONSTANT=1").says("problem  SK_CONSTANT=1").says(WILL_NOT_WORK);
    doctor_of_fakes(&scratch, "ASCEND_PROF_SK_ON=64")
        .says("note     ASCEND_PROF_SK_ON is set")
        .says(NOTHING_STOPS);
    doctor_of_fakes(&scratch, "SKPROF_CACHE=a:b").says("a space or a colon").says(WILL_NOT_WORK);
}

#[test]
fn a_compiler_that_links_skprof_is_recorded_with_the_variable() {
    for flags in ["-DLINKED -DOLD -lskprof", "-DLINKED -s -Wl,--exclude-libs,ALL -l:libskprof.a"] {
        doctor_of_fakes(&cann(flags), "SKPROF_CACHE=a:b")
            .says("libascendsk.so links skprof")
            .says(NOTHING_STOPS)
            .says("run the server with ASCEND_PROF_SK_ON=1024");
    }
}

#[test]
fn a_cann_that_cannot_be_recorded_is_named_with_the_remedy() {
    doctor_of_fakes(&cann("-DOLD"), "")
        .says("does not import aclmdlRIGetId, so it cannot be recorded; use CANN 9.1.0")
        .says(WILL_NOT_WORK);
    doctor_of_fakes(&cann("-DNO_ENTRIES"), "").says("no recording entries").says(WILL_NOT_WORK);

    let scratch = cann("");
    install(&scratch, "libacl_rt.so", "-DRUNTIME -DOLD");
    doctor_of_fakes(&scratch, "").says("libacl_rt.so has no aclmdlRIGetId,").says(WILL_NOT_WORK);
    fs::write(scratch.path("cann/lib64/libascendsk.so"), "text").unwrap();
    doctor_of_fakes(&scratch, "").says("it is no shared library").says(WILL_NOT_WORK);
}

#[test]
fn without_a_compiler_only_your_own_can_record() {
    let scratch = Scratch::new();
    install(&scratch, "libacl_rt.so", "-DRUNTIME");
    let ran = doctor_of_fakes(&scratch, "").says("only a compiler of your own that links skprof");
    assert!(!ran.stdout.contains(NOTHING_STOPS));
}
