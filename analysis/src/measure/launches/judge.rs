//! Decides which launches are complete.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use skprof_formats::data::{
    DeviceTime, FileError, Gap, KernelType, Names, Node, Record, Recording, Span, SuperkernelKey,
};

use super::Launches;
use super::coverage::{Coverage, next_window_after};
use super::fragment::{FirstPart, Fragment, holds};
use super::join::Joiner;
use super::numbering::Numbering;
use super::piece::Gathered;
use super::survey::{Catalog, Shape};
use crate::growing::at_index;
use crate::measure::folder::NodeFolder;
use crate::measure::launch::Flaws;
use crate::measure::naming::{ends, operator};
use crate::measure::packed::Packed;
use crate::measure::{KINDS, Launch, NodeSpan};
use crate::steps::StepCounter;

/// All that a judge has learnt from the fragments so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Memory {
    pub catalog: Catalog,
    pub damage: Vec<Gap>,
    counter: StepCounter,
    joiner: Joiner,
    /// By ordinal: a complete launch has shown which nodes and kinds of core the superkernel has.
    confirmed: Vec<bool>,
    /// By core: the start of its first part in the latest window that it has one in.
    first_parts: Vec<Option<DeviceTime>>,
}

impl Memory {
    /// What the survey has shown.
    pub fn at_the_start(launches: &Launches<'_>) -> Self {
        Self {
            catalog: launches.catalog.clone(),
            damage: Vec::new(),
            counter: launches.steps.clone(),
            joiner: Joiner::default(),
            confirmed: Vec::new(),
            first_parts: Vec::new(),
        }
    }
}

/// Takes the fragments of all pieces in order of start.
pub struct Judge<'a> {
    recording: &'a Recording,
    evidence: Evidence<'a>,
    numbering: Numbering<'a>,
    folder: NodeFolder,
    pub memory: Memory,
}

struct Evidence<'a> {
    names: &'a Names,
    coverage: Coverage<'a>,
}

impl<'a> Judge<'a> {
    pub fn new(launches: &Launches<'a>, numbering: Numbering<'a>, memory: Memory) -> Self {
        let recording = launches.recording;
        let mut coverage = launches.coverage.clone();
        for gap in &memory.damage {
            coverage.add(gap);
        }
        let evidence = Evidence { names: &recording.names, coverage };
        Self { recording, evidence, numbering, folder: NodeFolder::default(), memory }
    }

    pub fn add_damage(&mut self, gap: Gap) {
        self.evidence.coverage.add(&gap);
        self.memory.damage.push(gap);
    }

    pub fn add(
        &mut self,
        Gathered { mut fragment, shape, first_parts }: Gathered,
    ) -> Result<(), FileError> {
        fragment.ordinal = self.memory.catalog.merge(&shape);
        for part in first_parts {
            fragment.opens_window |= self.opens_window(part);
        }
        self.memory.joiner.add(&self.memory.catalog, &self.evidence.coverage, fragment);
        self.memory.catalog.check_size(self.recording)
    }

    /// Whether no earlier piece had a part of the same core and window.
    fn opens_window(&mut self, FirstPart { core, start }: FirstPart) -> bool {
        let earlier = at_index(&mut self.memory.first_parts, core.index());
        let opens =
            earlier.is_none_or(|it| start >= next_window_after(&self.recording.windows, it));
        if opens {
            *earlier = Some(start);
        }
        opens
    }

    /// Visits the launches that wait for nothing, or at the end all of them.
    pub fn emit(
        &mut self,
        is_end: bool,
        mut visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Self { evidence, numbering, folder, memory, .. } = self;
        let Memory { catalog, counter, joiner, confirmed, .. } = memory;
        confirmed.resize(catalog.shapes.len(), false);
        while let Some(mut fragment) = joiner.take(catalog, &evidence.coverage, is_end) {
            let shape = &catalog.shapes[fragment.ordinal];
            let flaws = Flaws {
                is_ambiguous: fragment.ambiguous && !shape.has_too_many_blocks,
                has_too_many_blocks: shape.has_too_many_blocks,
                stray_records: fragment.strays.len() as u64,
            };
            let is_whole = fragment.has_all_blocks(shape.kinds)
                && !(flaws.is_ambiguous || flaws.has_too_many_blocks)
                && holds_its_loose_nodes(&fragment);
            // The order in which they were given up on depends on how the file was read.
            fragment.loose.sort_by_key(|it| (it.core, it.end, *it));
            fragment.records.append(&mut fragment.loose);
            let known = || evidence.names.superkernel(shape.key);
            let nodes = match fragment.packed {
                Some(_) => &[],
                None => folder.fold(fragment.start, &fragment.records, fragment.ordinal, known),
            };
            let confirmed = &mut confirmed[fragment.ordinal];
            let complete = is_whole
                && (fragment.is_settled || evidence.is_uncut(&fragment, shape, nodes, *confirmed));
            *confirmed |= complete;
            let window = evidence.coverage.window(fragment.start);
            let step = numbering.advance(counter, shape.key_in_steps(), fragment.start, window);
            visit(&Launch {
                ordinal: fragment.ordinal,
                model: shape.key.model,
                graph: shape.graph,
                sk_id: shape.key.sk_id,
                start: fragment.start,
                end: fragment.end,
                complete,
                flaws,
                step: Some(step),
                window,
                blocks: fragment.blocks,
                records: &fragment.records,
                nodes,
                packed: fragment.packed.as_deref().map(Packed),
                task: None,
            })?;
        }
        ControlFlow::Continue(())
    }
}

impl Evidence<'_> {
    /// Whether a launch with all its superkernel records also has all its nodes.
    ///
    /// Nodes are counted only where recording was interrupted: elsewhere a missing one is a
    /// zero-length record that the stock recorder left out.
    fn is_uncut(
        &self,
        launch: &Fragment,
        shape: &Shape,
        nodes: &[NodeSpan],
        confirmed: bool,
    ) -> bool {
        let registered = || self.names.superkernel(shape.key).map_or(&[][..], |it| &it.nodes);
        let mut after_gap = false;
        if self.coverage.any_gap(launch.start, launch.end) {
            after_gap = self.coverage.gap(None, launch.start, launch.end).is_some();
            for parent in launch.records.iter().filter(|record| record.is_superkernel()) {
                match self.coverage.gap(Some(parent.core), parent.start, parent.end) {
                    Some(from) if from > parent.start => return false,
                    gap => after_gap |= gap.is_some(),
                }
            }
            if !confirmed && self.may_lack_a_kind(launch, registered()) {
                return false;
            }
        }
        // No other launch shows what it should have.
        let is_alone = !confirmed && shape.sightings < 2;
        if is_alone && self.is_cut_by_an_edge(launch, shape.key, nodes) {
            return false;
        }
        if after_gap || launch.opens_window {
            let lacks_registered = is_alone
                && (after_gap && registered().is_empty() || nodes.len() < registered().len());
            // A recording that starts with the process has nothing before it to lose.
            let may_start_late = after_gap || self.coverage.has_windows();
            if lacks_registered && may_start_late || !has_all_nodes(launch, shape, nodes) {
                return false;
            }
        }
        true
    }

    /// Whether names show that a launch at either end of the recording lacks whole nodes.
    ///
    /// A trace lists no node that it never shows, but a superkernel is named after its first and its
    /// last kernel. The name counts only if its other end fits.
    fn is_cut_by_an_edge(
        &self,
        launch: &Fragment,
        key: SuperkernelKey,
        nodes: &[NodeSpan],
    ) -> bool {
        // Its Vector blocks may all have ended while no Cube block had, or the reverse.
        let may_lack_end = launch.blocks.contains(&0)
            && !launch.opens_window
            && self.coverage.ends_soon_after(launch.start, launch.end);
        let registered = self.names.superkernel(key).map_or(0, |known| known.nodes.len());
        if may_lack_end && nodes.len() < registered {
            return true;
        }
        let ids = nodes.iter().map(|node| node.id);
        let (Some(lowest), Some(highest)) = (ids.clone().min(), ids.max()) else { return false };
        let name = self.names.superkernel_label(key);
        let Some((_, [first, last])) = ends(&name) else { return false };
        let runs = |id, kernel: &str| operator(&self.names.node_label(key, id)) == kernel;
        match (runs(lowest, &first), runs(highest, &last)) {
            (false, true) => launch.opens_window && lowest.0 > 0,
            (true, false) => may_lack_end,
            _ => false,
        }
    }

    /// Whether all its blocks on the other kind of core could have run unrecorded.
    fn may_lack_a_kind(&self, launch: &Fragment, registered: &[Node]) -> bool {
        use KernelType::*;
        let (other, needed, pure) = match launch.blocks {
            [cube, 0] => (KINDS[1], cube, [AicOnly, MixAic10]),
            [0, vector] => (KINDS[0], vector.div_ceil(2), [AivOnly, MixAiv10]),
            _ => return false,
        };
        // The count of 256 blocks reads as 0, which makes all their records invalid.
        let needed = if launch.blocks == [128, 0] { 1 } else { needed };
        let is_pure = |node: &Node| node.kernel_type.is_some_and(|it| pure.contains(&it));
        (registered.is_empty() || !registered.iter().all(is_pure))
            && self.coverage.blind_cores(other, launch.start, launch.end) >= needed.into()
    }
}

fn holds_its_loose_nodes(launch: &Fragment) -> bool {
    let span = Span { start: launch.start, end: launch.end };
    launch.loose.is_empty() || launch.span_of_parts().is_some_and(|parts| holds(parts, span))
}

fn has_all_nodes(launch: &Fragment, shape: &Shape, nodes: &[NodeSpan]) -> bool {
    KINDS.into_iter().all(|kind| {
        let mut sides = nodes.iter().filter_map(|node| node.on(kind));
        let is_first_block =
            |it: &&Record| it.kind == kind && it.block == 0 && !it.is_superkernel();
        launch.records.iter().filter(is_first_block).count() >= shape.nodes[kind as usize]
            && sides.all(|it| it.records >= it.blocks.min(launch.blocks[kind as usize]).into())
    })
}
