//! The host: plays a plan, and prints for each step whether it succeeded.

use std::path::PathBuf;
use std::thread::{sleep, spawn};
use std::time::Duration;

use skprof_sim::Launch;

use crate::host::{self, Device};
use crate::plan::{BACKGROUND_LAUNCHES, Contexts, Ending, Plan, Step};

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
    let late_seed = if plan.late_lines { plan.seed + 1 } else { 0 };
    if plan.background {
        let (mut device, launches) =
            (Device::new(1, &plan.workload(1), late_seed), plan.launches(1));
        spawn(move || {
            for (number, launch) in launches.take(BACKGROUND_LAUNCHES).enumerate() {
                let pause = number % 30 == 29;
                device.run(&launch, pause);
                sleep(Duration::from_millis(pause.into()));
            }
        });
    }
    let mut explicit = open_device(plan.contexts);
    let mut device = Device::on_current_context(0, &plan.workload(0), late_seed);
    let mut launches = plan.launches(0);
    let nothing = Launch { events: Vec::new(), ..plan.launches(0).next().unwrap() };
    let mut in_run = false;
    for (number, &step) in plan.steps.iter().enumerate() {
        // Kernels end before the host does anything but wait, so the judge knows what is visible.
        if !matches!(step, Step::Launch(_) | Step::Pause { .. }) {
            device.run(&nothing, true);
        }
        let (_range, mut result) = (skprof::range("step"), Ok(()));
        match step {
            Step::Launch(count) => {
                launches.by_ref().take(count).for_each(|launch| device.run(&launch, false))
            }
            Step::Pause { micros } => sleep(Duration::from_micros(micros)),
            Step::Flush => result = skprof::flush(),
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
            // SAFETY: the limit is initialised.
            Step::FillDisk { bytes } => drop(unsafe {
                libc::setrlimit(
                    libc::RLIMIT_FSIZE,
                    &libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY },
                )
            }),
            Step::Kill { micros } => drop(spawn(move || {
                sleep(Duration::from_micros(micros));
                // SAFETY: it ends the process.
                unsafe { libc::kill(libc::getpid(), libc::SIGKILL) }
            })),
        }
        println!("{} {}", result.is_ok(), skprof::stats().unrecorded_superkernels);
    }
    device.run(&nothing, true);
    match plan.ending {
        Ending::Exit => {}
        Ending::Shutdown => drop(skprof::shutdown()),
        Ending::Finalize => host::finalize(),
    }
}
