//! `demo` and `replay`, and the files of the first release.

use std::fs;
use std::io::Write;

use crate::common::{ROOT, Scratch};

fn demo(words: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .skprof(&format!("demo -o d --superkernels 8 --slot-kib 64 --record-only {words}"))
        .ok()
        .says("simulated")
        .says("Next:");
    scratch
}

#[test]
fn the_dump_and_the_capture_replay_to_the_live_trace() {
    for soc in ["Ascend910B2", "Ascend950PR_9599"] {
        let scratch = demo(&format!("--soc {soc} --steps 2"));
        let mut gzip = flate2::write::GzEncoder::new(
            fs::File::create(scratch.path("gm.gz")).unwrap(),
            flate2::Compression::fast(),
        );
        gzip.write_all(&fs::read(scratch.path("d/sk_gm_device_0.bin")).unwrap()).unwrap();
        gzip.finish().unwrap();
        let live = scratch.events("d/sk_prof_device_0.json");
        for input in
            ["d", "d/sk_gm_device_0.bin", "d/sk_prof_device_0.json", "gm.gz --meta d/sk_meta.json"]
        {
            scratch
                .skprof(&format!("replay {input} -o t.json"))
                .ok()
                .says(&format!("wrote {} events", live.len()));
            assert!(scratch.events("t.json") == live, "{input}");
        }
        let unnamed = scratch
            .skprof(&format!("replay gm.gz --soc {soc} -o -"))
            .ok()
            .says("placeholders")
            .says("]node_0\"");
        assert_eq!(unnamed.stdout.lines().count(), live.len());
    }
}

#[test]
fn an_output_never_replaces_an_input_and_a_failed_run_leaves_it_alone() {
    let scratch = demo("--steps 2");
    fs::hard_link(scratch.path("d/sk_gm_device_0.bin"), scratch.path("same")).unwrap();
    for output in ["d/sk_gm_device_0.bin", "same", "d/sk_meta.json", "d/sk_capture_device_0.skcap"]
    {
        assert_eq!(
            scratch
                .skprof(&format!("replay d/sk_gm_device_0.bin -o {output}"))
                .says("also an input")
                .code,
            Some(1)
        );
    }
    fs::write(scratch.path("old.json"), "precious").unwrap();
    fs::write(scratch.path("bad.json"), "{").unwrap();
    assert_eq!(
        scratch.skprof("replay same --meta bad.json -o old.json").says("bad.json").code,
        Some(1)
    );
    std::os::unix::fs::symlink("old.json", scratch.path("planted")).unwrap();
    scratch.skprof("replay d -o planted").ok();
    assert_eq!(fs::read_to_string(scratch.path("old.json")).unwrap(), "precious");
    assert_eq!(scratch.skprof("replay d -o /dev/full").says("free some space").code, Some(1));
    assert_eq!(scratch.skprof("replay d").code, Some(2));
}

#[test]
fn replay_says_what_a_trace_cannot_show() {
    let scratch = demo("--steps 100 --devices 2");
    scratch.skprof("replay d/sk_gm_device_1.bin -o /dev/null").ok().says("slots filled");
    assert_eq!(scratch.skprof("replay d -o t.json").says("holds 2 devices").code, Some(1));
}

#[test]
fn a_second_demo_overwrites_nothing() {
    let scratch = demo("--steps 2");
    let first = fs::read(scratch.path("d/sk_capture_device_0.skcap")).unwrap();
    scratch
        .skprof("demo -o d --steps 4 --superkernels 8")
        .ok()
        .says("holds an earlier run")
        .says("Complete");
    assert!(
        scratch.path("d/run2/report.html").exists()
            && fs::read(scratch.path("d/sk_capture_device_0.skcap")).unwrap() == first
    );
}

#[test]
fn files_of_format_version_1_open_whole() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(format!("{ROOT}/tests/compat/v1"), scratch.path("v1")).unwrap();
    for input in ["v1/sk_capture_device_0.skcap", "v1/sk_gm_device_0.bin.gz"] {
        let ran = scratch.skprof(&format!("replay {input} -o t.json")).ok();
        assert!(
            scratch.events("t.json") == scratch.events("v1/sk_prof_device_0.json")
                && !ran.stderr.contains("warning"),
            "{input}"
        );
    }
    scratch
        .skprof("export v1/sk_capture_device_0.skcap --format json -o -")
        .ok()
        .says("\"decode\"");
}
