//! The soak: one process with 8 devices and 16 with one each, all recording into one folder.

use std::process::Stdio;
use std::time::Duration;

use skprof_analysis::{OpenOptions, Run};
use skprof_sim::Workload;

use crate::host::{self, Device};

const ROUNDS: u64 = 10;

/// Resident KiB, descriptors and threads.
fn footprint() -> [u64; 3] {
    [
        host::status("VmRSS"),
        std::fs::read_dir("/proc/self/fd").unwrap().count() as u64,
        host::status("Threads"),
    ]
}

/// The host. `role` is its devices and seconds. It prints its footprint after each round.
pub fn serve(role: &str) {
    let [count, seconds] =
        role.split(' ').map(|word| word.parse::<u64>().unwrap()).collect::<Vec<_>>()[..]
    else {
        panic!("{role}")
    };
    skprof::set_logger(Some(Box::new(|_, _| {}))).unwrap();
    let workload = |die| Workload { die, superkernels: 637, ..Workload::default() };
    let mut devices: Vec<_> =
        (0..count).map(|id| Device::new(id as i32, &workload(id), 0)).collect();
    for round in 0..ROUNDS {
        skprof::start().unwrap();
        std::thread::scope(|scope| {
            let serve = |(id, device): (usize, &mut Device)| {
                // Two cores cannot simulate 24 devices at full rate. One runs at it.
                let speed = if count > 1 && id == 0 { 1.0 } else { 0.02 };
                for _ in 0..seconds {
                    let _step = skprof::range("decode");
                    device.run_paced(speed, Duration::from_millis(1000 / ROUNDS));
                }
            };
            let threads: Vec<_> = devices
                .iter_mut()
                .enumerate()
                .map(|each| scope.spawn(move || serve(each)))
                .collect();
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        });
        skprof::stop().unwrap();
        // The simulator keeps an old buffer until the next launch, so not in the rounds that are compared.
        if round % 2 == 1 && round < ROUNDS - 1 {
            host::reset_device(count as i32 - 1);
            devices[count as usize - 1].build();
        }
        // Long enough for the kernel to have taken back the threads that just ended.
        std::thread::sleep(Duration::from_millis(300));
        println!("{:?}", footprint());
    }
    println!("[{}, 0, 0]", skprof::stats().records);
}

pub fn run(seconds: u64) {
    let folder = tempfile::tempdir().unwrap();
    let start = |number: usize| {
        let (devices, buffer) =
            if number == 0 { (8, "recycle") } else { (1, ["once", "recycle", "ring"][number % 3]) };
        // Each round starts new threads, and glibc would give them arenas that it never returns.
        let settings = format!(
            "ASCEND_PROF_SK_ON=1024 SKPROF_START=manual SKPROF_BUFFER={buffer} SKPROF_JSON=off SKPROF_DISK_MIB=100000 MALLOC_ARENA_MAX=1"
        );
        (
            devices,
            buffer,
            host::command(&format!("{devices} {seconds}"), folder.path(), &settings)
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    };
    let mut records = 0;
    for (devices, buffer, child) in (0..17).map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        let lines: Vec<[u64; 3]> = String::from_utf8(output.stdout)
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let (first, last, total) =
            (lines[0], lines[ROUNDS as usize - 1], lines[ROUNDS as usize][0]);
        println!(
            "{devices} devices, {buffer}: {total} records; KiB, descriptors, threads: {first:?} after a tenth, {last:?} at the end"
        );
        assert!(last[0] <= first[0] + 2048 && last[1..] == first[1..], "something leaks");
        records += total;
    }
    let run = Run::open([folder.path()], &OpenOptions::default(), &()).unwrap();
    let inputs = run.inputs();
    let in_files: u64 = inputs
        .iter()
        .map(|input| input.reader(&()).unwrap())
        .inspect(|recording| assert!(!recording.is_cut()))
        .map(|recording| recording.record_count())
        .sum();
    assert_eq!((inputs.len(), in_files), (24, records));
    println!("{records} records in 24 captures\n1 passed, 0 failed");
}
