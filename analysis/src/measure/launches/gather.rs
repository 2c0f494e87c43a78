//! Gathers each superkernel's records into fragments that are connected in time.

use std::mem;
use std::ops::ControlFlow;

use skprof_formats::data::{Record, Window};

use super::fragment::Fragment;
use super::queues::Queues;
use super::survey::Catalog;

/// The fewest records between two looks for finished fragments.
const SWEEP_RECORDS: usize = 512;
/// A chain of overlapping launches is cut once it holds this many records, to bound memory.
const CHAIN_RECORDS: usize = 1 << 16;

#[derive(Default)]
struct Core {
    /// Nodes that wait for their superkernel record.
    nodes: Vec<Record>,
    /// The start of the first window that the core has no record in yet.
    next_window_ns: u64,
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
    cores: Vec<Core>,
    queues: Queues,
    open: Vec<Open>,
    /// The keys that have open fragments.
    active: Vec<usize>,
    /// Finished fragments that an open one may still precede.
    finished: Vec<Fragment>,
    /// Records to take in before the next sweep is worth its cost.
    sweep_in: usize,
}

impl<'a> Gatherer<'a> {
    pub fn new(windows: &'a [Window]) -> Self {
        let (cores, queues, open, active, finished) = Default::default();
        Self { windows, cores, queues, open, active, finished, sweep_in: 0 }
    }

    pub fn add(&mut self, catalog: &mut Catalog, records: &[Record]) {
        let mut rest = records;
        while let Some(first) = rest.first() {
            let core = usize::from(first.core);
            if self.cores.len() <= core {
                self.cores.resize_with(core + 1, Core::default);
            }
            let (mut length, mut earliest_ns, mut closed) = (0, u64::MAX, false);
            for record in rest.iter().take_while(|record| same_place(record, first)) {
                length += 1;
                earliest_ns = earliest_ns.min(record.start_ns);
                if record.is_superkernel() {
                    closed = true;
                    break;
                }
            }
            let run;
            (run, rest) = rest.split_at(length);
            let last = &run[length - 1];
            if closed && earliest_ns == last.start_ns && self.cores[core].nodes.is_empty() {
                self.place_part(catalog, run, last);
            } else {
                self.add_slowly(catalog, run);
            }
        }
    }

    /// Takes a run of one core and superkernel that is not exactly one part.
    #[cold]
    fn add_slowly(&mut self, catalog: &mut Catalog, run: &[Record]) {
        let last = &run[run.len() - 1];
        let mut held = mem::take(&mut self.cores[usize::from(last.core)].nodes);
        if held.first().is_some_and(|first| !same_place(first, last)) {
            self.place_loose(catalog, &held);
            held.clear();
        }
        held.extend_from_slice(run);
        if last.is_superkernel() {
            let stray = held.iter().rposition(|node| node.start_ns < last.start_ns);
            let (loose, part) = held.split_at(stray.map_or(0, |at| at + 1));
            self.place_loose(catalog, loose);
            self.place_part(catalog, part, last);
            held.clear();
        }
        self.cores[usize::from(last.core)].nodes = held;
    }

    #[inline]
    fn place_part(&mut self, catalog: &mut Catalog, part: &[Record], parent: &Record) {
        let next_window_ns = &mut self.cores[usize::from(parent.core)].next_window_ns;
        let opens_window = parent.start_ns >= *next_window_ns;
        if opens_window {
            let next = self.windows.partition_point(|it| it.from_ns <= parent.start_ns);
            *next_window_ns = self.windows.get(next).map_or(u64::MAX, |it| it.from_ns);
        }
        if opens_window || !self.queues.push(part, parent) {
            let key = catalog.note(parent, part.len() - 1);
            self.sweep_in = self.sweep_in.saturating_sub(part.len());
            let fragment =
                Open::find(&mut self.open, &mut self.active, key, parent.start_ns, parent.end_ns);
            fragment.opens_window |= opens_window;
            fragment.add_part(part, parent);
        }
    }

    /// Moves the earliest launch, to which `first` belongs, from the queues to a fragment.
    fn dequeue(&mut self, catalog: &mut Catalog, first: &Record) {
        let key = catalog.note(first, 0);
        let shape = &mut catalog.shapes[key];
        let fragment =
            Open::find(&mut self.open, &mut self.active, key, first.start_ns, first.end_ns);
        let before = fragment.records.len();
        self.queues.take(first, |part| {
            let parent = &part[part.len() - 1];
            shape.learn(parent.kind, part.len() - 1);
            fragment.add_part(part, parent);
        });
        self.sweep_in = self.sweep_in.saturating_sub(fragment.records.len() - before);
    }

    fn place_loose(&mut self, catalog: &mut Catalog, nodes: &[Record]) {
        for launch in nodes.chunk_by(|a, b| a.node_id < b.node_id) {
            let (first, last) = (&launch[0], &launch[launch.len() - 1]);
            let key = catalog.note(first, 0);
            self.sweep_in = self.sweep_in.saturating_sub(launch.len());
            Open::find(&mut self.open, &mut self.active, key, first.start_ns, last.end_ns)
                .add_loose(launch);
        }
    }

    /// Hands out, in order of start, the fragments that no record from `horizon_ns` on can join
    /// or precede.
    pub fn release(
        &mut self,
        catalog: &mut Catalog,
        horizon_ns: u64,
        mut give: impl FnMut(&Catalog, Fragment) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let is_past = |start_ns| start_ns < horizon_ns || horizon_ns == u64::MAX;
        for core in 0..self.cores.len() {
            // Their superkernel record would start before the horizon, so it will never come.
            if self.cores[core].nodes.first().is_some_and(|node| is_past(node.start_ns)) {
                let nodes = mem::take(&mut self.cores[core].nodes);
                self.place_loose(catalog, &nodes);
            }
        }
        loop {
            let next = self.queues.earliest().filter(|first| is_past(first.start_ns));
            let reached_ns = next.map_or(horizon_ns, |first| first.start_ns);
            if self.sweep_in == 0 || reached_ns == u64::MAX {
                self.sweep(catalog, reached_ns).try_for_each(|fragment| give(catalog, fragment))?;
            }
            match next {
                Some(first) => self.dequeue(catalog, &first),
                None => return ControlFlow::Continue(()),
            }
        }
    }

    fn sweep(&mut self, catalog: &Catalog, horizon_ns: u64) -> std::vec::Drain<'_, Fragment> {
        let is_end = horizon_ns == u64::MAX;
        let (mut floor_ns, mut held) = (horizon_ns, 0);
        self.active.retain(|&key| {
            let open = &mut self.open[key];
            open.sweep(horizon_ns, &mut self.finished);
            held += open.fragments.len();
            open.fragments
                .first()
                .inspect(|first| floor_ns = floor_ns.min(first.start_ns))
                .is_some()
        });
        self.finished.sort_by_cached_key(|it| (it.start_ns, catalog.identity(it.key), it.end_ns));
        let ready = self.finished.partition_point(|it| it.start_ns < floor_ns || is_end);
        self.sweep_in = SWEEP_RECORDS.max(16 * (held + self.finished.len() - ready));
        self.finished.drain(..ready)
    }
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
        key: usize,
        start_ns: u64,
        end_ns: u64,
    ) -> &'a mut Fragment {
        if all.len() <= key {
            all.resize_with(key + 1, Open::default);
        }
        let Open { fragments, usual_records, .. } = &mut all[key];
        let mut at = fragments.partition_point(|it| it.end_ns <= start_ns);
        if !fragments.get(at).is_some_and(|it| it.overlaps(start_ns, end_ns)) {
            if fragments.is_empty() {
                active.push(key);
            }
            // Out of order, it is likely to be joined to another, so it gets no room in advance.
            let room = if at == fragments.len() { *usual_records } else { 0 };
            at = fragments.len();
            fragments.push(Fragment::new(key, room));
        }
        &mut fragments[at]
    }

    fn sweep(&mut self, horizon_ns: u64, finished: &mut Vec<Fragment>) {
        if !self.fragments.is_sorted_by_key(|it| it.start_ns) {
            self.fragments.sort_by_cached_key(|it| it.start_ns);
        }
        self.fragments.dedup_by(|next, kept| {
            let joined = kept.overlaps(next.start_ns, next.end_ns);
            if joined {
                kept.absorb(next);
            }
            joined
        });
        let is_over = |it: &Fragment| it.end_ns < horizon_ns || horizon_ns == u64::MAX;
        let over = self.fragments.partition_point(is_over);
        for fragment in self.fragments.drain(..over) {
            self.uncut_records = 0;
            if fragment.tangled {
                finished.extend(fragment.untangle());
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
            let mut launches = chain.untangle();
            // The last launch that is over stays, so that a late block can still find it.
            let over = launches.iter().take_while(|it| is_over(it)).count().saturating_sub(1);
            finished.extend(launches.drain(..over));
            *chain = Fragment::new(chain.key, 0);
            launches.iter_mut().for_each(|launch| chain.absorb(launch));
            chain.opens_window &= over == 0;
            self.uncut_records = chain.records.len();
        }
    }
}
