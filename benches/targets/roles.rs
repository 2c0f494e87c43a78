//! What the hosts do. Each returns its figures.

use std::hint::black_box;
use std::time::{Duration, Instant};

use skprof::Node;
use skprof_sim::{Event, Workload};

use crate::host::{self, Device};
use crate::measure::{clock, others_cpu, thread_cpu};

/// A real decode step.
pub fn decode() -> Workload {
    Workload { superkernels: 637, ..Workload::default() }
}

pub fn play(role: &str) -> Vec<f64> {
    skprof::set_logger(Some(Box::new(|_, _| {}))).unwrap();
    let words: Vec<_> = role.split(' ').collect();
    let number = |at: usize| words[at].parse::<f64>().unwrap();
    match words[0] {
        "fill" => fill(words.contains(&"save")),
        "register" => register(number(1) as u16),
        "ranges" => ranges(),
        "latency" => latency(),
        "kept" => kept(number(1)),
        "graphs" => graphs(number(1) as u64),
        _ => paced(number(1), number(2)),
    }
}

/// Fills every slot as fast as it can. The part has 72 cores, so three of them log twice.
fn fill_slots(device: &mut Device) {
    let slot_kib: usize = std::env::var("ASCEND_PROF_SK_ON").unwrap().parse().unwrap();
    for _ in 0..slot_kib * 16 {
        let mut launch = device.schedule.next().unwrap();
        let twin = |event: &Event| {
            Some(Event {
                core: [(23, 24), (71, 73), (72, 74)].iter().find(|pair| pair.0 == event.core)?.1,
                ..*event
            })
        };
        let twins: Vec<_> = launch.events.iter().filter_map(twin).collect();
        launch.events.extend(twins);
        device.run(&launch, true);
    }
}

/// Records, the CPU of our threads, bytes copied, bytes of an idle poll, and KiB of host memory.
fn fill(save: bool) -> Vec<f64> {
    let mut device = Device::new(0, &decode(), None);
    let resident = host::status("VmRSS");
    skprof::flush().unwrap();
    let cpu = others_cpu(|| {
        fill_slots(&mut device);
        skprof::flush().unwrap();
    });
    let (busy, grown) = (host::read_bytes(), host::status("VmHWM") - resident);
    while host::read_bytes() == busy {
        std::thread::sleep(Duration::from_millis(1));
    }
    let idle = host::read_bytes() - busy;
    if save {
        skprof::save_gm_image().unwrap();
    }
    vec![skprof::stats().records as f64, cpu, busy as f64, idle as f64, grown as f64]
}

fn register_one(scope: u16, names: &[String]) {
    let nodes: Vec<_> = names.iter().map(|name| Node::kernel(name, 24)).collect();
    let mut args = [0u64; 32];
    (args[3], args[5]) = (224, 256);
    let _ = skprof::init();
    skprof::register_superkernel(
        "50_1",
        scope,
        &names[0],
        &nodes,
        Some(zerocopy::IntoBytes::as_mut_bytes(&mut args[..])),
    )
    .unwrap();
}

fn node_names() -> Vec<String> {
    (0..6).map(|node| format!("static_kernel_Operator_{node:064x}_2482379_d0")).collect()
}

/// The calling thread's CPU for so many superkernels of six nodes, after the one that sets up.
fn register(count: u16) -> Vec<f64> {
    host::set_device(0);
    let names = node_names();
    register_one(0, &names);
    vec![thread_cpu(|| (1..=count).for_each(|scope| register_one(scope, &names)))]
}

/// The CPU seconds of reading the clock, and of a push or a pop.
fn ranges() -> Vec<f64> {
    const CALLS: usize = 20_000;
    let _device = Device::new(0, &Workload::default(), None);
    let round = || {
        let reading =
            thread_cpu(|| (0..CALLS).for_each(|_| _ = black_box(clock(libc::CLOCK_MONOTONIC_RAW))));
        let calling = thread_cpu(|| {
            for _ in 0..CALLS / 2 {
                skprof::range_push(black_box("decode step"));
                skprof::range_pop();
            }
        });
        skprof::flush().unwrap();
        [reading, calling].map(|cpu| cpu / CALLS as f64)
    };
    crate::measure::best(round).into()
}

/// The slowest registration and the slowest range, in wall seconds, while a full buffer drains.
fn latency() -> Vec<f64> {
    let (mut device, names) = (Device::new(0, &decode(), None), node_names());
    fill_slots(&mut device);
    let (flush, mut slowest) = (std::thread::spawn(skprof::flush), [0.0f64; 2]);
    for scope in (0..).take_while(|_| !flush.is_finished()) {
        let calls: [&dyn Fn(); 2] =
            [&|| register_one(scope, &names), &|| drop(skprof::range("step"))];
        for (call, slowest) in calls.iter().zip(&mut slowest) {
            let began = Instant::now();
            call();
            *slowest = slowest.max(began.elapsed().as_secs_f64());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    slowest.into()
}

/// Launches, records, the share of a core that our threads took, records lost, and wall seconds.
fn paced(speed: f64, seconds: f64) -> Vec<f64> {
    let (mut device, began, mut ran) = (Device::new(0, &decode(), None), Instant::now(), (0, 0));
    let cpu = others_cpu(|| {
        ran = device.run_paced(speed, Duration::from_secs_f64(seconds));
        skprof::flush().unwrap();
    });
    let wall = began.elapsed().as_secs_f64();
    vec![ran.0 as f64, ran.1 as f64, cpu / wall, (ran.1 - skprof::stats().records) as f64, wall]
}

/// The share of a core that our threads take, the KiB that the process gains, and the CPU seconds
/// of a snapshot.
fn kept(seconds: f64) -> Vec<f64> {
    let mut device = Device::new(0, &decode(), None);
    let resident_kib = host::status("VmRSS");
    // Until the past has been replaced once, its memory is new, and each page of it faults.
    device.run_paced(1.0, Duration::from_secs(24));
    let began = Instant::now();
    let cpu = others_cpu(|| {
        device.run_paced(1.0, Duration::from_secs_f64(seconds));
    });
    let share = cpu / began.elapsed().as_secs_f64();
    let save_cpu = others_cpu(|| drop(skprof::save_snapshot("").and_then(|()| skprof::flush())));
    vec![share, (host::status("VmHWM") - resident_kib) as f64, save_cpu]
}

/// The KiB that the names of so many graphs take. No two graphs have the same kernels.
fn graphs(count: u64) -> Vec<f64> {
    let resident_kib = host::status("VmRSS");
    for seed in 0..count {
        for superkernel in &(Workload { seed, ..decode() }).graphs()[0].superkernels {
            host::register_names(&format!("{seed}_1"), superkernel);
        }
    }
    vec![(host::status("VmRSS") - resident_kib) as f64]
}
