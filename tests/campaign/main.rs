//! The fault campaign and the soak: whole processes on the stand-in CANN libraries.
//!
//! ```sh
//! cargo test --test campaign                        # 300 schedules, and 60 for the flight recorder
//! cargo test --release --test campaign -- 0 10000   # first seed, count
//! cargo test --release --test campaign -- soak 600  # seconds
//! cargo test --release --test campaign -- flight ...  # either, for the flight recorder
//! ```

mod audit;
mod flight;
mod flight_soak;
#[path = "../support/host.rs"]
mod host;
mod judge;
mod plan;
mod plants;
mod play;
mod report;
mod soak;
mod truth;

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Hosts spend most of their time waiting, so more of them run than there are cores.
const AT_ONCE: usize = 6;
/// A long run says how far it has come after so many schedules.
const PROGRESS_EVERY: u64 = 500;

fn main() -> ExitCode {
    if let Ok(role) = std::env::var("ROLE") {
        match serde_json::from_str(&role) {
            Ok(plan) => play::play(&plan),
            Err(_) if std::env::var_os("SKPROF_KEEP").is_some() => flight_soak::serve(&role),
            Err(_) => soak::serve(&role),
        }
        return ExitCode::SUCCESS;
    }
    let words: Vec<_> = std::env::args().skip(1).collect();
    // This is one test, called `campaign`. It has no list, and cargo's filters may leave it out.
    let is_other_filter = |word: &String| {
        !word.starts_with('-')
            && word.parse::<u64>().is_err()
            && !["soak", "flight"].contains(&word.as_str())
            && !"campaign".contains(word)
    };
    if words.iter().any(|word| word == "--list" || is_other_filter(word)) {
        return ExitCode::SUCCESS;
    }
    let numbers: Vec<u64> = words.iter().filter_map(|word| word.parse().ok()).collect();
    let only_flight = words.iter().any(|word| word == "flight");
    if words.iter().any(|word| word == "soak") {
        let soak = if only_flight { flight_soak::run } else { soak::run };
        soak(numbers.first().copied().unwrap_or(600));
        return ExitCode::SUCCESS;
    }

    println!("{} planted faults were caught", plants::run());
    let (count, failed) = match numbers[..] {
        [first, count] => (count, run_schedules(first..first + count, only_flight)),
        _ if only_flight => (60, run_schedules(0..60, true)),
        _ => (360, run_schedules(0..300, false) + run_schedules(0..60, true)),
    };
    println!("{} passed, {failed} failed", count - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints what the schedules exercised, and returns how many failed.
fn run_schedules(seeds: Range<u64>, keeps_past: bool) -> u64 {
    let seeds = Mutex::new(seeds);
    let next_seed = || seeds.lock().unwrap().next();
    let failed = AtomicU64::new(0);
    let totals = Mutex::new(BTreeMap::<String, u64>::new());
    let work = || {
        while let Some(seed) = next_seed() {
            if seed > 0 && seed.is_multiple_of(PROGRESS_EVERY) {
                println!("at seed {seed}, {} have failed", failed.load(Relaxed));
            }
            let plan = if keeps_past {
                plan::Plan::for_flight_recorder(seed)
            } else {
                plan::Plan::new(seed)
            };
            let judge = if keeps_past { flight::run } else { judge::run };
            let Ok(counts) = std::panic::catch_unwind(|| judge(&plan)) else {
                println!("seed {seed} failed: {plan:?}");
                failed.fetch_add(1, Relaxed);
                continue;
            };
            for (what, count) in counts {
                *totals.lock().unwrap().entry(what).or_default() += count;
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(work);
        }
    });
    for (what, count) in totals.into_inner().unwrap() {
        println!("{count:>12}  {what}");
    }
    failed.into_inner()
}
