//! Draws the inside of launches: their nodes on each kind of core, and each core's records.

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreKind, DeviceTime, FileError, Span};
use skprof_formats::units::signed;

use super::bars::{Band, Bar, BarKind, Tracks};
use super::lane::Sketch;
use super::survey::visit_launches;
use crate::LaunchId;
use crate::explain::Labels;
use crate::index::Need;
use crate::input::Contents;
use crate::measure::packed::Unpacker;
use crate::measure::{KINDS, is_collective};

const MOST_NODE_TRACKS: usize = 3;
/// The largest chip has 108. A damaged file may name any.
const MOST_CORES: usize = 256;

pub fn draw(
    sketch: &mut Sketch<'_>,
    contents: &Contents,
    labels: &Labels,
    span: Span,
    with_cores: bool,
) -> Result<(), FileError> {
    let mut unpacker = Unpacker::default();
    let mut node_labels = FxHashMap::default();
    let mut nodes = KINDS.map(|_| Vec::new());
    let mut core_kinds = FxHashMap::default();
    let need = if with_cores { Need::Records } else { Need::Outline };
    visit_launches(contents, span, need, |launch| {
        let launch = unpacker.fill(launch);
        let key = launch.key();
        let id = Some(LaunchId::of(contents, &launch));
        // The launch's parts keep their places in it, however the clocks drift.
        let start_ns = sketch.way.place(launch.start);
        let place = |time: DeviceTime| start_ns.saturating_add(signed(time.since(launch.start)));
        let mut node_bar = |sketch: &mut Sketch<'_>, node, start, end| {
            let label = *node_labels.entry((key, node)).or_insert_with(|| {
                let operator = labels.operator(key, node);
                let kind =
                    if is_collective(&operator) { BarKind::Communication } else { BarKind::Node };
                sketch.label(kind, &operator)
            });
            Bar { number: Some(node.0), launch: id, ..label.between(place(start), place(end)) }
        };
        for (node, kind) in launch.nodes.iter().flat_map(|node| KINDS.map(|kind| (node, kind))) {
            let bar = node.on(kind).map(|side| node_bar(sketch, node.id, side.start, side.end));
            nodes[kind as usize].extend(bar);
        }
        if !with_cores {
            return;
        }
        let own_label = sketch.part(&labels.launch(key));
        for record in launch.records.iter().filter(|it| it.core.index() < MOST_CORES) {
            core_kinds.insert(record.core, record.kind);
            if record.is_superkernel() {
                let bar = own_label.between(place(record.start), place(record.end));
                sketch.add(Band::Blocks, record.core.index(), Bar { launch: id, ..bar });
            } else {
                let bar = node_bar(sketch, record.node_id, record.start, record.end);
                sketch.add(Band::Cores, record.core.index(), bar);
            }
        }
    })?;

    for (band, mut bars) in [Band::Cube, Band::Vector].into_iter().zip(nodes) {
        bars.sort_by_key(|bar| bar.start_ns);
        let mut tracks = Tracks::new(MOST_NODE_TRACKS);
        for bar in bars {
            sketch.add(band, tracks.take(&bar), bar);
        }
    }
    for (core, kind) in core_kinds {
        let kind = if kind == CoreKind::Cube { "Cube" } else { "Vector" };
        sketch.name(Band::Cores, core.index(), &format!("{kind} core {core}"));
    }
    Ok(())
}
