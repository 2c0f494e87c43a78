//! Tells apart the runs whose folders lie in one place, as they do after a server was profiled twice.
//!
//! No file names its run. But a run has each rank once, so going back in time, a rank that comes
//! again is of an earlier run. The runs part at the longest pause since that rank came last:
//!
//! ```text
//! rank     0 1 2 3             1 0        newest
//!            ^ 1 again       ^ the longest pause in between
//! ```

use std::cmp::Reverse;
use std::path::Path;

use skprof_formats::data::{Rank, Span};

use super::ProfileFolder;
use crate::input::candidate::Candidate;
use crate::input::discover::Finds;
use crate::input::kernels::WALL_CLOCK_NS;
use crate::input::rank;
use crate::input::unread::Unread;
use crate::{Warning, WarningKind};

/// The ranks of a run start their profilers within this time of each other.
const SAME_START_MS: u64 = 10_000;
/// And their tasks run within this time of each other, even by the clocks of different hosts.
const SAME_RUN_NS: u64 = 600 * 1_000_000_000;

/// A device's data, read or not.
struct Member<'a> {
    /// Its place among the files, which the unread follow.
    index: usize,
    path: &'a Path,
    profile: Option<&'a ProfileFolder>,
    rank: Option<Rank>,
    device: Option<i32>,
    /// When its tasks ran, on the wall clock.
    span: Option<Span>,
}

/// Keeps the newest run, and returns how many others there are.
pub fn keep_newest(finds: &mut Finds) -> usize {
    let files = finds.files.iter().map(Member::of_file);
    let unread = finds.unread.iter().map(Member::of_unread);
    let members = files.chain(unread).enumerate();
    let members = members.filter_map(|(index, member)| Some(Member { index, ..member? }));
    let timed = newest_first(members.collect());

    let earlier = &timed[first_run(&timed)..];
    let Some((_, example)) = earlier.first() else { return 0 };
    let mut runs = 0;
    let mut rest = earlier;
    while !rest.is_empty() {
        rest = &rest[first_run(rest)..];
        runs += 1;
    }
    let message = format!(
        "it is of an earlier run. There are {} runs here, and only the newest was read; \
         to read another, give its files or folders alone",
        runs + 1
    );
    let warning = Warning::about(WarningKind::Input, example.path, message);

    let mut is_earlier = vec![false; finds.files.len() + finds.unread.len()];
    for (_, member) in earlier {
        is_earlier[member.index] = true;
    }
    let mut is_earlier = is_earlier.into_iter();
    finds.files.retain(|_| is_earlier.next() == Some(false));
    finds.unread.retain(|_| is_earlier.next() == Some(false));
    finds.warnings.push(warning);
    runs
}

/// The members that can be placed in time, each with its time in milliseconds.
fn newest_first(members: Vec<Member<'_>>) -> Vec<(u64, Member<'_>)> {
    let by_tasks = |member: &Member<'_>| Some(member.span?.start.ns() / 1_000_000);
    let timed_by =
        |time: &dyn Fn(&Member<'_>) -> Option<u64>| members.iter().filter_map(time).count();
    let uses_names = timed_by(&|member| member.started_ms()) > timed_by(&by_tasks);
    let time =
        |member: &Member<'_>| if uses_names { member.started_ms() } else { by_tasks(member) };
    let mut timed: Vec<_> = members.into_iter().filter_map(|it| Some((time(&it)?, it))).collect();
    timed.sort_by_key(|(time_ms, member)| Reverse((*time_ms, member.started_ms())));
    timed
}

/// How many of the members, the newest first, are of the first one's run.
fn first_run(timed: &[(u64, Member<'_>)]) -> usize {
    for (again, (_, member)) in timed.iter().enumerate() {
        if let Some(last) = timed[..again].iter().rposition(|(_, it)| member.is_other_run_of(it)) {
            let pause_ms = |&at: &usize| timed[at - 1].0 - timed[at].0;
            return (last + 1..=again).max_by_key(pause_ms).unwrap_or(again);
        }
    }
    timed.len()
}

impl<'a> Member<'a> {
    /// `None` for a file that the user named, and that is in no folder of the profiler.
    fn of_file(file: &'a Candidate) -> Option<Self> {
        let profile = file.profile.as_ref();
        (profile.is_some() || !file.is_named).then(|| Self {
            index: 0,
            path: profile.map_or(&file.place.path, |profile| &profile.path),
            profile,
            rank: rank::stated(file),
            device: file.device,
            span: file.table.as_ref().map(|table| table.span),
        })
    }

    fn of_unread(unread: &'a Unread) -> Option<Self> {
        let profile = unread.profile.as_ref()?;
        Some(Self {
            index: 0,
            path: &profile.path,
            profile: Some(profile),
            rank: unread.stated,
            device: unread.device,
            span: None,
        })
    }

    fn started_ms(&self) -> Option<u64> {
        self.profile?.started_ms()
    }

    fn is_long_apart_from(&self, other: &Self) -> bool {
        let on_wall_clock = |it: &Self| it.span.filter(|span| span.start.ns() >= WALL_CLOCK_NS);
        let spans = on_wall_clock(self).zip(on_wall_clock(other));
        spans.is_some_and(|(a, b)| a.start.since(b.end).max(b.start.since(a.end)) > SAME_RUN_NS)
    }

    /// Whether both are of the same rank at different times. At the same time, two with one rank
    /// are of two groups of processes, as with data parallelism. One without a rank could be any.
    fn is_other_run_of(&self, other: &Self) -> bool {
        // Folders that were made together outrank the clocks of their devices.
        let starts_ms = self.started_ms().zip(other.started_ms());
        let began_together =
            starts_ms.is_some_and(|(own, others)| own.abs_diff(others) <= SAME_START_MS);
        if self.rank.and(other.rank).is_none() && !began_together && self.is_long_apart_from(other)
        {
            return true;
        }
        if self.rank != other.rank || self.path == other.path {
            return false;
        }
        let profiles = self.profile.zip(other.profile);
        if self.rank.is_none() {
            // Without ranks, only the same device in the same place is the same.
            let are_siblings = profiles.is_some() && self.path.parent() == other.path.parent();
            let devices = self.device.zip(other.device);
            let are_two_processes =
                began_together && profiles.is_some_and(|(own, others)| !own.has_process_of(others));
            if !are_siblings
                || are_two_processes
                || devices.is_some_and(|(own, others)| own != others)
            {
                return false;
            }
        }
        if profiles.is_some_and(|(own, others)| own.has_process_of(others)) {
            return true;
        }
        match (self.span.zip(other.span), starts_ms) {
            (Some((own, others)), _) => own.end < others.start || others.end < own.start,
            (None, Some((own, others))) => own.abs_diff(others) > SAME_START_MS,
            (None, None) => false,
        }
    }
}
