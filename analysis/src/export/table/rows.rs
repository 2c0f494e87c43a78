//! The columns of each table, and their values.

use std::io;

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreKind, DeviceTime, Names, NodeId, SuperkernelKey};

use super::Type::{Flag, Integer, Text};
use super::records::{self, RecordColumns};
use super::{Cell, Column, Sink, Table, steps, tasks};
use crate::clock::Placement;
use crate::error::Failure;
use crate::export::shapes::shapes;
use crate::export::source::Source;
use crate::export::{Exported, Subject, Value};
use crate::measure::{Family, KINDS, Launch, LaunchId, is_collective, operator};

pub const COMMON: [Column; 12] = [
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
/// The `id` of a family in the summary. It comes late, since released columns keep their places.
pub const FAMILY_ID: Column = ("family_id", Text);
const NODES: [Column; 14] = [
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
    ("inner_wait_ns", Integer),
    FAMILY_ID,
    ("family_node", Integer),
];
const LAUNCHES: [Column; 8] = [
    ("family", Text),
    ("collective", Flag),
    ("name", Text),
    ("wait_ns", Integer),
    ("cube_blocks", Integer),
    ("vector_blocks", Integer),
    ("records", Integer),
    FAMILY_ID,
];

impl Table {
    /// Its name in paths and queries.
    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Nodes => "nodes",
            Self::Launches => "launches",
            Self::Tasks => "tasks",
            Self::Steps => "steps",
        }
    }

    /// Its columns.
    #[doc(hidden)]
    pub fn columns(self) -> Vec<Column> {
        let own: &[Column] = match self {
            Self::Records => &records::COLUMNS,
            Self::Nodes => &NODES,
            Self::Launches => &LAUNCHES,
            Self::Tasks => &tasks::columns(),
            Self::Steps => &steps::COLUMNS,
        };
        [&COMMON, own].concat()
    }
}

pub fn number<'a>(value: impl Into<u64>) -> Cell<'a> {
    Some(Value::Number(value.into()))
}

pub fn text(text: &str) -> Cell<'_> {
    Some(Value::Text(text))
}

/// Gives the cells that every row of a launch begins with, from that row's start and end.
pub fn common_cells<'a>(
    subject: &'a Subject<'_, impl Source>,
    launch: &Launch<'_>,
    (id, model): (&'a str, &'a str),
    step: Option<u32>,
) -> impl Fn(DeviceTime, DeviceTime) -> [Cell<'a>; COMMON.len()] {
    let Subject { recording, clock, .. } = *subject;
    move |start, end| {
        let wall_ns = (clock.placement() == Placement::Wall).then(|| clock.place(start));
        [
            number(subject.rank.0),
            u64::try_from(recording.device.id).ok().and_then(number),
            recording.process.host.as_deref().and_then(text),
            text(id),
            text(model),
            number(launch.sk_id.0),
            number(launch.window),
            step.and_then(number),
            Some(Value::Flag(launch.complete)),
            number(start.ns()),
            number(end - start),
            wall_ns.and_then(number),
        ]
    }
}

/// What the rows say of a family.
pub struct FamilyTexts {
    pub id: String,
    pub name: String,
    pub has_collective: bool,
}

impl FamilyTexts {
    pub fn of(names: &Names, key: SuperkernelKey) -> Self {
        let family = Family::of(names, key);
        let has_collective = family.operators.iter().any(|name| is_collective(name));
        Self { id: family.id(), name: family.name(), has_collective }
    }
}

/// Names that are too costly to work out for every row.
#[derive(Default)]
struct Texts {
    families: FxHashMap<SuperkernelKey, FamilyTexts>,
    /// The operator and the shapes.
    nodes: FxHashMap<(SuperkernelKey, NodeId), (String, Option<String>)>,
}

/// Writes the rows of one recording.
pub fn write(
    sink: &mut impl Sink,
    table: Table,
    subject: &Subject<'_>,
) -> Result<Exported, Failure> {
    let mut texts = Texts::default();
    let mut columns = RecordColumns::default();
    subject.scan(|launch| write_launch(sink, table, subject, (&mut texts, &mut columns), launch))
}

fn write_launch(
    sink: &mut impl Sink,
    table: Table,
    subject: &Subject<'_>,
    (texts, columns): (&mut Texts, &mut RecordColumns),
    launch: &Launch<'_>,
) -> io::Result<()> {
    let recording = subject.recording;
    let names = &recording.names;
    let key = launch.key();
    let id = LaunchId::of(recording, launch).to_string();
    let model_label = names.model_label(key.model);
    let common = common_cells(subject, launch, (&id, &model_label), launch.step);
    let mut row = |start: DeviceTime, end: DeviceTime, own: &[Cell<'_>]| {
        let mut cells = [None; COMMON.len() + NODES.len()];
        cells[..COMMON.len()].copy_from_slice(&common(start, end));
        cells[COMMON.len()..][..own.len()].copy_from_slice(own);
        sink.row(&cells[..COMMON.len() + own.len()])
    };
    for node in launch.nodes.iter().filter(|_| table != Table::Launches) {
        texts.nodes.entry((key, node.id)).or_insert_with(|| {
            let name = names.node_label(key, node.id);
            (operator(&name).into(), shapes(names.node(key, node.id)))
        });
    }
    let family = &*texts.families.entry(key).or_insert_with(|| FamilyTexts::of(names, key));
    match table {
        Table::Records => {
            let operators = launch.nodes.iter().map(|node| &*texts.nodes[&(key, node.id)].0);
            columns.write(sink, subject, launch, (&id, &model_label), &family.id, operators)
        }
        Table::Nodes => launch.nodes.iter().try_for_each(|node| {
            let (operator, shapes) = &texts.nodes[&(key, node.id)];
            let name = names.node_label(key, node.id);
            let shapes = shapes.as_deref().and_then(text);
            let head =
                [number(node.id.0), text(operator), text(&name), shapes, number(node.wait_ns)];
            let [cube, vector] = KINDS.map(|kind| {
                let side = node.on(kind).map(|it| [it.records.into(), it.busy_ns, it.longest_ns]);
                side.unwrap_or_default().map(number)
            });
            let named_nodes = names.superkernel(key).map_or(&[][..], |known| &known.nodes);
            let position = Family::position(named_nodes, node.id);
            let tail = [number(node.inner_wait_ns), text(&family.id), number(position.0)];
            row(node.start, node.end, &[&head[..], &cube, &vector, &tail].concat())
        }),
        // Neither is made of single launches of a recording.
        Table::Tasks | Table::Steps => Ok(()),
        Table::Launches => {
            let name = names.superkernel_label(key);
            let waits_ns: u64 = launch.nodes.iter().map(|node| node.wait_ns).sum();
            let own: [_; LAUNCHES.len()] = [
                text(&family.name),
                Some(Value::Flag(family.has_collective)),
                text(&name),
                number(waits_ns + launch.tail_ns()),
                number(launch.blocks[CoreKind::Cube as usize]),
                number(launch.blocks[CoreKind::Vector as usize]),
                number(launch.records.len() as u64),
                text(&family.id),
            ];
            row(launch.start, launch.end, &own)
        }
    }
}
