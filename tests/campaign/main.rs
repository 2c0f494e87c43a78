//! The fault campaign and the soak: whole processes on the stand-in CANN libraries.
//!
//! ```sh
//! cargo test --test campaign                        # 300 schedules
//! cargo test --release --test campaign -- 0 10000   # first seed, count
//! cargo test --release --test campaign -- soak 600  # seconds
//! ```

mod audit;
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

fn main() -> ExitCode {
    if let Ok(role) = std::env::var("ROLE") {
        match serde_json::from_str(&role) {
            Ok(plan) => play::play(&plan),
            Err(_) => soak::serve(&role),
        }
        return ExitCode::SUCCESS;
    }
    let words: Vec<_> = std::env::args().skip(1).collect();
    // This is one test, called `campaign`. It has no list, and cargo's filters may leave it out.
    let is_other_filter = |word: &String| {
        !word.starts_with('-')
            && word.parse::<u64>().is_err()
            && word != "soak"
            && !"campaign".contains(word)
    };
    if words.iter().any(|word| word == "--list" || is_other_filter(word)) {
        return ExitCode::SUCCESS;
    }
    let numbers: Vec<u64> = words.iter().filter_map(|word| word.parse().ok()).collect();
    if words.iter().any(|word| word == "soak") {
        soak::run(numbers.first().copied().unwrap_or(600));
        return ExitCode::SUCCESS;
    }

    println!("{} planted faults were caught", plants::run());
    let (first, count) = if let [first, count] = numbers[..] { (first, count) } else { (0, 300) };
    let failed = run_schedules(first..first + count);
    println!("{} passed, {failed} failed", count - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints what the schedules exercised, and returns how many failed.
fn run_schedules(seeds: Range<u64>) -> u64 {
    let seeds = Mutex::new(seeds);
    let next_seed = || seeds.lock().unwrap().next();
    let failed = AtomicU64::new(0);
    let totals = Mutex::new(BTreeMap::<String, u64>::new());
    let work = || {
        while let Some(seed) = next_seed() {
            let plan = plan::Plan::new(seed);
            let Ok(counts) = std::panic::catch_unwind(|| judge::run(&plan)) else {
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
