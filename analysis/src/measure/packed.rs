//! All that statistics need of a launch's records, in about a thirteenth of their bytes.
//!
//! ```text
//! launch:   | unit | tail | last core | contests | node | node | ...
//! contests: | their bytes | run | run | ...
//! run:      | first core, from the run before | cores | contests of each |
//! node:     | id, and which sides follow | side | side? |
//! side:     | start | length | longest | busy | runner-up | straggler | blocks, and if more follows |
//! more:     | records | work start | working blocks | their total? | their longest? |
//! ```
//!
//! Each is a [varint]. A time is a count of units, and a difference from the best
//! guess: a side's start from the end of the side before, its longest block from its length, and its
//! busy time from that of blocks which are all the longest.

use skprof_formats::data::{CoreId, DeviceTime, NodeId, Record, Span};

use super::cores::Cores;
use super::envelope::{BlockTimes, Envelope};
use super::folder::Divider;
use super::launch::last_core;
use super::{Launch, NodeSpan};
use crate::varint::{self, Numbers, unzigzag, zigzag};

/// The coarser of the chips' ticks. A launch whose times are not whole ones has nanoseconds.
const TICK_NS: i64 = 20;

/// The bytes of one launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Packed<'a>(pub &'a [u8]);

/// Neighbouring cores that were each in as many contests.
#[derive(Clone, Copy)]
pub struct ContestRun {
    pub first_core: u16,
    pub cores: u16,
    pub contests: u64,
}

impl ContestRun {
    fn next_core(self) -> u16 {
        self.first_core.wrapping_add(self.cores)
    }
}

/// Packs launches, with no allocation once it is warm.
#[derive(Default)]
pub struct Packer {
    runs: Vec<ContestRun>,
    contests: Vec<u8>,
    bytes: Vec<u8>,
}

impl Packer {
    /// Packs a launch that ran for `span`, and counts its records in `cores`.
    pub fn pack(
        &mut self,
        span: Span,
        records: &[Record],
        nodes: &[NodeSpan],
        cores: &mut Cores,
    ) -> Packed<'_> {
        self.list_contests(records, cores);
        let last_core = last_core(records, span.end);
        if !self.pack_in::<TICK_NS>(span, last_core, nodes) {
            self.pack_in::<1>(span, last_core, nodes);
        }
        Packed(&self.bytes)
    }

    fn list_contests(&mut self, records: &[Record], cores: &mut Cores) {
        self.runs.clear();
        cores.add(records, |core, contests| match self.runs.last_mut() {
            _ if contests == 0 => {}
            Some(run) if (run.next_core(), run.contests) == (core.0, contests) && core.0 > 0 => {
                run.cores = run.cores.saturating_add(1);
            }
            _ => self.runs.push(ContestRun { first_core: core.0, cores: 1, contests }),
        });
        self.contests.clear();
        let mut next_core = 0;
        for run in &self.runs {
            varint::put(&mut self.contests, run.first_core.wrapping_sub(next_core).into());
            varint::put(&mut self.contests, run.cores.into());
            varint::put(&mut self.contests, run.contests);
            next_core = run.next_core();
        }
    }

    /// Returns whether all times were whole units.
    fn pack_in<const UNIT_NS: i64>(
        &mut self,
        span: Span,
        last_core: Option<CoreId>,
        nodes: &[NodeSpan],
    ) -> bool {
        self.bytes.clear();
        let mut out = Writer::<UNIT_NS> { bytes: &mut self.bytes, is_exact: true };
        out.number(UNIT_NS as u64);
        let covered = nodes.iter().map(|node| node.end).max();
        out.length(covered.map_or(0, |end| span.end.since(end)));
        out.core(last_core);
        out.number(self.contests.len() as u64);
        out.bytes.extend_from_slice(&self.contests);

        let mut previous_end = span.start;
        for node in nodes {
            let [has_cube, has_vector] = node.sides.each_ref().map(|it| u64::from(it.is_some()));
            out.number(u64::from(node.id.0) << 2 | has_vector << 1 | has_cube);
            for side in node.sides.iter().flatten() {
                out.side(side, previous_end);
                previous_end = side.end;
            }
        }
        out.is_exact
    }
}

struct Writer<'a, const UNIT_NS: i64> {
    bytes: &'a mut Vec<u8>,
    is_exact: bool,
}

impl<const UNIT_NS: i64> Writer<'_, UNIT_NS> {
    #[inline]
    fn number(&mut self, value: u64) {
        varint::put(self.bytes, value);
    }

    #[inline]
    fn core(&mut self, core: Option<CoreId>) {
        self.number(core.map_or(0, |core| u64::from(core.0) + 1));
    }

    #[inline]
    fn length(&mut self, ns: u64) {
        self.is_exact &= ns.is_multiple_of(UNIT_NS as u64);
        self.number(ns / UNIT_NS as u64);
    }

    #[inline]
    fn instant(&mut self, time: DeviceTime, guess: DeviceTime) {
        let difference_ns = time.ns().wrapping_sub(guess.ns()) as i64;
        self.is_exact &= difference_ns % UNIT_NS == 0;
        self.number(zigzag(difference_ns / UNIT_NS));
    }

    #[inline]
    fn side(&mut self, side: &Envelope, previous_end: DeviceTime) {
        let length_ns = side.end - side.start;
        self.instant(side.start, previous_end);
        self.length(length_ns);
        self.length(length_ns - side.longest_ns);
        self.length(side.longest_ns.wrapping_mul(side.records.into()).wrapping_sub(side.busy_ns));
        self.length(side.runner_up().map_or(0, |time| side.end - time));
        self.core(side.straggler);
        let has_more = side.records != u32::from(side.blocks)
            || side.work_start != side.start
            || side.working.is_some();
        self.number(u64::from(side.blocks) << 1 | u64::from(has_more));
        if has_more {
            self.number(side.records.into());
            self.length(side.work_start - side.start);
            self.number(side.working.map_or(0, |working| u64::from(working.count) + 1));
            if let Some(working) = side.working {
                self.length(working.total_ns);
                self.length(working.longest_ns);
            }
        }
    }
}

/// Reads the bytes of a launch. Whatever they are, it gives sides that do not end before they start.
struct Reader<'a> {
    numbers: Numbers<'a>,
    unit_ns: u64,
}

/// What comes before the nodes.
struct Head<'a> {
    tail_ns: u64,
    last_core: Option<CoreId>,
    contests: Numbers<'a>,
}

impl<'a> Reader<'a> {
    #[inline]
    fn of(packed: Packed<'a>) -> (Head<'a>, Self) {
        let mut numbers = Numbers(packed.0);
        let mut reader = Self { unit_ns: numbers.take(), numbers };
        let tail_ns = reader.length();
        let last_core = reader.core();
        (Head { tail_ns, last_core, contests: Numbers(reader.numbers.take_bytes()) }, reader)
    }

    #[inline]
    fn length(&mut self) -> u64 {
        self.numbers.take().wrapping_mul(self.unit_ns)
    }

    #[inline]
    fn core(&mut self) -> Option<CoreId> {
        self.numbers.take().checked_sub(1).map(|core| CoreId(core as u16))
    }

    #[inline]
    fn side(&mut self, previous_end: DeviceTime) -> Envelope {
        let difference_ns = (unzigzag(self.numbers.take()) as u64).wrapping_mul(self.unit_ns);
        let start = DeviceTime::from_ns(previous_end.ns().wrapping_add(difference_ns));
        let end = start.saturating_add(self.length());
        let longest_ns = (end - start).saturating_sub(self.length());
        let slack_ns = self.length();
        let runner_up = end.saturating_sub(self.length());
        let straggler = self.core();
        let blocks_and_more = self.numbers.take();
        let blocks = (blocks_and_more >> 1) as u8;

        let mut side = Envelope::of_block(Span { start, end }, blocks, straggler);
        side.records = blocks.into();
        if blocks_and_more & 1 == 1 {
            side.records = self.numbers.take() as u32;
            side.work_start = start.saturating_add(self.length()).min(end);
            side.working = self.numbers.take().checked_sub(1).map(|count| BlockTimes {
                count: count as u32,
                total_ns: self.length(),
                longest_ns: self.length(),
            });
        }
        side.longest_ns = longest_ns;
        side.busy_ns = longest_ns.wrapping_mul(side.records.into()).wrapping_sub(slack_ns);
        side.others_end = if side.records > 1 { runner_up } else { DeviceTime::ZERO };
        side
    }
}

impl Packed<'_> {
    /// The wait that no node follows.
    #[inline]
    pub fn tail_ns(self) -> u64 {
        Reader::of(self).0.tail_ns
    }

    /// Of the cores that end the launch, the lowest.
    pub fn last_core(self) -> Option<CoreId> {
        Reader::of(self).0.last_core
    }

    /// The nodes in which each core could have ended last.
    pub fn contests(self) -> impl Iterator<Item = ContestRun> {
        let mut numbers = Reader::of(self).0.contests;
        let mut next_core = 0u16;
        std::iter::from_fn(move || {
            let run = (!numbers.is_empty()).then(|| ContestRun {
                first_core: next_core.wrapping_add(numbers.take() as u16),
                cores: numbers.take() as u16,
                contests: numbers.take(),
            })?;
            next_core = run.next_core();
            Some(run)
        })
    }
}

/// Gives outlines their nodes, with no allocation once it is warm.
#[derive(Default)]
pub struct Unpacker {
    nodes: Vec<NodeSpan>,
    divider: Divider,
}

impl Unpacker {
    /// The same launch with its nodes. One that is no outline has them already.
    #[inline]
    pub fn fill<'a>(&'a mut self, launch: &Launch<'a>) -> Launch<'a> {
        match launch.packed {
            Some(packed) => Launch { nodes: self.nodes(packed, launch.start), ..*launch },
            None => *launch,
        }
    }

    /// The nodes of a launch that began at `start`.
    pub fn nodes(&mut self, packed: Packed<'_>, start: DeviceTime) -> &[NodeSpan] {
        self.nodes.clear();
        let (_, mut reader) = Reader::of(packed);
        let mut previous_end = start;
        while !reader.numbers.is_empty() {
            let id_and_sides = reader.numbers.take();
            let id = NodeId((id_and_sides >> 2) as u32);
            let index = self.nodes.len();
            self.nodes.push(NodeSpan::new(id, Span { start, end: start }));
            let node = &mut self.nodes[index];
            let mut span: Option<Span> = None;
            let mut work_start = DeviceTime::MAX;
            for (kind, place) in node.sides.iter_mut().enumerate() {
                if id_and_sides >> kind & 1 == 1 {
                    let side = place.insert(reader.side(previous_end));
                    let own = Span { start: side.start, end: side.end };
                    span = Some(span.map_or(own, |other| other.union(own)));
                    work_start = work_start.min(side.work_start);
                    previous_end = side.end;
                }
            }
            if let Some(Span { start, end }) = span {
                node.start = start;
                node.end = end;
                node.inner_wait_ns = work_start - start;
            }
        }
        self.divider.divide(start, &mut self.nodes);
        &self.nodes
    }
}
