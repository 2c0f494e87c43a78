//! Judges a plan that ran under the flight recorder: each event has its snapshot, and each snapshot
//! passes the audit.
//!
//! The plans keep more than they record, so a snapshot owes all that came before its step.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use skprof_formats::data::{SaveReason, Snapshot};
use skprof_formats::layout;
use skprof_formats::meta::{self, Meta};

use crate::audit::{Captured, audit};
use crate::judge::{Counts, MAIN, Played, open};
use crate::plan::{Plan, Step};
use crate::report::Report;
use crate::truth::{self, Written};

/// Whether nothing in the plan can hide its hang.
pub fn must_notice_hang(plan: &Plan) -> bool {
    let hides_it = |step: &Step| {
        step.makes_calls_fail()
            || matches!(step, Step::Stop | Step::FillDisk { .. } | Step::Kill { .. })
    };
    !plan.steps.iter().take_while(|&&step| step != Step::Hang).any(hides_it)
}

/// The number of the step that asked for a snapshot, if one did.
fn step_of(reason: &SaveReason) -> Option<usize> {
    match reason {
        SaveReason::Application { text } => text.parse().ok(),
        SaveReason::Exception(exception) => Some(exception.code as usize),
        _ => None,
    }
}

/// What a capture must hold.
#[derive(Clone, Copy)]
enum Owed {
    Nothing,
    /// All before this step, which asked for it. Nothing of device 0 can follow.
    Exactly(usize),
    /// All before this step, and it may hold more.
    AtLeast(usize),
}

impl Owed {
    fn by(played: &Played, snapshot: &Snapshot) -> Self {
        let ends = || played.plan.steps.iter().zip(played.reports.iter().skip(1));
        if let Some(step) = step_of(&snapshot.reason) {
            // Without a report the host was killed in the step, and it is not known what had settled.
            return if step < ends().count() { Self::Exactly(step) } else { Self::Nothing };
        }
        // Device 0's records may be in a cache until the host does anything else.
        let has_settled = |(_, (step, report)): &(usize, (&Step, &Report))| {
            !matches!(step, Step::Launch(_) | Step::Pause { .. })
                && report.ended_ns < snapshot.wall.ns()
        };
        let last = ends().enumerate().rfind(has_settled);
        last.map_or(Self::Nothing, |(step, _)| Self::AtLeast(step))
    }
}

/// All that a device wrote, and which of it is owed.
fn written(played: &Played, device: i32, owed: Owed) -> Vec<Written> {
    let until = |step: usize| {
        let so_far = Plan { steps: played.plan.steps[..=step].into(), ..played.plan.clone() };
        truth::written(&so_far, device, &played.reports[..step + 2])
    };
    let earlier = match owed {
        Owed::Exactly(step) => return until(step),
        Owed::AtLeast(step) => until(step),
        Owed::Nothing => Vec::new(),
    };
    let earlier: HashMap<_, _> = earlier.into_iter().map(|it| (it.record, it)).collect();
    let later = |it| Written { is_owed: false, ..it };
    let all = truth::written(played.plan, device, &played.reports).into_iter();
    all.map(|it| earlier.get(&it.record).copied().filter(|it| it.is_owed).unwrap_or(later(it)))
        .collect()
}

fn check_capture(played: &Played, folder: &Path, device: i32, owed: Owed) -> u64 {
    let path = folder.join(layout::capture(device));
    let captured = Captured::of(&open(&path));
    assert!(!captured.is_cut, "{} is cut", path.display());
    let mut hazards = played.hazards(device);
    hazards.disk_fills = false;
    // A profiler run's part may begin anywhere in a slot.
    hazards.windows_open_late |= !layout::is_snapshot(folder.file_name().unwrap());
    audit(&captured, &written(played, device, owed), hazards).unwrap_or_else(|failure| {
        panic!("{}: {failure:?}; gaps: {:?}", path.display(), captured.gaps)
    });
    captured.records.len() as u64
}

/// Checks a snapshot, and returns its event and its records.
fn check_snapshot(played: &Played, folder: &Path) -> (Snapshot, u64) {
    let meta = Meta::read(&folder.join(meta::FILE_NAME)).unwrap();
    let snapshot = meta.run.unwrap().snapshot.unwrap();
    assert_eq!(meta.devices.len(), 1 + usize::from(played.plan.background));
    let mut all_records = 0;
    for device in meta.devices {
        let records = check_capture(played, folder, device.info.id, Owed::by(played, &snapshot));
        assert_eq!(device.recorded.unwrap().records, records);
        all_records += records;
    }
    (snapshot, all_records)
}

/// Panics if anything is wrong.
pub fn run(plan: &Plan) -> Counts {
    let played = Played::new(plan);
    let mut counts = Counts::from([("flight recorder: hosts".into(), 1)]);
    let mut saved_steps = BTreeSet::new();
    let mut has_hang = false;
    for entry in played.root.path().join(MAIN).read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if !name.starts_with(layout::SNAPSHOT_PREFIX) {
            let is_unfinished = played.was_killed && name.starts_with(".skprof-");
            assert!(
                [meta::FILE_NAME, layout::NOTICES].contains(&&*name) || is_unfinished,
                "{name}"
            );
            continue;
        }
        let (Snapshot { reason, device, .. }, records) = check_snapshot(&played, &entry.path());
        saved_steps.extend(step_of(&reason));
        if matches!(reason, SaveReason::Hang { .. }) {
            has_hang = true;
            counts.push((format!("flight recorder: hangs of device {}", device.unwrap()), 1));
        }
        let kind = name.trim_start_matches(|c: char| !c.is_ascii_digit()).splitn(4, '-').last();
        counts.push((format!("flight recorder: snapshots, {}", kind.unwrap()), 1));
        counts.push(("flight recorder: records in snapshots".into(), records));
    }
    for run in played.root.path().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        for device in [0, 1].into_iter().filter(|&id| run.join(layout::capture(id)).exists()) {
            check_capture(&played, &run, device, Owed::Nothing);
            counts.push(("flight recorder: captures in profiler runs".into(), 1));
        }
    }

    let played_steps = plan.steps.iter().take(played.reports.len().saturating_sub(1));
    let with_room = played_steps.take_while(|step| !matches!(step, Step::FillDisk { .. }));
    for (number, step) in with_room.enumerate() {
        match step {
            Step::Save | Step::Exception => {
                assert!(saved_steps.contains(&number), "step {number} saved nothing")
            }
            Step::Hang => assert!(has_hang || !must_notice_hang(plan), "the hang went unnoticed"),
            _ => {}
        }
    }
    counts
}
