//! The columns of each table, and their values.

use std::io;

use rustc_hash::FxHashMap;

use super::Type::{Flag, Integer, Text};
use super::{Cell, Column, Sink, Table};
use crate::clock::Placement;
use crate::error::Failure;
use crate::export::shapes::shapes;
use crate::export::{Subject, Totals, Value};
use crate::measure::{Family, KINDS, Launch, LaunchId, is_collective, operator};

const COMMON: [Column; 12] = [
    ("rank", Integer),
    ("device", Integer),
    ("host", Text),
    ("launch", Text),
    ("model", Text),
    ("sk_id", Integer),
    ("window_index", Integer),
    ("step", Integer),
    ("complete", Flag),
    ("start_ns", Integer),
    ("duration_ns", Integer),
    ("wall_ns", Integer),
];
const RECORDS: [Column; 6] = [
    ("node_id", Integer),
    ("operator", Text),
    ("core_kind", Text),
    ("core", Integer),
    ("block", Integer),
    ("blocks", Integer),
];
const NODES: [Column; 11] = [
    ("node_id", Integer),
    ("operator", Text),
    ("name", Text),
    ("shapes", Text),
    ("wait_ns", Integer),
    ("cube_blocks", Integer),
    ("cube_busy_ns", Integer),
    ("cube_longest_ns", Integer),
    ("vector_blocks", Integer),
    ("vector_busy_ns", Integer),
    ("vector_longest_ns", Integer),
];
const LAUNCHES: [Column; 7] = [
    ("family", Text),
    ("collective", Flag),
    ("name", Text),
    ("wait_ns", Integer),
    ("cube_blocks", Integer),
    ("vector_blocks", Integer),
    ("records", Integer),
];

impl Table {
    /// Its name in paths and queries.
    #[cfg(feature = "parquet")]
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Nodes => "nodes",
            Self::Launches => "launches",
        }
    }

    /// Its columns.
    pub(crate) fn columns(self) -> Vec<Column> {
        let own: &[Column] = match self {
            Self::Records => &RECORDS,
            Self::Nodes => &NODES,
            Self::Launches => &LAUNCHES,
        };
        [&COMMON, own].concat()
    }
}

fn number<'a>(value: impl Into<u64>) -> Cell<'a> {
    Some(Value::Number(value.into()))
}

fn text(text: &str) -> Cell<'_> {
    Some(Value::Text(text))
}

/// Names that are too costly to work out for every row.
#[derive(Default)]
struct Texts {
    /// The name, and whether it holds a collective.
    families: FxHashMap<(u16, u32), (String, bool)>,
    /// The operator and the shapes.
    nodes: FxHashMap<(u16, u32, u32), (String, Option<String>)>,
}

/// Writes the rows of one recording.
pub fn write(sink: &mut impl Sink, table: Table, subject: &Subject<'_>) -> Result<Totals, Failure> {
    let mut texts = Texts::default();
    subject.scan(|launch| write_launch(sink, table, subject, &mut texts, launch))
}

fn write_launch(
    sink: &mut impl Sink,
    table: Table,
    subject: &Subject<'_>,
    texts: &mut Texts,
    launch: &Launch<'_>,
) -> io::Result<()> {
    let Subject { recording, clock, .. } = *subject;
    let (names, model, sk_id) = (&recording.names, launch.model, launch.sk_id);
    let (id, model_label) = (LaunchId::of(recording, launch).to_string(), names.model_label(model));
    let identity = [
        number(subject.rank),
        u64::try_from(recording.device.id).ok().and_then(number),
        recording.process.host.as_deref().and_then(text),
        text(&id),
        text(&model_label),
        number(sk_id),
        number(launch.window),
        number(launch.step),
        Some(Value::Flag(launch.complete)),
    ];
    let mut row = |start_ns: u64, end_ns: u64, own: &[Cell<'_>]| {
        let wall_ns = (clock.placement() == Placement::Wall).then(|| clock.place(start_ns));
        let times = [number(start_ns), number(end_ns - start_ns), wall_ns.and_then(number)];
        let mut cells = [None; COMMON.len() + NODES.len()];
        cells[..identity.len()].copy_from_slice(&identity);
        cells[identity.len()..COMMON.len()].copy_from_slice(&times);
        cells[COMMON.len()..][..own.len()].copy_from_slice(own);
        sink.row(&cells[..COMMON.len() + own.len()])
    };
    for node in launch.nodes.iter().filter(|_| table != Table::Launches) {
        texts.nodes.entry((model, sk_id, node.id)).or_insert_with(|| {
            let name = names.node_label(model, sk_id, node.id);
            (operator(&name).into(), shapes(names.node(model, sk_id, node.id)))
        });
    }
    match table {
        Table::Records => launch.records.iter().try_for_each(|record| {
            let node = texts.nodes.get(&(model, sk_id, record.node_id));
            let own: [_; RECORDS.len()] = [
                node.and(number(record.node_id)),
                node.and_then(|(operator, _)| text(operator)),
                text(record.kind.label()),
                number(record.core),
                number(record.block),
                number(record.blocks),
            ];
            row(record.start_ns, record.end_ns, &own)
        }),
        Table::Nodes => launch.nodes.iter().try_for_each(|node| {
            let (operator, shapes) = &texts.nodes[&(model, sk_id, node.id)];
            let name = names.node_label(model, sk_id, node.id);
            let shapes = shapes.as_deref().and_then(text);
            let head = [number(node.id), text(operator), text(&name), shapes, number(node.wait_ns)];
            let [cube, vector] = KINDS.map(|kind| {
                let side = node.on(kind).map(|it| [it.records.into(), it.busy_ns, it.longest_ns]);
                side.unwrap_or_default().map(number)
            });
            row(node.start_ns, node.end_ns, &[&head[..], &cube, &vector].concat())
        }),
        Table::Launches => {
            let (family, is_collective) =
                texts.families.entry((model, sk_id)).or_insert_with(|| {
                    let family = Family::of(names, model, sk_id);
                    (family.name(), family.operators.iter().any(|name| is_collective(name)))
                });
            let name = names.superkernel_label(model, sk_id);
            let waits_ns: u64 = launch.nodes.iter().map(|node| node.wait_ns).sum();
            let own: [_; LAUNCHES.len()] = [
                text(family),
                Some(Value::Flag(*is_collective)),
                text(&name),
                number(waits_ns + launch.tail_ns()),
                number(launch.blocks[0]),
                number(launch.blocks[1]),
                number(launch.records.len() as u64),
            ];
            row(launch.start_ns, launch.end_ns, &own)
        }
    }
}
