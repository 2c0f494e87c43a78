//! The flags that choose recordings and launches, shared by every command that reads them.

use std::ops::RangeInclusive;

use skprof_analysis::arguments::{numbers, times, typed};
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
