//! Separates launches of one superkernel that overlap in time.
//!
//! Usually they only touch: each block ends before the same block of the next launch starts, and
//! that orders them. If a block runs twice at once, the superkernel is on two streams, and only
//! times can say which parts belong together:
//!
//! ```text
//!             told apart                    ambiguous
//! block 0     |--------|                    |--------|
//!                   |----------|             |--------------|
//! block 1      |--------|                    |--------|
//!                    |---------|            |---------------|
//! ```

use rustc_hash::FxHashSet;
use skprof_formats::data::{DeviceTime, Record, Span};

use super::fragment::{Fragment, LANES, ROUNDING_NS, lane};

/// How many of the latest launches a part is tried against when some parts are missing.
const CANDIDATES: usize = 128;

/// The launches in a fragment, in order of start.
///
/// If every lane occurs equally often, nothing suggests loss, and the n-th parts of all lanes
/// are one launch however skewed they are. Otherwise counting would pair parts of different
/// launches ever after the loss, so time decides.
pub fn untangle(tangle: &Fragment) -> Vec<Fragment> {
    let mut parts: Vec<_> = tangle.parts().collect();
    parts.sort_by_key(|(_, parent)| (parent.start, parent.end, parent.core));
    let mut counts = [0; LANES];
    for (_, parent) in &parts {
        counts[lane(parent)] += 1;
    }
    let most = counts.into_iter().max().unwrap_or(0);
    let balanced = counts.iter().all(|&count| count == 0 || count == most)
        && parts.iter().all(|(_, it)| it.blocks == tangle.blocks[it.kind as usize]);
    counts.fill(0);

    let mut launches: Vec<Fragment> = Vec::new();
    // For each lane, the launch of its latest part, and that part's end.
    let mut latest = [(0, DeviceTime::ZERO); LANES];
    let mut simultaneous = FxHashSet::default();
    for (part, parent) in parts {
        let place = if balanced {
            counts[lane(parent)] += 1;
            counts[lane(parent)] - 1
        } else {
            (launches.len().saturating_sub(CANDIDATES)..launches.len())
                .find(|&at| runs_with(&launches[at], parent))
                .unwrap_or(launches.len())
        };
        if place == launches.len() {
            launches.push(Fragment::new(tangle.ordinal, 0));
        }
        launches[place].add_part(part, parent);
        let (earlier, its_end) = std::mem::replace(&mut latest[lane(parent)], (place, parent.end));
        if parent.start.saturating_add(ROUNDING_NS) < its_end {
            simultaneous.insert([earlier, place]);
        }
    }
    for pair in simultaneous {
        if !can_be_told_apart(pair.map(|at| &launches[at])) {
            for at in pair {
                launches[at].ambiguous = true;
            }
        }
    }

    if launches.is_empty() {
        launches.push(Fragment::new(tangle.ordinal, 0));
    }
    for node in &tangle.loose {
        launch_at(&mut launches, node).add_loose(std::slice::from_ref(node));
    }
    for node in &tangle.strays {
        launch_at(&mut launches, node).strays.push(*node);
    }
    launches[0].ambiguous |= tangle.ambiguous;
    launches
}

/// The last launch to start before a node, or else the first.
fn launch_at<'a>(launches: &'a mut [Fragment], node: &Record) -> &'a mut Fragment {
    let start = node.start.saturating_add(ROUNDING_NS);
    let after = launches.partition_point(|launch| launch.start <= start);
    &mut launches[after.saturating_sub(1)]
}

/// Whether a part that starts no earlier fits in, and shares half of the shorter one's time.
fn runs_with(launch: &Fragment, parent: &Record) -> bool {
    let shorter = parent.duration_ns().min(launch.end - launch.start);
    let shared_end = launch.end.min(parent.end);
    let shares_half =
        parent.start <= shared_end && shared_end - parent.start >= shorter.div_ceil(2);
    shares_half && launch.has_room_for(parent)
}

/// Whether the starts of two launches form two clear groups, and their ends the same two.
fn can_be_told_apart(pair: [&Fragment; 2]) -> bool {
    let starts = pair.map(|launch| range_of(launch, |parent| parent.start));
    let ends = pair.map(|launch| range_of(launch, |parent| parent.end));
    let distance_ns = |[a, b]: [Span; 2]| b.start.since(a.end).max(a.start.since(b.end));
    let is_one_block = |launch: &Fragment| matches!(launch.blocks, [1, 0] | [0, 1]);
    pair.into_iter().all(is_one_block)
        || starts.iter().all(|range| range.duration_ns() < distance_ns(starts))
            && distance_ns(ends) > 0
}

/// From the earliest to the latest of some instant of each block.
fn range_of(launch: &Fragment, instant: fn(&Record) -> DeviceTime) -> Span {
    let instants = launch.parts().map(|(_, parent)| instant(parent));
    instants.map(|time| Span { start: time, end: time }).reduce(Span::union).unwrap_or_default()
}
