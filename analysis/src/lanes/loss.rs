//! Where a rank has no records, so that an empty stretch is not taken for an idle one.

use skprof_formats::data::{DeviceTime, FileError, Gap, GapCause, Span};

use super::bars::{Band, BarKind};
use super::lane::Sketch;
use crate::input::Contents;
use crate::measure::blind_span;
use crate::measure::full_slots::inferred_gaps;

#[derive(Default)]
pub struct Holes {
    /// In order, and apart from each other.
    lost: Vec<Hole>,
    /// The stretches in which it was recorded, in order.
    recorded: Vec<Span>,
    is_cut: bool,
}

/// Gaps that overlap, under the cause of the first.
struct Hole {
    span: Span,
    cause: GapCause,
}

impl Holes {
    pub fn of(contents: &Contents, damage: &[Gap]) -> Result<Self, FileError> {
        let Some(whole) = contents.span else { return Ok(Self::default()) };
        let inferred = contents.recording().map(inferred_gaps).transpose()?.unwrap_or_default();
        let hole = |gap: &Gap| {
            let Span { start, end } = blind_span(gap, &contents.windows);
            let span = Span { start: start.max(whole.start), end };
            (span.start < span.end).then_some(Hole { span, cause: gap.cause })
        };
        let gaps = contents.gaps.iter().chain(damage).chain(&inferred);
        let mut lost: Vec<_> = gaps.filter_map(hole).collect();
        lost.sort_by_key(|hole| hole.span);
        lost.dedup_by(|next, kept| {
            let touches = next.span.start <= kept.span.end;
            if touches {
                kept.span = kept.span.union(next.span);
            }
            touches
        });

        let windows = contents.windows.iter();
        let mut recorded: Vec<_> =
            windows.map(|it| Span { start: it.from, end: it.to.unwrap_or(whole.end) }).collect();
        if recorded.len() < 2 {
            recorded = vec![whole];
        }
        Ok(Self { lost, recorded, is_cut: contents.cut })
    }

    /// Whether records may be missing in a span.
    pub fn touch(&self, span: Span) -> bool {
        let next = self.lost.partition_point(|hole| hole.span.end <= span.start);
        self.lost.get(next).is_some_and(|hole| hole.span.start < span.end)
    }

    pub fn draw(&self, sketch: &mut Sketch<'_>) {
        let (from, to) = (sketch.from_ns, sketch.to_ns);
        let way = sketch.way;
        let place = |time: DeviceTime| way.place(time).clamp(from, to.max(from));
        // These can be of any length, so each is cut to the view.
        let mut add = |track, start_ns: i64, end_ns: i64, kind, name: &str| {
            if start_ns < end_ns {
                let label = sketch.label(kind, name);
                sketch.add(Band::Loss, track, label.between(start_ns, end_ns));
            }
        };
        let mut reached_ns = from;
        for span in &self.recorded {
            add(0, reached_ns, place(span.start), BarKind::Unrecorded, "not recorded");
            reached_ns = reached_ns.max(place(span.end));
        }
        match self.is_cut {
            true => add(0, reached_ns, to, BarKind::Lost, "the file ends early"),
            false => add(0, reached_ns, to, BarKind::Unrecorded, "not recorded"),
        }
        for hole in &self.lost {
            let (start_ns, end_ns) = (place(hole.span.start), place(hole.span.end));
            add(1, start_ns, end_ns, BarKind::Lost, in_words(hole.cause));
        }
    }
}

fn in_words(cause: GapCause) -> &'static str {
    match cause {
        GapCause::SlotFull | GapCause::Recycled => "records lost: a slot was full",
        GapCause::Overrun => "records lost: the ring was overrun",
        GapCause::Damaged => "records lost: the file is damaged",
        _ => "records lost",
    }
}
