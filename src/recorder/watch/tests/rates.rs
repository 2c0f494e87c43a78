//! How many slow steps are found, and how many that were none.

use std::ops::Range;

use fastrand::Rng;
use skprof_formats::data::SaveReason;
use skprof_formats::simulated::Detail;
use skprof_sim::job::{Job, Truth};

use super::timeline::Timeline;

#[derive(Debug, Default)]
struct Counts {
    steps: u64,
    idle_spells: u64,
    blind_spells: u64,
    planted: u64,
    found: u64,
    false_slow_steps: u64,
    false_hangs: u64,
}

/// Adds idle spells, loss and slow steps. Returns the times of the slow steps in the job.
fn roughen(timeline: &mut Timeline, truth: &Truth, counts: &mut Counts) -> Vec<Range<u64>> {
    let mut rng = Rng::with_seed(truth.job.seed);
    let ran = &truth.ranks[0];
    timeline.hides_newest = rng.bool();
    timeline.poll_ns = [5_000_000, 50_000_000][rng.usize(..2)];
    let mut planted = Vec::new();
    let mut blind_until_ns = 0;
    for step in &ran.steps {
        let time_ns = step.end_ns - step.start_ns;
        // A model needs eight steps to be judged against, and nobody can judge what was not seen.
        if step.number > 12 && step.start_ns > blind_until_ns && rng.u8(..100) == 0 {
            let launches = &ran.launches[step.launches.clone()];
            let last_end_ns = launches.iter().map(|launch| launch.end_ns).max().unwrap();
            if rng.bool() {
                timeline.double(step.start_ns..step.end_ns);
            } else {
                timeline.pause(rng.u64(launches[0].start_ns..last_end_ns), time_ns);
            }
            planted.push(step.start_ns..step.end_ns);
        } else if step.start_ns > blind_until_ns && rng.u16(..300) == 0 {
            let from_ns = rng.u64(step.start_ns..step.end_ns);
            let until_ns = from_ns + rng.u64(..3 * time_ns);
            let stagger_ns = rng.u64(..time_ns / 100);
            timeline.lose(from_ns..until_ns, stagger_ns);
            blind_until_ns = until_ns + 108 * stagger_ns;
            counts.blind_spells += 1;
        }
        if rng.u8(..50) == 0 {
            // From a millisecond to four seconds.
            timeline.pause(step.end_ns, 1_000_000 << rng.u8(..13));
            counts.idle_spells += 1;
        }
    }
    planted
}

fn measure(jobs: u64, steps: usize) -> Counts {
    let mut counts = Counts::default();
    for seed in 0..jobs {
        let truth = Job { ranks: 2, layers: 1, steps, ..Job::seeded(seed) }.run();
        // Its collectives wait for the other rank, which is not watched.
        let mut timeline = Timeline::of(&truth, Detail::Queues);
        let planted = roughen(&mut timeline, &truth, &mut counts);
        let moved = |time: Range<u64>| timeline.moved_ns(time.start)..=timeline.moved_ns(time.end);
        let mut planted: Vec<_> = planted.into_iter().map(moved).collect();
        counts.steps += steps as u64;
        counts.planted += planted.len() as u64;
        for finding in timeline.watch() {
            let is_its_step =
                |time: &std::ops::RangeInclusive<u64>| time.contains(&finding.at.unwrap().ns());
            match (&finding.reason, planted.iter().position(is_its_step)) {
                (SaveReason::SlowStep { .. }, Some(position)) => {
                    planted.remove(position);
                    counts.found += 1;
                }
                (SaveReason::SlowStep { .. }, None) => counts.false_slow_steps += 1,
                _ => counts.false_hangs += 1,
            }
        }
    }
    counts
}

fn assert_targets(counts: &Counts) {
    println!("{counts:?}");
    assert!(counts.planted > 0 && counts.found * 100 >= counts.planted * 99);
    assert!((counts.false_slow_steps + counts.false_hangs) * 100_000 <= counts.steps);
}

#[test]
fn a_short_run_meets_the_targets() {
    assert_targets(&measure(4, 500));
}

#[test]
#[ignore = "takes minutes, in a release build"]
fn a_million_steps_meet_the_targets() {
    assert_targets(&measure(500, 2000));
}
