//! One rank's launch times over its run, in a fixed number of columns.

use serde::Serialize;
use skprof_formats::data::{Gap, RecordingHeader};

use crate::measure::{Launch, LaunchId};

/// The most window edges that are marked.
const MOST_WINDOWS: usize = 64;

/// Launches by start. The axis is recorded time: what lies between windows is left out.
#[derive(Serialize)]
pub struct Series {
    pub rank: u32,
    length_ns: u64,
    columns: Vec<Column>,
    /// Each later window's index and place on the axis.
    windows: Vec<(u32, u64)>,
    /// Each stretch's start on the device's counter and on the axis.
    #[serde(skip)]
    stretches: Vec<(u64, u64)>,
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
        let (first_ns, last_ns) = recording.span_ns.unwrap_or_default();
        let (mut stretches, mut windows) = (vec![(first_ns, 0u64)], Vec::new());
        let (mut from_ns, mut length_ns) = (first_ns, 0u64);
        for pair in recording.windows.windows(2) {
            let end_ns = pair[0].to_ns.unwrap_or(pair[1].from_ns).min(pair[1].from_ns);
            length_ns = length_ns.saturating_add(end_ns.saturating_sub(from_ns));
            from_ns = pair[1].from_ns;
            stretches.push((from_ns, length_ns));
            if windows.len() < MOST_WINDOWS {
                windows.push((pair[1].index, length_ns));
            }
        }
        let length_ns = length_ns.saturating_add(last_ns.saturating_sub(from_ns)).max(1);
        let (rank, columns) =
            (recording.process.rank.unwrap_or(0), vec![Column::default(); columns]);
        Self { rank, length_ns, columns, windows, stretches }
    }

    fn stretch(&self, time_ns: u64) -> usize {
        self.stretches.partition_point(|&(from_ns, _)| from_ns <= time_ns).saturating_sub(1)
    }

    fn column(&self, time_ns: u64) -> usize {
        let (from_ns, place_ns) = self.stretches[self.stretch(time_ns)];
        self.column_at(u128::from(place_ns) + u128::from(time_ns.saturating_sub(from_ns)))
    }

    fn column_at(&self, place_ns: u128) -> usize {
        let count = self.columns.len() as u128;
        (place_ns * count / u128::from(self.length_ns)).min(count - 1) as usize
    }

    pub fn add(&mut self, recording: &RecordingHeader, launch: &Launch<'_>, median_ns: u64) {
        let at = self.column(launch.start_ns);
        let (column, time_ns) = (&mut self.columns[at], launch.duration_ns());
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

    pub fn mark(&mut self, gap: &Gap) {
        // A loss that has no time, such as a superkernel that was never set up.
        if gap.to_ns == Some(0) {
            return;
        }
        let next = self.stretches.get(self.stretch(gap.from_ns) + 1);
        let last_before = |place_ns: u64| self.column_at(place_ns.saturating_sub(1).into());
        let window_end = || last_before(next.map_or(self.length_ns, |it| it.1));
        let (first, last) =
            (self.column(gap.from_ns), gap.to_ns.map_or_else(window_end, |it| self.column(it)));
        self.columns[first..=last.max(first)].iter_mut().for_each(|column| column.gap = true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::simulated::{of_records, parent};
    use skprof_formats::data::{GapCause, Window};

    #[test]
    fn time_between_windows_is_left_out_and_an_open_gap_ends_with_its_window() {
        let spans = [(1, 1_000, 1_100), (2, 9_000, 9_100)];
        let mut recording =
            of_records(spans.map(|(_, from_ns, to_ns)| parent(0, (0, 1), from_ns, to_ns)));
        let window =
            |(index, from_ns, to_ns)| Window { index, from_ns, to_ns: Some(to_ns), records: 1 };
        recording.header.windows = spans.map(window).into();
        let mut series = Series::new(&recording, 4);
        assert_eq!([1_000, 1_099, 9_000, 9_100].map(|ns| series.column(ns)), [0, 1, 2, 3]);
        series.mark(&Gap {
            cause: GapCause::SlotFull,
            core: Some(0),
            from_ns: 1_060,
            to_ns: None,
            lost: None,
        });
        assert_eq!(
            series.columns.iter().map(|it| it.gap).collect::<Vec<_>>(),
            [false, true, false, false]
        );
    }
}
