//! The one axis of all lanes, and what can be said of it.
//!
//! Ranks whose clocks are known to agree form a *group*. Each group begins at 0 with its first
//! record, and times of different groups cannot be compared.

use std::collections::BTreeMap;

use skprof_formats::data::{DeviceTime, Rank, Span};
use skprof_formats::units::{runs, signed, time};

use crate::explain::Bridge;
use crate::summary::Clocks;

/// The way from one rank's counter onto the axis.
pub struct Way {
    /// Without one, the counter is the common clock.
    bridge: Option<Bridge>,
    origin_ns: u64,
    /// The lowest rank of its group.
    pub group: Rank,
}

impl Way {
    pub fn place(&self, time: DeviceTime) -> i64 {
        let common_ns = self.common_ns(time);
        signed(common_ns.saturating_sub(self.origin_ns))
            - signed(self.origin_ns.saturating_sub(common_ns))
    }

    fn common_ns(&self, time: DeviceTime) -> u64 {
        self.bridge.as_ref().map_or(time.ns(), |bridge| bridge.place(time))
    }

    /// The stretch of the counter that lies between two times of the axis.
    pub fn span(&self, from_ns: i64, to_ns: i64) -> Span {
        let back =
            |ns| DeviceTime::from_ns(first_where(|it| self.place(DeviceTime::from_ns(it)) >= ns));
        let start = back(from_ns);
        Span { start, end: back(to_ns).max(start) }
    }
}

/// The first number for which something holds that then goes on to hold.
pub fn first_where(holds: impl Fn(u64) -> bool) -> u64 {
    let mut low = 0;
    let mut high = u64::MAX;
    while low < high {
        let middle = u64::midpoint(low, high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

pub struct Axis {
    /// In order of rank.
    pub ways: Vec<Way>,
    /// How the ranks were aligned, or that they could not be; `None` for a lone rank.
    pub alignment: Option<String>,
}

impl Axis {
    /// `ranks` have the time of their first record, if they have one.
    pub fn new(ranks: &[(Rank, Option<DeviceTime>)], clocks: &Clocks, are_tables: bool) -> Self {
        let bridge = |at: usize| clocks.bridges.ranks.get(at).and_then(Option::as_ref);
        let is_one_group = (0..ranks.len()).all(|at| bridge(at).is_some_and(|it| it.group() == 0));
        // The profiler has put its rows on the wall clock, which is better than nothing.
        let is_as_given = are_tables && !is_one_group;

        let mut lowest_ranks = BTreeMap::new();
        let mut origins_ns = BTreeMap::<Rank, u64>::new();
        let mut ways = Vec::new();
        for (at, &(rank, start)) in ranks.iter().enumerate() {
            let bridge = bridge(at).filter(|_| !is_as_given);
            let group = match bridge {
                Some(bridge) => *lowest_ranks.entry(bridge.group()).or_insert(rank),
                None if is_as_given => ranks[0].0,
                None => rank,
            };
            let way = Way { bridge: bridge.cloned(), origin_ns: 0, group };
            if let Some(start_ns) = start.map(|it| way.common_ns(it)) {
                let origin_ns = origins_ns.entry(group).or_insert(start_ns);
                *origin_ns = start_ns.min(*origin_ns);
            }
            ways.push(way);
        }
        for way in &mut ways {
            way.origin_ns = origins_ns.get(&way.group).copied().unwrap_or(0);
        }
        let alignment = match ranks.len() {
            ..=1 => None,
            _ if is_as_given => Some(AS_GIVEN.into()),
            _ => Some(describe(ranks, &ways, clocks)),
        };
        Self { ways, alignment }
    }
}

const AS_GIVEN: &str =
    "ranks are on the wall clock as the profiler gives it, with an unknown error";
const UNALIGNED: &str = "nothing tells how the ranks' clocks relate, so each lane starts from its own \
    first record, and times cannot be compared between lanes";

fn describe(ranks: &[(Rank, Option<DeviceTime>)], ways: &[Way], clocks: &Clocks) -> String {
    let mut members = BTreeMap::<Rank, Vec<u32>>::new();
    for (&(rank, _), way) in ranks.iter().zip(ways) {
        members.entry(way.group).or_default().push(rank.0);
    }
    let (loners, groups): (Vec<_>, Vec<_>) = members.into_values().partition(|it| it.len() == 1);
    if groups.is_empty() {
        return UNALIGNED.into();
    }
    if let Some(text) = clocks.wall_clock.as_ref().filter(|_| !clocks.bridges.are_of_beats) {
        return text.clone();
    }
    let beats = if clocks.have_meetings { "collectives" } else { "steps" };
    let mut text = format!("ranks are aligned by the ends of their {beats}");
    // A single beat shows no error.
    if clocks.bridges.error_ns > 0 {
        text += &format!(", within {}", time(clocks.bridges.error_ns as f64));
    }
    if groups.len() > 1 {
        text += &format!(", in {} groups whose times cannot be compared", groups.len());
    }
    if !loners.is_empty() {
        let loners = runs(loners.into_iter().flatten());
        text +=
            &format!("; nothing aligns rank {loners}, whose times cannot be compared with others");
    }
    text
}
