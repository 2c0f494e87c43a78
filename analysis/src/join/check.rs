//! Sets a recording's launches against the profiler's rows, once they are aligned.

use skprof_formats::data::{RecordingHeader, Span};

use super::align::{Alignment, Occurrence};
use crate::explain::median;
use crate::measure::launch_id::rank;
use crate::{JoinRow, LaunchId};

/// A row is longer than its launch, by the time that the device takes to start and end a task.
const MOST_OVERHEAD_NS: f64 = 10_000.0;
/// It can seem shorter by the rounding of both clocks.
const LEAST_OVERHEAD_NS: f64 = -1_000.0;
/// In one run, this share of the launches that the profiler could see have a row at their time.
const LEAST_PAIRED_SHARE: f64 = 0.8;

/// The complete launches of a recording.
#[derive(Default)]
pub struct Recorded {
    pub launches: Vec<Occurrence>,
    /// The position of each window's first.
    pub openers: Vec<usize>,
}

/// The row of a table that cannot be aligned at all.
pub fn unjoined(recording: &RecordingHeader, file: String) -> JoinRow {
    JoinRow {
        rank: rank(recording),
        file,
        is_joined: false,
        agreeing_launches: 0,
        disagreeing_launches: 0,
        first_disagreeing: None,
        unrecorded_rows: 0,
        overhead_ns: None,
    }
}

impl Recorded {
    pub fn check(
        &self,
        recording: &RecordingHeader,
        file: String,
        rows: &[Occurrence],
        alignment: &Alignment,
    ) -> JoinRow {
        let pairs = &alignment.pairs;
        let mut agrees = vec![false; self.launches.len()];
        let mut overheads_ns = Vec::new();
        for pair in pairs {
            let [row_ns, launch_ns] =
                [rows[pair.row], self.launches[pair.launch]].map(|it| it.span.duration_ns() as f64);
            agrees[pair.launch] =
                (LEAST_OVERHEAD_NS..=MOST_OVERHEAD_NS).contains(&(row_ns - launch_ns));
            overheads_ns.push(row_ns - launch_ns);
        }

        let placed: Vec<_> = rows.iter().map(|row| alignment.place(row.span)).collect();
        let profiled = hull(placed.iter().copied());
        let recorded = hull(self.launches.iter().map(|it| it.span));
        let seen = self.launches.iter().zip(agrees).filter(|(it, _)| overlap(it.span, profiled));
        let disagreeing = seen.clone().filter(|(_, agrees)| !agrees).map(|(launch, _)| launch);
        let seen_count = seen.count();
        let rows_in_recording = placed.iter().filter(|&&span| overlap(span, recorded)).count();

        // A few launches at the edges of two different runs can fit by chance.
        let is_enough = 2 * pairs.len() >= rows.len().min(self.window_size(pairs[0].launch));
        let disagreeing_count = disagreeing.clone().count();
        JoinRow {
            is_joined: is_enough && pairs.len() as f64 >= LEAST_PAIRED_SHARE * seen_count as f64,
            agreeing_launches: (seen_count - disagreeing_count) as u64,
            disagreeing_launches: disagreeing_count as u64,
            first_disagreeing: disagreeing
                .map(|it| LaunchId::at(recording, it.id, it.span.start))
                .next(),
            unrecorded_rows: rows_in_recording.saturating_sub(seen_count) as u64,
            overhead_ns: median(&mut overheads_ns),
            ..unjoined(recording, file)
        }
    }

    /// The launches in the window of one.
    fn window_size(&self, launch: usize) -> usize {
        let next = self.openers.partition_point(|&opener| opener <= launch);
        self.openers.get(next).unwrap_or(&self.launches.len()) - self.openers[next - 1]
    }
}

fn hull(spans: impl Iterator<Item = Span>) -> Span {
    spans.reduce(Span::union).unwrap_or_default()
}

fn overlap(one: Span, other: Span) -> bool {
    one.start < other.end && other.start < one.end
}
