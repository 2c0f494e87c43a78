//! A bad setting gets one message, and the server runs on unrecorded.

use super::server::Server;
use crate::common::Scratch;

/// Each with what its message must say.
pub const BAD_SETTINGS: [(&str, &str); 16] = [
    ("SKPROF_SLOT_KIB=1MB", "SKPROF_SLOT_KIB=\"1MB\" is not valid"),
    ("SKPROF_START=later", "launch or profiler or manual"),
    ("SKPROF_BUFFER=loop", "once or recycle or ring"),
    ("SKPROF_JSON=yes", "on or off"),
    ("SKPROF_DISK_MIB=0", "from 1 to"),
    ("SKPROF_DISK_MIB=8G", "a whole number of MiB"),
    ("SKPROF_DISK_MIB=99999999999", "to 4294967295"),
    ("SKPROF_KEEP=10", "with its unit, such as 10s"),
    ("SKPROF_KEEP=2h", "from 100ms to 1h"),
    ("SKPROF_KEEP=10s", "set SKPROF_BUFFER to recycle or ring"),
    ("SKPROF_KEEP=10s SKPROF_BUFFER=ring SKPROF_START=manual", "unset SKPROF_START"),
    ("SKPROF_KEEP=10s SKPROF_BUFFER=ring SKPROF_JSON=on", "unset SKPROF_JSON"),
    ("SKPROF_KEEP_MIB=0", "a whole number of MiB"),
    ("SKPROF_SAVE_ON=slow", "slow-step, exception and hang"),
    ("SKPROF_HANG_AFTER=never", "with its unit"),
    ("SKPROF_DIR=/dev/null/%pid", "/dev/null/"),
];

#[test]
fn a_linked_server_hears_of_it_once_however_much_it_builds() {
    const DISABLED: i64 = 1;
    for (setting, message) in BAD_SETTINGS {
        let scratch = Scratch::new();
        let mut server = Server::start(&scratch, setting);
        server.does("run 3, build 49, run 3, flush");
        assert_eq!(server.ask("start"), DISABLED);
        let log = server.finish();
        assert!(log.contains(message) && log.contains("profiling is off"), "{log}");
        assert_eq!(log.lines().count(), 1, "{log}");
        assert_eq!(scratch.path("").read_dir().unwrap().count(), 0);
    }
}
