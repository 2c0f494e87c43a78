//! A schedule of faults, from a seed. The host plays it and the judge reads it.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use skprof_sim::{Launch, Workload};

/// Only these cores log, so that slots fill quickly.
pub const CORES: [u16; 4] = [0, 1, 30, 45];
pub const SLOT_BYTES: u32 = 64 * 1024;
/// In each of the two models.
pub const SUPERKERNELS: usize = 8;
/// The launches that device 1 runs, on a thread of its own and whatever else is going on.
/// They are whole steps, so that it does not end in a hang.
pub const BACKGROUND_LAUNCHES: usize = 1440;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// So many launches on device 0.
    Launch(usize),
    Pause {
        micros: u64,
    },
    /// Waits until all of device 1's launches are in memory.
    AwaitBackground,
    Flush,
    Start,
    Stop,
    ProfilerStart,
    ProfilerStop,
    /// Ends every context of device 0, and builds its graphs again.
    Reset,
    /// Replaces the explicit context, and builds the graphs again. The device stays open.
    NewContext,
    /// Other code sets and resets device 0, which an explicit context keeps open.
    ForeignReset,
    Fork,
    Capturing(bool),
    Faults {
        fail_per_mille: u32,
        delay_per_mille: u32,
    },
    /// No file may grow past this size from now on.
    FillDisk {
        bytes: u64,
    },
    /// Asks for a snapshot, with the step's number for a reason, and flushes.
    Save,
    /// A task fails, with the step's number for an error code.
    Exception,
    /// Announces a replay that never runs, and waits a while for the snapshot of a hang.
    Hang,
    /// SIGKILL, a little later.
    Kill {
        micros: u64,
    },
}

impl Step {
    /// Whether all that came before it has been read, if it succeeds.
    pub fn flushes(&self) -> bool {
        matches!(self, Self::Flush | Self::Save)
    }

    pub fn makes_calls_fail(&self) -> bool {
        matches!(self, Self::Faults { fail_per_mille: 1.., .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exit,
    Shutdown,
    Finalize,
}

/// What device 0's graphs are built and run on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contexts {
    Default,
    /// An explicit context, with no default one: the device closes with it, unannounced.
    Explicit,
    /// An explicit context beside the default one, as in CANN's examples.
    Both,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub seed: u64,
    pub start: String,
    pub buffer: String,
    pub json: bool,
    /// Records stay in memory, and only snapshots are written.
    pub keeps_past: bool,
    pub late_lines: bool,
    pub background: bool,
    pub contexts: Contexts,
    pub steps: Vec<Step>,
    pub ending: Ending,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let start = ["launch", "profiler", "manual"][(seed % 3) as usize];
        let buffer = ["once", "recycle", "ring"][(seed / 3 % 3) as usize];
        let contexts =
            [Contexts::Default, Contexts::Explicit, Contexts::Both][(seed / 9 % 3) as usize];
        let mut steps = vec![if start == "profiler" { Step::ProfilerStart } else { Step::Start }];
        for _ in 0..rng.usize(4..24) {
            steps.push(match rng.u32(..100) {
                0..4 if contexts != Contexts::Default => Step::NewContext,
                4..8 if contexts == Contexts::Explicit => Step::ForeignReset,
                0..20 => Step::Launch(rng.usize(1..30)),
                20..40 => Step::Launch(rng.usize(30..900)),
                40..47 => Step::Pause { micros: rng.u64(..20_000) },
                47..55 => Step::Flush,
                55..63 => Step::Start,
                63..68 => Step::Stop,
                68..75 => Step::ProfilerStart,
                75..81 => Step::ProfilerStop,
                81..85 => Step::Reset,
                85..88 => Step::Fork,
                88..91 => Step::Capturing(rng.bool()),
                91..97 => Step::Faults {
                    fail_per_mille: [0, 10, 50, 300][rng.usize(..4)],
                    delay_per_mille: rng.u32(..30),
                },
                97 => Step::FillDisk { bytes: 1 << rng.u32(10..20) },
                _ => Step::Kill { micros: rng.u64(..30_000) },
            });
        }
        let ending = [Ending::Exit, Ending::Shutdown, Ending::Finalize][rng.usize(..3)];
        Self {
            seed,
            start: start.into(),
            buffer: buffer.into(),
            json: rng.bool(),
            keeps_past: false,
            late_lines: rng.bool(),
            background: rng.bool(),
            contexts,
            steps,
            ending,
        }
    }

    /// The same faults for the flight recorder, with events among them.
    pub fn for_flight_recorder(seed: u64) -> Self {
        let mut plan = Self::new(seed);
        let mut rng = Rng::with_seed(!seed);
        for event in [Step::Save, Step::Exception, Step::Hang] {
            plan.steps.insert(rng.usize(1..=plan.steps.len()), event);
        }
        plan.steps.push(Step::Save);
        let buffer = ["recycle", "ring"][rng.usize(..2)].into();
        Self { start: "launch".into(), buffer, json: false, keeps_past: true, ..plan }
    }

    pub fn has(&self, wanted: fn(&Step) -> bool) -> bool {
        self.steps.iter().any(wanted)
    }

    pub fn settings(&self) -> String {
        let json = if self.json { "on" } else { "off" };
        let past = if self.keeps_past { "SKPROF_KEEP=1h SKPROF_HANG_AFTER=200ms" } else { "" };
        format!(
            "ASCEND_PROF_SK_ON={} SKPROF_START={} SKPROF_BUFFER={} SKPROF_JSON={json} {past}",
            SLOT_BYTES / 1024,
            self.start,
            self.buffer
        )
    }

    pub fn workload(&self, device: i32) -> Workload {
        Workload {
            seed: self.seed,
            die: device as u64,
            superkernels: SUPERKERNELS,
            models: 2,
            ..Workload::default()
        }
    }

    /// A device's launches, without end.
    pub fn launches(&self, device: i32) -> impl Iterator<Item = Launch> + use<> {
        self.workload(device).launches(u64::MAX).map(|mut launch| {
            launch.events.retain(|event| CORES.contains(&event.core));
            launch
        })
    }
}
