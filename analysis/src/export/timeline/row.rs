//! A row of bars that grows extra lanes where bars would cross, since viewers drop those.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::canvas::{Canvas, Track, TrackId, TrackKind};
use super::stretch::END_OF_TIME_NS;

/// Lanes that are tried one by one. Beyond them only the one that is free soonest is.
const SEARCHED_LANES: usize = 16;
/// The bars that a lane remembers, so that a late one can go between them.
const REMEMBERED_BARS: usize = 32;
/// The numbers in a track's order that are set aside for the lanes of one row.
const ORDERS: u32 = 100;

/// The lanes under one name. None exists until it is needed.
pub struct Row {
    parent: TrackId,
    name: String,
    order: u32,
    lanes: Vec<Lane>,
    further: BinaryHeap<Reverse<(u64, u32)>>,
}

struct Lane {
    track: TrackId,
    /// Nothing more fits before this.
    floor_ns: u64,
    taken: VecDeque<(u64, u64)>,
}

impl Row {
    pub fn new(parent: TrackId, name: impl Into<String>, order: u32) -> Self {
        Self { parent, name: name.into(), order, lanes: Vec::new(), further: BinaryHeap::new() }
    }

    /// The order of the first lane of the row with this order.
    pub fn track_order(order: u32) -> u32 {
        order.saturating_mul(ORDERS)
    }

    /// Takes a stretch of the first lane that is free for it.
    #[inline]
    pub fn place(&mut self, canvas: &mut impl Canvas, start_ns: u64, end_ns: u64) -> TrackId {
        match self.lanes.iter_mut().find_map(|lane| lane.take(start_ns, end_ns)) {
            Some(track) => track,
            None => self.place_further(canvas, start_ns, end_ns),
        }
    }

    /// Like [`Self::place`], but never before a lane's other bars, so that it can be drawn at once.
    pub fn append(&mut self, canvas: &mut impl Canvas, start_ns: u64, end_ns: u64) -> TrackId {
        for lane in &mut self.lanes {
            lane.floor_ns = END_OF_TIME_NS;
        }
        self.place(canvas, start_ns, end_ns)
    }

    #[cold]
    fn place_further(&mut self, canvas: &mut impl Canvas, start_ns: u64, end_ns: u64) -> TrackId {
        if let Some(mut soonest) = self.further.peek_mut().filter(|it| it.0.0 <= start_ns) {
            soonest.0.0 = end_ns;
            return TrackId(soonest.0.1);
        }
        let lane = self.lanes.len() + self.further.len();
        let name =
            if lane == 0 { self.name.clone() } else { format!("{} ({})", self.name, lane + 1) };
        let track = canvas.track(Track {
            kind: TrackKind::Bars,
            parent: Some(self.parent),
            name: &name,
            order: Self::track_order(self.order)
                .saturating_add(lane.min(ORDERS as usize - 1) as u32),
        });
        if lane < SEARCHED_LANES {
            self.lanes.push(Lane { track, floor_ns: 0, taken: [(start_ns, end_ns)].into() });
        } else {
            self.further.push(Reverse((end_ns, track.0)));
        }
        track
    }

    /// The lanes beyond the first.
    pub fn extra_lanes(&self) -> u64 {
        (self.lanes.len() + self.further.len()).saturating_sub(1) as u64
    }
}

impl Lane {
    #[inline]
    fn take(&mut self, start_ns: u64, end_ns: u64) -> Option<TrackId> {
        if self.taken.back().is_none_or(|&(_, last_ns)| last_ns <= start_ns) {
            self.taken.push_back((start_ns, end_ns));
        } else {
            let at = self.taken.partition_point(|&(_, taken_ns)| taken_ns <= start_ns);
            if start_ns < self.floor_ns || self.taken[at].0 < end_ns {
                return None;
            }
            self.taken.insert(at, (start_ns, end_ns));
        }
        if self.taken.len() > REMEMBERED_BARS {
            let (_, forgotten_end_ns) = self.taken.pop_front()?;
            self.floor_ns = forgotten_end_ns;
        }
        Some(self.track)
    }
}
