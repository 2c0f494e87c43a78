//! Gathers one piece of a recording, knowing nothing of the others. This is most of a scan's work.

use std::ops::{ControlFlow, RangeInclusive};

use skprof_formats::data::{DeviceTime, FileError, Gap, Span};

use super::Launches;
use super::fragment::{FirstPart, Fragment};
use super::gather::Gatherer;
use super::survey::{Catalog, Shape};
use crate::growing::at_index;
use crate::measure::cores::Cores;
use crate::measure::folder::NodeFolder;
use crate::measure::packed::Packer;

/// After so many whole launches of a superkernel, another has nothing to teach.
const LAUNCHES_TO_KNOW: u32 = 2;

/// What a piece yields, in order.
#[expect(clippy::large_enum_variant, reason = "nearly all are fragments")]
pub enum Yield {
    Fragment(Gathered),
    Damage(Gap),
    /// The piece is over. If it was packed, these are its records on each core.
    End(Cores),
    Failure(FileError),
}

/// A fragment, with what only the piece knows of it.
pub struct Gathered {
    pub fragment: Fragment,
    /// What the piece has learnt of its superkernel by now.
    pub shape: Shape,
    pub first_parts: Vec<FirstPart>,
}

impl Yield {
    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        let own = match self {
            Self::Fragment(gathered) => gathered.fragment.heap_bytes(),
            _ => 0,
        };
        size_of::<Self>() + own
    }
}

/// One piece, or the part of it that a seek wants.
pub struct Piece {
    pub times: RangeInclusive<DeviceTime>,
    /// No piece before it reports the damage that reaches into it.
    pub is_first: bool,
    /// Settled fragments are packed, and let go of their records.
    pub packs: bool,
}

impl Piece {
    pub fn gather(
        &self,
        launches: &Launches<'_>,
        give: &mut dyn FnMut(Yield) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let recording = launches.recording;
        let mut catalog = launches.catalog.clone();
        let mut gatherer = Gatherer::new(&recording.windows, self.times.clone());
        let mut finisher = Finisher::new(launches, self.packs);
        let mut take = |records: &[_], horizon, damage: Option<Gap>| {
            finisher.has_met_damage |= damage.is_some();
            if let Some(gap) = damage.filter(|it| self.is_first || it.from >= *self.times.start()) {
                give(Yield::Damage(gap))?;
            }
            gatherer.add(&mut catalog, records);
            gatherer.release(&mut catalog, horizon, |catalog, fragment, first_parts| {
                give(Yield::Fragment(finisher.finish(catalog, fragment, first_parts)))
            })
        };
        let mut flow = ControlFlow::Continue(());
        let scanned = recording.source.scan(self.times.clone(), &mut |batch| {
            flow = take(batch.records, batch.horizon, batch.damage);
            flow
        });
        flow?;
        if let Err(error) = scanned {
            return give(Yield::Failure(error));
        }
        take(&[], DeviceTime::MAX, None)?;
        give(Yield::End(finisher.cores))
    }
}

/// Does for a fragment all that needs no other piece.
struct Finisher<'a> {
    launches: &'a Launches<'a>,
    packs: bool,
    has_met_damage: bool,
    /// By ordinal.
    whole_launches: Vec<u32>,
    folder: NodeFolder,
    packer: Packer,
    cores: Cores,
}

impl<'a> Finisher<'a> {
    fn new(launches: &'a Launches<'a>, packs: bool) -> Self {
        Self {
            launches,
            packs,
            has_met_damage: false,
            whole_launches: Vec::new(),
            folder: NodeFolder::default(),
            packer: Packer::default(),
            cores: Cores::default(),
        }
    }

    fn finish(
        &mut self,
        catalog: &Catalog,
        mut fragment: Fragment,
        first_parts: Vec<FirstPart>,
    ) -> Gathered {
        let shape = catalog.shapes[fragment.ordinal].clone();
        fragment.is_settled = self.is_beyond_doubt(&fragment, &shape) && first_parts.is_empty();
        if fragment.is_settled && self.packs {
            let Fragment { ordinal, start, end, ref records, .. } = fragment;
            let known = || self.launches.recording.names.superkernel(shape.key);
            let nodes = self.folder.fold(start, records, ordinal, known);
            let packed = self.packer.pack(Span { start, end }, records, nodes, &mut self.cores);
            fragment.replace_records(packed);
        }
        Gathered { fragment, shape, first_parts }
    }

    /// Whether it is a whole launch of a superkernel that is well known, with no gap near.
    fn is_beyond_doubt(&mut self, fragment: &Fragment, shape: &Shape) -> bool {
        let is_whole = fragment.has_all_blocks(shape.kinds)
            && fragment.loose.is_empty()
            && fragment.strays.is_empty()
            && !(fragment.ambiguous || shape.has_too_many_blocks || self.has_met_damage)
            && !self.launches.coverage.any_gap(fragment.start, fragment.end);
        let seen = at_index(&mut self.whole_launches, fragment.ordinal);
        let is_known = shape.sightings.max(*seen) >= LAUNCHES_TO_KNOW;
        *seen = seen.saturating_add(is_whole.into());
        is_whole && is_known
    }
}
