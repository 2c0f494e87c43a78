//! Decides which launches are complete.

use std::ops::ControlFlow;

use skprof_formats::data::{KernelType, Names, Node, Record, Span, SuperkernelKey};

use super::coverage::Coverage;
use super::fragment::{Fragment, holds};
use super::join::Joiner;
use super::numbering::Numbering;
use super::survey::{Catalog, Shape};
use crate::measure::folder::NodeFolder;
use crate::measure::launch::Flaws;
use crate::measure::naming::{ends, operator};
use crate::measure::{KINDS, Launch, NodeSpan};

pub struct Judge<'a> {
    evidence: Evidence<'a>,
    steps: Numbering<'a>,
    joiner: Joiner,
    folder: NodeFolder,
}

struct Evidence<'a> {
    names: &'a Names,
    coverage: Coverage<'a>,
    /// By ordinal: a complete launch has shown which nodes and kinds of core the superkernel has.
    confirmed: Vec<bool>,
}

impl<'a> Judge<'a> {
    pub fn new(names: &'a Names, coverage: Coverage<'a>, steps: Numbering<'a>) -> Self {
        let evidence = Evidence { names, coverage, confirmed: Vec::new() };
        Self { evidence, steps, joiner: Joiner::default(), folder: NodeFolder::default() }
    }

    pub fn coverage(&mut self) -> &mut Coverage<'a> {
        &mut self.evidence.coverage
    }

    /// Takes the next fragment in order of start.
    pub fn add(&mut self, catalog: &Catalog, fragment: Fragment) {
        self.joiner.add(catalog, &self.evidence.coverage, fragment);
    }

    /// Visits the launches that wait for nothing, or at the end all of them.
    pub fn emit(
        &mut self,
        catalog: &Catalog,
        is_end: bool,
        visit: &mut dyn FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        while let Some(mut fragment) = self.joiner.take(catalog, &self.evidence.coverage, is_end) {
            let shape = &catalog.shapes[fragment.ordinal];
            let flaws = Flaws {
                is_ambiguous: fragment.ambiguous && !shape.has_too_many_blocks,
                has_too_many_blocks: shape.has_too_many_blocks,
                stray_records: fragment.strays.len() as u64,
            };
            let is_whole = fragment.has_all_blocks(shape.kinds)
                && !(flaws.is_ambiguous || flaws.has_too_many_blocks)
                && holds_its_loose_nodes(&fragment);
            fragment.records.append(&mut fragment.loose);
            let known = || self.evidence.names.superkernel(shape.key);
            let nodes =
                self.folder.fold(fragment.start, &fragment.records, fragment.ordinal, known);
            let complete = is_whole && self.evidence.is_uncut(&fragment, shape, nodes);
            let window = self.evidence.coverage.window(fragment.start);
            visit(&Launch {
                ordinal: fragment.ordinal,
                model: shape.key.model,
                graph: shape.graph,
                sk_id: shape.key.sk_id,
                start: fragment.start,
                end: fragment.end,
                complete,
                flaws,
                step: Some(self.steps.advance(shape.key_in_steps(), fragment.start, window)),
                window,
                blocks: fragment.blocks,
                records: &fragment.records,
                nodes,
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
    fn is_uncut(&mut self, launch: &Fragment, shape: &Shape, nodes: &[NodeSpan]) -> bool {
        if self.confirmed.len() <= launch.ordinal {
            self.confirmed.resize(launch.ordinal + 1, false);
        }
        let confirmed = self.confirmed[launch.ordinal];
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
        self.confirmed[launch.ordinal] = true;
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
