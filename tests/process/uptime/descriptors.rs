//! A host that has closed its standard error, or has run out of descriptors.

use super::server::{Server, assert_complete};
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
