//! `skprof view`: each kind of question against the first read, through its server.
//!
//! Each is asked for the first time in its run of the server, and of a place that the page does not open on.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::answers::{STEPS_A_MINUTE, cached};
use crate::commands::capture;
use crate::measure::Target::{self, AtMost};
use crate::measure::{RUNS, row};
use crate::viewer::Viewer;

const PIXELS: u32 = 2400;
const LANES: usize = 24;
const CLOCK_TICKS_A_SECOND: f64 = 100.0;

pub fn of_a_minute(folder: &Path) {
    capture(folder, "c.skcap", STEPS_A_MINUTE, 0);
    let runs = (0..RUNS).map(|_| visit(folder, "c.skcap", STEPS_A_MINUTE));
    print(runs.reduce(Visit::best).unwrap());
}

pub fn of_many_ranks(folder: &Path) {
    crate::answers::record_many_ranks(folder);
    print(visit(folder, "run", 40));
}

struct Answered {
    what: String,
    wall: f64,
    cpu: f64,
    bytes: usize,
}

/// The first read, and then the answers.
struct Visit {
    answers: Vec<Answered>,
    peak_mib: f64,
}

impl Visit {
    fn best(mut self, other: Self) -> Self {
        for (ours, theirs) in self.answers.iter_mut().zip(other.answers) {
            ours.wall = ours.wall.min(theirs.wall);
            ours.cpu = ours.cpu.min(theirs.cpu);
        }
        self
    }
}

fn print(Visit { answers, peak_mib }: Visit) {
    let (first, later) = answers.split_first().unwrap();
    row(&format!("first read, in {:.1} s of CPU", first.cpu), first.wall, "s", Target::None);
    for Answered { what, wall, cpu, bytes } in later {
        let what = format!("{what} ({} kB, {:.3}x the CPU)", bytes / 1000, cpu / first.cpu);
        row(&what, wall / first.wall, "x first", AtMost(0.05));
    }
    let largest = later.iter().map(|it| it.bytes).max().unwrap();
    row("the largest answer", largest as f64 / 1e6, "MB", AtMost(1.0));
    row("peak memory after all these", peak_mib, "MiB", Target::None);
}

struct Visitor {
    viewer: Viewer,
    answers: Vec<Answered>,
}

impl Visitor {
    fn of_process(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.viewer.child.id())).unwrap()
    }

    fn cpu(&self) -> f64 {
        let stat = self.of_process("stat");
        let user_and_system = stat.split(' ').skip(13).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
            / CLOCK_TICKS_A_SECOND
    }

    fn peak_mib(&self) -> f64 {
        let status = self.of_process("status");
        let kib = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    }

    fn ask_under(&mut self, choice: &str, what: &str, kind: &str, parameters: Value) -> Value {
        let (cpu_before, began) = (self.cpu(), Instant::now());
        let reply = self.viewer.ask(kind, parameters, choice);
        let (wall, cpu) = (began.elapsed().as_secs_f64(), self.cpu() - cpu_before);
        self.answers.push(Answered { what: what.into(), wall, cpu, bytes: reply.body.len() });
        reply.json()
    }

    fn ask(&mut self, what: &str, kind: &str, parameters: Value) -> Value {
        self.ask_under("", what, kind, parameters)
    }
}

fn visit(folder: &Path, input: &str, steps: u64) -> Visit {
    let _ = fs::remove_dir_all(folder.join("cache"));
    let began = Instant::now();
    let mut command = cached(folder, &format!("view {input} --no-open"));
    let viewer = Viewer::start(command.stderr(Stdio::null())).ready();
    let mut visitor = Visitor { viewer, answers: Vec::new() };
    let (wall, cpu) = (began.elapsed().as_secs_f64(), visitor.cpu());
    visitor.answers.push(Answered { what: String::new(), wall, cpu, bytes: 0 });

    let overview = visitor.ask("overview", "overview", json!({}));
    let ranks = overview["ranks"].as_array().unwrap();
    let step = steps * 9 / 10;
    look_inside(&mut visitor, ranks.last().unwrap());
    zoom(&mut visitor, &ranks[ranks.len().saturating_sub(LANES)..], step);

    let mut filters = vec![
        format!("step={step}"),
        format!("step=1-{step}"),
        "name=matmul".into(),
        "superkernel=300".into(),
    ];
    if ranks.len() > 1 {
        filters.push("rank=0-7".into());
    }
    for filter in filters {
        visitor.ask_under(
            &format!("f.{filter}"),
            &format!("new filter {filter}"),
            "overview",
            json!({}),
        );
    }
    visitor.ask("back to no filter", "overview", json!({}));
    Visit { peak_mib: visitor.peak_mib(), answers: visitor.answers }
}

/// The tables and the charts, down to a launch.
fn look_inside(visitor: &mut Visitor, rank: &Value) {
    visitor.ask("periods over the run", "periods", json!({"model": 0}));
    for table in ["families", "ranks", "collectives"] {
        visitor.ask(&format!("table of {table}"), "rows", json!({"table": table, "from": 0}));
    }
    let page =
        visitor.ask("table of superkernels", "rows", json!({"table": "superkernels", "from": 0}));
    let sk = &page["rows"][200]["sk"];
    visitor.ask("a superkernel", "superkernel", json!({"sk": sk}));
    let chart = visitor.ask("its chart", "chart", json!({"sk": sk, "rank": rank}));
    visitor.ask("a launch", "launch", json!({"id": chart["typical"]}));
    visitor.ask("a rank over the run", "series", json!({"rank": rank}));
}

/// The timeline, from the whole run down to cores.
fn zoom(visitor: &mut Visitor, ranks: &[Value], step: u64) {
    let rank = ranks.last().unwrap();
    let outline = visitor.ask("the timeline's ranks", "lanes", json!({}));
    let found = visitor.ask("a step", "lanes-step", json!({"rank": rank, "step": step}));
    let name = json!({"rank": rank, "model": found["model"], "step": step});
    visitor.ask("its critical path", "lanes-path", name);
    let [from, to] = ["from", "to"].map(|end| found[end].as_i64().unwrap());
    let (middle, step_ns) = ((from + to) / 2, to - from);
    let stretches = [
        ("the whole run", 0, outline["length"].as_i64().unwrap()),
        ("30 steps", to - 30 * step_ns, to),
        ("one step", from, to),
        ("2 ms", middle, middle + 2_000_000),
        ("100 us, with cores", middle, middle + 100_000),
    ];
    for (what, from, to) in stretches {
        let view = json!({"ranks": ranks, "open": rank, "from": from, "to": to, "width": PIXELS});
        visitor.ask(&format!("lanes of {what}"), "lanes-view", view);
    }
}
