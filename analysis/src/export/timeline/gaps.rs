//! Draws what was not recorded, so that an empty stretch is not taken for an idle one.

use std::collections::BTreeMap;
use std::io;

use skprof_formats::data::{Gap, GapCause, Recording};

use super::canvas::{Args, Bar, Canvas, LabelId, TrackId};
use super::device::Device;
use super::row::Row;
use super::{Order, Shown};
use crate::export::{Subject, Value};

/// Gaps of one cause that overlap, as one stretch of the timeline.
struct Hole {
    cause: GapCause,
    span_ns: (u64, u64),
    core: Option<u16>,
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
        let (from_ns, to_ns) = span_ns(recording, gap);
        let span_ns = shown.clip(clock.place(from_ns), clock.place(to_ns))?;
        Some(Hole { cause: gap.cause, span_ns, core: gap.core, gaps: 1, lost: gap.lost })
    };
    let mut holes: Vec<Hole> = recording.gaps.iter().chain(damage).filter_map(hole).collect();
    holes.sort_by_key(|hole| hole.span_ns);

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
        let meets = next.cause == kept.cause && next.span_ns.0 <= kept.span_ns.1;
        if meets {
            kept.span_ns.1 = kept.span_ns.1.max(next.span_ns.1);
            kept.gaps += 1;
            kept.lost = kept.lost.zip(next.lost).map(|(a, b)| a.saturating_add(b));
        }
        meets
    });
    holes.sort_by_key(|hole| hole.span_ns);
    let mut row = Row::new(group, "Gaps", Order::Gaps as u32);
    holes.iter().try_for_each(|hole| draw_hole(canvas, &mut row, &mut labels, hole))?;

    let end_ns = clock.place(recording.span_ns.map_or(0, |(_, to_ns)| to_ns));
    if let Some(span_ns) = shown.clip(end_ns, end_ns).filter(|_| recording.cut) {
        let label = canvas.label("file cut short", &[]);
        draw_bar(canvas, &mut row, span_ns, label, &[]);
    }
    Ok(())
}

/// A gap's stretch of the counter, kept within the recording.
fn span_ns(recording: &Recording, gap: &Gap) -> (u64, u64) {
    let (first_ns, last_ns) = recording.span_ns.unwrap_or_default();
    let window_end = || {
        let after = recording.windows.partition_point(|window| window.from_ns <= gap.from_ns);
        recording.windows.get(after.saturating_sub(1))?.to_ns
    };
    let from_ns = gap.from_ns.max(first_ns).min(last_ns);
    (from_ns, gap.to_ns.or_else(window_end).unwrap_or(last_ns).clamp(from_ns, last_ns))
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
    draw_bar(canvas, row, hole.span_ns, label, &args);
    canvas.spill()
}

fn draw_bar(
    canvas: &mut impl Canvas,
    row: &mut Row,
    (start_ns, end_ns): (u64, u64),
    label: LabelId,
    args: &Args<'_>,
) {
    let track = row.append(canvas, start_ns, end_ns);
    canvas.begin(Bar { start_ns, end_ns, track, label }, args, None);
    canvas.end(track, end_ns);
}
