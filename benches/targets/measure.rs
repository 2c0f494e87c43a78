//! Time and memory, and the lines of the table.
#![allow(unsafe_code, reason = "calls to libc")]

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

/// Each side of a ratio is the best of so many runs, taken in turns with the other side.
pub const RUNS: usize = 5;

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn row(what: &str, value: f64, unit: &str, target: Target) {
    let verdict = match target {
        Target::AtMost(most) => {
            format!("at most {most}{}", if value <= most { "" } else { "  MISSED" })
        }
        Target::AtLeast(least) => {
            format!("at least {least}{}", if value >= least { "" } else { "  MISSED" })
        }
        Target::None => String::new(),
    };
    println!("  {what:<62}{value:>10.3} {unit:<10}{verdict}");
}

pub fn clock(id: libc::clockid_t) -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(id, &mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}

/// The CPU seconds that `work` takes on this thread.
pub fn thread_cpu(work: impl FnOnce()) -> f64 {
    let before = clock(libc::CLOCK_THREAD_CPUTIME_ID);
    work();
    clock(libc::CLOCK_THREAD_CPUTIME_ID) - before
}

/// The CPU seconds that all other threads take meanwhile.
pub fn others_cpu(work: impl FnOnce()) -> f64 {
    let before = clock(libc::CLOCK_PROCESS_CPUTIME_ID);
    let own = thread_cpu(work);
    clock(libc::CLOCK_PROCESS_CPUTIME_ID) - before - own
}

/// What a whole process cost.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: f64,
    pub wall: f64,
    /// Never less than this program's own peak when it started the process.
    pub peak_bytes: f64,
}

#[allow(clippy::zombie_processes, reason = "wait4 reaps it")]
pub fn cost(command: &mut Command) -> Cost {
    let began = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (mut status, mut usage) = (0, std::mem::MaybeUninit::<libc::rusage>::zeroed());
    // SAFETY: both are valid for writing, and all zeros are a valid `rusage`.
    let usage = unsafe {
        libc::wait4(child.id() as i32, &mut status, 0, usage.as_mut_ptr());
        usage.assume_init()
    };
    assert_eq!(status, 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        wall: began.elapsed().as_secs_f64(),
        peak_bytes: usage.ru_maxrss as f64 * 1024.0,
    }
}

/// The `skprof` command with these words, in `folder`. It keeps no index, so every question is a first.
pub fn skprof(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_skprof"));
    command.current_dir(folder).args(words.split(' ')).env("SKPROF_CACHE_MIB", "0");
    command
}

/// The least of each figure over [`RUNS`] rounds.
pub fn best<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
    (0..RUNS).fold([f64::MAX; N], |best, _| {
        let figures = round();
        std::array::from_fn(|at| best[at].min(figures[at]))
    })
}

pub fn size(path: impl AsRef<Path>) -> f64 {
    path.as_ref().metadata().unwrap().len() as f64
}
