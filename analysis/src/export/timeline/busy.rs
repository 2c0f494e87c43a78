//! Counters of the cores that are inside a node.

use skprof_formats::data::CoreKind;

use super::canvas::{Canvas, Track, TrackId, TrackKind};
use super::{Order, kind_name, row::Row};
use crate::measure::KINDS;

/// Follows the nodes' edges, and writes the counts at the last edge of each step of time.
pub struct Busy {
    tracks: [TrackId; 2],
    /// A power of two, less one.
    step_mask: u64,
    now_ns: u64,
    counts: [u32; 2],
    written: [u32; 2],
}

impl Busy {
    pub fn new(canvas: &mut impl Canvas, device: TrackId, step_ns: u64) -> Self {
        let tracks = KINDS.map(|kind| {
            canvas.track(Track {
                kind: TrackKind::Counter,
                parent: Some(device),
                name: &format!("Busy {} cores", kind_name(kind)),
                order: Row::track_order(Order::Busy as u32) + kind as u32,
            })
        });
        let step_mask = step_ns.next_power_of_two() - 1;
        Self { tracks, step_mask, now_ns: 0, counts: [0; 2], written: [0; 2] }
    }

    /// Moves on to the time of the next edge, of a node or not.
    #[inline]
    pub fn advance(&mut self, canvas: &mut impl Canvas, ns: u64) {
        if ns ^ self.now_ns > self.step_mask {
            self.write(canvas);
        }
        self.now_ns = ns;
    }

    #[inline]
    pub fn change(&mut self, kind: CoreKind, is_end: bool) {
        let count = &mut self.counts[kind as usize];
        *count = count.wrapping_add_signed(if is_end { -1 } else { 1 });
    }

    /// Writes the counts that changed.
    pub fn write(&mut self, canvas: &mut impl Canvas) {
        for ((&track, count), written) in self.tracks.iter().zip(self.counts).zip(&mut self.written)
        {
            if count != *written {
                *written = count;
                canvas.count(track, self.now_ns, count);
            }
        }
    }
}
