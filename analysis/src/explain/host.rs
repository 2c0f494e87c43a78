//! What else went on while a step stalled: on the host, and in the profiler's other tasks.

use std::ops::ControlFlow;

use skprof_formats::data::{FileError, HostEvent, HostEventKind, Recording, Span};
use skprof_formats::units::ratio;

use super::growth::Suspect;
use crate::clock::{Base, ClockBasis, Timeline};
use crate::input::Contents;
use crate::join::Unfused;
use crate::{HostCover, PartKind, StepCauseKind};

/// A shorter stall is within the error of the clocks, and not worth a scan of the host's events.
const LEAST_STALL_NS: f64 = 20_000.0;
/// Something covers a stall if it lasts through this share of the stall's excess.
const LEAST_COVER: f64 = 0.5;

/// Notes what covers each gap, and each time between steps, that is a cause.
pub fn cover(
    contents: &Contents,
    unfused: Option<&Unfused>,
    suspects: &mut [Suspect],
) -> Result<(), FileError> {
    let is_stall = |it: &&mut Suspect| {
        it.row.cause.kind != StepCauseKind::Launch && it.row.cause.excess_ns >= LEAST_STALL_NS
    };
    let mut stalls: Vec<_> = suspects.iter_mut().filter(is_stall).collect();
    for stall in &mut stalls {
        let cause = &mut stall.row.cause;
        if let Some(tasks) = contents.tasks() {
            let rows = &tasks.table.kernels;
            let later = &rows[rows.partition_point(|row| row.start < stall.grown.start)..];
            let spans = later.iter().map(|row| Span { start: row.start, end: row.end });
            cause.other_work_ns = busy_ns(spans, stall.grown);
        } else if let Some(unfused) = unfused {
            cause.other_work_ns = unfused.other_work_ns(stall.grown);
            cause.profiled =
                unfused.explain(stall.grown, cause.excess_ns).filter(|_| !cause.is_other_work());
        }
        let kind = cause.profiled.as_ref().map(|part| part.kind);
        stall.is_collective = kind == Some(PartKind::Communication);
        cause.may_be_idle &=
            !cause.is_other_work() && kind.is_none_or(|kind| kind == PartKind::Idle);
    }
    match contents.recording() {
        Some(recording) if !stalls.is_empty() => cover_with_host_events(recording, &mut stalls),
        _ => Ok(()),
    }
}

/// The time in a span that some tasks cover. They are in order, and none starts before it.
pub fn busy_ns(tasks: impl Iterator<Item = Span>, span: Span) -> u64 {
    let mut covered = span.start;
    let mut busy_ns = 0;
    for task in tasks.take_while(|task| task.start < span.end) {
        let end = task.end.min(span.end);
        busy_ns += end.since(covered.max(task.start));
        covered = covered.max(end);
    }
    busy_ns
}

fn cover_with_host_events(
    recording: &Recording,
    stalls: &mut [&mut Suspect],
) -> Result<(), FileError> {
    if recording.anchors.is_empty() {
        return Ok(());
    }
    let timeline = Timeline::new(&[ClockBasis::of(recording)], Base::Auto)?;
    let clock = &timeline.clocks[0];
    let shortest_ns = (LEAST_STALL_NS * LEAST_COVER) as u64;
    recording.source.scan_host(&mut |batch| {
        for event in batch.events.iter().filter(|it| it.end().since(it.time) >= shortest_ns) {
            let ends = clock.host_to_device(event.time).zip(clock.host_to_device(event.end()));
            let Some((start, end)) = ends else { return ControlFlow::Break(()) };
            for stall in stalls.iter_mut() {
                offer(stall, event, Span { start, end });
            }
        }
        ControlFlow::Continue(())
    })
}

/// Keeps the range, and the call, that fit the stall best.
fn offer(stall: &mut Suspect, event: &HostEvent, span: Span) {
    let cause = &mut stall.row.cause;
    let shared_ns = span.end.min(stall.grown.end).since(span.start.max(stall.grown.start));
    if (shared_ns as f64) < cause.excess_ns * LEAST_COVER {
        return;
    }
    let fit = ratio(shared_ns as f64, span.union(stall.grown).duration_ns() as f64);
    let best = match event.kind {
        HostEventKind::Range { .. } => &mut cause.host_range,
        HostEventKind::Call { .. } => &mut cause.host_call,
        _ => return,
    };
    if best.as_ref().is_none_or(|best| best.fit < fit) {
        let cover = best.insert(HostCover {
            name: event.name.to_string(),
            thread: event.thread,
            duration_ns: event.end().since(event.time),
            fit,
        });
        cause.may_be_idle &= !cover.fits();
    }
}
