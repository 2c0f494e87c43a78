//! Simulated tables of the profiler, for tests.

use std::fmt::Write;

use crate::{CompareOptions, Comparison, OpenOptions, Run, Summary, SummaryOptions};

const HEADER: &str = "Step Id,Model ID,Task ID,Name,Type,Accelerator Core,Start Time(us),\
    Duration(us),Input Shapes,Input Data Types,aiv_vec_ratio,aiv_icache_miss_rate,Stream ID\n";

/// One row, but for its start. An empty text is a cell that says nothing.
#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    pub model: Option<u32>,
    pub task: Option<u32>,
    pub name: &'a str,
    pub operator: &'a str,
    pub core: &'a str,
    pub us: u64,
    pub shapes: &'a str,
    pub types: &'a str,
    pub vector_ratio: f64,
}

/// A kernel whose name is its type.
pub fn kernel(operator: &str, us: u64) -> Row<'_> {
    Row { name: operator, operator, core: "AI_CORE", us, ..Row::default() }
}

/// An all-reduce, which has no task id.
pub fn all_reduce(name: &str, us: u64) -> Row<'_> {
    Row { name, core: "COMMUNICATION", ..kernel("hcom_allReduce_", us) }
}

pub fn superkernel(name: &str, us: u64) -> Row<'_> {
    Row { name, ..kernel("SuperKernel", us) }
}

/// A table in which each row starts 1 us after the one before has ended, unless `now_us` is moved.
#[derive(Default)]
pub struct Table {
    /// The `Step Id` of the next rows.
    pub step: Option<u32>,
    pub now_us: u64,
    pub rows: String,
    pub eager_tasks: u32,
}

impl Table {
    /// Adds a row as it is.
    pub fn push(&mut self, row: Row<'_>) {
        let Row { name, operator, core, us, shapes, types, vector_ratio, .. } = row;
        let [step, task] =
            [self.step, row.task].map(|it| it.map_or("N/A".into(), |id| id.to_string()));
        let model = row.model.unwrap_or(u32::MAX);
        let start = 1_790_000_000_000_000 + self.now_us;
        let counters = format!("{vector_ratio},{}", vector_ratio / 10.0);
        write!(self.rows, "{step},{model},{task},{name},{operator},{core},{start}.915,").unwrap();
        writeln!(self.rows, "{us}.000,\"{shapes}\",{types},{counters},2").unwrap();
        self.now_us += us + 1;
    }

    /// Runs kernels outside any graph, where task ids count up.
    pub fn eager<'a>(&mut self, rows: impl IntoIterator<Item = Row<'a>>) {
        for row in rows {
            self.eager_tasks += 1;
            let task = Some(1000 + self.eager_tasks).filter(|_| row.core != "COMMUNICATION");
            self.push(Row { task, ..row });
        }
    }

    /// Replays a graph, and pauses for 100 us.
    pub fn replay<'a>(&mut self, model: u32, rows: impl IntoIterator<Item = Row<'a>>) {
        for (task, row) in (0..).zip(rows) {
            let task = Some(task).filter(|_| row.core != "COMMUNICATION");
            // Triton kernels do not carry their graph's id.
            let model = Some(model).filter(|_| !row.name.starts_with("triton"));
            self.push(Row { model, task, ..row });
        }
        self.now_us += 100;
    }

    /// So many steps with a `Step Id`, each of which `fill` is given the number of.
    pub fn of_steps(steps: u32, mut fill: impl FnMut(&mut Self, u32)) -> Self {
        let mut table = Self::default();
        for step in 1..=steps {
            table.step = Some(step);
            fill(&mut table, step);
        }
        table
    }

    pub fn text(&self) -> String {
        format!("{HEADER}{}", self.rows)
    }

    pub fn summary(&self) -> Summary {
        summary_of(&[self.text()], &SummaryOptions::default())
    }

    pub fn compare_with_base(&self, base: &Self) -> Comparison {
        with_run(&[base.text()], |base| {
            let compare = |new: &Run| new.compare_with_base(base, &CompareOptions::default(), &());
            with_run(&[self.text()], compare).unwrap()
        })
    }
}

/// The summary of a file for each rank.
pub fn summary_of(ranks: &[impl AsRef<[u8]>], options: &SummaryOptions) -> Summary {
    with_run(ranks, |run| run.summary(options, &()).unwrap())
}

fn with_run<T>(ranks: &[impl AsRef<[u8]>], ask: impl FnOnce(&Run) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let mut paths = Vec::new();
    for (rank, text) in ranks.iter().enumerate() {
        paths.push(folder.path().join(format!("rank{rank}_kernel_details.csv")));
        std::fs::write(&paths[rank], text).unwrap();
    }
    ask(&Run::open(paths, &OpenOptions::default(), &()).unwrap())
}
