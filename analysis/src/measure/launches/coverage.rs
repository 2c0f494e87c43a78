//! When and where recording was interrupted.

use std::collections::BTreeMap;

use skprof_formats::data::{Chip, CoreKind, Gap, Recording, Window};

/// Stretches of time by their start, joined where they overlap.
#[derive(Clone, Default)]
struct Stretches(BTreeMap<u64, u64>);

impl Stretches {
    fn insert(&mut self, mut from_ns: u64, mut to_ns: u64) {
        while let Some((start_ns, end_ns)) = self.last_in(from_ns, to_ns) {
            self.0.remove(&start_ns);
            (from_ns, to_ns) = (from_ns.min(start_ns), to_ns.max(end_ns));
        }
        self.0.insert(from_ns, to_ns);
    }

    /// The last stretch that starts before `to_ns` and ends after `from_ns`.
    fn last_in(&self, from_ns: u64, to_ns: u64) -> Option<(u64, u64)> {
        let (&start_ns, &end_ns) = self.0.range(..to_ns).next_back()?;
        (end_ns > from_ns).then_some((start_ns, end_ns))
    }
}

/// A recording's gaps and windows, ready to be asked about a stretch of time.
#[derive(Clone)]
pub struct Coverage<'a> {
    windows: &'a [Window],
    chip: Option<Chip>,
    /// The gaps of single cores, and under `None` those of all cores.
    gaps: BTreeMap<Option<u16>, Stretches>,
    anywhere: Stretches,
}

impl<'a> Coverage<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let (windows, chip) = (&recording.windows, recording.device.chip());
        let mut coverage =
            Self { windows, chip, gaps: BTreeMap::new(), anywhere: Stretches::default() };
        recording.gaps.iter().for_each(|gap| coverage.add(gap));
        coverage
    }

    pub fn add(&mut self, gap: &Gap) {
        let window_end = || {
            let next = self.windows.partition_point(|it| it.from_ns <= gap.from_ns).max(1);
            self.windows.get(next).map_or(u64::MAX, |it| it.from_ns)
        };
        let to_ns = gap.to_ns.unwrap_or_else(window_end).max(gap.from_ns);
        self.gaps.entry(gap.core).or_default().insert(gap.from_ns, to_ns);
        self.anywhere.insert(gap.from_ns, to_ns);
    }

    pub fn has_windows(&self) -> bool {
        !self.windows.is_empty()
    }

    /// The index of the window that holds an instant.
    pub fn window(&self, time_ns: u64) -> u32 {
        let after = self.windows.partition_point(|it| it.from_ns <= time_ns);
        self.windows.get(after.saturating_sub(1)).map_or(1, |it| it.index)
    }

    /// Whether any core may have lost a record that ended in a stretch.
    pub fn any_gap(&self, from_ns: u64, to_ns: u64) -> bool {
        self.anywhere.last_in(from_ns, to_ns).is_some()
    }

    /// The start of the last gap of a core (or of all cores) in a stretch.
    pub fn gap(&self, core: Option<u16>, from_ns: u64, to_ns: u64) -> Option<u64> {
        Some(self.gaps.get(&core)?.last_in(from_ns, to_ns)?.0)
    }

    /// The cores of a kind that have a gap in a stretch.
    pub fn blind_cores(&self, kind: CoreKind, from_ns: u64, to_ns: u64) -> usize {
        let is_kind = |core: u16| self.chip.and_then(|chip| chip.core_kind(core)) == Some(kind);
        let cores = self.gaps.iter().filter(|(core, _)| core.is_some_and(is_kind));
        cores.filter(|(_, gaps)| gaps.last_in(from_ns, to_ns).is_some()).count()
    }
}
