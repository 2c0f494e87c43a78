//! A scan for outlines, on any number of threads, that can go on where an earlier one left off.
//!
//! The threads only gather pieces. One judge takes their fragments in the order in which a single
//! thread would have made them, so the launches are the same.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use skprof_formats::data::{DeviceTime, FileError, Gap, ModelIndex, Span, SuperkernelKey};

use super::Launches;
use super::judge::{Judge, Memory};
use super::numbering::Numbering;
use super::piece::{Piece, Yield};
use crate::measure::Launch;
use crate::measure::cores::Cores;
use crate::measure::packed::Packer;
use crate::threads::{Outlet, Workers};

/// A thread hands over this much at a time, and runs ahead by so many: 24 MiB, or about four pieces.
const HANDOVER_BYTES: usize = 256 << 10;
const HANDOVERS_AHEAD: usize = 96;
/// A look ahead from before a checkpoint reads less than so many pieces beyond it.
const PIECES_IN_SIGHT: usize = 2;
/// The last pieces of a growing file are not final, since their polls may be half written.
const UNFINISHED_PIECES: usize = 2;

/// A search for a cut that fails reads a whole piece, before any thread has begun.
const CUTS_TO_TRY: usize = 2;

/// A scan between two pieces.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    next_piece: usize,
    /// It holds for any recording that is the same up to here.
    pub depends_until: DeviceTime,
    memory: Memory,
    cores: Cores,
}

/// What a scan comes to, in order.
pub enum Event<'a> {
    Outline(&'a Launch<'a>),
    /// The last place from which a scan of the same file could go on, once that has grown.
    Checkpoint(Box<Checkpoint>),
}

/// What a whole scan knows at its end.
#[derive(Default, Serialize, Deserialize)]
pub struct Scanned {
    /// By ordinal: each superkernel, and the model whose steps it is in.
    pub superkernels: Vec<(SuperkernelKey, ModelIndex)>,
    pub damage: Vec<Gap>,
    /// Without their contests, which depend on the question.
    pub cores: Cores,
}

impl Launches<'_> {
    /// Visits the outline of every launch, or of those after a checkpoint. `None` if `visit` broke.
    pub fn scan_outlines(
        &self,
        from: Option<Checkpoint>,
        threads: usize,
        mut visit: impl FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Scanned>, FileError> {
        let (first_piece, memory, mut cores) = match from {
            Some(Checkpoint { next_piece, memory, cores, .. }) => (next_piece, memory, cores),
            None => (0, Memory::at_the_start(self), Cores::default()),
        };
        let look_ahead_records = Some(self.survey_records);
        let numbering = Numbering { recording: self.recording, look_ahead_records };
        let mut judge = Judge::new(self, numbering, memory);
        let mut packer = Packer::default();
        let mut failure = None;
        let mut fail = |error| {
            failure = Some(error);
            ControlFlow::Break(())
        };
        let mut stop = self.checkpoint_piece().filter(|&piece| piece >= first_piece);

        let take = |piece: usize, handover: Vec<Yield>| {
            if let Some(next_piece) = stop.take_if(|stop| *stop == piece) {
                visit(Event::Checkpoint(Box::new(Checkpoint {
                    next_piece,
                    depends_until: self.cuts.mark(next_piece + PIECES_IN_SIGHT),
                    memory: judge.memory.clone(),
                    cores: cores.clone(),
                })))?;
            }
            for yielded in handover {
                match yielded {
                    Yield::Fragment(gathered) => {
                        judge.add(gathered).map_or_else(&mut fail, ControlFlow::Continue)?;
                        judge.emit(false, |it| outline(it, &mut packer, &mut cores, &mut visit))?;
                    }
                    Yield::Damage(gap) => judge.add_damage(gap),
                    Yield::End(of_piece) => cores.merge(&of_piece),
                    Yield::Failure(error) => fail(error)?,
                }
            }
            ControlFlow::Continue(())
        };
        let workers = Workers { threads, results_ahead: HANDOVERS_AHEAD };
        let gather = |piece, give: Outlet<'_, _>| self.gather_packed(piece, give);
        let flow = workers.in_order(first_piece..self.cuts.pieces(), gather, take);
        if let Some(error) = failure {
            return Err(error);
        }
        let mut last = |launch: &Launch<'_>| outline(launch, &mut packer, &mut cores, &mut visit);
        if flow.is_break() || judge.emit(true, &mut last).is_break() {
            return Ok(None);
        }
        let Memory { catalog, damage, .. } = judge.memory;
        let superkernels = catalog.shapes.iter().map(|shape| (shape.key, shape.graph)).collect();
        Ok(Some(Scanned { superkernels, damage, cores }))
    }

    /// The last piece before which nothing depends on how the file goes on.
    fn checkpoint_piece(&self) -> Option<usize> {
        let last = self.cuts.pieces().checked_sub(PIECES_IN_SIGHT + UNFINISHED_PIECES)?;
        (1..=last).rev().take(CUTS_TO_TRY).find(|&piece| self.cuts.start(piece).is_some())
    }

    fn gather_packed(&self, number: usize, give: Outlet<'_, Vec<Yield>>) -> ControlFlow<()> {
        let Some(start) = self.cuts.start(number) else { return ControlFlow::Continue(()) };
        let times = self.cuts.rest_of(number, start);
        let mut handover = Vec::new();
        let mut bytes = 0;
        Piece { times, is_first: number == 0, packs: true }.gather(self, &mut |yielded| {
            bytes += yielded.bytes();
            handover.push(yielded);
            if bytes < HANDOVER_BYTES {
                return ControlFlow::Continue(());
            }
            bytes = 0;
            let next = Vec::with_capacity(handover.len());
            give(std::mem::replace(&mut handover, next))
        })?;
        give(handover)
    }
}

/// Visits a launch as an outline. The few that were in doubt are packed only now.
fn outline(
    launch: &Launch<'_>,
    packer: &mut Packer,
    cores: &mut Cores,
    mut visit: impl FnMut(Event<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let span = Span { start: launch.start, end: launch.end };
    let packed = match launch.packed {
        Some(packed) => packed,
        None => packer.pack(span, launch.records, launch.nodes, cores),
    };
    visit(Event::Outline(&Launch { packed: Some(packed), ..launch.bare() }))
}
