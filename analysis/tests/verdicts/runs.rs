//! Simulated runs, as traces and as the profiler's tables.

use std::fmt::Write;
use std::fs;

use skprof_analysis::{CompareOptions, Comparison, Filter, OpenOptions, Run};
use tempfile::TempDir;

/// From one task of a step to the next.
const GAP_NS: u64 = 1000;

/// A superkernel or, if it is not fused, one kernel.
struct Task {
    model: u32,
    position: usize,
    is_fused: bool,
    start_ns: u64,
    /// Each operator, and its time.
    kernels: Vec<(String, u64)>,
}

/// What one rank ran.
#[derive(Default)]
pub struct Timeline {
    tasks: Vec<Task>,
    now_ns: u64,
}

impl Timeline {
    /// Ten steps of model 48, with 300 us between them.
    pub fn of(step: &str) -> Self {
        Self::default().steps(48, 10, step, 300)
    }

    /// Adds like steps, each with a pause after it.
    pub fn steps(mut self, model: u32, count: usize, step: &str, pause_us: u64) -> Self {
        for _ in 0..count {
            self.step(model, step, pause_us, || 1.0);
        }
        self
    }

    /// Adds a step such as `A:10+B:20 ~C:5`: a superkernel of two operators with their times in
    /// us, then an unfused kernel. Each task's time is multiplied by a `factor`.
    pub fn step(&mut self, model: u32, step: &str, pause_us: u64, mut factor: impl FnMut() -> f64) {
        for (position, task) in step.split(' ').enumerate() {
            let factor = factor();
            let kernel = |text: &str| {
                let (operator, us) = text.split_once(':').unwrap();
                (operator.to_owned(), (us.parse::<f64>().unwrap() * 1e3 * factor) as u64)
            };
            let kernels = task.trim_start_matches('~').split('+').map(kernel).collect();
            let is_fused = !task.starts_with('~');
            let task = Task { model, position, is_fused, start_ns: self.now_ns, kernels };
            self.now_ns += task.duration_ns() + GAP_NS;
            self.tasks.push(task);
        }
        self.now_ns += 1000 * pause_us;
    }

    /// A recording, which lacks the unfused kernels.
    pub fn trace(&self) -> String {
        let mut text = String::from("[");
        for task in self.tasks.iter().filter(|task| task.is_fused) {
            let mut event = |name: &str, start_ns: u64, duration_ns: u64, node: &str| {
                let [ts, dur] = [1_000_000 + start_ns, duration_ns].map(microseconds);
                let args =
                    format!(r#""modelId":"{}_1","skId":{}{node}"#, task.model, task.position);
                let head = format!(r#""ph":"X","name":"[0/1]{name}","pid":"AIV","tid":30"#);
                writeln!(text, r#"{{{head},"ts":{ts},"dur":{dur},"args":{{{args}}}}},"#).unwrap();
            };
            let mut start_ns = task.start_ns;
            for (node, (operator, ns)) in task.kernels.iter().enumerate() {
                event(operator, start_ns, *ns, &format!(r#","nodeId":{node}"#));
                start_ns += ns;
            }
            event(&format!(" {}", task.name()), task.start_ns, task.duration_ns(), "");
        }
        text + "{}]"
    }

    /// The profiler's table.
    pub fn csv(&self) -> String {
        self.csv_with_shapes(|_| "N/A".into())
    }

    /// The same, where all kernels of a model have the shape that `shape` gives.
    pub fn csv_with_shapes(&self, shape: impl Fn(u32) -> String) -> String {
        let mut text = String::from(
            "Model ID,Stream ID,Task ID,Name,Type,Start Time(us),Duration(us),Input Shapes\n",
        );
        for task in &self.tasks {
            let Task { model, position, .. } = *task;
            let kind = if task.is_fused { "SuperKernel" } else { &task.kernels[0].0 };
            let [start, duration] = [task.start_ns, task.duration_ns()].map(microseconds);
            let (name, shape) = (task.name(), shape(model));
            writeln!(text, "{model},2,{position},{name},{kind},{start},{duration},{shape}")
                .unwrap();
        }
        text
    }
}

impl Task {
    fn duration_ns(&self) -> u64 {
        self.kernels.iter().map(|(_, ns)| ns).sum()
    }

    fn name(&self) -> String {
        let first = &self.kernels[0].0;
        let last = &self.kernels[self.kernels.len() - 1].0;
        match self.is_fused {
            true => format!("sk_{}_s_start_{first}_end_{last}", self.position),
            false => first.clone(),
        }
    }
}

fn microseconds(ns: u64) -> String {
    format!("{}.{:03}", ns / 1000, ns % 1000)
}

/// A run, and the folder that holds it.
pub struct Saved {
    pub run: Run,
    _folder: TempDir,
}

impl Saved {
    /// A file for each rank.
    pub fn ranks(files: &[String]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |rank| folder.path().join(format!("rank{rank}"));
        for (rank, text) in files.iter().enumerate() {
            fs::write(path(rank), text).unwrap();
        }
        let run = Run::open((0..files.len()).map(path), &OpenOptions::default(), &()).unwrap();
        Self { run, _folder: folder }
    }

    pub fn file(text: String) -> Self {
        Self::ranks(&[text])
    }

    pub fn folder(folder: TempDir) -> Self {
        let run = Run::open([folder.path()], &OpenOptions::default(), &()).unwrap();
        Self { run, _folder: folder }
    }

    pub fn against(&self, base: &Self) -> Comparison {
        self.filtered_against(base, |_| {})
    }

    pub fn filtered_against(&self, base: &Self, choose: impl FnOnce(&mut Filter)) -> Comparison {
        let mut options = CompareOptions::default();
        choose(&mut options.filter);
        self.run.compare_with_base(&base.run, &options, &()).unwrap()
    }
}

/// A factor from the normal distribution around 1, by Box and Muller's method.
pub fn noise(deviation: f64, rng: &mut fastrand::Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
    1.0 + deviation * radius * (std::f64::consts::TAU * rng.f64()).cos()
}
