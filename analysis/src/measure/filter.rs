//! Which recordings and launches a question is about.

use std::ops::RangeInclusive;

use skprof_formats::data::{ALL_TIME, DeviceTime, Rank, RecordingHeader, ScopeId, SuperkernelKey};

use super::launch_id::zero;
use super::{Family, Launch};
use crate::growing::at_index;
use crate::{Error, ErrorKind};

/// Conditions that must all hold. An empty list allows everything; any item of a list will do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Devices, by user id.
    pub devices: Vec<RangeInclusive<u32>>,
    /// Ranks.
    pub ranks: Vec<RangeInclusive<Rank>>,
    /// Model ids; `48` also means `48_1`.
    pub models: Vec<String>,
    /// Superkernels, by scope id.
    pub superkernels: Vec<RangeInclusive<ScopeId>>,
    /// Families, by id or whole name.
    pub families: Vec<String>,
    /// Parts of the name of a superkernel, its family or one of its nodes, in any case.
    pub names: Vec<String>,
    /// Steps of each model: by the profiler's `Step Id` if there is one, and otherwise from 1.
    /// Set-up work is in none.
    pub steps: Vec<RangeInclusive<u32>>,
    /// Windows.
    pub windows: Vec<RangeInclusive<u32>>,
    /// When a launch starts, counted from the start of its recording.
    pub time_ns: Option<RangeInclusive<u64>>,
}

fn allows<T: PartialOrd>(ranges: &[RangeInclusive<T>], value: Option<T>) -> bool {
    ranges.is_empty() || value.is_some_and(|value| ranges.iter().any(|it| it.contains(&value)))
}

impl Filter {
    /// Refuses a range that ends before it starts, which would silently match nothing.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let mut numbers = [&self.devices, &self.steps, &self.windows].into_iter().flatten();
        let has_backward_range = numbers.any(RangeInclusive::is_empty)
            || self.ranks.iter().any(RangeInclusive::is_empty)
            || self.superkernels.iter().any(RangeInclusive::is_empty)
            || self.time_ns.as_ref().is_some_and(RangeInclusive::is_empty);
        if has_backward_range {
            let error =
                Error::new(ErrorKind::Options, "a range of the filter ends before it starts");
            return Err(error.with_remedy("give its lower end first"));
        }
        Ok(())
    }

    /// Whether the recording of this rank and device is wanted, and so worth opening.
    pub(crate) fn keeps_recording(&self, rank: Rank, device: i32) -> bool {
        allows(&self.devices, device.try_into().ok()) && allows(&self.ranks, Some(rank))
    }

    /// Whether every launch of a wanted recording is wanted.
    pub(crate) fn keeps_all_launches(&self) -> bool {
        self.keeps_all_superkernels() && self.keeps_all_times()
    }

    /// Whether every superkernel of every model is wanted, at least at some times.
    pub(crate) fn keeps_all_superkernels(&self) -> bool {
        self.models.is_empty() && !self.picks_superkernels()
    }

    /// Whether it may want some of a model's superkernels and not others.
    pub(crate) fn picks_superkernels(&self) -> bool {
        !(self.families.is_empty() && self.names.is_empty() && self.superkernels.is_empty())
    }

    /// Its conditions on when a launch ran.
    pub(crate) fn of_times(&self) -> Self {
        Self {
            steps: self.steps.clone(),
            windows: self.windows.clone(),
            time_ns: self.time_ns.clone(),
            ..Self::default()
        }
    }

    /// Whether every launch of a wanted superkernel is wanted.
    pub(crate) fn keeps_all_times(&self) -> bool {
        self.time_ns.is_none() && self.steps.is_empty() && self.windows.is_empty()
    }

    /// The number of the one step that is wanted, if only one is.
    pub(crate) fn only_step(&self) -> Option<u32> {
        match &self.steps[..] {
            [steps] if steps.start() == steps.end() => Some(*steps.start()),
            _ => None,
        }
    }

    /// The filter as it applies to one scan of one recording.
    pub(crate) fn select<'a>(&'a self, recording: &'a RecordingHeader) -> Selection<'a> {
        let zero = zero(recording);
        let starts = self.time_ns.as_ref().map_or(ALL_TIME, |time| {
            zero.saturating_add(*time.start())..=zero.saturating_add(*time.end())
        });
        Selection { filter: self, recording, starts, verdicts: Vec::new() }
    }

    fn keeps_superkernel(&self, recording: &RecordingHeader, key: SuperkernelKey) -> bool {
        let names = &recording.names;
        let label = names.model_label(key.model);
        let is_model = |wanted: &String| {
            label.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
        };
        let has_name = || {
            let nodes = names.superkernel(key).into_iter().flat_map(|it| &it.nodes);
            let own = [&*names.superkernel_label(key), &Family::of(names, key).name()]
                .map(str::to_lowercase);
            let mut all = own.into_iter().chain(nodes.map(|node| node.name.to_lowercase()));
            all.any(|name| self.names.iter().any(|part| name.contains(&part.to_lowercase())))
        };
        let is_family = || {
            let family = Family::of(names, key);
            [family.id(), family.name()].iter().any(|it| self.families.contains(it))
        };
        allows(&self.superkernels, Some(key.sk_id))
            && (self.families.is_empty() || is_family())
            && (self.models.is_empty() || self.models.iter().any(is_model))
            && (self.names.is_empty() || has_name())
    }
}

/// A [`Filter`] that remembers its verdict on each superkernel of one scan.
#[derive(Clone)]
pub struct Selection<'a> {
    filter: &'a Filter,
    recording: &'a RecordingHeader,
    starts: RangeInclusive<DeviceTime>,
    verdicts: Vec<Option<bool>>,
}

impl Selection<'_> {
    /// Whether a launch is wanted.
    pub fn keeps(&mut self, launch: &Launch<'_>) -> bool {
        self.starts.contains(&launch.start)
            && allows(&self.filter.steps, launch.step)
            && allows(&self.filter.windows, Some(launch.window))
            && self.keeps_superkernel(launch)
    }

    /// Whether a launch's superkernel is wanted, at whatever time.
    pub fn keeps_superkernel(&mut self, launch: &Launch<'_>) -> bool {
        self.keeps_ordinal(launch.ordinal, launch.key())
    }

    /// The same of the superkernel with some ordinal and key.
    #[inline]
    pub fn keeps_ordinal(&mut self, ordinal: usize, key: SuperkernelKey) -> bool {
        *at_index(&mut self.verdicts, ordinal)
            .get_or_insert_with(|| self.filter.keeps_superkernel(self.recording, key))
    }

    /// Whether neither this launch nor any later one is wanted.
    pub fn is_over(&self, launch: &Launch<'_>) -> bool {
        let last_window = self.filter.windows.iter().map(|range| *range.end()).max();
        launch.start > *self.starts.end() || last_window.is_some_and(|it| launch.window > it)
    }
}
