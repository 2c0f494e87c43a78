//! One rank's launch times over its run, in a fixed number of columns.

use serde::Serialize;
use skprof_formats::data::{DeviceTime, Gap, Rank, RecordingHeader};
use skprof_formats::units::ratio;

use crate::measure::{Launch, LaunchId, launch_id};

/// The most window edges that are marked.
const MOST_WINDOWS: usize = 64;

/// Launches by start. The axis is recorded time: what lies between windows is left out.
#[derive(Serialize)]
pub struct Series {
    rank: Rank,
    length_ns: u64,
    columns: Vec<Column>,
    /// Each later window's index and place on the axis.
    windows: Vec<(u32, u64)>,
    #[serde(skip)]
    stretches: Vec<Stretch>,
}

/// Recorded time without a break.
#[derive(Clone, Copy)]
struct Stretch {
    start: DeviceTime,
    /// Where that is on the axis.
    place_ns: u64,
}

#[derive(Clone, Default, Serialize)]
struct Column {
    #[serde(skip_serializing_if = "is_zero")]
    launches: u64,
    #[serde(skip_serializing_if = "is_zero")]
    partial: u64,
    /// The sum of the launches' times, and of their medians.
    #[serde(skip_serializing_if = "is_zero")]
    time_ns: u64,
    #[serde(skip_serializing_if = "is_zero")]
    usual_ns: u64,
    /// The launch that most exceeds its median: its id, time and median.
    #[serde(skip_serializing_if = "Option::is_none")]
    worst: Option<(LaunchId, u64, u64)>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    gap: bool,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Series {
    pub fn new(recording: &RecordingHeader, columns: usize) -> Self {
        let span = recording.span.unwrap_or_default();
        let mut last = Stretch { start: span.start, place_ns: 0 };
        let mut stretches = vec![last];
        let mut windows = Vec::new();
        for pair in recording.windows.windows(2) {
            let start = pair[1].from;
            let last_end = pair[0].to.map_or(start, |to| to.min(start));
            let place_ns = last.place_ns.saturating_add(last_end.since(last.start));
            last = Stretch { start, place_ns };
            stretches.push(last);
            if windows.len() < MOST_WINDOWS {
                windows.push((pair[1].index, place_ns));
            }
        }
        Self {
            rank: launch_id::rank(recording),
            length_ns: last.place_ns.saturating_add(span.end.since(last.start)).max(1),
            columns: vec![Column::default(); columns],
            windows,
            stretches,
        }
    }

    fn stretch(&self, time: DeviceTime) -> usize {
        self.stretches.partition_point(|it| it.start <= time).saturating_sub(1)
    }

    fn column(&self, time: DeviceTime) -> usize {
        let stretch = self.stretches[self.stretch(time)];
        self.column_at(u128::from(stretch.place_ns) + u128::from(time.since(stretch.start)))
    }

    fn column_at(&self, place_ns: u128) -> usize {
        let count = self.columns.len() as u128;
        (place_ns * count / u128::from(self.length_ns)).min(count - 1) as usize
    }

    pub fn add(&mut self, recording: &RecordingHeader, launch: &Launch<'_>, median_ns: u64) {
        let at = self.column(launch.start);
        let column = &mut self.columns[at];
        let time_ns = launch.duration_ns();
        if !launch.complete {
            column.partial += 1;
            return;
        }
        column.launches += 1;
        column.time_ns = column.time_ns.saturating_add(time_ns);
        column.usual_ns = column.usual_ns.saturating_add(median_ns);
        let excess = |time_ns: u64, median_ns: u64| i128::from(time_ns) - i128::from(median_ns);
        if column.worst.is_none_or(|(_, most, its)| excess(most, its) < excess(time_ns, median_ns))
        {
            column.worst = Some((LaunchId::of(recording, launch), time_ns, median_ns));
        }
    }

    /// The launch that most exceeds its median in each column, with its time over that median.
    pub fn worst(&self) -> impl Iterator<Item = (LaunchId, f64)> {
        let worst = self.columns.iter().filter_map(|column| column.worst);
        worst.map(|(id, time_ns, median_ns)| (id, ratio(time_ns as f64, median_ns as f64)))
    }

    pub fn mark(&mut self, gap: &Gap) {
        // A loss that has no time, such as a superkernel that was never set up.
        if gap.to == Some(DeviceTime::ZERO) {
            return;
        }
        let next = self.stretches.get(self.stretch(gap.from) + 1);
        let last_before = |place_ns: u64| self.column_at(place_ns.saturating_sub(1).into());
        let window_end = || last_before(next.map_or(self.length_ns, |it| it.place_ns));
        let first = self.column(gap.from);
        let last = gap.to.map_or_else(window_end, |to| self.column(to));
        for column in &mut self.columns[first..=last.max(first)] {
            column.gap = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::simulated::{of_records, parent};
    use skprof_formats::data::{CoreId, GapCause, Window};

    #[test]
    fn time_between_windows_is_left_out_and_an_open_gap_ends_with_its_window() {
        let spans = [(1, 1_000, 1_100), (2, 9_000, 9_100)];
        let mut recording =
            of_records(spans.map(|(_, from_ns, to_ns)| parent(0, (0, 1), from_ns, to_ns)));
        let at = DeviceTime::from_ns;
        let window =
            |(index, from, to)| Window { index, from: at(from), to: Some(at(to)), records: 1 };
        recording.header.windows = spans.map(window).into();
        let mut series = Series::new(&recording, 4);
        assert_eq!([1_000, 1_099, 9_000, 9_100].map(|ns| series.column(at(ns))), [0, 1, 2, 3]);
        series.mark(&Gap {
            cause: GapCause::SlotFull,
            core: Some(CoreId(0)),
            from: at(1_060),
            to: None,
            lost: None,
        });
        assert_eq!(
            series.columns.iter().map(|it| it.gap).collect::<Vec<_>>(),
            [false, true, false, false]
        );
    }
}
