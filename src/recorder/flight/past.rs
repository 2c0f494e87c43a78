//! One device's recent past, in the capture's coding. There is no I/O and no clock here.
//!
//! ```text
//!  dropped │ piece │ piece │ piece │ piece │ piece │ ◀── the dump thread adds
//!          └── one poll ───┴─ one ─┴── one poll ───┘
//! ```
//!
//! Pieces never change, and a clone shares them. So a snapshot is written from a clone while
//! recording goes on. The past always begins with a poll, so that all cores begin together.
//!
//! Age counts from the latest records and not from now. However long a device has hung or idled,
//! its last work is still here.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use skprof_formats::data::{Anchor, DeviceTime, Gap, HostTime, Span};

use crate::recorder::registry::StoredModel;
use crate::recorder::settings::Keep;

/// How long records are here before they push older ones out. By then, an event that they show has
/// been noticed and saved.
const SETTLING_NS: u64 = 1_000_000_000;

/// Whole chunks of records and host events, and the notes that came with them.
#[derive(Default)]
pub struct Piece {
    /// Its place among all pieces of the device.
    pub number: u64,
    /// The ends that the recording had before it. Each window is followed by one.
    pub stretch: u64,
    pub begins_poll: bool,
    pub added_at: HostTime,
    pub chunks: Box<[u8]>,
    pub records: u64,
    pub span: Option<Span>,
    pub gaps: Vec<Gap>,
    pub anchors: Vec<Anchor>,
    /// The host events that the process had dropped by its end.
    pub dropped_host_events: u64,
    /// The names of its records, which the registry may let go of.
    pub models: Vec<Arc<StoredModel>>,
}

impl Piece {
    fn bytes(&self) -> u64 {
        let notes = size_of_val(&self.gaps[..]) + size_of_val(&self.anchors[..]);
        (size_of::<Self>() + self.chunks.len() + notes) as u64
    }
}

/// The pieces that are kept, and what still holds of those that were dropped.
#[derive(Clone, Default)]
pub struct Past {
    pub pieces: VecDeque<Arc<Piece>>,
    bytes: u64,
    /// The stretch that the next piece will be in.
    pub stretch: u64,
    /// The window's number in each stretch that has records.
    pub window_numbers: BTreeMap<u64, u32>,
    /// Gaps that last to the end of their stretch, each with that stretch.
    pub lasting_gaps: Vec<(u64, Gap)>,
    /// The latest anchor that was dropped.
    pub earlier_anchor: Option<Anchor>,
    /// The host events that the process had dropped before the oldest piece.
    pub earlier_dropped_host_events: u64,
    /// The end of each core's last record, or zero. It is empty while no window is open.
    pub last_ends: Vec<DeviceTime>,
    /// When pieces with records came, from the latest that has settled.
    arrivals: VecDeque<HostTime>,
}

impl Past {
    /// Adds a piece, and drops what is then too old or too much.
    pub fn add(&mut self, piece: Piece, keep: &Keep) {
        let now = piece.added_at;
        if piece.records > 0 {
            self.arrivals.push_back(now);
        }
        self.bytes += piece.bytes();
        self.pieces.push_back(Arc::new(piece));

        let has_settled = |arrival: &HostTime| now.since(*arrival) >= SETTLING_NS;
        while self.arrivals.get(1).is_some_and(has_settled) {
            self.arrivals.pop_front();
        }
        // Until there are records, host events grow old by the clock.
        let latest = match self.arrivals.front() {
            Some(&arrival) => arrival,
            None => now.saturating_sub(SETTLING_NS),
        };
        self.drop_before(latest.saturating_sub(keep.time_ns));
        self.shrink_to(keep.bytes);
    }

    /// For how long no record has come by `now`, if any ever has.
    pub fn silence_ns(&self, now: HostTime) -> Option<u64> {
        self.arrivals.back().map(|&arrival| now.since(arrival))
    }

    /// Leaves so long a time before `event`, or before the last records if they are earlier.
    pub fn cut_to(&mut self, time_ns: u64, event: HostTime) {
        let last_records = self.arrivals.back().copied().unwrap_or(event);
        self.drop_before(last_records.min(event).saturating_sub(time_ns));
    }

    fn drop_before(&mut self, time: HostTime) {
        self.drop_while(|_, piece| piece.added_at < time);
    }

    /// Drops the oldest pieces until the rest fit.
    pub fn shrink_to(&mut self, bytes: u64) {
        self.drop_while(|past_bytes, _| past_bytes > bytes);
    }

    /// Drops the pieces before the one with this number.
    pub fn begin_at(&mut self, number: u64) {
        self.drop_while(|_, piece| piece.number < number);
    }

    fn drop_while(&mut self, is_unwanted: impl Fn(u64, &Piece) -> bool) {
        while self.pieces.front().is_some_and(|piece| is_unwanted(self.bytes, piece)) {
            let next_poll = self.pieces.iter().skip(1).position(|piece| piece.begins_poll);
            // A poll that is too large by itself goes piece by piece.
            for _ in 0..=next_poll.unwrap_or(0) {
                self.drop_oldest();
            }
        }
    }

    fn drop_oldest(&mut self) {
        let Some(piece) = self.pieces.pop_front() else { return };
        self.bytes -= piece.bytes();
        self.earlier_anchor = piece.anchors.last().copied().or(self.earlier_anchor);
        self.earlier_dropped_host_events = piece.dropped_host_events;
        let lasts = |gap: &&Gap| gap.to.is_none() || **gap == Gap::timeless(gap.cause, None);
        self.lasting_gaps.extend(piece.gaps.iter().filter(lasts).map(|&gap| (piece.stretch, gap)));

        let oldest = self.pieces.front().map_or(piece.stretch, |next| next.stretch);
        self.lasting_gaps.retain(|&(stretch, _)| stretch >= oldest);
        self.window_numbers.retain(|&stretch, _| stretch >= oldest);
    }
}

#[cfg(test)]
mod tests {
    use skprof_formats::data::GapCause;

    use super::*;
    use crate::recorder::made_up;

    const TENTH_NS: u64 = 100_000_000;

    /// A poll of 1,000 bytes, so many tenths of a second after the clock's zero.
    fn piece(tenths: u64) -> Piece {
        Piece {
            number: tenths,
            begins_poll: true,
            added_at: HostTime::from_ns(tenths * TENTH_NS),
            chunks: vec![0; 1000].into(),
            records: 1,
            ..Piece::default()
        }
    }

    fn after(pieces: impl IntoIterator<Item = Piece>, bytes: u64) -> Past {
        let keep = Keep { time_ns: 20 * TENTH_NS, bytes, ..made_up::keep() };
        let mut past = Past::default();
        for piece in pieces {
            past.add(piece, &keep);
        }
        past
    }

    fn oldest(past: &Past) -> u64 {
        past.pieces[0].number
    }

    #[test]
    fn both_time_and_bytes_bound_it() {
        let mut past = after((0..=100).map(piece), u64::MAX);
        assert_eq!(oldest(&past), 70);
        past.cut_to(20 * TENTH_NS, piece(97).added_at);
        assert_eq!(oldest(&past), 77);
        assert_eq!(oldest(&after((0..=100).map(piece), 5 * piece(0).bytes())), 96);
    }

    #[test]
    fn the_work_before_a_silence_stays_until_new_records_have_settled() {
        let silent = |tenths| Piece { records: 0, ..piece(tenths) };
        let until =
            |end| (0..=50).map(piece).chain((51..900).map(silent)).chain((900..end).map(piece));
        let mut hung = after(until(900), u64::MAX);
        hung.cut_to(20 * TENTH_NS, piece(899).added_at);
        assert_eq!(oldest(&hung), 30);
        assert_eq!([910, 911].map(|end| oldest(&after(until(end), u64::MAX))), [30, 880]);
    }

    #[test]
    fn it_begins_with_a_poll() {
        let in_threes =
            (0..30).map(|tenths| Piece { begins_poll: tenths % 3 == 0, ..piece(tenths) });
        assert_eq!(oldest(&after(in_threes, 8 * piece(0).bytes())), 24);
    }

    #[test]
    fn a_gap_with_no_end_outlives_its_piece_but_not_its_window() {
        let endless = Gap { to: None, ..Gap::timeless(GapCause::SlotFull, None) };
        let closed = Gap { to: Some(DeviceTime::from_ns(5)), ..endless };
        let pieces = |later_stretch| {
            let later =
                (1..100).map(move |tenths| Piece { stretch: later_stretch, ..piece(tenths) });
            [Piece { gaps: vec![endless, closed], ..piece(0) }].into_iter().chain(later)
        };
        assert_eq!(after(pieces(0), u64::MAX).lasting_gaps, [(0, endless)]);
        assert_eq!(after(pieces(1), u64::MAX).lasting_gaps, []);
    }
}
