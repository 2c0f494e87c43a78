//! What torch_npu's profiler would leave of a rank.
//!
//! ```text
//! rank<r>_<pid>_<time>_ascend_pt/
//!   profiler_info_<r>.json
//!   ASCEND_PROFILER_OUTPUT/kernel_details.csv
//!   PROF_000001_<time>_SIMULATED/device_<r>/    the clock files
//! ```

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::layer::is_link_task;
use super::{Rank, Task, Truth, Work};
use crate::{Node, PerKind, Role, Tensor, names};

const STARTED: &str = "20260916141233000";
/// The `Model ID` of a task outside any graph.
const NO_MODEL: usize = u32::MAX as usize;
const COLUMNS: &str = "Device_id,Model ID,Task ID,Stream ID,Name,Type,OP State,Accelerator Core,\
    Start Time(us),Duration(us),Wait Time(us),Block Dim,Mix Block Dim,HF32 Eligible,\
    Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats";

impl Truth {
    /// Writes a rank's folder into `parent`. Returns its `PROF_*` folder, where recordings go.
    pub fn write_profiler_folder(&self, rank: usize, parent: &Path) -> io::Result<PathBuf> {
        let folder = parent.join(format!("rank{rank}_{}_{STARTED}_ascend_pt", rank + 1));
        let tables = folder.join("ASCEND_PROFILER_OUTPUT");
        fs::create_dir_all(&tables)?;
        let info = format!(r#"{{"rank_id": {rank}}}"#);
        fs::write(folder.join(format!("profiler_info_{rank}.json")), info)?;
        let mut csv = BufWriter::new(File::create(tables.join("kernel_details.csv"))?);
        self.write_kernel_details(rank, &mut csv)?;
        csv.flush()?;

        let raw = folder.join(format!("PROF_000001_{STARTED}_SIMULATED"));
        self.write_clock_files(rank, &raw.join(format!("device_{rank}")))?;
        Ok(raw)
    }

    /// Writes a rank's `kernel_details.csv`.
    pub fn write_kernel_details(&self, number: usize, out: &mut impl Write) -> io::Result<()> {
        let rank = &self.ranks[number];
        if self.job.profiler_steps {
            write!(out, "Step Id,")?;
        }
        write!(out, "{COLUMNS}\r\n")?;
        let mut previous_end_ns = None;
        let mut collectives = 0;
        for task in &rank.tasks {
            let row = self.row(rank, task, &mut collectives);
            let model = task.step.map(|step| rank.steps[step].model);
            let model_id = model.map_or(NO_MODEL, names::model_number);
            let start = microseconds(rank.clock.wall_ns(task.start_ns));
            let duration = microseconds(task.end_ns - task.start_ns);
            let wait_ns = previous_end_ns.map_or(0, |end_ns| task.start_ns.saturating_sub(end_ns));
            let wait = microseconds(wait_ns);
            previous_end_ns = Some(task.end_ns);

            if self.job.profiler_steps {
                write!(out, "{},", task.pass)?;
            }
            let Row { before_times, after_times } = row;
            write!(out, "{number},{model_id},{before_times},")?;
            write!(out, "{start}\t,{duration},{wait},{after_times}\r\n")?;
        }
        Ok(())
    }

    fn row(&self, rank: &Rank, task: &Task, collectives: &mut u32) -> Row {
        match (&task.work, task.step) {
            (Work::Kernel(kernel), _) if is_link_task(kernel.operator) => {
                *collectives += 1;
                Row::collective(kernel.operator, *collectives - 1)
            }
            (Work::Kernel(kernel), _) => {
                Row::kernel(task, &kernel.name, kernel.operator, kernel.blocks, &[kernel])
            }
            (&Work::Superkernel(position), step) => {
                let step = &rank.steps[step.expect("superkernels run only in graphs")];
                let superkernel = &self.models[step.model].superkernels[position].superkernel;
                let nodes: Vec<_> = superkernel.nodes.iter().flatten().collect();
                Row::kernel(task, &superkernel.name, "SuperKernel", superkernel.blocks, &nodes)
            }
        }
    }

    /// The profiler reads the clocks once, as it starts.
    fn write_clock_files(&self, rank: usize, folder: &Path) -> io::Result<()> {
        let reading = self.ranks[rank].readings[0];
        let tick_ns = self.job.chip.ns_per_tick();
        let megahertz = 1000 / tick_ns;
        let ticks = reading.counter_ns / tick_ns;
        let host_ns = reading.host_ns;
        // The host's own counter runs at 100 MHz.
        let host_ticks = host_ns / 10;
        // The wall clock is noted in whole microseconds, with the host's clock at that instant.
        let begin_us = reading.wall_ns / 1000;
        let begin_host_ns = host_ns - reading.wall_ns % 1000;

        fs::create_dir_all(folder)?;
        let write =
            |stem: &str, text: String| fs::write(folder.join(format!("{stem}.{rank}")), text);
        let device = format!(r#"{{"id":{rank},"hwts_frequency":"{megahertz}"}}"#);
        write(
            "info.json",
            format!(r#"{{"DeviceInfo":[{device}],"CPU":[{{"Frequency":"100"}}]}}"#),
        )?;
        write(
            "start_info",
            format!(
                r#"{{"collectionTimeBegin":"{begin_us}","clockMonotonicRaw":"{begin_host_ns}"}}"#
            ),
        )?;
        write(
            "host_start.log",
            format!(
                "[Device{rank}]\nclock_monotonic_raw: {host_ns}\ncntvct: {host_ticks}\ncntvct_diff: 0\n"
            ),
        )?;
        let device_ns = reading.counter_ns;
        write("dev_start.log", format!("clock_monotonic_raw: {device_ns}\ncntvct: {ticks}\n"))
    }
}

/// The cells of a row from `Task ID` on, without its three times.
struct Row {
    before_times: String,
    after_times: String,
}

impl Row {
    /// A collective's name has its group and a running number.
    fn collective(operator: &str, number: u32) -> Self {
        Self {
            before_times: format!("N/A,N/A,{operator}_586_{number}_1,{operator},N/A,COMMUNICATION"),
            after_times: format!("0{}", ",N/A".repeat(8)),
        }
    }

    /// A superkernel has the tensors of all its nodes.
    fn kernel(
        task: &Task,
        name: &str,
        operator: &str,
        blocks: PerKind<u8>,
        nodes: &[&Node],
    ) -> Self {
        let (core, block_cells) = match blocks {
            PerKind { cube, vector: 0 } => ("AI_CORE", format!("{cube},0")),
            PerKind { cube: 0, vector } => ("AI_VECTOR_CORE", format!("{vector},0")),
            PerKind { cube, vector } => ("MIX_AIC", format!("{cube},{vector}")),
        };
        let state = if task.step.is_some() { "static" } else { "dynamic" };
        let tensors = nodes.iter().flat_map(|node| &node.tensors);
        let (outputs, inputs): (Vec<_>, Vec<_>) = tensors.partition(|it| it.role == Role::Output);
        let inputs = tensor_cells(&inputs);
        let outputs = tensor_cells(&outputs);
        Self {
            before_times: format!(
                "{},{},{name},{operator},{state},{core}",
                task.id, task.stream_id
            ),
            after_times: format!("{block_cells},NO,{inputs},{outputs}"),
        }
    }
}

/// The three cells of shapes, types and formats.
fn tensor_cells(tensors: &[&Tensor]) -> String {
    let cell = |part: fn(&Tensor) -> String| {
        tensors.iter().map(|tensor| part(tensor)).collect::<Vec<_>>().join(";")
    };
    let shapes = cell(|it| format!("{},{}", it.rows, it.columns));
    let types = cell(|it| if it.role == Role::Weights { "INT8" } else { "DT_BF16" }.into());
    let formats = cell(|it| if it.role == Role::Weights { "FRACTAL_NZ" } else { "ND" }.into());
    format!(r#""""{shapes}""",{types},{formats}"#)
}

fn microseconds(time_ns: u64) -> String {
    format!("{}.{:03}", time_ns / 1000, time_ns % 1000)
}
