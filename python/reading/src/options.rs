//! The library's options, from flags with the command's names and texts.

use std::ops::RangeInclusive;

use skprof_analysis::arguments::{add_to_filter, duration_ns};
use skprof_analysis::{
    CompareBy, CompareOptions, ExportClock, ExportFormat, ExportOptions, Filter, Lanes,
    LaunchChoice, Run, SummaryOptions, Table,
};

use crate::exception::Failure;

/// Each flag without its dashes, and its text. A flag may be repeated.
pub type Flags = Vec<(String, String)>;

const FORMATS: [(&str, ExportFormat); 6] = [
    ("perfetto", ExportFormat::Perfetto),
    ("json", ExportFormat::Json),
    ("chakra", ExportFormat::Chakra),
    ("chakra-json", ExportFormat::ChakraJson),
    ("parquet", ExportFormat::Parquet),
    ("csv", ExportFormat::Csv),
];
const TABLES: [Table; 5] =
    [Table::Records, Table::Nodes, Table::Launches, Table::Steps, Table::Tasks];
const LANES: [(&str, Lanes); 2] = [("all", Lanes::All), ("merged", Lanes::Merged)];
const CLOCKS: [(&str, ExportClock); 3] = [
    ("device", ExportClock::Device),
    ("wall", ExportClock::Wall),
    ("profiler", ExportClock::Profiler),
];
const DIFF_GROUPS: [(&str, CompareBy); 2] =
    [("superkernel", CompareBy::Superkernel), ("family", CompareBy::Family)];
/// With whether it takes the host's ranges. A summary has the other groups anyway.
const SUMMARY_GROUPS: [(&str, bool); 6] = [
    ("family", false),
    ("superkernel", false),
    ("operator", false),
    ("range", true),
    ("phase", true),
    ("break", false),
];

pub fn filter(flags: &Flags) -> Result<Filter, Failure> {
    let mut filter = Filter::default();
    for (flag, text) in flags {
        add_to_filter(&mut filter, flag, text)?;
    }
    Ok(filter)
}

pub fn summary(flags: &Flags) -> Result<SummaryOptions, Failure> {
    refuse_together(flags, "launch", &["critical_path", "what_if"])?;
    let mut options = SummaryOptions::default();
    for (flag, text) in flags {
        match flag.as_str() {
            "by" => options.ranges |= choose(flag, text, &SUMMARY_GROUPS)?,
            "launch" if options.launch.is_some() => return Err(refusal(flag, text, "give one")),
            "launch" => options.launch = Some(text.parse()?),
            "critical_path" => options.critical_path = true,
            "what_if" => options.what_if.push(text.parse()?),
            "top" => options.slowest = options.slowest.max(count(flag, text, 1..=u32::MAX)?),
            _ => add_to_filter(&mut options.filter, flag, text)?,
        }
    }
    Ok(options)
}

pub fn diff(flags: &Flags) -> Result<CompareOptions, Failure> {
    let mut options = CompareOptions::default();
    for (flag, text) in flags {
        match flag.as_str() {
            "by" => options.by = choose(flag, text, &DIFF_GROUPS)?,
            _ => add_to_filter(&mut options.filter, flag, text)?,
        }
    }
    Ok(options)
}

/// The format with this name, if the flags suit it.
pub fn format(name: &str, flags: &Flags) -> Result<ExportFormat, Failure> {
    let format = choose("format", name, &FORMATS)?;
    for (flag, applies) in [("lanes", format.is_timeline()), ("table", format.is_table())] {
        if has(flags, flag) && !applies {
            let cause = format!("the format {name} has no {flag}");
            return Err(Failure::of_options(cause, "leave that out"));
        }
    }
    Ok(format)
}

pub fn export(run: &Run, flags: &Flags) -> Result<ExportOptions, Failure> {
    refuse_together(flags, "launch", &["slowest"])?;
    let mut options = ExportOptions::default();
    options.table = run.finest_table();
    let mut launches = Vec::new();
    for (flag, text) in flags {
        match flag.as_str() {
            "table" => options.table = choose(flag, text, &TABLES.map(|it| (it.name(), it)))?,
            "lanes" => options.lanes = choose(flag, text, &LANES)?,
            "clock" => options.clock = Some(choose(flag, text, &CLOCKS)?),
            "launch" => {
                for id in text.split(',') {
                    launches.push(id.parse()?);
                }
            }
            "slowest" => options.launches = LaunchChoice::Slowest(count(flag, text, 1..=100_000)?),
            "context" => {
                options.context_ns = duration_ns(text).map_err(|why| refusal(flag, text, why))?;
            }
            _ => add_to_filter(&mut options.filter, flag, text)?,
        }
    }
    if !launches.is_empty() {
        options.launches = LaunchChoice::Named(launches);
    }
    if has(flags, "context") && options.launches == LaunchChoice::All {
        let cause = "context is the time around chosen launches";
        return Err(Failure::of_options(cause, "choose some with launch or slowest"));
    }
    Ok(options)
}

fn has(flags: &Flags, wanted: &str) -> bool {
    flags.iter().any(|(flag, _)| flag == wanted)
}

fn refuse_together(flags: &Flags, flag: &str, others: &[&str]) -> Result<(), Failure> {
    match others.iter().find(|other| has(flags, flag) && has(flags, other)) {
        Some(other) => {
            Err(Failure::of_options(format!("{flag} does not go with {other}"), "leave one out"))
        }
        None => Ok(()),
    }
}

fn choose<T: Copy>(flag: &str, text: &str, choices: &[(&str, T)]) -> Result<T, Failure> {
    let chosen = choices.iter().find(|(name, _)| *name == text);
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        refusal(flag, text, format!("use one of {}", names.join(", ")))
    })
}

fn count(flag: &str, text: &str, allowed: RangeInclusive<u32>) -> Result<usize, Failure> {
    let count = text.parse().ok().filter(|count| allowed.contains(count));
    let remedy = format!("give a number from {} to {}", allowed.start(), allowed.end());
    Ok(count.ok_or_else(|| refusal(flag, text, remedy))? as usize)
}

fn refusal(flag: &str, text: &str, remedy: impl Into<String>) -> Failure {
    Failure::of_options(format!("{text:?} is no value for {flag}"), remedy)
}
