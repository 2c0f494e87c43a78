//! What the profiler's names for its files say.

use skprof_formats::data::Rank;

use crate::input::candidate::number_after;

/// How the names begin of the profiler's files that hold no table of kernels.
const OTHER_FILES: [&str; 15] = [
    "analysis.db",
    "api_statistic",
    "communication",
    "fusion_op",
    "l2_cache",
    "memory_record",
    "msprof_",
    "npu_module_mem",
    "op_statistic",
    "operator_",
    "profiler_info",
    "profiler_metadata",
    "step_trace",
    "task_time",
    "trace_view",
];

/// Whether the profiler gives this name to a table of kernels.
pub fn is_table(name: &str) -> bool {
    let is = |start, end| name.starts_with(start) && name.ends_with(end);
    name == "kernel_details.csv"
        || is("op_summary", ".csv")
        || is("ascend_pytorch_profiler", ".db")
        || is("msprof_", ".db")
}

/// Whether it gives this name to one of its other files.
pub fn is_other_file(name: &str) -> bool {
    let has_extension = [".csv", ".db", ".json"].iter().any(|end| name.ends_with(end));
    has_extension && !is_table(name) && OTHER_FILES.iter().any(|start| name.starts_with(start))
}

/// The forms that one process's table comes in, the best first. torch_npu's have the steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    KernelDetails,
    TorchDatabase,
    OtherCsv,
    OtherDatabase,
}

/// The parts of a name such as `op_summary_slice_1_20260101120000.csv`.
#[derive(Clone, Debug)]
pub struct TableName {
    pub form: Form,
    /// What all slices and exports of the table share: the name without those two.
    pub series: String,
    pub slice: Option<u32>,
    /// When it was exported, in digits that sort by time.
    pub exported: Option<u64>,
    pub rank: Option<Rank>,
}

impl TableName {
    pub fn new(name: &str, is_database: bool) -> Self {
        let form = match is_database {
            false if name.contains("kernel_details") => Form::KernelDetails,
            false => Form::OtherCsv,
            true if name.contains("ascend_pytorch_profiler") => Form::TorchDatabase,
            true => Form::OtherDatabase,
        };
        let mut words: Vec<&str> = name.split(['_', '.']).collect();
        let mut slice = None;
        if let Some(at) = words.iter().position(|&word| word == "slice")
            && let Some(number) = words.get(at + 1).and_then(|word| word.parse().ok())
        {
            slice = Some(number);
            words.drain(at..at + 2);
        }
        let time = words.iter().rposition(|word| is_time(word));
        let exported = time.and_then(|at| words.remove(at)[..SECONDS_DIGITS].parse().ok());
        let of_database = || number_after("ascend_pytorch_profiler", name);
        let rank = number_after("rank", name).or_else(of_database).map(Rank);
        Self { form, series: words.join("_"), slice, exported, rank }
    }
}

/// `yyyymmddHHMMSS`, which three digits of milliseconds may follow.
const SECONDS_DIGITS: usize = 14;

fn is_time(word: &str) -> bool {
    [SECONDS_DIGITS, SECONDS_DIGITS + 3].contains(&word.len())
        && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// What comes before the time in a folder's name, and that time in milliseconds. It is local time,
/// so only differences mean anything.
pub fn worker_and_time(name: &str) -> Option<(&str, u64)> {
    let word = name.split('_').rfind(|word| is_time(word))?;
    let number = |from: usize, to: usize| word.get(from..to).and_then(|it| it.parse().ok());
    let (year, month, day): (u64, u64, u64) = (number(0, 4)?, number(4, 6)?, number(6, 8)?);
    // Years that begin in March end with their leap day, and five of their months have 153 days.
    let year = if month < 3 { year.checked_sub(1)? } else { year };
    let month = (month + 9) % 12;
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    let seconds = ((days * 24 + number(8, 10)?) * 60 + number(10, 12)?) * 60 + number(12, 14)?;
    Some((&name[..name.rfind(word)?], seconds * 1000 + number(14, 17).unwrap_or(0)))
}
