//! What an activity needs when nothing is known but times: all that had ended when it began.
//!
//! That is cautious. It may need less, and a change may then gain more than is predicted. Of those
//! that had ended, only the *frontier* is named: the ones that no other of them began after.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use skprof_formats::data::{DeviceTime, Span};

use super::activity::ActivityId;

/// The next activity may begin this long before one ends, or an eighth of it, and still follow it.
const MOST_OVERLAP_NS: u64 = 1_000;
const WIDEST: usize = 16;

/// From when on something that ran for a span counts as ended.
pub fn settled(span: Span) -> DeviceTime {
    span.end.saturating_sub(MOST_OVERLAP_NS.min(span.duration_ns() / 8))
}

#[derive(Default)]
pub struct Frontier {
    /// When each is settled, and when it started.
    running: BinaryHeap<Reverse<(DeviceTime, DeviceTime, ActivityId)>>,
    ended: Vec<(DeviceTime, ActivityId)>,
}

impl Frontier {
    /// Adds the activity that ends something which ran for `span`.
    pub fn add(&mut self, id: ActivityId, span: Span) {
        self.running.push(Reverse((settled(span), span.start, id)));
    }

    /// The needs of what starts at a time. Times must not go back.
    pub fn at(&mut self, time: DeviceTime) -> impl Iterator<Item = ActivityId> {
        while let Some(&Reverse((end, start, id))) = self.running.peek().filter(|it| it.0.0 <= time)
        {
            self.running.pop();
            self.ended.retain(|&(earlier_end, _)| earlier_end > start);
            self.ended.push((end, id));
            self.ended.drain(..self.ended.len().saturating_sub(WIDEST));
        }
        self.ended.iter().map(|&(_, id)| id)
    }
}
