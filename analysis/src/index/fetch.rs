//! Gives some outlines their records back.
//!
//! A launch is rebuilt as in a whole scan if everything that runs with it is read too. So a
//! *stretch* is widened to a quiet instant on each side:
//!
//! ```text
//! launches   [==]  [====]    [======]   [===]  [==]
//!                              [= wanted =]
//! stretch                   |-----------------|
//! ```
//!
//! Each launch that comes of it is set against its outline. If one differs, as may happen in a
//! damaged file, a whole scan takes over from there. An outline does not hold the order of its records.
//! Where a core's time runs backwards, a launch's cores may come in another order than in a scan.

use std::ops::ControlFlow;

use skprof_formats::data::{DeviceTime, FileError, Span};

use super::rows::RowCoder;
use super::{Index, Indexed};
use crate::measure::cores::Cores;
use crate::measure::packed::Packer;
use crate::measure::{Launch, Launches, QUIET_NS};
use crate::varint::Numbers;

/// Reading so many launches that nobody wants costs less than another seek.
const LAUNCHES_FOR_A_SEEK: u64 = if cfg!(test) { 3 } else { 512 };

/// What a reader needs of a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Outline,
    /// Its records and its nodes.
    Records,
    /// Neither it nor any later one.
    NothingMore,
}

/// Some launches in a row.
#[derive(Clone, Copy)]
struct Stretch {
    /// Their numbers among all launches, from 0.
    first: u64,
    last: u64,
    span: Span,
}

/// What a reader will go through.
struct Route {
    first_block: usize,
    /// The launches before that block.
    skipped: u64,
    stretches: Vec<Stretch>,
    /// The launches up to the last that is needed.
    launches: u64,
}

impl Route {
    fn of(
        index: &Index,
        from: DeviceTime,
        mut need: impl FnMut(&Launch<'_>) -> Need,
    ) -> Result<Self, FileError> {
        let blocks = &index.trailer.blocks;
        // The block before has the last quiet instant.
        let first_block =
            blocks.iter().take_while(|it| it.last_start < from).count().saturating_sub(1);
        let skipped = blocks[..first_block].iter().map(|block| block.launches).sum();
        let mut route = Self { first_block, skipped, stretches: Vec::new(), launches: skipped };
        // The launches since the last quiet instant, and whether any is wanted.
        let mut busy: Option<(Stretch, bool)> = None;
        let mut number = skipped;
        let mut is_over = false;
        index.scan_from(first_block, |launch| {
            let is_apart = |(it, _): &mut (Stretch, _)| launch.start.since(it.span.end) > QUIET_NS;
            if let Some((stretch, true)) = busy.take_if(is_apart) {
                route.add(stretch);
            }
            let need = if is_over { Need::NothingMore } else { need(launch) };
            is_over = need == Need::NothingMore;
            if is_over && !matches!(busy, Some((_, true))) {
                return ControlFlow::Break(());
            }
            let span = Span { start: launch.start, end: launch.end };
            let (stretch, is_wanted) =
                busy.get_or_insert((Stretch { first: number, last: number, span }, false));
            *stretch = Stretch { last: number, span: stretch.span.union(span), ..*stretch };
            *is_wanted |= need == Need::Records;
            number += 1;
            route.launches += u64::from(!is_over);
            ControlFlow::Continue(())
        })?;
        if let Some((stretch, true)) = busy {
            route.add(stretch);
        }
        Ok(route)
    }

    fn add(&mut self, next: Stretch) {
        match self.stretches.last_mut() {
            Some(near) if next.first - near.last <= LAUNCHES_FOR_A_SEEK => {
                near.last = next.last;
                near.span = near.span.union(next.span);
            }
            _ => self.stretches.push(next),
        }
    }
}

/// Takes an index's outlines one by one.
struct Cursor<'a> {
    index: &'a Index,
    next_block: usize,
    rows: Vec<u8>,
    unread_bytes: usize,
    coder: RowCoder,
}

impl Cursor<'_> {
    #[inline(always)]
    fn next(&mut self) -> Result<Option<Launch<'_>>, FileError> {
        if self.unread_bytes == 0 {
            let Some(block) = self.index.trailer.blocks.get(self.next_block) else {
                return Ok(None);
            };
            self.index.read(block.rows, &mut self.rows)?;
            self.next_block += 1;
            self.unread_bytes = self.rows.len();
            self.coder = RowCoder::default();
        }
        let mut rows = Numbers(&self.rows[self.rows.len() - self.unread_bytes..]);
        let outline = self.coder.take(&mut rows, &self.index.scanned().superkernels);
        self.unread_bytes = rows.0.len();
        Ok(outline)
    }
}

/// Goes along a route.
struct RouteFollower<'a, Visit> {
    cursor: Cursor<'a>,
    visit: Visit,
    visited: u64,
    /// The launches to visit in all. It falls to `visited` when the reader has had enough.
    launches: u64,
}

impl<Visit: FnMut(&Launch<'_>) -> ControlFlow<()>> RouteFollower<'_, Visit> {
    fn is_over(&self) -> bool {
        self.visited >= self.launches
    }

    fn count(&mut self, flow: ControlFlow<()>) {
        self.visited += 1;
        if flow.is_break() {
            self.launches = self.visited;
        }
    }

    fn outlines_before(&mut self, number: u64) -> Result<(), FileError> {
        while self.visited < number.min(self.launches) {
            let flow = self.cursor.next()?.map_or(ControlFlow::Break(()), |it| (self.visit)(&it));
            self.count(flow);
        }
        Ok(())
    }

    /// Returns whether the launches were those of the index.
    fn records_of(&mut self, stretch: Stretch, launches: &Launches<'_>) -> Result<bool, FileError> {
        let mut packer = Packer::default();
        let mut cores = Cores::default();
        let mut failure = None;
        let margin_ns = QUIET_NS / 2;
        let Span { start, end } = stretch.span;
        let times = start.saturating_sub(margin_ns)..=end.saturating_add(margin_ns);
        launches.scan_near(times, |rebuilt| {
            let Launch { start, end, records, nodes, .. } = *rebuilt;
            let packed = Some(packer.pack(Span { start, end }, records, nodes, &mut cores));
            let is_same = |it: &Launch<'_>| {
                (it.key(), it.start, it.end, it.packed) == (rebuilt.key(), start, end, packed)
            };
            let outline = self.cursor.next().map_err(|error| failure = Some(error));
            let Some(outline) = outline.ok().flatten().filter(is_same) else {
                return ControlFlow::Break(());
            };
            let flow = (self.visit)(&Launch { records, nodes, packed: None, ..outline });
            self.count(flow);
            let is_done = self.is_over() || self.visited > stretch.last;
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        failure.map_or(Ok(self.is_over() || self.visited > stretch.last), Err)
    }

    #[cold]
    fn rest_by_whole_scan(&mut self, launches: &Launches<'_>) -> Result<(), FileError> {
        let mut known = self.visited;
        let scanned = launches.scan(|launch| {
            if known > 0 {
                known -= 1;
                return ControlFlow::Continue(());
            }
            let flow = (self.visit)(launch);
            self.count(flow);
            if self.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        scanned.map(drop)
    }
}

impl Indexed {
    /// Visits launches in order of start, each with at least what `need` has said of its outline.
    /// It may leave out those that start before `from`.
    pub fn fetch(
        &self,
        index: &Index,
        from: DeviceTime,
        need: impl FnMut(&Launch<'_>) -> Need,
        visit: impl FnMut(&Launch<'_>) -> ControlFlow<()>,
    ) -> Result<(), FileError> {
        let route = Route::of(index, from, need)?;
        let coder = RowCoder::default();
        let cursor = Cursor {
            index,
            next_block: route.first_block,
            rows: Vec::new(),
            unread_bytes: 0,
            coder,
        };
        let mut walk =
            RouteFollower { cursor, visit, visited: route.skipped, launches: route.launches };
        if !route.stretches.is_empty() {
            let launches = Launches::at(&self.recording, self.pace)?;
            for stretch in route.stretches {
                walk.outlines_before(stretch.first)?;
                if !walk.is_over() && !walk.records_of(stretch, &launches)? {
                    return walk.rest_by_whole_scan(&launches);
                }
            }
        }
        walk.outlines_before(u64::MAX)
    }
}
