//! Stretches of the timeline, whose times count from its own zero.

use skprof_formats::data::Span;

use crate::clock::Clock;

/// Nothing on a timeline comes after this.
pub const END_OF_TIME_NS: u64 = u64::MAX;

/// A stretch of the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stretch {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl Stretch {
    /// The whole timeline.
    pub const ALL: Self = Self { start_ns: 0, end_ns: END_OF_TIME_NS };

    /// Where a span of a device's counter lies.
    #[inline]
    pub fn placed(clock: &Clock, span: Span) -> Self {
        Self { start_ns: clock.place(span.start), end_ns: clock.place(span.end) }
    }

    pub fn duration_ns(self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// The shortest stretch that holds both.
    pub fn union(self, other: Self) -> Self {
        Self { start_ns: self.start_ns.min(other.start_ns), end_ns: self.end_ns.max(other.end_ns) }
    }
}

/// The disjoint stretches of the timeline that an export shows, in order.
pub struct Shown(pub Vec<Stretch>);

impl Shown {
    pub fn start_ns(&self) -> Option<u64> {
        self.0.first().map(|first| first.start_ns)
    }

    /// A stretch without the ends that are not shown, or `None` if none of it is. A long bar
    /// would otherwise make the viewer open far from the launches that were asked for.
    pub fn clip(&self, whole: Stretch) -> Option<Stretch> {
        let first = self.0.partition_point(|shown| shown.end_ns < whole.start_ns);
        let after = self.0.partition_point(|shown| shown.start_ns <= whole.end_ns);
        let met = self.0.get(first..after)?;
        Some(Stretch {
            start_ns: whole.start_ns.max(met.first()?.start_ns),
            end_ns: whole.end_ns.min(met.last()?.end_ns),
        })
    }
}
