//! The host: plays a plan, and reports on each step.
#![allow(unsafe_code, reason = "calls to libc")]

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{sleep, spawn};
use std::time::{Duration, UNIX_EPOCH};

use skprof_sim::Launch;

use crate::host::{self, Device};
use crate::plan::{BACKGROUND_LAUNCHES, Contexts, Ending, Plan, Step};
use crate::report::Report;

/// Device 1's launches that have begun, and those whose records are all in memory.
static BEGUN: AtomicUsize = AtomicUsize::new(0);
static SETTLED: AtomicUsize = AtomicUsize::new(0);

fn report(device: &Device, settled_before: usize, succeeded: bool) {
    let mut disabled = 0;
    for (bit, is_enabled) in device.enabled().enumerate() {
        if !is_enabled {
            disabled |= 1 << bit;
        }
    }
    let begun_after = BEGUN.load(SeqCst);
    let ended_ns = UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let report = Report { succeeded, settled_before, begun_after, disabled, ended_ns };
    println!("{}", serde_json::to_string(&report).unwrap());
}

fn fork_and_wait() {
    let mut status = -1;
    // SAFETY: the child calls only skprof, which must cope, and `exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            skprof::mark("child");
            libc::exit(skprof::flush().is_err().into());
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
}

/// Makes writes fail as on a full disk.
fn limit_file_size(bytes: u64) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the limit is initialised.
    unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) };
}

fn kill_this_process_after(delay: Duration) {
    spawn(move || {
        sleep(delay);
        // SAFETY: it ends the process.
        unsafe { libc::kill(libc::getpid(), libc::SIGKILL) }
    });
}

fn hang(plan: &Plan, folder: &Path) {
    // The replay comes after the last record has been read, so that record cannot be its answer.
    let _ = skprof::flush();
    let model_id = &plan.workload(0).graphs()[0].id;
    let is_a_hang =
        |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().ends_with("-hang");
    // Faults may rightly keep it from being noticed.
    let rounds = if crate::flight::must_notice_hang(plan) { 60 } else { 1 };
    for _ in 0..rounds {
        skprof::graph_launch(model_id, 0);
        sleep(Duration::from_millis(500));
        if folder.read_dir().unwrap().flatten().any(is_a_hang) {
            return;
        }
    }
}

/// Runs device 1's launches on a thread of its own.
fn start_background(plan: &Plan, late_seed: Option<u64>) {
    const LAUNCHES_BETWEEN_WRITE_BACKS: usize = 30;
    let mut device = Device::new(1, &plan.workload(1), late_seed);
    let launches = plan.launches(1).take(BACKGROUND_LAUNCHES);
    spawn(move || {
        for launch in launches {
            let begun = BEGUN.fetch_add(1, SeqCst) + 1;
            let settles = begun.is_multiple_of(LAUNCHES_BETWEEN_WRITE_BACKS);
            device.run(&launch, settles);
            if settles {
                SETTLED.store(begun, SeqCst);
                sleep(Duration::from_millis(1));
            }
        }
    });
}

/// Opens device 0, and returns its explicit context if the plan has one.
fn open_device(contexts: Contexts) -> Option<u64> {
    if contexts != Contexts::Explicit {
        host::set_device(0);
    }
    (contexts != Contexts::Default).then(|| host::create_context(0))
}

fn close_device(contexts: Contexts, explicit: Option<u64>) {
    if let Some(context) = explicit {
        host::destroy_context(context);
    }
    if contexts != Contexts::Explicit {
        host::reset_device(0);
    }
}

pub fn play(plan: &Plan) {
    // SAFETY: a host that hangs is ended by the signal, which the judge sees.
    unsafe { libc::alarm(120) };
    let folder = PathBuf::from(std::env::var_os("SKPROF_DIR").unwrap());
    let late_seed = plan.late_lines.then_some(plan.seed + 1);
    if plan.background {
        start_background(plan, late_seed);
    }
    let mut explicit = open_device(plan.contexts);
    let mut device = Device::on_current_context(0, &plan.workload(0), late_seed);
    let mut launches = plan.launches(0);
    let nothing = Launch { events: Vec::new(), ..plan.launches(0).next().unwrap() };
    let mut in_run = false;
    report(&device, 0, true);
    for (number, &step) in plan.steps.iter().enumerate() {
        // Kernels end before the host does anything but wait, so the judge knows what is visible.
        if !matches!(step, Step::Launch(_) | Step::Pause { .. }) {
            device.run(&nothing, true);
        }
        let _range = skprof::range("step");
        let settled_before = SETTLED.load(SeqCst);
        let mut result = Ok(());
        match step {
            Step::Launch(count) => {
                for launch in launches.by_ref().take(count) {
                    device.run(&launch, false);
                }
            }
            Step::Pause { micros } => sleep(Duration::from_micros(micros)),
            Step::AwaitBackground => {
                while SETTLED.load(SeqCst) < BACKGROUND_LAUNCHES {
                    sleep(Duration::from_millis(1));
                }
            }
            Step::Flush => result = skprof::flush(),
            Step::Save => {
                result = skprof::save_snapshot(number.to_string()).and_then(|()| skprof::flush())
            }
            Step::Exception => host::fail_task(0, number as u32),
            Step::Hang => hang(plan, &folder),
            Step::Start => result = skprof::start(),
            Step::Stop => result = skprof::stop(),
            Step::ProfilerStart if in_run => {}
            Step::ProfilerStart => {
                in_run = true;
                host::start_profiler(&folder.with_file_name(format!("PROF_{number}")), &[0, 1]);
            }
            Step::ProfilerStop => {
                in_run = false;
                host::stop_profiler();
            }
            Step::Reset => {
                close_device(plan.contexts, explicit);
                explicit = open_device(plan.contexts);
                device.build_on_current_context();
            }
            Step::NewContext => {
                let old = explicit.replace(host::create_context(0));
                host::destroy_context(old.unwrap());
                device.build_on_current_context();
            }
            Step::ForeignReset => {
                host::set_device(0);
                host::reset_device(0);
                host::bind_context(explicit.unwrap());
            }
            Step::Fork => fork_and_wait(),
            Step::Capturing(capturing) => host::set_capturing(capturing),
            Step::Faults { fail_per_mille, delay_per_mille } => {
                host::set_faults(fail_per_mille, delay_per_mille, 500, plan.seed)
            }
            Step::FillDisk { bytes } => limit_file_size(bytes),
            Step::Kill { micros } => kill_this_process_after(Duration::from_micros(micros)),
        }
        report(&device, settled_before, result.is_ok());
    }
    device.run(&nothing, true);
    report(&device, SETTLED.load(SeqCst), true);
    match plan.ending {
        Ending::Exit => {}
        Ending::Shutdown => drop(skprof::shutdown()),
        Ending::Finalize => host::finalize(),
    }
}
