//! A launch's records as rows. They are most of any export, and most of their cells are alike.

use std::io;

use rustc_hash::FxHashMap;
use skprof_formats::data::{NodeId, Record};

use super::Type::{Integer, Text};
use super::rows::{COMMON, FAMILY_ID, common_cells, number, text};
use super::{Cells, Column, Sink};
use crate::export::Subject;
use crate::measure::{KINDS, Launch};

pub const COLUMNS: [Column; 7] = [
    ("node_id", Integer),
    ("operator", Text),
    ("core_kind", Text),
    ("core", Integer),
    ("block", Integer),
    ("blocks", Integer),
    FAMILY_ID,
];
/// The last of the common columns: `start_ns`, `duration_ns` and `wall_ns`.
const TIME_COLUMNS: usize = 3;

/// The columns that differ within a launch. It keeps their memory from one launch to the next.
#[derive(Default)]
pub struct RecordColumns {
    starts_ns: Vec<u64>,
    durations_ns: Vec<u64>,
    walls_ns: Vec<u64>,
    /// Each record's node's place in the launch. A superkernel's record has the one after the last.
    nodes: Vec<u32>,
    kinds: Vec<u32>,
    cores: Vec<u64>,
    blocks: Vec<u64>,
    block_counts: Vec<u64>,
    places: FxHashMap<NodeId, u32>,
}

fn refill<T>(column: &mut Vec<T>, records: &[Record], cell: impl Fn(&Record) -> T) {
    column.clear();
    column.extend(records.iter().map(cell));
}

impl RecordColumns {
    /// `labels` are the launch's id and its model's. `operators` has one for each of its nodes.
    pub fn write<'a>(
        &mut self,
        sink: &mut impl Sink,
        subject: &Subject<'_>,
        launch: &Launch<'_>,
        labels: (&str, &str),
        family_id: &str,
        operators: impl Iterator<Item = &'a str>,
    ) -> io::Result<()> {
        let records = launch.records;
        let common = common_cells(subject, launch, labels, launch.step)(launch.start, launch.end);
        let has_wall = common[COMMON.len() - 1].is_some();
        self.places.clear();
        self.places.extend(launch.nodes.iter().map(|node| node.id).zip(0..));
        let no_node = launch.nodes.len() as u32;
        let place = |it: &Record| self.places.get(&it.node_id).copied().unwrap_or(no_node);

        refill(&mut self.starts_ns, records, |it| it.start.ns());
        refill(&mut self.durations_ns, records, Record::duration_ns);
        if has_wall {
            refill(&mut self.walls_ns, records, |it| subject.clock.place(it.start));
        }
        refill(&mut self.nodes, records, place);
        refill(&mut self.kinds, records, |it| it.kind as u32);
        refill(&mut self.cores, records, |it| it.core.0.into());
        refill(&mut self.blocks, records, |it| it.block.into());
        refill(&mut self.block_counts, records, |it| it.blocks.into());

        let ids: Vec<_> = launch.nodes.iter().map(|node| number(node.id.0)).chain([None]).collect();
        let operators: Vec<_> = operators.map(text).chain([None]).collect();
        let kinds = KINDS.map(|kind| text(kind.label()));
        let own: [_; TIME_COLUMNS + COLUMNS.len()] = [
            Cells::Numbers(&self.starts_ns),
            Cells::Numbers(&self.durations_ns),
            if has_wall { Cells::Numbers(&self.walls_ns) } else { Cells::Same(None) },
            Cells::Picked { choices: &ids, picks: &self.nodes },
            Cells::Picked { choices: &operators, picks: &self.nodes },
            Cells::Picked { choices: &kinds, picks: &self.kinds },
            Cells::Numbers(&self.cores),
            Cells::Numbers(&self.blocks),
            Cells::Numbers(&self.block_counts),
            Cells::Same(text(family_id)),
        ];
        let shared = common[..COMMON.len() - TIME_COLUMNS].iter().copied().map(Cells::Same);
        sink.rows(records.len(), &Vec::from_iter(shared.chain(own)))
    }
}
