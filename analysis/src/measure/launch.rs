//! One execution of a superkernel, and its nodes.

use rustc_hash::FxHashMap;

use skprof_formats::data::{CoreKind, Record};

/// The core kinds, in the order of every array that is indexed by kind.
pub const KINDS: [CoreKind; 2] = [CoreKind::Cube, CoreKind::Vector];

/// One execution of a superkernel, or what was recorded of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// A small number for `(model, sk_id)`, to index tables with. It holds for one scan.
    pub(crate) key: usize,
    /// The model's index, as in its records.
    pub model: u16,
    /// The superkernel's scope id.
    pub sk_id: u32,
    /// The earliest start of its records.
    pub start_ns: u64,
    /// The latest end of its superkernel records; if it is partial, of all its records.
    pub end_ns: u64,
    /// Every block is there and no gap cuts it.
    pub complete: bool,
    /// The step of its model, from 1.
    pub step: u32,
    /// The index of its window; 1 in a recording without windows.
    pub window: u32,
    /// The blocks that it was launched with on each kind of core; 0 if none was recorded.
    pub(crate) blocks: [u8; 2],
    /// Its records: for each core, the nodes and then the superkernel's own. Nodes whose
    /// superkernel record is missing come last.
    pub records: &'a [Record],
    /// Its nodes in order of start.
    pub nodes: &'a [NodeSpan],
}

impl Launch<'_> {
    /// Whether it is known which cores ran it. Of the profiler's tasks it is not.
    pub(crate) fn has_cores(&self) -> bool {
        !self.records.is_empty()
    }

    /// The launch time.
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// The wait that no node follows.
    pub fn tail_ns(&self) -> u64 {
        let covered = self.nodes.iter().map(|node| node.end_ns).max();
        covered.map_or(0, |end_ns| self.end_ns.saturating_sub(end_ns))
    }
}

/// One node's part in a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeSpan {
    /// The node's id.
    pub id: u32,
    /// Its earliest start on either kind of core.
    pub start_ns: u64,
    /// Its latest end on either kind of core.
    pub end_ns: u64,
    /// The time just before it that no node covers.
    pub wait_ns: u64,
    sides: [Envelope; 2],
}

impl NodeSpan {
    /// The operator of one of the profiler's tasks. Its kind of core is known, and no core.
    pub(super) fn of_task(kind: CoreKind, start_ns: u64, end_ns: u64) -> Self {
        let duration_ns = end_ns - start_ns;
        let mut sides = [Envelope::EMPTY; 2];
        sides[kind as usize] = Envelope {
            start_ns,
            end_ns,
            busy_ns: duration_ns,
            longest_ns: duration_ns,
            records: 1,
            blocks: 1,
            ..Envelope::EMPTY
        };
        Self { id: 0, start_ns, end_ns, wait_ns: 0, sides }
    }

    /// The node time.
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// How much sooner it would end if the last block on a kind kept up with the last but one.
    pub(crate) fn lag_ns(&self, kind: CoreKind) -> u64 {
        let (side, other) = (&self.sides[kind as usize], &self.sides[1 - kind as usize]);
        if side.records < 2 { 0 } else { self.end_ns - side.runner_up_ns.max(other.end_ns) }
    }

    /// What it did on one kind of core, if it ran there.
    pub(crate) fn on(&self, kind: CoreKind) -> Option<&Envelope> {
        Some(&self.sides[kind as usize]).filter(|side| side.records > 0)
    }
}

/// The blocks of one node on one kind of core, in one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The earliest start.
    pub start_ns: u64,
    /// The latest end.
    pub end_ns: u64,
    /// The latest end of the other blocks; 0 if there are none.
    pub runner_up_ns: u64,
    /// The sum of the blocks' times.
    pub busy_ns: u64,
    /// The longest block's time.
    pub longest_ns: u64,
    /// The blocks that were recorded.
    pub records: u32,
    /// The blocks that there should be.
    pub blocks: u8,
    /// The core that ends last; of several, the lowest.
    pub straggler: u16,
}

impl Envelope {
    const EMPTY: Self = Self {
        start_ns: u64::MAX,
        end_ns: 0,
        runner_up_ns: 0,
        busy_ns: 0,
        longest_ns: 0,
        records: 0,
        blocks: 0,
        straggler: u16::MAX,
    };

    /// The longest block's time over the mean.
    pub fn imbalance(&self) -> f64 {
        match self.busy_ns {
            0 => 1.0,
            busy_ns => self.longest_ns as f64 * f64::from(self.records) / busy_ns as f64,
        }
    }

    fn add(&mut self, record: &Record) {
        self.runner_up_ns = self.runner_up_ns.max(self.end_ns.min(record.end_ns));
        // One wide comparison, since a branch on which block ends last cannot be predicted.
        let rank = |end_ns: u64, core: u16| u128::from(end_ns) << 16 | u128::from(!core);
        let last = rank(self.end_ns, self.straggler).max(rank(record.end_ns, record.core));
        (self.end_ns, self.straggler) = ((last >> 16) as u64, !(last as u16));
        self.start_ns = self.start_ns.min(record.start_ns);
        self.busy_ns = self.busy_ns.saturating_add(record.duration_ns());
        self.longest_ns = self.longest_ns.max(record.duration_ns());
        self.records += 1;
        self.blocks = record.blocks;
    }
}

/// Folds a launch's records into its nodes, with no allocation once it is warm.
#[derive(Default)]
pub(super) struct NodeFolder {
    nodes: Vec<NodeSpan>,
    /// For each small node id, one more than its place in `nodes`, or 0.
    places: Vec<u32>,
    large_places: FxHashMap<u32, u32>,
}

impl NodeFolder {
    const SMALL_IDS: usize = 4096;

    /// The nodes of a launch that starts at `start_ns`, in order of start.
    pub fn fold(&mut self, start_ns: u64, records: &[Record]) -> &[NodeSpan] {
        self.places.resize(Self::SMALL_IDS, 0);
        self.nodes.clear();
        for record in records.iter().filter(|record| !record.is_superkernel()) {
            let place = match self.places.get_mut(record.node_id as usize) {
                Some(place) => place,
                None => self.large_places.entry(record.node_id).or_default(),
            };
            if *place == 0 {
                let (id, sides) = (record.node_id, [Envelope::EMPTY; 2]);
                self.nodes.push(NodeSpan { id, start_ns: 0, end_ns: 0, wait_ns: 0, sides });
                *place = self.nodes.len() as u32;
            }
            self.nodes[*place as usize - 1].sides[record.kind as usize].add(record);
        }
        for node in &mut self.nodes {
            match self.places.get_mut(node.id as usize) {
                Some(place) => *place = 0,
                None => drop(self.large_places.remove(&node.id)),
            }
            let [cube, vector] = &node.sides;
            node.start_ns = cube.start_ns.min(vector.start_ns);
            node.end_ns = cube.end_ns.max(vector.end_ns);
        }
        self.nodes.sort_unstable_by_key(|node| (node.start_ns, node.id));
        let mut covered_ns = start_ns;
        for node in &mut self.nodes {
            node.wait_ns = node.start_ns.saturating_sub(covered_ns);
            covered_ns = covered_ns.max(node.end_ns);
        }
        &self.nodes
    }
}
