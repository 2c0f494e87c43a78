//! What the recordings of a real device say of each assumption. No line names a kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use skprof_analysis::{RankRow, Summary};
use skprof_formats::data::{
    CoreId, DeviceTime, FileError, GapCause, Loss, Recording, SaveReason, Window,
};
use skprof_formats::meta::Meta;
use skprof_formats::units::{count, counted, percent, ratio, runs, time};

use crate::cli::doctor::Findings;
use crate::cli::terminal::describe;

/// The chips' counters differ by a factor of 20, and a crystal is off by far less than this.
const MOST_DRIFT: f64 = 0.01;
/// How far a record may lie outside the readings of the counter at the edges of its window.
const MOST_OUTSIDE_NS: u64 = 1_000_000_000;
const LEAST_COMPLETE_SHARE: f64 = 0.95;
const LEAST_AGREEING_SHARE: f64 = 0.95;

/// The preload has understood the compiler, and the teardown hooks have run.
pub fn processes(processes: &[Meta], findings: &mut Findings) {
    let runs = || processes.iter().filter_map(|meta| meta.run.as_ref());
    let mut unrecorded = BTreeMap::new();
    for (&cause, &superkernels) in runs().flat_map(|run| &run.unrecorded_causes) {
        *unrecorded.entry(cause).or_default() += superkernels;
    }
    if unrecorded.is_empty() {
        let devices = processes.iter().map(|meta| meta.devices.len() as u64).sum();
        findings.ok(format!("every superkernel records, on {}", counted(devices, "device")));
    }
    for (cause, superkernels) in unrecorded {
        let superkernels = counted(superkernels, "superkernel");
        findings.problem(format!("{superkernels} did not record: {}", cause.explanation()));
    }
    match runs().filter(|run| !run.finished).count() {
        0 => findings.ok("every process closed its files when it ended"),
        open => findings.note(format!(
            "{open} of {} processes ended without closing their files, as one does that a signal kills",
            processes.len()
        )),
    }
}

/// The counter has the documented rate, and is the one that records carry.
pub fn counter(recorded: &[Recording], findings: &mut Findings) {
    let mut worst_drift = None;
    let mut outside_ns = 0;
    for recording in recorded {
        let ([first, .., last], Some(span)) = (&recording.anchors[..], recording.span) else {
            continue;
        };
        let error_ns = first.error_ns + last.error_ns;
        let host_ns = last.host.since(first.host);
        let off_ns = last.device.since(first.device).abs_diff(host_ns).saturating_sub(error_ns);
        worst_drift = Some(ratio(off_ns as f64, host_ns as f64).max(worst_drift.unwrap_or(0.0)));
        outside_ns = outside_ns.max(first.device.since(span.start));
        outside_ns = outside_ns.max(span.end.since(last.device));
    }
    let Some(drift) = worst_drift else {
        return findings.problem("the device's counter could not be read, so it has no host time");
    };
    let rate = format!("the counter's rate is off by {} against the host's clock", percent(drift));
    findings.judge(drift <= MOST_DRIFT, rate);
    if outside_ns <= MOST_OUTSIDE_NS {
        findings.ok("the records lie between the host's readings of the counter");
    } else {
        let outside = time(outside_ns as f64);
        findings
            .problem(format!("records lie {outside} outside the host's readings of the counter"));
    }
}

/// A core sees the host's write to its slot: those of one window record in the next too.
pub fn windows(recorded: &[Recording], findings: &mut Findings) -> Result<(), FileError> {
    let mut silent = BTreeSet::new();
    let mut active = BTreeSet::new();
    for recording in recorded {
        let [.., before, last] = &recording.windows[..] else { continue };
        let later = cores_in(recording, last)?;
        silent.extend(cores_in(recording, before)?.difference(&later).map(|core| core.0));
        active.extend(later.iter().map(|core| core.0));
    }
    let listed = |cores: BTreeSet<u16>| runs(cores.into_iter().map(u32::from));
    if silent.is_empty() {
        findings.ok(format!("window after window has records of cores {}", listed(active)));
    } else {
        findings
            .problem(format!("cores {} recorded in one window and not the next", listed(silent)));
    }
    Ok(())
}

fn cores_in(recording: &Recording, window: &Window) -> Result<BTreeSet<CoreId>, FileError> {
    let times = window.from..=window.to.unwrap_or(DeviceTime::MAX);
    let mut cores = BTreeSet::new();
    recording.source.scan(times.clone(), &mut |batch| {
        cores.extend(batch.records.iter().filter(|it| times.contains(&it.end)).map(|it| it.core));
        ControlFlow::Continue(())
    })?;
    Ok(cores)
}

/// Device memory holds what the protocol says: nothing is lost but to a full slot.
pub fn loss(recorded: &[Recording], findings: &mut Findings) {
    let mut unexpected = Loss::default();
    for gap in recorded.iter().flat_map(|it| &it.gaps) {
        if !matches!(gap.cause, GapCause::SlotFull | GapCause::Recycled) {
            unexpected.add(gap);
        }
    }
    if unexpected.is_none() {
        let records = count(recorded.iter().map(|it| it.records).sum());
        findings.ok(format!("{records} records were valid, and only full slots lost any"));
    } else {
        findings.problem(format!("{}; the gaps are {:?}", describe(&unexpected), unexpected.gaps));
    }
}

/// A healthy server saves only the snapshot that was asked for.
pub fn snapshots(recorded: &[Recording], findings: &mut Findings) {
    let snapshots = recorded.iter().filter_map(|it| it.snapshot.as_ref());
    let unasked = snapshots.filter(|it| it.reason != SaveReason::Trigger).map(|it| it.id.as_str());
    match Vec::from_iter(BTreeSet::from_iter(unasked))[..] {
        [] => findings.ok("the trigger saved a snapshot, and no hang or exception was seen"),
        ref ids => findings.problem(format!("snapshots saved themselves: {}", ids.join(", "))),
    }
}

/// A core goes on after the host has emptied its full slot.
pub fn recycling(recorded: &[Recording], findings: &mut Findings) {
    let gaps = recorded.iter().flat_map(|it| &it.gaps);
    let recycled: Vec<_> = gaps.filter(|gap| gap.cause == GapCause::Recycled).collect();
    match (recycled.len(), recycled.iter().filter(|gap| gap.to.is_some()).count()) {
        (0, _) => findings.note(
            "no slot filled, so recycling, which --keep relies on, was not tried; \
             run a busier model, or give --for 60s",
        ),
        (all, resumed) => findings.judge(
            // The others may have filled just before the snapshot.
            resumed * 2 > all,
            format!("a core went on after {resumed} of {all} emptyings of a slot"),
        ),
    }
}

/// Cores and blocks are numbered as is documented, so that records add up to launches.
pub fn launches(summary: &Summary, findings: &mut Findings) {
    let all = summary.launches + summary.partial_launches;
    let share = ratio(summary.launches as f64, all as f64);
    let complete = format!("{} of {} launches are complete", percent(share), count(all));
    findings.judge(share >= LEAST_COMPLETE_SHARE, complete);
}

/// Launches are where, and as long as, CANN's profiler has them.
pub fn joins(summary: &Summary, findings: &mut Findings) {
    for RankRow { rank, .. } in &summary.ranks {
        if summary.joins.iter().all(|join| join.rank != *rank) {
            findings.problem(format!(
                "rank {rank}: the profiler's folder lacks either our capture or its parsed table"
            ));
        }
    }
    for join in &summary.joins {
        let all = join.agreeing_launches + join.disagreeing_launches;
        let longer = join.overhead_ns.map_or("an unknown time".into(), time);
        let agreement = format!(
            "rank {}: {} of {} launches agree with the profiler's rows, which are longer by {longer}",
            join.rank,
            count(join.agreeing_launches),
            count(all)
        );
        let share = ratio(join.agreeing_launches as f64, all as f64);
        if join.is_joined && share >= LEAST_AGREEING_SHARE {
            findings.ok(agreement);
        } else {
            let rule = "a row should be at its launch's time, and a few microseconds longer";
            findings.problem(format!("{agreement}; {rule}"));
        }
        // Both are of the same steps, but for a launch or two at the edges.
        let own = summary.ranks.iter().find(|it| it.rank == join.rank);
        let recorded = own.map_or(0, |it| it.launches);
        if join.is_joined && 2 * all < recorded {
            findings.problem(format!(
                "rank {}: the table covers only {} of {} recorded launches; was it written whole?",
                join.rank,
                count(all),
                count(recorded)
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use skprof_formats::data::{Gap, Snapshot, WallTime};
    use skprof_formats::simulated::{Detail, RankRecording};
    use skprof_sim::job::Job;

    use super::*;

    type Judge = fn(&[Recording], &mut Findings);

    /// Two windows of a step each, in a simulated recording that `spoil` has been at.
    fn problems(judge: Judge, spoil: impl FnOnce(&mut RankRecording, DeviceTime)) -> Vec<String> {
        let truth = Job { ranks: 1, steps: 2, batch_sizes: vec![8], ..Job::seeded(1) }.run();
        let steps = &truth.ranks[0].steps;
        let mut rank = RankRecording::all(&truth, Detail::Names).next().unwrap();
        spoil(&mut rank, DeviceTime::from_ns(steps[1].start_ns));
        let mut recording = rank.open();
        let window = |(index, step): (u32, &skprof_sim::job::Step)| {
            let [from, to] = [step.start_ns, step.end_ns].map(DeviceTime::from_ns);
            Window { index, from, to: Some(to), records: 1 }
        };
        recording.header.windows = (1..).zip(steps).map(window).collect();
        let mut findings = Findings::default();
        judge(&[recording], &mut findings);
        findings.lines.into_iter().filter(|line| line.starts_with("problem")).collect()
    }

    /// The judge passes a sound recording, and says this of a spoilt one.
    fn assert_finds(judge: Judge, text: &str, spoil: impl FnOnce(&mut RankRecording, DeviceTime)) {
        assert_eq!(problems(judge, |_, _| {}), [""; 0]);
        let found = problems(judge, spoil);
        assert!(found.iter().any(|line| line.contains(text)), "{found:?}");
    }

    #[test]
    fn a_counter_of_another_rate_or_with_another_zero_is_a_problem() {
        assert_finds(counter, "rate is off", |rank, _| {
            let first = rank.anchors[0];
            let mut later = first;
            later.device += 20_000_000_000;
            later.host += 1_000_000_000;
            rank.anchors = vec![first, later];
        });
        assert_finds(counter, "outside the host's readings", |rank, _| {
            for anchor in &mut rank.anchors {
                anchor.device += 5_000_000_000;
            }
        });
        assert_finds(counter, "could not be read", |rank, _| rank.anchors.clear());
    }

    #[test]
    fn the_profilers_table_must_be_there_and_agree() {
        let job =
            |seed| Job { ranks: 1, steps: 6, batch_sizes: vec![8], ..Job::seeded(seed) }.run();
        let problems = |profiled_seed: Option<u64>| {
            let folder = tempfile::tempdir().unwrap();
            let rank = RankRecording::all(&job(1), Detail::Queues).next().unwrap();
            rank.write_capture(folder.path()).unwrap();
            if let Some(seed) = profiled_seed {
                job(seed).write_profiler_folder(0, folder.path()).unwrap();
            }
            let summary = crate::cli::check::summary(folder.path()).unwrap();
            let mut findings = Findings::default();
            joins(&summary, &mut findings);
            findings.problems
        };
        assert_eq!([Some(1), Some(3), None].map(problems), [0, 1, 1]);
    }

    #[test]
    fn a_core_that_misses_its_arming_is_a_problem() {
        let judge: Judge = |recorded, findings| windows(recorded, findings).unwrap();
        assert_finds(judge, "cores 3 recorded in one window and not", |rank, second_window| {
            rank.cores[3].retain(|record| record.end < second_window);
        });
    }

    #[test]
    fn rejected_records_a_core_that_stays_blind_and_a_false_hang_are_problems() {
        assert_finds(loss, "Rejected: 1", |rank, _| {
            rank.gaps.push(Gap::timeless(GapCause::Rejected, Some(1)));
        });
        assert_finds(recycling, "after 0 of 1", |rank, from| {
            rank.gaps.push(Gap { from, to: None, ..Gap::timeless(GapCause::Recycled, None) });
        });
        assert_finds(snapshots, "-hang", |rank, _| {
            let hang = SaveReason::Hang { model: None, silent_ns: 1 };
            rank.snapshot = Some(Snapshot::new(hang, WallTime::ZERO));
        });
    }
}
