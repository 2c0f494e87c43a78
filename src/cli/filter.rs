//! The flags that choose recordings and launches, shared by every command that reads them.

use std::ops::RangeInclusive;

use skprof_analysis::{Filter, Rank, ScopeId};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterArgs {
    /// Only these devices, as in 0,2-3
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = numbers)]
    device: Vec<RangeInclusive<u32>>,
    /// Only these ranks, as in 0,8-15
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = numbers)]
    rank: Vec<RangeInclusive<u32>>,
    /// Only this model, as in 48_1 or 48; may be repeated
    #[arg(long, value_name = "ID")]
    model: Vec<String>,
    /// Only the superkernels with these ids
    #[arg(long, visible_alias = "sk", value_name = "LIST", value_delimiter = ',', value_parser = numbers)]
    superkernel: Vec<RangeInclusive<u32>>,
    /// Only this family, by the id or the whole name that `summary` shows; may be repeated
    #[arg(long, value_name = "ID")]
    family: Vec<String>,
    /// Only superkernels with this text in their own, their family's or a node's name; may be repeated
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,
    /// Only these steps of each model, counted from 1 or by the profiler's Step Id, as in 5 or 3-
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = numbers)]
    step: Vec<RangeInclusive<u32>>,
    /// Only these windows of a capture, by the numbers that `trigger` prints
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = numbers)]
    window: Vec<RangeInclusive<u32>>,
    /// Only launches that start this long after their recording does, as in 20ms..1.5s or 2s..
    #[arg(long, value_name = "FROM..TO", value_parser = times)]
    time: Option<RangeInclusive<u64>>,
}

impl From<FilterArgs> for Filter {
    fn from(args: FilterArgs) -> Self {
        let mut filter = Self::default();
        filter.devices = args.device;
        filter.ranks = typed(args.rank, Rank);
        filter.models = args.model;
        filter.superkernels = typed(args.superkernel, ScopeId);
        filter.families = args.family;
        filter.names = args.name;
        filter.steps = args.step;
        filter.windows = args.window;
        filter.time_ns = args.time;
        filter
    }
}

fn typed<T>(ranges: Vec<RangeInclusive<u32>>, id: fn(u32) -> T) -> Vec<RangeInclusive<T>> {
    ranges.into_iter().map(|range| id(*range.start())..=id(*range.end())).collect()
}

/// A range whose ends, where given, are read by `parse`.
fn range<T: PartialOrd + Copy>(
    (from, to): (&str, &str),
    all: RangeInclusive<T>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<RangeInclusive<T>, String> {
    let end = |text: &str, open: &T| match text.trim() {
        "" => Ok(*open),
        text => parse(text),
    };
    let range = end(from, all.start())?..=end(to, all.end())?;
    if range.is_empty() { Err("the range ends before it starts".into()) } else { Ok(range) }
}

fn numbers(text: &str) -> Result<RangeInclusive<u32>, String> {
    let hint = || "give numbers or ranges, as in 3 or 0,4-7 or 10-".to_owned();
    if text.trim().is_empty() {
        return Err(hint());
    }
    let ends = text.split_once("..").or_else(|| text.split_once('-')).unwrap_or((text, text));
    range(ends, 0..=u32::MAX, |number| number.parse().map_err(|_| hint()))
}

fn times(text: &str) -> Result<RangeInclusive<u64>, String> {
    let ends = text.split_once("..").ok_or("give a range, as in 20ms..1.5s or 2s..")?;
    range(ends, 0..=u64::MAX, duration_ns)
}

/// Reads a time such as `1.5ms`.
pub(super) fn duration_ns(text: &str) -> Result<u64, String> {
    let units = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9), ("min", 6e10)];
    let scaled = |&(unit, scale): &(&str, f64)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    };
    match units.iter().find_map(scaled) {
        Some(ns) if ns.is_finite() && ns >= 0.0 => Ok(ns.round() as u64),
        None if text == "0" => Ok(0),
        _ => Err(format!("`{text}` is not a time; give a number and ns, us, ms, s or min")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_may_be_open_but_not_backwards() {
        assert_eq!(
            ["3", "4-7", "4..7", "9-"].map(numbers),
            [3..=3, 4..=7, 4..=7, 9..=u32::MAX].map(Ok)
        );
        assert_eq!(times("0..1.5ms"), Ok(0..=1_500_000));
        assert_eq!(times("2s.."), Ok(2_000_000_000..=u64::MAX));
        assert!(["", "x", "7-4"].iter().all(|text| numbers(text).is_err()));
        assert!(["1s", "5..6", "2s..1s", "-1s..", "nans.."].iter().all(|it| times(it).is_err()));
    }
}
