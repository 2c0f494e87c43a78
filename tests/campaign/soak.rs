//! The soak: one process with 8 devices and 16 with one each, all recording into one folder.

use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skprof_analysis::{OpenOptions, Run};
use skprof_sim::Workload;

use crate::host::{self, Device};

const ROUNDS: u64 = 10;

/// A host's state after a round.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Footprint {
    resident_kib: u64,
    descriptors: usize,
    threads: u64,
    /// Written so far.
    records: u64,
}

impl Footprint {
    fn now() -> Self {
        Self {
            resident_kib: host::status("VmRSS"),
            descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
            threads: host::status("Threads"),
            records: skprof::stats().records,
        }
    }
}

/// The host. `role` is its devices and seconds. It prints its footprint after each round.
pub fn serve(role: &str) {
    let (count, seconds) = role.split_once(' ').unwrap();
    let count: u64 = count.parse().unwrap();
    let seconds: u64 = seconds.parse().unwrap();
    skprof::set_logger(Some(Box::new(|_, _| {}))).unwrap();
    let workload = |die| Workload { die, superkernels: 637, ..Workload::default() };
    let mut devices: Vec<_> =
        (0..count).map(|id| Device::new(id as i32, &workload(id), None)).collect();
    for round in 0..ROUNDS {
        skprof::start().unwrap();
        run_round(&mut devices, seconds);
        skprof::stop().unwrap();
        // The simulator keeps an old buffer until the next launch, so the rounds that are compared
        // have no reset.
        if round % 2 == 1 && round < ROUNDS - 1 {
            host::reset_device(count as i32 - 1);
            devices[count as usize - 1].build();
        }
        // Long enough for the kernel to have taken back the threads that just ended.
        std::thread::sleep(Duration::from_millis(300));
        println!("{}", serde_json::to_string(&Footprint::now()).unwrap());
    }
}

/// Runs each device on a new thread, for one round's share of `seconds`.
fn run_round(devices: &mut [Device], seconds: u64) {
    let has_many = devices.len() > 1;
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (id, device) in devices.iter_mut().enumerate() {
            // Two cores cannot simulate 24 devices at full rate. One runs at it.
            let speed = if has_many && id == 0 { 1.0 } else { 0.02 };
            threads.push(scope.spawn(move || {
                for _ in 0..seconds {
                    let _step = skprof::range("decode");
                    device.run_paced(speed, Duration::from_millis(1000 / ROUNDS));
                }
            }));
        }
        for thread in threads {
            thread.join().unwrap();
        }
    });
}

/// A host that is running.
struct Server {
    devices: u32,
    buffer: &'static str,
    process: Child,
}

impl Server {
    fn start(devices: u32, buffer: &'static str, seconds: u64, folder: &Path) -> Self {
        // Each round starts new threads, and glibc would give them arenas that it never returns.
        let settings = format!(
            "ASCEND_PROF_SK_ON=1024 SKPROF_START=manual SKPROF_BUFFER={buffer} SKPROF_JSON=off \
             SKPROF_DISK_MIB=100000 MALLOC_ARENA_MAX=1"
        );
        let mut command = host::command(&format!("{devices} {seconds}"), folder, &settings);
        Self { devices, buffer, process: command.stdout(Stdio::piped()).spawn().unwrap() }
    }

    /// Waits for it, checks that it has not grown, and returns its records.
    fn finish(self) -> u64 {
        let Self { devices, buffer, process } = self;
        let output = process.wait_with_output().unwrap();
        assert!(output.status.success());
        let lines = String::from_utf8(output.stdout).unwrap();
        let rounds: Vec<Footprint> =
            lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let first = rounds[0];
        let last = rounds[ROUNDS as usize - 1];
        println!("{devices} devices, {buffer}: {first:?} after a tenth, {last:?} at the end");
        assert!(last.resident_kib <= first.resident_kib + 2048, "memory leaks");
        assert_eq!(last.descriptors, first.descriptors);
        assert_eq!(last.threads, first.threads);
        last.records
    }
}

pub fn run(seconds: u64) {
    let folder = tempfile::tempdir().unwrap();
    let mut servers = vec![Server::start(8, "recycle", seconds, folder.path())];
    for buffer in ["recycle", "ring", "once"].into_iter().cycle().take(16) {
        servers.push(Server::start(1, buffer, seconds, folder.path()));
    }
    let records: u64 = servers.into_iter().map(Server::finish).sum();

    let run = Run::open([folder.path()], &OpenOptions::default(), &()).unwrap();
    let mut in_files = 0;
    for input in run.inputs() {
        let reader = input.reader(&()).unwrap();
        assert!(!reader.is_cut());
        in_files += reader.record_count();
    }
    assert_eq!(run.inputs().len(), 24);
    assert_eq!(in_files, records);
    println!("{records} records in 24 captures\n1 passed, 0 failed");
}
