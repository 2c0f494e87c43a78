//! Gathers each superkernel's records into fragments that are connected in time.

use std::mem;
use std::ops::{ControlFlow, RangeInclusive};

use rustc_hash::FxHashSet;
use skprof_formats::data::{DeviceTime, Record, Window};

use super::coverage::next_window_after;
use super::fragment::{FirstPart, Fragment, ROUNDING_NS};
use super::queues::Queues;
use super::regular::PartFinder;
use super::survey::Catalog;
use super::untangle::untangle;
use crate::growing::at_index;

/// The fewest records between two looks for finished fragments.
const SWEEP_RECORDS: usize = 512;
/// A chain of overlapping launches is cut once it holds this many records, to bound memory.
const CHAIN_RECORDS: usize = 1 << 16;

#[derive(Default)]
struct Core {
    /// Nodes that wait for their superkernel record.
    nodes: Vec<Record>,
    /// The start of the first window that the core has no record in yet.
    next_window: DeviceTime,
}

/// The unfinished fragments of one superkernel, roughly in order of start.
#[derive(Default)]
struct Open {
    fragments: Vec<Fragment>,
    /// Records in the last finished fragment: the best guess at the size of the next.
    usual_records: usize,
    /// What was left of a chain when it was last cut.
    uncut_records: usize,
}

pub struct Gatherer<'a> {
    windows: &'a [Window],
    /// It takes only the records that share time with these.
    times: RangeInclusive<DeviceTime>,
    cores: Vec<Core>,
    /// Those that are in no released fragment yet.
    first_parts: FxHashSet<FirstPart>,
    finder: PartFinder,
    queues: Queues,
    open: Vec<Open>,
    /// The ordinals of the superkernels that have open fragments.
    active: Vec<usize>,
    /// Finished fragments that an open one may still precede.
    finished: Vec<Fragment>,
    /// Records to take in before the next sweep is worth its cost.
    sweep_in: usize,
}

impl<'a> Gatherer<'a> {
    pub fn new(windows: &'a [Window], times: RangeInclusive<DeviceTime>) -> Self {
        Self {
            windows,
            times,
            first_parts: FxHashSet::default(),
            cores: Vec::new(),
            finder: PartFinder::default(),
            queues: Queues::default(),
            open: Vec::new(),
            active: Vec::new(),
            finished: Vec::new(),
            sweep_in: 0,
        }
    }

    pub fn add(&mut self, catalog: &mut Catalog, records: &[Record]) {
        for run in records.chunk_by(|a, b| a.core == b.core) {
            at_index(&mut self.cores, run[0].core.index());
            // A batch may begin and end in the middle of a part.
            let first_end = run.iter().position(Record::is_superkernel).map_or(0, |at| at + 1);
            let last_end = run.iter().rposition(Record::is_superkernel).map_or(0, |at| at + 1);
            self.add_part_by_part(catalog, &run[..first_end]);
            if !self.queue_at_once(&run[first_end..last_end]) {
                self.add_part_by_part(catalog, &run[first_end..last_end]);
            }
            self.add_part_by_part(catalog, &run[last_end..]);
        }
    }

    /// Takes some whole parts of one core, if there is nothing to be noted of any of them.
    #[inline]
    fn queue_at_once(&mut self, parts: &[Record]) -> bool {
        let (Some(first), Some(last)) = (parts.iter().find(|it| it.is_superkernel()), parts.last())
        else {
            return true;
        };
        let core = &self.cores[last.core.index()];
        let is_in_time = first.start >= *self.times.start() && last.end <= *self.times.end();
        is_in_time
            && core.nodes.is_empty()
            && last.start < core.next_window
            && self.finder.ends(parts).is_some_and(|ends| self.queues.push(parts, ends))
    }

    fn add_part_by_part(&mut self, catalog: &mut Catalog, records: &[Record]) {
        let mut rest = records;
        while let Some(first) = rest.first() {
            let core = first.core.index();
            let mut length = 0;
            let mut earliest = first.start;
            let mut latest = first.end;
            let mut closed = false;
            for record in rest.iter().take_while(|record| same_place(record, first)) {
                length += 1;
                earliest = earliest.min(record.start);
                latest = latest.max(record.end);
                if record.is_superkernel() {
                    closed = true;
                    break;
                }
            }
            let run = &rest[..length];
            rest = &rest[length..];
            let last = &run[length - 1];
            let is_one_part = closed && earliest == last.start && latest == last.end;
            if earliest < *self.times.start() || latest > *self.times.end() {
                self.add_those_in_time(catalog, run);
            } else if is_one_part && self.cores[core].nodes.is_empty() {
                self.place_part(catalog, run, last);
            } else {
                self.add_slowly(catalog, run);
            }
        }
    }

    /// Takes a run of one core and superkernel that is, at least in part, of another piece.
    fn add_those_in_time(&mut self, catalog: &mut Catalog, run: &[Record]) {
        let (from, to) = self.times.clone().into_inner();
        let in_time = run.iter().filter(|record| record.end >= from && record.start <= to);
        let in_time: Vec<Record> = in_time.copied().collect();
        if !in_time.is_empty() {
            self.add_slowly(catalog, &in_time);
        }
    }

    /// Takes a run of one core and superkernel that is not exactly one part.
    #[cold]
    fn add_slowly(&mut self, catalog: &mut Catalog, run: &[Record]) {
        let last = &run[run.len() - 1];
        let mut held = mem::take(&mut self.cores[last.core.index()].nodes);
        if held.first().is_some_and(|first| !same_place(first, last)) {
            self.place_loose(catalog, &held);
            held.clear();
        }
        held.extend_from_slice(run);
        if last.is_superkernel() {
            self.remove_overrunning(catalog, &mut held, last);
            let outside = held.iter().rposition(|it| it.start < last.start || it.end > last.end);
            let (loose, part) = held.split_at(outside.map_or(0, |at| at + 1));
            // Those of one launch stay together, so that a stray is found beside its launch.
            for launch in loose.chunk_by(|a, b| a.node_id < b.node_id) {
                self.place_together(catalog, launch);
            }
            self.place_part(catalog, part, last);
            held.clear();
        }
        self.cores[last.core.index()].nodes = held;
    }

    /// Takes out the nodes that run on past `parent`. They would tie it to all later launches.
    fn remove_overrunning(
        &mut self,
        catalog: &mut Catalog,
        nodes: &mut Vec<Record>,
        parent: &Record,
    ) {
        let overruns = |node: &mut Record| {
            node.start <= parent.end && node.end.since(parent.end) > ROUNDING_NS
        };
        for node in nodes.extract_if(.., overruns) {
            let ordinal = catalog.note(parent, 0);
            Open::find(&mut self.open, &mut self.active, ordinal, parent.start, parent.end)
                .add_stray(node, parent.span());
        }
    }

    #[inline]
    fn place_part(&mut self, catalog: &mut Catalog, part: &[Record], parent: &Record) {
        if parent.block == u8::MAX {
            catalog.note_too_many_blocks(parent);
        }
        let next_window = &mut self.cores[parent.core.index()].next_window;
        if parent.start >= *next_window {
            *next_window = next_window_after(self.windows, parent.start);
            self.first_parts.insert(FirstPart::of(parent));
        }
        if !self.queues.push(part, [part.len()]) {
            let ordinal = catalog.note(parent, part.len() - 1);
            self.sweep_in = self.sweep_in.saturating_sub(part.len());
            Open::find(&mut self.open, &mut self.active, ordinal, parent.start, parent.end)
                .add_part(part, parent);
        }
    }

    /// Moves the earliest launch, to which `first` belongs, from the queues to a fragment.
    fn dequeue(&mut self, catalog: &mut Catalog, first: &Record) {
        let ordinal = catalog.note(first, 0);
        let shape = &mut catalog.shapes[ordinal];
        let fragment =
            Open::find(&mut self.open, &mut self.active, ordinal, first.start, first.end);
        let before = fragment.records.len();
        self.queues.take(first, |part| {
            let parent = &part[part.len() - 1];
            shape.learn(parent.kind, part.len() - 1);
            fragment.add_part(part, parent);
        });
        self.sweep_in = self.sweep_in.saturating_sub(fragment.records.len() - before);
    }

    /// Places nodes whose superkernel record is missing. Each goes by its own time, since a poll or
    /// a cut may come between any two. They are put together again by the joiner.
    fn place_loose(&mut self, catalog: &mut Catalog, nodes: &[Record]) {
        for node in nodes {
            self.place_together(catalog, std::slice::from_ref(node));
        }
    }

    fn place_together(&mut self, catalog: &mut Catalog, nodes: &[Record]) {
        let first = &nodes[0];
        let last = &nodes[nodes.len() - 1];
        let ordinal = catalog.note(first, 0);
        self.sweep_in = self.sweep_in.saturating_sub(nodes.len());
        Open::find(&mut self.open, &mut self.active, ordinal, first.start, last.end)
            .add_loose(nodes);
    }

    /// Hands out, in order of start, the fragments that no record from `horizon` on can join
    /// or precede.
    pub fn release(
        &mut self,
        catalog: &mut Catalog,
        horizon: DeviceTime,
        mut give: impl FnMut(&Catalog, Fragment, Vec<FirstPart>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let is_past = |start| start < horizon || horizon == DeviceTime::MAX;
        for core in 0..self.cores.len() {
            // Their superkernel record would start before the horizon, so it will never come.
            if self.cores[core].nodes.first().is_some_and(|node| is_past(node.start)) {
                let nodes = mem::take(&mut self.cores[core].nodes);
                self.place_loose(catalog, &nodes);
            }
        }
        loop {
            let next = self.queues.earliest().filter(|first| is_past(first.start));
            let reached = next.map_or(horizon, |first| first.start);
            if self.sweep_in == 0 || reached == DeviceTime::MAX {
                let ready = self.sweep(catalog, reached);
                for fragment in self.finished.drain(..ready) {
                    let first_parts = take_first_parts(&mut self.first_parts, &fragment);
                    give(catalog, fragment, first_parts)?;
                }
            }
            match next {
                Some(first) => self.dequeue(catalog, &first),
                None => return ControlFlow::Continue(()),
            }
        }
    }

    /// Returns how many of the finished fragments are ready.
    fn sweep(&mut self, catalog: &Catalog, horizon: DeviceTime) -> usize {
        let is_end = horizon == DeviceTime::MAX;
        let mut floor = horizon;
        let mut held = 0;
        self.active.retain(|&ordinal| {
            let open = &mut self.open[ordinal];
            open.sweep(horizon, &mut self.finished);
            held += open.fragments.len();
            if let Some(first) = open.fragments.first() {
                floor = floor.min(first.start);
            }
            !open.fragments.is_empty()
        });
        self.finished.sort_by_cached_key(|it| (it.start, catalog.key(it.ordinal), it.end));
        let ready = self.finished.partition_point(|it| it.start < floor || is_end);
        self.sweep_in = SWEEP_RECORDS.max(16 * (held + self.finished.len() - ready));
        ready
    }
}

fn take_first_parts(all: &mut FxHashSet<FirstPart>, fragment: &Fragment) -> Vec<FirstPart> {
    if all.is_empty() {
        return Vec::new();
    }
    fragment.parts().filter_map(|(_, parent)| all.take(&FirstPart::of(parent))).collect()
}

fn same_place(a: &Record, b: &Record) -> bool {
    (a.core == b.core) & (a.sk_id == b.sk_id) & (a.model == b.model)
}

impl Open {
    /// A fragment that overlaps a stretch, or a new one. Missing one does no harm, because a sweep
    /// joins all that overlap.
    fn find<'a>(
        all: &'a mut Vec<Self>,
        active: &mut Vec<usize>,
        ordinal: usize,
        start: DeviceTime,
        end: DeviceTime,
    ) -> &'a mut Fragment {
        let Open { fragments, usual_records, .. } = at_index(all, ordinal);
        let mut at = fragments.partition_point(|it| it.end <= start);
        if !fragments.get(at).is_some_and(|it| it.overlaps(start, end)) {
            if fragments.is_empty() {
                active.push(ordinal);
            }
            // Out of order, it is likely to be joined to another, so it gets no room in advance.
            let room = if at == fragments.len() { *usual_records } else { 0 };
            at = fragments.len();
            fragments.push(Fragment::new(ordinal, room));
        }
        &mut fragments[at]
    }

    fn sweep(&mut self, horizon: DeviceTime, finished: &mut Vec<Fragment>) {
        if !self.fragments.is_sorted_by_key(|it| it.start) {
            self.fragments.sort_by_cached_key(|it| it.start);
        }
        self.fragments.dedup_by(|next, kept| {
            let joined = kept.overlaps(next.start, next.end);
            if joined {
                kept.absorb(next);
            }
            joined
        });
        let is_over = |it: &Fragment| it.end < horizon || horizon == DeviceTime::MAX;
        let over = self.fragments.partition_point(is_over);
        let earlier = finished.len();
        for fragment in self.fragments.drain(..over) {
            self.uncut_records = 0;
            if fragment.tangled {
                finished.extend(untangle(&fragment));
            } else {
                self.usual_records = fragment.records.len();
                finished.push(fragment);
            }
        }
        if self.fragments.is_empty() {
            // A model has thousands of superkernels, and few are open at a time.
            self.fragments = Vec::new();
        }
        if let Some(chain) = self.fragments.first_mut()
            && chain.tangled
            && chain.records.len() > CHAIN_RECORDS.max(2 * self.uncut_records)
        {
            let mut launches = untangle(chain);
            // The last launch that is over stays, so that a late block can still find it.
            let over = launches.iter().take_while(|it| is_over(it)).count().saturating_sub(1);
            finished.extend(launches.drain(..over));
            *chain = Fragment::new(chain.ordinal, 0);
            for launch in &mut launches {
                chain.absorb(launch);
            }
            // The others will show again whether they are.
            chain.ambiguous = launches[0].ambiguous;
            self.uncut_records = chain.records.len();
        }
        for fragment in &mut finished[earlier..] {
            fragment.set_strays_aside();
        }
    }
}
