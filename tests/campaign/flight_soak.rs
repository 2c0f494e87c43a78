//! The flight recorder's soak: two ranks whose graphs are destroyed and captured again throughout.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use skprof_formats::layout;
use skprof_formats::meta::{self, Meta};
use skprof_sim::Workload;

use crate::host::{self, Device};
use crate::judge::open;

const ROUNDS: u64 = 10;
const GRAPHS_A_SECOND: u64 = 4;
const DISK_MIB: u64 = 48;
/// The allocator's own ups and downs.
const SLACK_KIB: u64 = 4096;

/// The host. `role` is its speed and its seconds. It prints its resident KiB after each round.
pub fn serve(role: &str) {
    let (speed, seconds) = role.split_once(' ').unwrap();
    let speed: f64 = speed.parse().unwrap();
    let graphs_in_a_round = seconds.parse::<u64>().unwrap() * GRAPHS_A_SECOND / ROUNDS;
    skprof::set_logger(Some(Box::new(|_, _| {}))).unwrap();
    let mut device = Device::new(0, &Workload { superkernels: 637, ..Workload::default() }, None);
    for graph in 1..=ROUNDS * graphs_in_a_round {
        device.capture_again(&format!("7_{}", graph - 1), &format!("7_{graph}"));
        device.run_paced(speed, Duration::from_millis(1000 / GRAPHS_A_SECOND));
        skprof::save_snapshot(graph.to_string()).unwrap();
        if graph.is_multiple_of(graphs_in_a_round) {
            println!("{}", host::status("VmRSS"));
        }
    }
}

/// Checks that a rank's folder is within the budget, and that each record in it has its name.
fn check_folder(folder: &Path) {
    let files = walkdir::WalkDir::new(folder).min_depth(2).into_iter().map(Result::unwrap);
    let mut bytes = 0;
    for file in files {
        bytes += file.metadata().unwrap().len();
        if file.file_name() == layout::capture(0).as_str() {
            let recording = open(file.path());
            let records = skprof_formats::simulated::scan_by_core(&recording);
            assert!(!recording.cut && !records.is_empty());
            assert!(records.iter().all(|it| recording.names.superkernel(it.key()).is_some()));
        }
    }
    let meta = Meta::read(&folder.join(meta::FILE_NAME)).unwrap();
    let run = meta.run.unwrap();
    let counts = run.flight_recorder.unwrap();
    println!("  {} MiB on disk, {} models let go, {counts:?}", bytes >> 20, run.unlisted_models);
    assert!(bytes <= DISK_MIB << 20 && counts.saved > 0);
}

pub fn run(seconds: u64) {
    let job = tempfile::tempdir().unwrap();
    // Two cores cannot simulate two devices at full rate.
    let hosts = [(0, "recycle", 1.0), (1, "ring", 0.2)].map(|(rank, buffer, speed)| {
        let settings = format!(
            "ASCEND_PROF_SK_ON=1024 SKPROF_BUFFER={buffer} SKPROF_KEEP=1s SKPROF_DISK_MIB={DISK_MIB} RANK={rank}"
        );
        let mut host = host::command(&format!("{speed} {seconds}"), &job.path().join("%rank"), &settings);
        (rank, host.stdout(Stdio::piped()).spawn().unwrap())
    });
    for (rank, host) in hosts {
        let output = host.wait_with_output().unwrap();
        assert!(output.status.success());
        let lines = String::from_utf8(output.stdout).unwrap();
        let resident_kib: Vec<u64> = lines.lines().map(|line| line.parse().unwrap()).collect();
        println!("rank {rank}: resident KiB after each tenth: {resident_kib:?}");
        let (early, late) = resident_kib.split_at(ROUNDS as usize / 2);
        assert!(
            *late.iter().max().unwrap() <= early.iter().max().unwrap() + SLACK_KIB,
            "memory leaks"
        );
        check_folder(&job.path().join(rank.to_string()));
    }
    println!("1 passed, 0 failed");
}
