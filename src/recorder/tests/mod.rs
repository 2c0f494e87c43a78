//! The recorder against the simulator's truth.

mod contexts;
mod drain;
mod faults;
mod flight;
mod full_disk;
mod names;
mod panics;
mod ring;
mod waits;
mod windows;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use skprof_formats::data::{CoreId, DeviceTime, GapCause, Record, Recording};
use skprof_formats::meta::{Meta, Tally};
use skprof_formats::simulated as testing;
use skprof_formats::{capture, trace};
use skprof_sim::{Kernel, Launch, Machine, Schedule, Visibility, Workload};
use tempfile::TempDir;

use super::simulation::{BuiltGraphs, SimulatedHost};
use super::{Log, LogLevel, Requester};

/// A recorder with one device, and the truth about what its kernels stored.
struct Case {
    host: SimulatedHost,
    built: BuiltGraphs,
    workload: Workload,
    schedule: Schedule,
    stored: Vec<Record>,
    warnings: Arc<Mutex<Warnings>>,
    folder: TempDir,
}

#[derive(Default)]
struct Warnings {
    lines: Vec<String>,
    /// Runs on the thread that logs the next one.
    on_next: Option<Box<dyn FnOnce() + Send>>,
}

/// Holds the thread that logs the next warning, until this is dropped.
struct PausedWarning {
    thread_name: Receiver<String>,
    _release: Sender<()>,
}

impl PausedWarning {
    /// Waits until a thread is held, and returns its name.
    fn wait(&self) -> String {
        self.thread_name.recv_timeout(Duration::from_secs(60)).expect("nothing was logged")
    }
}

fn log_into(warnings: Arc<Mutex<Warnings>>) -> Log {
    Log(Arc::new(move |level, line| {
        if level < LogLevel::Warning {
            return;
        }
        let mut warnings = warnings.lock().unwrap();
        warnings.lines.push(line.to_owned());
        let hook = warnings.on_next.take();
        drop(warnings);
        if let Some(hook) = hook {
            hook();
        }
    }))
}

/// Settings are `NAME=value` words. Slots are of 64 KiB unless they say otherwise.
fn case(settings: &str) -> Case {
    let kernel = if settings.contains("ring") { Kernel::Header } else { Kernel::Stock };
    Case::new(settings, Workload::default(), kernel, Visibility::Immediate, |_| {})
}

impl Case {
    fn new(
        settings: &str,
        workload: Workload,
        kernel: Kernel,
        visibility: Visibility,
        prepare: impl FnOnce(&Machine),
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let warnings = Arc::<Mutex<Warnings>>::default();
        let given = settings
            .split_whitespace()
            .filter_map(|word| word.split_once('='))
            .map(|(name, value)| (name, OsStr::new(value)));
        let variables: Vec<_> = given
            .chain([("ASCEND_PROF_SK_ON", "64".as_ref()), ("SKPROF_DIR", folder.path().as_ref())])
            .collect();
        let machine = Machine::new(workload.soc());
        prepare(&machine);
        let host = SimulatedHost::start(machine, &variables, log_into(warnings.clone())).unwrap();
        let built = host.build(0, &workload, kernel, visibility).unwrap();
        Self {
            host,
            built,
            schedule: Schedule::new(&workload),
            workload,
            stored: Vec::new(),
            warnings,
            folder,
        }
    }

    /// Runs the next launches.
    fn launch(&mut self, count: usize) {
        for mut launch in self.schedule.by_ref().take(count) {
            let mut events = Vec::new();
            self.built.run(&launch, |event| events.push(*event));
            launch = Launch { events, ..launch };
            self.stored.extend(testing::records(&self.workload, &launch));
        }
    }

    fn flush(&self) {
        self.host.recorder.flush().unwrap();
    }

    fn window(&self, open: bool) {
        self.host.recorder.request_window(Requester::Application, open).unwrap();
    }

    /// Takes the truth so far, core after core.
    fn truth(&mut self) -> Vec<Record> {
        self.stored.sort_by_key(|record| record.core);
        std::mem::take(&mut self.stored)
    }

    /// Lends a slot's memory.
    fn slot<T>(&mut self, core: u16, access: impl FnOnce(&mut [u8]) -> T) -> T {
        use zerocopy::IntoBytes;
        let config = skprof_kernel_abi::DeviceArgs::new(self.built.args[0][0].as_mut_bytes())
            .unwrap()
            .config();
        self.host
            .machine
            .with_memory(
                config.buffer + u64::from(core) * u64::from(config.slot_bytes),
                config.slot_bytes as usize,
                access,
            )
            .unwrap()
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap().lines.clone()
    }

    /// Holds the thread that logs the next warning. Once released, it calls `then`.
    fn pause_at_next_warning(&self, then: fn()) -> PausedWarning {
        let (name_sender, thread_name) = bounded(1);
        let (release, released) = bounded(1);
        self.warnings.lock().unwrap().on_next = Some(Box::new(move || {
            let _ = name_sender.send(std::thread::current().name().unwrap().to_owned());
            let _ = released.recv();
            then();
        }));
        PausedWarning { thread_name, _release: release }
    }

    fn files(&self) -> Files {
        Files::read(self.folder.path(), 0)
    }

    fn files_after_flush(&self) -> Files {
        self.flush();
        self.files()
    }

    /// Shuts down, and checks that no rule of the runtime was broken and the files are whole.
    fn finish(&mut self) -> Files {
        self.built.cores.settle();
        let _ = self.host.recorder.shutdown();
        assert_eq!(self.host.machine.violations(), [""; 0]);
        let files = self.files();
        assert!(!files.recording.cut && files.tally.closed);
        assert_eq!(files.tally.records, files.records.len() as u64);
        files
    }
}

/// What a folder holds for a device.
struct Files {
    recording: Recording,
    /// Core after core.
    records: Vec<Record>,
    tally: Tally,
    trace: Option<String>,
}

impl Files {
    fn read(folder: &Path, device: i32) -> Self {
        let path = folder.join(format!("sk_capture_device_{device}.skcap"));
        let recording = capture::open(&path, File::open(&path).unwrap()).unwrap();
        let meta = Meta::read(&folder.join("sk_meta.json")).unwrap();
        let tally = meta
            .devices
            .into_iter()
            .find(|entry| entry.info.id == device)
            .unwrap()
            .recorded
            .unwrap();
        let trace = fs::read_to_string(folder.join(format!("sk_prof_device_{device}.json"))).ok();
        Self { records: testing::scan_by_core(&recording), recording, tally, trace }
    }

    fn causes(&self) -> Vec<(GapCause, u64)> {
        self.tally.loss.gaps.clone().into_iter().collect()
    }

    fn assert_trace_is_valid(&self) {
        serde_json::from_str::<serde::de::IgnoredAny>(self.trace.as_ref().unwrap()).unwrap();
    }

    /// Checks that the live trace is valid JSON with the events that a replay of the capture gives.
    fn assert_trace_matches(&self) {
        let mut writer = trace::Writer::new(Vec::new());
        writer.write(&self.records, &self.recording.names).unwrap();
        self.assert_trace_is_valid();
        let live = self.trace.as_ref().unwrap();
        let replayed = String::from_utf8(writer.finish().unwrap()).unwrap();
        let [live, replayed] = [live, &replayed].map(|text| {
            let mut events: Vec<_> =
                text.lines().map(|line| line.trim_matches(['[', ']', ','])).collect();
            events.sort_unstable();
            events
        });
        assert!(live == replayed);
    }

    /// Checks that the records are a part of `written`, in order, and that a gap covers the rest.
    fn assert_accounts_for(&self, written: &[Record]) {
        let mut read = self.records.iter().peekable();
        for record in written {
            if read.next_if_eq(&record).is_none() {
                let covers = |gap: &skprof_formats::data::Gap| {
                    gap.core.is_none_or(|core| core == record.core)
                        && (gap.from..=gap.to.unwrap_or(DeviceTime::MAX)).contains(&record.end)
                };
                assert!(self.recording.gaps.iter().any(covers), "{record:?} was lost silently");
            }
        }
        assert_eq!(read.next(), None, "a record was repeated, altered or out of order");
    }
}

/// Waits for something that a poll will bring about.
fn eventually(mut happened: impl FnMut() -> bool) {
    let waited = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        happened()
    });
    assert!(waited, "it never happened");
}
