//! When and where recording was interrupted.

use std::collections::BTreeMap;

use skprof_formats::data::{
    Chip, CoreId, CoreKind, DeviceTime, FileError, Gap, Recording, RecordingKind, Span, Window,
};

use super::full_slots::inferred_gaps;

/// The time of a gap. One with no end lasts until the next window, and the first window holds all
/// that comes before it too.
pub fn blind_span(gap: &Gap, windows: &[Window]) -> Span {
    let later_windows = windows.get(1..).unwrap_or_default();
    let end = gap.to.unwrap_or_else(|| next_window_after(later_windows, gap.from));
    Span { start: gap.from, end: end.max(gap.from) }
}

/// The start of the first window that begins after an instant.
pub fn next_window_after(windows: &[Window], time: DeviceTime) -> DeviceTime {
    let next = windows.partition_point(|window| window.from <= time);
    windows.get(next).map_or(DeviceTime::MAX, |window| window.from)
}

/// Stretches of time by their start, joined where they overlap.
#[derive(Clone, Default)]
struct Stretches(BTreeMap<DeviceTime, DeviceTime>);

impl Stretches {
    fn insert(&mut self, mut from: DeviceTime, mut to: DeviceTime) {
        while let Some((start, end)) = self.last_in(from, to) {
            self.0.remove(&start);
            from = from.min(start);
            to = to.max(end);
        }
        self.0.insert(from, to);
    }

    /// The last stretch that starts before `to` and ends after `from`.
    fn last_in(&self, from: DeviceTime, to: DeviceTime) -> Option<(DeviceTime, DeviceTime)> {
        let (&start, &end) = self.0.range(..to).next_back()?;
        (end > from).then_some((start, end))
    }
}

/// A recording's gaps and windows, ready to be asked about a stretch of time.
#[derive(Clone)]
pub struct Coverage<'a> {
    windows: &'a [Window],
    chip: Option<Chip>,
    /// The gaps of single cores, and under `None` those of all cores.
    gaps: BTreeMap<Option<CoreId>, Stretches>,
    anywhere: Stretches,
    states_all_loss: bool,
    /// The end of the recording's last record.
    end: DeviceTime,
}

impl<'a> Coverage<'a> {
    pub fn of(recording: &'a Recording) -> Result<Self, FileError> {
        let mut coverage = Self {
            windows: &recording.windows,
            chip: recording.device.chip(),
            gaps: BTreeMap::new(),
            anywhere: Stretches::default(),
            states_all_loss: recording.kind != RecordingKind::Trace,
            end: recording.span.map_or(DeviceTime::MAX, |span| span.end),
        };
        for gap in recording.gaps.iter().chain(&inferred_gaps(recording)?) {
            coverage.add(gap);
        }
        Ok(coverage)
    }

    pub fn add(&mut self, gap: &Gap) {
        let Span { start, end } = blind_span(gap, self.windows);
        self.gaps.entry(gap.core).or_default().insert(start, end);
        self.anywhere.insert(start, end);
    }

    /// Whether no record can be missing outside its gaps.
    pub fn states_all_loss(&self) -> bool {
        self.states_all_loss
    }

    pub fn has_windows(&self) -> bool {
        !self.windows.is_empty()
    }

    /// Whether the recording goes on after a stretch for less time than that took.
    pub fn ends_soon_after(&self, from: DeviceTime, to: DeviceTime) -> bool {
        self.end.since(to) <= to.since(from)
    }

    /// The index of the window that holds an instant.
    pub fn window(&self, time: DeviceTime) -> u32 {
        let after = self.windows.partition_point(|it| it.from <= time);
        self.windows.get(after.saturating_sub(1)).map_or(1, |it| it.index)
    }

    /// Whether any core may have lost a record that ended in a stretch.
    pub fn any_gap(&self, from: DeviceTime, to: DeviceTime) -> bool {
        self.anywhere.last_in(from, to).is_some()
    }

    /// The start of the last gap of a core (or of all cores) in a stretch.
    pub fn gap(
        &self,
        core: Option<CoreId>,
        from: DeviceTime,
        to: DeviceTime,
    ) -> Option<DeviceTime> {
        Some(self.gaps.get(&core)?.last_in(from, to)?.0)
    }

    /// The cores of a kind that have a gap in a stretch.
    pub fn blind_cores(&self, kind: CoreKind, from: DeviceTime, to: DeviceTime) -> usize {
        let is_kind =
            |core: CoreId| self.chip.and_then(|chip| chip.core_kind(core.0)) == Some(kind);
        let cores = self.gaps.iter().filter(|(core, _)| core.is_some_and(is_kind));
        cores.filter(|(_, gaps)| gaps.last_in(from, to).is_some()).count()
    }
}
