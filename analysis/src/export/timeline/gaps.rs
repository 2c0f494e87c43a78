//! Draws what was not recorded, so that an empty stretch is not taken for an idle one.

use std::collections::BTreeMap;
use std::io;

use skprof_formats::data::{CoreId, Gap, GapCause, RecordingHeader, Span};

use super::canvas::{Args, Bar, Canvas, LabelId, TrackId};
use super::device::Device;
use super::row::Row;
use super::{Order, Shown, Stretch};
use crate::export::{Subject, Value};

/// Gaps of one cause that overlap, as one stretch of the timeline.
struct Hole {
    cause: GapCause,
    stretch: Stretch,
    core: Option<CoreId>,
    gaps: u64,
    lost: Option<u64>,
}

/// Draws each gap below its core, and all of them joined in one row of the device.
pub fn draw(
    canvas: &mut impl Canvas,
    subject: &Subject<'_>,
    (device, group): (&Device<'_>, TrackId),
    damage: &[Gap],
    shown: &Shown,
) -> io::Result<()> {
    let Subject { recording, clock, .. } = *subject;
    let hole = |gap: &Gap| {
        let stretch = shown.clip(Stretch::placed(clock, span(recording, gap)))?;
        Some(Hole { cause: gap.cause, stretch, core: gap.core, gaps: 1, lost: gap.lost })
    };
    let mut holes: Vec<Hole> = recording.gaps.iter().chain(damage).filter_map(hole).collect();
    holes.sort_by_key(|hole| hole.stretch);

    let mut labels = BTreeMap::new();
    let mut core_rows = BTreeMap::new();
    for hole in &holes {
        let Some(core) = hole.core else { continue };
        if let Some(row) = core_rows.entry(core).or_insert_with(|| device.gap_row(core)) {
            draw_hole(canvas, row, &mut labels, hole)?;
        }
    }

    holes.sort_by_key(|hole| hole.cause);
    holes.dedup_by(|next, kept| {
        let meets = next.cause == kept.cause && next.stretch.start_ns <= kept.stretch.end_ns;
        if meets {
            kept.stretch = kept.stretch.union(next.stretch);
            kept.gaps += 1;
            kept.lost = kept.lost.zip(next.lost).map(|(a, b)| a.saturating_add(b));
        }
        meets
    });
    holes.sort_by_key(|hole| hole.stretch);
    let mut row = Row::new(group, "Gaps", Order::Gaps as u32);
    holes.iter().try_for_each(|hole| draw_hole(canvas, &mut row, &mut labels, hole))?;

    let end_ns = clock.place(recording.span.unwrap_or_default().end);
    if let Some(stretch) =
        shown.clip(Stretch { start_ns: end_ns, end_ns }).filter(|_| recording.cut)
    {
        let label = canvas.label("file cut short", &[]);
        draw_bar(canvas, &mut row, stretch, label, &[]);
    }
    Ok(())
}

/// A gap's stretch of the counter, kept within the recording.
fn span(recording: &RecordingHeader, gap: &Gap) -> Span {
    let whole = recording.span.unwrap_or_default();
    let window_end = || {
        let after = recording.windows.partition_point(|window| window.from <= gap.from);
        recording.windows.get(after.saturating_sub(1))?.to
    };
    let start = gap.from.max(whole.start).min(whole.end);
    Span { start, end: gap.to.or_else(window_end).unwrap_or(whole.end).clamp(start, whole.end) }
}

fn draw_hole(
    canvas: &mut impl Canvas,
    row: &mut Row,
    labels: &mut BTreeMap<GapCause, LabelId>,
    hole: &Hole,
) -> io::Result<()> {
    let label = *labels.entry(hole.cause).or_insert_with(|| {
        let cause = serde_json::to_value(hole.cause).unwrap_or_default();
        canvas.label(&format!("gap: {}", cause.as_str().unwrap_or_default().replace('_', " ")), &[])
    });
    let lost = hole.lost.map_or(Value::Text("unknown"), Value::Number);
    let args = [("gaps", Value::Number(hole.gaps)), ("lost_records", lost)];
    draw_bar(canvas, row, hole.stretch, label, &args);
    canvas.spill()
}

fn draw_bar(
    canvas: &mut impl Canvas,
    row: &mut Row,
    Stretch { start_ns, end_ns }: Stretch,
    label: LabelId,
    args: &Args<'_>,
) {
    let track = row.append(canvas, start_ns, end_ns);
    canvas.begin(Bar { start_ns, end_ns, track, label }, args, None);
    canvas.end(track, end_ns);
}
