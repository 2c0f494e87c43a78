//! Runs a plan in a host, and checks how the host ended and what its files hold.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use skprof::Record;
use skprof_analysis::{OpenOptions, Run};
use skprof_formats::data::{Gap, GapCause, Recording};
use skprof_formats::meta::Meta;
use skprof_formats::simulated;

use crate::host;
use crate::plan::{BACKGROUND_LAUNCHES, Contexts, Plan, Step};

/// What a device wrote, core after core, and whether each record was owed to the capture.
type Written = Vec<(Record, Owed)>;

#[derive(Clone, Copy, PartialEq)]
enum Owed {
    /// It was written outside any window, or nobody can say.
    No,
    /// It was written in a window.
    UnlessCut,
    /// And a flush has succeeded since.
    Always,
}

/// Follows the plan, knowing which of its steps the host reported to have succeeded.
fn written_by_device_0(plan: &Plan, succeeded: &[bool]) -> Written {
    let (mut written, mut launches, workload) =
        (Written::new(), plan.launches(0), plan.workload(0));
    let (mut held, mut in_run) = (plan.start == "launch", false);
    for (number, step) in plan.steps.iter().enumerate() {
        match *step {
            Step::Launch(count) => {
                let owed = if held || in_run && plan.start == "profiler" {
                    Owed::UnlessCut
                } else {
                    Owed::No
                };
                launches.by_ref().take(count).for_each(|launch| {
                    written
                        .extend(simulated::records(&workload, &launch).map(|record| (record, owed)))
                });
            }
            Step::Start | Step::Stop => held = *step == Step::Start,
            Step::ProfilerStart | Step::ProfilerStop => in_run = *step == Step::ProfilerStart,
            Step::Flush if succeeded.get(number) == Some(&true) => {
                written
                    .iter_mut()
                    .filter(|(_, owed)| *owed == Owed::UnlessCut)
                    .for_each(|(_, owed)| *owed = Owed::Always);
            }
            _ => {}
        }
    }
    written
}

/// Checks that the capture holds nothing but what was written, once and in order, and that a gap
/// states each missing record that was owed. Returns the records delivered and so accounted for.
fn audit(recording: &Recording, mut written: Written, unrecorded: bool) -> (u64, u64) {
    written.sort_by_key(|(record, _)| record.core);
    let delivered = simulated::scan_by_core(recording);
    // A gap starts no earlier than its window's first record, so it may start after a record that
    // it stands for. It must not start after the core's next record in the capture.
    let is_covered = |record: &Record, later: Option<&Record>| {
        let latest_ns =
            later.filter(|later| later.core == record.core).map_or(u64::MAX, |later| later.end_ns);
        let covers = |gap: &Gap| {
            gap.core.is_none_or(|core| core == record.core)
                && gap.from_ns < latest_ns
                && gap.to_ns.is_none_or(|to_ns| record.end_ns <= to_ns)
        };
        unrecorded || recording.gaps.iter().any(covers)
    };
    let windows_of = |record: &Record| -> Vec<_> {
        recording
            .windows
            .iter()
            .map(|window| {
                (window.from_ns..=window.to_ns.unwrap_or(u64::MAX)).contains(&record.end_ns)
            })
            .collect()
    };
    let (mut next, mut accounted) = (0, 0);
    for (record, owed) in &written {
        if delivered.get(next) == Some(record) {
            next += 1;
            continue;
        }
        // Between two records of one core and one window, whatever is missing was owed.
        let neighbours = next
            .checked_sub(1)
            .and_then(|last| delivered.get(last..=next))
            .filter(|pair| pair.iter().all(|it| it.core == record.core));
        let is_hole = neighbours.is_some_and(|pair| {
            let windows = windows_of(&pair[0]);
            windows == windows_of(&pair[1])
                && windows.iter().filter(|&&inside| inside).count() == 1
                && !recording.cut
        });
        // A cut capture lacks the gap that a ring or a recycled slot was in at the time.
        let is_open_gap = recording.cut && recording.device.buffer.as_deref() != Some("once");
        if is_hole || *owed == Owed::Always && !is_open_gap || *owed != Owed::No && !recording.cut {
            assert!(
                is_covered(record, delivered.get(next)),
                "{record:?} was lost silently; gaps: {:?}",
                recording.gaps
            );
            accounted += 1;
        }
    }
    assert_eq!(delivered.get(next), None, "a record was repeated, altered or out of order");
    (delivered.len() as u64, accounted)
}

fn open(path: &Path) -> Recording {
    skprof_formats::capture::open(path, std::fs::read(path).unwrap()).unwrap()
}

fn events_in_trace(path: &Path) -> u64 {
    let run = Run::open([path], &OpenOptions::default(), &()).unwrap();
    run.inputs()[0].reader(&()).unwrap().record_count()
}

/// Panics if anything is wrong. Returns counts of what the run exercised.
pub fn run(plan: &Plan) -> Vec<(String, u64)> {
    let root = tempfile::tempdir().unwrap();
    let output = host::command(&plan.seed.to_string(), &root.path().join("out"), &plan.settings())
        .output()
        .unwrap();
    let (said, killed) =
        (String::from_utf8_lossy(&output.stderr), output.status.signal() == Some(libc::SIGKILL));
    let has = |wanted: fn(&Step) -> bool| plan.steps.iter().any(wanted);
    assert!(
        output.status.success() || killed && has(|step| matches!(step, Step::Kill { .. })),
        "{}: {said}",
        output.status
    );
    assert!(!said.contains("panicked") && !said.contains("stuck"), "{said}");
    let reports = String::from_utf8(output.stdout).unwrap();
    let succeeded: Vec<_> = reports.lines().map(|line| line.starts_with("true")).collect();
    // Launches that a failed set-up left disabled store nothing, which the host was told.
    let unrecorded = said.contains("left unrecorded");
    let disk_filled = has(|step| matches!(step, Step::FillDisk { .. }));

    let mut seen = vec![
        (format!("hosts with start {}, buffer {}", plan.start, plan.buffer), 1),
        ("hosts killed".into(), killed.into()),
    ];
    seen.push(("hosts that met a full disk".into(), said.contains("File too large").into()));
    seen.extend(
        [
            (Step::Reset, "resets"),
            (Step::NewContext, "contexts replaced"),
            (Step::ForeignReset, "resets beside an explicit context"),
            (Step::Fork, "forks"),
        ]
        .map(|(kind, name)| {
            (
                name.into(),
                plan.steps.iter().take(succeeded.len()).filter(|&&step| step == kind).count()
                    as u64,
            )
        }),
    );
    for folder in root.path().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let is_main = folder.ends_with("out");
        let meta = folder.join("sk_meta.json");
        let meta = (meta.exists() || !killed && !disk_filled).then(|| Meta::read(&meta).unwrap());
        for device in 0..2 {
            let (capture, trace) = (
                folder.join(format!("sk_capture_device_{device}.skcap")),
                folder.join(format!("sk_prof_device_{device}.json")),
            );
            if !capture.exists() {
                assert!(!is_main || device == 1 && !plan.background, "there is no capture");
                continue;
            }
            let recording = open(&capture);
            assert!(
                !recording.cut || is_main && (killed || disk_filled),
                "{} is cut",
                capture.display()
            );
            let mut written = match device {
                0 => written_by_device_0(plan, &succeeded),
                _ => plan
                    .launches(1)
                    .take(BACKGROUND_LAUNCHES)
                    .flat_map(|launch| {
                        simulated::records(&plan.workload(1), &launch).collect::<Vec<_>>()
                    })
                    .map(|record| (record, Owed::No))
                    .collect(),
            };
            // A profiler run is owed only a part. A killed host did not play all of its plan.
            written
                .iter_mut()
                .filter(|(_, owed)| !is_main || killed && *owed == Owed::UnlessCut)
                .for_each(|(_, owed)| *owed = Owed::No);
            let (delivered, accounted) = audit(&recording, written, unrecorded);
            if trace.exists() {
                let events = events_in_trace(&trace);
                if !killed || !is_main {
                    serde_json::from_slice::<serde::de::IgnoredAny>(
                        &std::fs::read(&trace).unwrap(),
                    )
                    .unwrap();
                }
                assert!(
                    killed || disk_filled || events == delivered,
                    "the trace and the capture differ"
                );
            }
            if !killed && !disk_filled {
                let entry = meta
                    .iter()
                    .flat_map(|meta| &meta.devices)
                    .find(|entry| entry.info.id == device);
                let tally = entry.and_then(|entry| entry.recorded.as_ref()).unwrap();
                assert_eq!(
                    (tally.records, tally.closed, tally.loss.is_none()),
                    (delivered, true, recording.gaps.is_empty()),
                    "{}",
                    folder.display()
                );
            }
            // Only a device that closes unannounced, or a call that fails, may cost a tail.
            let may_abandon = killed
                || has(|step| matches!(step, Step::Faults { .. }))
                || plan.contexts == Contexts::Explicit && has(|step| *step == Step::Reset);
            let is_abandoned = |gap: &Gap| gap.cause == GapCause::Abandoned;
            assert!(
                device == 1 || may_abandon || !recording.gaps.iter().any(is_abandoned),
                "a tail was abandoned though a context lived: {said}"
            );
            if is_main {
                seen.extend([
                    ("records delivered".into(), delivered),
                    ("records missing, each inside a stated gap".into(), accounted),
                ]);
                seen.extend(recording.gaps.iter().map(|gap| (format!("gaps: {:?}", gap.cause), 1)));
            } else {
                seen.push(("captures in profiler runs".into(), 1));
            }
        }
    }
    seen
}
