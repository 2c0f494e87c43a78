//! One run of a model. Each stream runs until it has to wait, and then the next gets its turn.

use std::collections::HashMap;
use std::mem::offset_of;

use skprof_kernel_abi::{ArgsHeader, Chip};
use skprof_sim::{AclResult, Cores, Kernel, Visibility, code};
use zerocopy::IntoBytes;

use crate::driver::{Driver, INTERNAL_ERROR, with_driver};
use crate::functions::{Body, Functions};
use crate::models::Phase;
use crate::superkernel::Superkernel;
use crate::tasks::{Launch, Task, Work};
use crate::timing::{TimedLaunch, Timing};
use crate::{kernel, machine};

/// What the device needs to get from one task of a stream to the next.
const DISPATCH_NS: u64 = 1_500;

/// What came of a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// It waits where it waited before.
    Blocked,
    /// It did some work, and now waits.
    Moved,
    Done,
}

/// Notes a broken rule, and gives the error for the call that met it.
pub fn violation(what: &str) -> i32 {
    machine().violate(what);
    INTERNAL_ERROR
}

/// The words of device memory through which streams and superkernels signal.
#[derive(Default)]
pub struct Flags {
    written_ns: HashMap<u64, u64>,
}

impl Flags {
    pub fn write(&mut self, address: u64, value: u64, now_ns: u64) -> AclResult {
        self.written_ns.insert(address, now_ns);
        kernel::store(address, &value)
    }

    /// Since when the word has passed the comparison, if it does.
    pub fn reached_at(&self, address: u64, value: u64, comparison: u32) -> AclResult<Option<u64>> {
        let word: u64 = kernel::load(address)?;
        let reached = match comparison {
            0 => word >= value,
            1 => word == value,
            2 => word & value != 0,
            3 => !(word | value) != 0,
            _ => return Err(violation("a wait has no known comparison")),
        };
        Ok(reached.then(|| self.written_ns.get(&address).copied().unwrap_or(0)))
    }
}

/// A superkernel that has started, with the args that it read.
struct Running {
    superkernel: Superkernel,
    /// In words, for the alignment that device memory has.
    args: Vec<u64>,
}

/// A stream's place in the run.
struct Cursor<'a> {
    tasks: &'a [u64],
    clock_ns: u64,
    running: Option<Running>,
}

struct Replay<'a> {
    functions: &'a Functions,
    cores: &'a mut Cores,
    timing: &'a mut Timing,
    chip: Chip,
    flags: Flags,
    /// When each event was recorded.
    recorded_ns: HashMap<u64, u64>,
}

fn read_args(task: &Task, launch: Launch) -> AclResult<Vec<u64>> {
    let in_words = |bytes: &[u8]| {
        let mut words = vec![0u64; bytes.len().div_ceil(size_of::<u64>())];
        words.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
        words
    };
    match &task.sound_args {
        Some(args) => Ok(in_words(args)),
        None => machine().with_memory(launch.args_address, launch.args_size, |args| in_words(args)),
    }
}

impl Replay<'_> {
    fn run_task(&mut self, task: &Task, cursor: &mut Cursor) -> AclResult<Progress> {
        let now_ns = cursor.clock_ns;
        let end_ns = match task.work {
            Work::Kernel(launch) => return self.run_kernel(task, launch, cursor),
            Work::Copy(transfer) => Some(now_ns + transfer.run()?),
            Work::EventRecord(event) => {
                self.recorded_ns.insert(event, now_ns);
                Some(now_ns)
            }
            Work::EventWait(event) => self.recorded_ns.get(&event).copied(),
            Work::EventReset(event) => {
                self.recorded_ns.remove(&event);
                Some(now_ns)
            }
            Work::ValueWrite { address, value } => {
                self.flags.write(address, value, now_ns)?;
                Some(now_ns)
            }
            Work::ValueWait { address, value, comparison } => {
                self.flags.reached_at(address, value, comparison)?
            }
        };
        let Some(end_ns) = end_ns else { return Ok(Progress::Blocked) };
        cursor.clock_ns = now_ns.max(end_ns);
        Ok(Progress::Done)
    }

    fn run_kernel(
        &mut self,
        task: &Task,
        launch: Launch,
        cursor: &mut Cursor,
    ) -> AclResult<Progress> {
        let function = self.functions.get(launch.function)?;
        let Body::Entry { layout, records } = function.body else {
            kernel::compute(function, launch.args_address)?;
            cursor.clock_ns += kernel::duration_ns(function)?;
            return Ok(Progress::Done);
        };
        let mut running = match cursor.running.take() {
            Some(running) => running,
            None => {
                let args = read_args(task, launch)?;
                let blocks = launch.blocks as usize;
                let superkernel =
                    Superkernel::new(args.as_bytes(), self.chip, layout, blocks, cursor.clock_ns)?;
                Running { superkernel, args }
            }
        };
        let progress = running.superkernel.advance(self.functions, &mut self.flags)?;
        if progress != Progress::Done {
            cursor.running = Some(running);
            return Ok(progress);
        }
        let (end_ns, events) = running.superkernel.finish();
        if records {
            self.cores.run(running.args.as_mut_bytes(), &events, |_| {});
        }
        let identity = running.args[offset_of!(ArgsHeader, identity) / size_of::<u64>()];
        self.timing.note(TimedLaunch { identity, start_ns: cursor.clock_ns, end_ns });
        cursor.clock_ns = end_ns;
        Ok(Progress::Done)
    }
}

fn new_cores() -> Cores {
    // A ring needs entries built with skprof's header, so whoever asks for one is given those.
    let ring = std::env::var("SKPROF_BUFFER").as_deref() == Ok("ring");
    let kernel = if ring { Kernel::Header } else { Kernel::Stock };
    Cores::new(crate::RUNTIME.machine.clone(), kernel, Visibility::Immediate)
}

impl Driver {
    /// Runs a model from that time on, and gives the time at which it ends.
    pub fn replay(&mut self, model: u64, start_ns: u64) -> AclResult<u64> {
        let model = self.models.get(model)?;
        if model.phase != Phase::Ready {
            return Err(INTERNAL_ERROR);
        }
        let mut replay = Replay {
            functions: &self.functions,
            cores: self.cores.entry(model.device).or_insert_with(new_cores),
            timing: &mut self.timing,
            chip: Chip::from_soc(machine().soc()).ok_or(code::UNSUPPORTED)?,
            flags: Flags::default(),
            recorded_ns: HashMap::new(),
        };
        let mut cursors = Vec::new();
        for &stream in &model.streams {
            let tasks = &self.streams.get(stream)?.tasks;
            cursors.push(Cursor { tasks, clock_ns: start_ns + DISPATCH_NS, running: None });
        }

        while cursors.iter().any(|cursor| !cursor.tasks.is_empty()) {
            let mut moved = false;
            for cursor in &mut cursors {
                while let Some((&task, rest)) = cursor.tasks.split_first() {
                    let task = self.tasks.get(task)?;
                    if !task.disabled {
                        let progress = replay.run_task(task, cursor)?;
                        moved |= progress == Progress::Moved;
                        if progress != Progress::Done {
                            break;
                        }
                        cursor.clock_ns += DISPATCH_NS;
                    }
                    cursor.tasks = rest;
                    moved = true;
                }
            }
            if !moved {
                return Err(violation("a model deadlocked"));
            }
        }
        Ok(cursors.iter().map(|cursor| cursor.clock_ns).fold(start_ns, u64::max))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn standin_attempted_records(device: i32) -> u64 {
    let count = |driver: &mut Driver| Ok(driver.cores.get(&device).map(|cores| cores.attempted));
    with_driver(count).ok().flatten().unwrap_or(0)
}
