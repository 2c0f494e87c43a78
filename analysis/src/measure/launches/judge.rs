//! Joins fragments that are halves of one launch, and decides which launches are complete.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use skprof_formats::data::{KernelType, Names, Node, Record};

use super::coverage::Coverage;
use super::fragment::Fragment;
use super::survey::{Catalog, Shape};
use crate::measure::folder::NodeFolder;
use crate::measure::{KINDS, Launch, NodeSpan};
use crate::steps::StepCounter;

/// How many later fragments an unfinished one waits through for its other blocks.
const MOST_WAITING_FRAGMENTS: usize = 64;

pub struct Judge<'a> {
    evidence: Evidence<'a>,
    steps: StepCounter,
    waiting: VecDeque<Fragment>,
    folder: NodeFolder,
}

struct Evidence<'a> {
    names: &'a Names,
    coverage: Coverage<'a>,
    /// By ordinal: a complete launch has shown which nodes and kinds of core the superkernel has.
    confirmed: Vec<bool>,
}

impl<'a> Judge<'a> {
    pub fn new(names: &'a Names, coverage: Coverage<'a>, steps: StepCounter) -> Self {
        let evidence = Evidence { names, coverage, confirmed: Vec::new() };
        Self { evidence, steps, waiting: VecDeque::new(), folder: NodeFolder::default() }
    }

    pub fn coverage(&mut self) -> &mut Coverage<'a> {
        &mut self.evidence.coverage
    }

    /// Takes the next fragment in order of start.
    pub fn add(&mut self, catalog: &Catalog, mut fragment: Fragment) {
        match self.other_half(catalog, &fragment) {
            Some(at) => self.waiting[at].absorb(&mut fragment),
            None => self.waiting.push_back(fragment),
        }
    }

    /// The blocks of a short launch need not overlap in time. But two launches may also have lost
    /// each other's blocks, so nothing is joined across a gap or another launch of the model.
    fn other_half(&self, catalog: &Catalog, late: &Fragment) -> Option<usize> {
        let at = self.waiting.iter().rposition(|it| it.ordinal == late.ordinal)?;
        let early = &self.waiting[at];
        let coverage = &self.evidence.coverage;
        let lies_between = |it: &Fragment| {
            catalog.key(it.ordinal).model == catalog.key(late.ordinal).model
                && early.end <= it.start
                && it.end <= late.start
        };
        let joins = early.complements(late)
            && coverage.window(early.start) == coverage.window(late.start)
            && (late.start < early.end || !coverage.any_gap(early.start, late.end))
            && !self.waiting.range(at + 1..).any(lies_between);
        joins.then_some(at)
    }

    /// Visits the launches that wait for nothing, or at the end all of them.
    pub fn emit(
        &mut self,
        catalog: &Catalog,
        is_end: bool,
        visit: &mut dyn FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        while let Some(first) = self.waiting.front() {
            let shape = &catalog.shapes[first.ordinal];
            let has_all_blocks = first.has_all_blocks(shape.kinds);
            if !has_all_blocks && !is_end && self.waiting.len() <= MOST_WAITING_FRAGMENTS {
                break;
            }
            let Some(mut fragment) = self.waiting.pop_front() else { break };
            let own_end = match fragment.loose.is_empty() {
                true => None,
                false => fragment.parts().map(|(_, parent)| parent.end).max(),
            };
            fragment.records.append(&mut fragment.loose);
            let known = || self.evidence.names.superkernel(shape.key);
            let nodes =
                self.folder.fold(fragment.start, &fragment.records, fragment.ordinal, known);
            let complete = has_all_blocks && self.evidence.is_uncut(&fragment, shape, nodes);
            let window = self.evidence.coverage.window(fragment.start);
            visit(&Launch {
                ordinal: fragment.ordinal,
                model: shape.key.model,
                sk_id: shape.key.sk_id,
                start: fragment.start,
                end: own_end.filter(|_| complete).unwrap_or(fragment.end),
                complete,
                step: self.steps.advance(shape.key, window),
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
        if after_gap || launch.opens_window {
            let is_alone = !confirmed && shape.sightings < 2;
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

    /// Whether all its blocks on the other kind of core could have run unrecorded.
    fn may_lack_a_kind(&self, launch: &Fragment, registered: &[Node]) -> bool {
        use KernelType::*;
        let (other, needed, pure) = match launch.blocks {
            [cube, 0] => (KINDS[1], cube, [AicOnly, MixAic10]),
            [0, vector] => (KINDS[0], vector.div_ceil(2), [AivOnly, MixAiv10]),
            _ => return false,
        };
        let is_pure = |node: &Node| node.kernel_type.is_some_and(|it| pure.contains(&it));
        (registered.is_empty() || !registered.iter().all(is_pure))
            && self.coverage.blind_cores(other, launch.start, launch.end) >= needed.into()
    }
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
