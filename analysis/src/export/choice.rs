//! The launches that an export is about, and the time around them on every rank.

use std::cmp::Reverse;

use skprof_formats::data::{FileError, Span};

use super::cut::find_launch;
use super::source::Source;
use crate::clock::{Placement, Timeline};
use crate::measure::Profile;
use crate::{Error, ErrorKind, ExportOptions, LaunchChoice, LaunchId};

/// A launch that may be chosen.
pub struct Candidate {
    id: LaunchId,
    span: Span,
    /// Its time less its superkernel's median, if the slowest are wanted.
    excess_ns: Option<i64>,
}

/// The launches of one recording that may be chosen.
pub fn candidates(
    options: &ExportOptions,
    recording: &impl Source,
) -> Result<Vec<Candidate>, FileError> {
    let mut candidates = Vec::new();
    match &options.launches {
        LaunchChoice::All => {}
        LaunchChoice::Named(ids) => {
            for &id in ids {
                if let Some(span) = find_launch(recording, id)? {
                    candidates.push(Candidate { id, span, excess_ns: None });
                }
            }
        }
        LaunchChoice::Slowest(count) => {
            for slow in Profile::of(recording, &options.filter, *count)?.slowest {
                candidates.push(Candidate {
                    id: slow.id,
                    span: Span { start: slow.start, end: slow.end },
                    excess_ns: Some(slow.excess_ns as i64),
                });
            }
        }
    }
    Ok(candidates)
}

/// The chosen launches of all recordings.
pub struct Chosen {
    /// Sorted.
    pub ids: Vec<LaunchId>,
    /// For each recording, the stretches of its counter that are near a chosen launch.
    pub stretches: Vec<Vec<Span>>,
}

/// Chooses among each recording's candidates. `None` if every launch is wanted.
pub fn choose(
    options: &ExportOptions,
    by_recording: Vec<Vec<Candidate>>,
    timeline: &Timeline,
) -> Result<Option<Chosen>, Error> {
    let mut all = Vec::new();
    for (home, candidates) in by_recording.into_iter().enumerate() {
        all.extend(candidates.into_iter().map(|candidate| (home, candidate)));
    }
    match &options.launches {
        LaunchChoice::All => return Ok(None),
        LaunchChoice::Named(ids) => {
            let is_found = |id: LaunchId| all.iter().any(|(_, it)| it.id == id);
            if let Some(id) = ids.iter().find(|&&id| !is_found(id)) {
                let remedy = "copy an id from `skprof summary` of the same inputs, \
                    and do not filter its rank out";
                let cause = format!("there is no launch {id}");
                return Err(Error::new(ErrorKind::Options, cause).with_remedy(remedy));
            }
        }
        LaunchChoice::Slowest(count) => {
            all.sort_by_key(|(_, it)| (Reverse(it.excess_ns), it.id));
            all.truncate(*count);
        }
    }
    let mut ids: Vec<_> = all.iter().map(|(_, it)| it.id).collect();
    ids.sort_unstable();
    Ok(Some(Chosen { ids, stretches: stretches(timeline, &all, options.context_ns) }))
}

/// Each launch comes with the index of its recording.
fn stretches(
    timeline: &Timeline,
    launches: &[(usize, Candidate)],
    context_ns: u64,
) -> Vec<Vec<Span>> {
    let mut all = vec![Vec::new(); timeline.clocks.len()];
    for (home, launch) in launches {
        let start = launch.span.start.saturating_sub(context_ns);
        let end = launch.span.end.saturating_add(context_ns);
        all[*home].push(Span { start, end });
        let home_clock = &timeline.clocks[*home];
        if context_ns == 0 || home_clock.placement() != Placement::Wall {
            continue;
        }
        for (index, other) in timeline.clocks.iter().enumerate() {
            if index != *home && other.placement() == Placement::Wall {
                let there = |time| other.device_time(home_clock.place(time));
                all[index].push(Span { start: there(start), end: there(end) });
            }
        }
    }
    all
}
