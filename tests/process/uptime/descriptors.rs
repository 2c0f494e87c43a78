//! A host that has closed its standard error, or has run out of descriptors.

use std::fs;

use super::server::{RECORDS_PER_LAUNCH, Server, assert_complete, summary};
use crate::common::Scratch;

#[test]
fn no_file_of_ours_takes_the_place_of_standard_error() {
    let scratch = Scratch::new();
    let mut server = Server::spawn(&scratch, "");
    server.does("close 2, build 48, run 10, flush");
    assert_eq!(server.ask("print_to 2"), -1);
    server.finish();
    assert_complete(&scratch, "out/sk_capture_device_0.skcap", 10);
    assert_complete(&scratch, "out/sk_prof_device_0.json", 10);
}

#[test]
fn a_capture_with_a_damaged_start_gives_its_chunks_and_an_archive_is_still_refused() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, "");
    server.does("run 10");
    server.finish();
    let sound = fs::read(scratch.path("out/sk_capture_device_0.skcap")).unwrap();

    for (name, damaged_bytes) in [("any_name", 200), ("copy.skcap", 200_000)] {
        let damaged = [&vec![b'x'; damaged_bytes], &sound[100..]].concat();
        fs::write(scratch.path(name), damaged).unwrap();
        let summary = summary(&scratch, name);
        assert_eq!(summary["records"], 10 * RECORDS_PER_LAUNCH);
        assert_eq!(summary["complete"], false);
    }

    let mut archive = vec![0; 512];
    archive[257..262].copy_from_slice(b"ustar");
    archive.extend(sound);
    fs::write(scratch.path("all.tar"), archive).unwrap();
    assert_eq!(scratch.skprof("summary all.tar").says("a tar archive").code, Some(1));
}

#[test]
fn a_lack_of_descriptors_costs_only_what_is_built_while_it_lasts() {
    for spare in [0, 1] {
        let scratch = Scratch::new();
        let mut server = Server::spawn(&scratch, "");
        server.does(&format!("leave_descriptors {spare}, build 47, free_descriptors"));
        server.does("build 48, run 10");
        let log = server.finish();
        assert!(log.contains("Too many open files") && !log.contains("File exists"), "{log}");
        assert_eq!(summary(&scratch, "out")["records"], 10 * RECORDS_PER_LAUNCH);
        assert_eq!(scratch.json("out/sk_meta.json")["run"]["unrecorded_superkernels"], 1);
    }
}
