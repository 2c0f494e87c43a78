//! Puts the beginnings and ends of bars in order of time.
//!
//! Perfetto pairs an end with the track's newest beginning and keeps the order of ties, so a
//! wrong order here gives wrong durations and no error.

use std::io;

use skprof_formats::data::CoreKind;

use super::canvas::Bar;
use super::stretch::END_OF_TIME_NS;

/// What a bar stands for.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// A core's record. That of a node keeps a core of this kind busy.
    Block { block: u8, busies: Option<CoreKind> },
    /// A launch, with the number of the notes on it.
    Launch(u32),
    /// Something whose label says all.
    Plain,
}

/// The beginning or the end of a bar.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub bar: Bar,
    pub role: Role,
    pub is_end: bool,
    /// The order among edges of one instant. Equal ones keep the order in which they were added.
    turn: u8,
}

impl Edge {
    pub fn ns(&self) -> u64 {
        if self.is_end { self.bar.end_ns } else { self.bar.start_ns }
    }
}

/// Edges that later ones may still precede.
#[derive(Default)]
pub struct Edges {
    waiting: Vec<Edge>,
    spare: Vec<Edge>,
    keys: Vec<u64>,
    /// How many edges make it worth sorting again.
    sort_at: usize,
}

impl Edges {
    /// Adds an edge of `outer`, a bar that no other holds, or of a bar within it. Give them in
    /// the order of nesting.
    #[inline]
    pub fn push(&mut self, bar: Bar, role: Role, is_end: bool, outer: &Bar) {
        let ns = if is_end { bar.end_ns } else { bar.start_ns };
        // At one instant: what finishes a bar, then bars of no length, then what starts one.
        let turn =
            u8::from(ns < outer.end_ns) + u8::from(ns < outer.end_ns || ns == outer.start_ns);
        self.waiting.push(Edge { bar, role, is_end, turn });
    }

    /// Adds a bar with nothing in it.
    pub fn push_bar(&mut self, bar: Bar, role: Role) {
        self.push(bar, role, false, &bar);
        self.push(bar, role, true, &bar);
    }

    /// Visits in order the edges before `horizon_ns`, or leaves them for a later call.
    pub fn release(
        &mut self,
        horizon_ns: u64,
        mut visit: impl FnMut(&Edge) -> io::Result<()>,
    ) -> io::Result<()> {
        let is_last = horizon_ns == END_OF_TIME_NS;
        if self.waiting.len() < self.sort_at && !is_last {
            return Ok(());
        }
        let index_mask = self.sort();
        for key in &self.keys {
            let edge = &self.waiting[(key & index_mask) as usize];
            if edge.ns() < horizon_ns || is_last { visit(edge)? } else { self.spare.push(*edge) }
        }
        self.waiting.clear();
        std::mem::swap(&mut self.waiting, &mut self.spare);
        // Launches that all overlap must not be sorted again for each new one.
        self.sort_at = 4 * self.waiting.len();
        Ok(())
    }

    /// Fills `keys` in the order of the edges, and returns the bits that hold each one's index.
    fn sort(&mut self) -> u64 {
        let (first_ns, last_ns) = (self.waiting.iter())
            .fold((u64::MAX, 0), |(first, last), edge| (first.min(edge.ns()), last.max(edge.ns())));
        let index_bits = usize::BITS - self.waiting.len().leading_zeros();
        self.keys.clear();
        if last_ns.saturating_sub(first_ns).leading_zeros() >= index_bits + 2 {
            let key = |(edge, index): (&Edge, u64)| {
                ((edge.ns() - first_ns) << 2 | u64::from(edge.turn)) << index_bits | index
            };
            self.keys.extend(self.waiting.iter().zip(0..).map(key));
            self.keys.sort_unstable();
        } else {
            self.waiting.sort_by_key(|edge| (edge.ns(), edge.turn));
            self.keys.extend(0..self.waiting.len() as u64);
        }
        (1 << index_bits) - 1
    }
}
