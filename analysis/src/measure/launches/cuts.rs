//! Cuts a recording into pieces that can be gathered apart.
//!
//! A *mark* is set after every so many records, from the sizes and times that the file states. The
//! *cut* is the first instant from there on at which no core is in a record. So no record, and no
//! fragment, is in two pieces. Where there is no such instant before the next mark, two pieces are one.
//!
//! ```text
//! marks     0            1            2            3
//! launches  [==] [====][===]  [=====][===========================]  [==]
//! cuts      |               |                                     |
//! pieces    0               1 (and 2)                             3
//! ```
//!
//! Cuts depend on the file alone, and not on the number of threads. Since a piece takes records by
//! their time, its memory is bounded even where the file is not in order of time, as after the
//! device's counter has restarted.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::OnceLock;

use skprof_formats::data::{DeviceTime, Record, Recording, Span};

use super::fragment::ROUNDING_NS;

/// A cut has this much quiet on each side, since a trace's node may stick out of its superkernel.
const MARGIN_NS: u64 = ROUNDING_NS + 1;
/// Records with more than this between them cannot be of one fragment.
pub const QUIET_NS: u64 = 2 * MARGIN_NS;

/// A piece whose records lie far apart in the file is held whole, so it is so many times smaller.
const DISORDER_FACTOR: u64 = 8;

pub struct Cuts<'a> {
    recording: &'a Recording,
    /// Ascending, from the clock's zero.
    marks: Vec<DeviceTime>,
    /// One for each mark. Finding one takes reading, which the first to need it does.
    cuts: Vec<OnceLock<Option<DeviceTime>>>,
}

impl<'a> Cuts<'a> {
    pub fn new(recording: &'a Recording, piece_records: u64) -> Self {
        // Each extent with the records before it in the file.
        let mut extents = Vec::new();
        let mut place = 0;
        for extent in recording.source.extents() {
            extents.push((extent, place));
            place += u64::from(extent.records);
        }
        extents.sort_by_key(|(extent, _)| extent.start);

        let mut marks = vec![DeviceTime::ZERO];
        let mut records = 0;
        let mut is_disordered = false;
        let mut next_place = 0;
        for (extent, place) in extents {
            let jumps = place.abs_diff(next_place) > piece_records / 2;
            is_disordered |= jumps;
            let most_records = piece_records / if is_disordered { DISORDER_FACTOR } else { 1 };
            if records >= most_records && marks.last() < Some(&extent.start) {
                marks.push(extent.start);
                records = 0;
                is_disordered = jumps;
            }
            records += u64::from(extent.records);
            next_place = place + u64::from(extent.records);
        }
        Self { recording, cuts: vec![OnceLock::new(); marks.len()], marks }
    }

    /// The number of pieces, empty ones included.
    pub fn pieces(&self) -> usize {
        self.marks.len()
    }

    pub fn mark(&self, piece: usize) -> DeviceTime {
        self.marks[piece]
    }

    /// The piece whose mark is the last up to `time`.
    pub fn piece_marked_by(&self, time: DeviceTime) -> usize {
        self.marks.partition_point(|&mark| mark <= time) - 1
    }

    /// Where a piece begins; `None` if it is part of the one before.
    pub fn start(&self, piece: usize) -> Option<DeviceTime> {
        match piece {
            0 => Some(DeviceTime::ZERO),
            _ => *self.cuts[piece].get_or_init(|| self.find(piece)),
        }
    }

    /// From a time in a piece to the instant before the next cut.
    pub fn rest_of(&self, piece: usize, from: DeviceTime) -> RangeInclusive<DeviceTime> {
        let next = (piece + 1..self.pieces()).find_map(|later| self.start(later));
        from..=next.map_or(DeviceTime::MAX, |cut| cut.saturating_sub(1))
    }

    fn find(&self, piece: usize) -> Option<DeviceTime> {
        let next_mark = self.marks.get(piece + 1).copied().unwrap_or(DeviceTime::MAX);
        let mut covered = self.marks[piece];
        let mut ahead: Vec<Span> = Vec::new();
        let mut cut = None;
        // The scan of the piece meets a failure to read again, and reports it.
        let _ = self.recording.source.scan(covered..=next_mark, &mut |batch| {
            let known_until = batch.horizon.min(next_mark);
            let matters = |span: &Span| span.end > covered && span.start <= next_mark;
            ahead.extend(outermost(batch.records).filter(matters));
            if known_until <= covered.saturating_add(QUIET_NS) {
                return ControlFlow::Continue(());
            }
            ahead.sort_unstable_by_key(|span| span.start);
            let reaches = |covered: DeviceTime, time| time <= covered.saturating_add(QUIET_NS);
            for span in &ahead {
                if !reaches(covered, span.start) {
                    break;
                }
                covered = covered.max(span.end);
            }
            ahead.retain(|span| span.end > covered);
            cut = (!reaches(covered, known_until)).then(|| covered + MARGIN_NS);
            let is_over = cut.is_some() || covered >= next_mark;
            if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        cut
    }
}

/// The spans of all but the records that lie within one that follows, as nodes do.
fn outermost(records: &[Record]) -> impl Iterator<Item = Span> {
    let mut outer: Option<Span> = None;
    records.iter().rev().map(Record::span).filter(move |&span| {
        let is_inside = outer.is_some_and(|outer| outer.union(span) == outer);
        if !is_inside {
            outer = Some(span);
        }
        !is_inside
    })
}
