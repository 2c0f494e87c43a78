//! Runs a plan in a host, and checks how the host ended and what its files hold.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use skprof_analysis::{OpenOptions, Run};
use skprof_formats::data::Recording;
use skprof_formats::meta::{self, Meta};
use skprof_formats::{capture, layout};
use tempfile::TempDir;

use crate::audit::{Captured, Hazards, audit};
use crate::host;
use crate::plan::{Contexts, Plan, Step};
use crate::report::{self, Report};
use crate::truth::{self, Flushed, Written};

/// The folder that the host records into. Those beside it are profiler runs.
pub const MAIN: &str = "out";

/// Counts of what a run exercised.
pub type Counts = Vec<(String, u64)>;

pub fn open(path: &Path) -> Recording {
    capture::open(path, std::fs::read(path).unwrap()).unwrap()
}

fn events_in_trace(path: &Path) -> u64 {
    let run = Run::open([path], &OpenOptions::default(), &()).unwrap();
    run.inputs()[0].reader(&()).unwrap().record_count()
}

/// A host that has ended as it should.
pub struct Played<'a> {
    pub plan: &'a Plan,
    pub root: TempDir,
    pub reports: Vec<Report>,
    pub was_killed: bool,
    met_a_full_disk: bool,
}

impl<'a> Played<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let root = tempfile::tempdir().unwrap();
        let role = serde_json::to_string(plan).unwrap();
        let output =
            host::command(&role, &root.path().join(MAIN), &plan.settings()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let was_killed = output.status.signal() == Some(libc::SIGKILL)
            && plan.has(|step| matches!(step, Step::Kill { .. }));
        assert!(output.status.success() || was_killed, "{}: {said}", output.status);
        assert!(!said.contains("panicked") && !said.contains("stuck"), "{said}");
        let met_a_full_disk = said.contains("File too large");
        Self { plan, root, reports: report::parse(&output.stdout), was_killed, met_a_full_disk }
    }

    /// Whether the host could finish its files.
    fn ended_in_peace(&self) -> bool {
        !self.was_killed && !self.met_a_full_disk
    }

    pub fn hazards(&self, device: i32) -> Hazards<'a> {
        let plan = self.plan;
        let resets = plan.has(|step| *step == Step::Reset);
        let calls_fail = plan.has(Step::makes_calls_fail);
        let limits_files = plan.has(|step| matches!(step, Step::FillDisk { .. }));
        // A host that is killed may have failed a set-up after its last report.
        let may_have_failed_unreported = self.was_killed && resets && calls_fail;
        Hazards {
            buffer: &plan.buffer,
            windows_open_late: plan.start != "launch" || plan.has(|step| *step == Step::Stop),
            calls_fail,
            // A gap is written before its message, and a kill may come between them.
            disk_fills: limits_files && (self.met_a_full_disk || self.was_killed),
            records_are_late: device == 1 && plan.late_lines,
            ends_before_late_records: plan.keeps_past && plan.late_lines,
            closes_unannounced: device == 0 && plan.contexts == Contexts::Explicit && resets,
            has_disabled_superkernels: may_have_failed_unreported
                || self.reports.iter().any(|report| report.disabled != 0),
        }
    }

    /// A device's capture in the output folder, and the truth.
    pub fn main_capture(&self, device: i32) -> (Captured, Vec<Written>) {
        let recording = open(&self.root.path().join(MAIN).join(layout::capture(device)));
        (Captured::of(&recording), self.written(device, true))
    }

    fn written(&self, device: i32, is_main: bool) -> Vec<Written> {
        let mut written = truth::written(self.plan, device, &self.reports);
        // A profiler run is owed only a part, and a killed host only what it flushed.
        for written in &mut written {
            if !is_main || self.was_killed && written.flushed == Flushed::No {
                written.is_owed = false;
            }
        }
        written
    }

    fn counts_of_the_host(&self) -> Counts {
        let Plan { start, buffer, steps, .. } = self.plan;
        let played = || steps.iter().take(self.reports.len().saturating_sub(1));
        let count = |wanted: Step| played().filter(|&&step| step == wanted).count() as u64;
        vec![
            (format!("hosts with start {start}, buffer {buffer}"), 1),
            ("hosts killed".into(), self.was_killed.into()),
            ("hosts that met a full disk".into(), self.met_a_full_disk.into()),
            ("resets".into(), count(Step::Reset)),
            ("resets beside an explicit context".into(), count(Step::ForeignReset)),
            ("contexts replaced".into(), count(Step::NewContext)),
            ("forks".into(), count(Step::Fork)),
        ]
    }

    fn check_device(&self, folder: &Path, device: i32) -> Counts {
        let is_main = folder.ends_with(MAIN);
        let path = folder.join(layout::capture(device));
        if !path.exists() {
            assert!(!is_main || device == 1 && !self.plan.background, "there is no capture");
            return Counts::new();
        }
        let captured = Captured::of(&open(&path));
        assert!(!captured.is_cut || is_main && !self.ended_in_peace(), "{} is cut", path.display());

        let written = self.written(device, is_main);
        let mut hazards = self.hazards(device);
        // A profiler run's part may begin anywhere in a slot.
        hazards.windows_open_late |= !is_main;
        let missing = audit(&captured, &written, hazards).unwrap_or_else(|failure| {
            panic!("{}: {failure:?}; gaps: {:?}", path.display(), captured.gaps)
        });
        self.check_trace(&folder.join(layout::trace(device)), &captured, is_main);
        if self.ended_in_peace() {
            self.check_meta(folder, device, &captured, is_main);
        }
        if !is_main {
            return vec![("captures in profiler runs".into(), 1)];
        }
        let owed = written.iter().filter(|written| written.is_owed).count();
        let mut counts = vec![
            ("records delivered".into(), captured.records.len() as u64),
            (format!("records owed by device {device}"), owed as u64),
            ("records missing, each for a cause and inside a stated gap".into(), missing),
        ];
        counts.extend(captured.gaps.iter().map(|gap| (format!("gaps: {:?}", gap.cause), 1)));
        counts
    }

    fn check_trace(&self, path: &Path, captured: &Captured, is_main: bool) {
        if !path.exists() {
            return;
        }
        let events = events_in_trace(path);
        if !self.was_killed || !is_main {
            serde_json::from_slice::<serde::de::IgnoredAny>(&std::fs::read(path).unwrap()).unwrap();
        }
        if self.ended_in_peace() {
            assert_eq!(events, captured.records.len() as u64, "the trace and the capture differ");
        }
    }

    fn check_meta(&self, folder: &Path, device: i32, captured: &Captured, is_main: bool) {
        let meta = Meta::read(&folder.join(meta::FILE_NAME)).unwrap();
        let entry = meta.devices.iter().find(|entry| entry.info.id == device).unwrap();
        let tally = entry.recorded.as_ref().unwrap();
        assert_eq!(
            (tally.records, tally.closed, tally.loss.is_none()),
            (captured.records.len() as u64, true, captured.gaps.is_empty()),
            "{}",
            folder.display()
        );
        if is_main && self.reports.iter().any(|report| report.disabled != 0) {
            let is_stated = meta.run.unwrap().unrecorded_superkernels > 0;
            assert!(is_stated, "superkernels were left disabled silently");
        }
    }
}

/// Panics if anything is wrong.
pub fn run(plan: &Plan) -> Counts {
    let played = Played::new(plan);
    let mut counts = played.counts_of_the_host();
    for folder in played.root.path().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let meta = folder.join(meta::FILE_NAME);
        if meta.exists() || played.ended_in_peace() {
            Meta::read(&meta).unwrap();
        }
        for device in [0, 1] {
            counts.extend(played.check_device(&folder, device));
        }
    }
    counts
}
