//! Why a snapshot was saved, and where recordings end that stop in mid-launch.
//!
//! ```text
//! the one pass --> trail --> tail: the records of a few launches --> plan, order, blocks --> launch
//!                              '--> outlook: what should follow --> ranks: who is waited for
//! ```
//!
//! The pass leaves only times, which an index has as well. So no record is read but those of the
//! last launches and of a few complete ones like them.

mod blocks;
mod event;
mod launch;
mod opening;
mod order;
mod outlook;
mod plan;
mod ranks;
mod tail;
mod trail;
mod words;

use skprof_formats::data::{FileError, Rank, RecordingHeader, Snapshot};

use self::event::{Event, Origin, StepFit};
pub use self::opening::Opening;
use self::outlook::Outlook;
use self::ranks::Standing;
use self::tail::Tail;
pub use self::trail::Trail;
use crate::explain::{Bridges, Labels};
use crate::input::Contents;
use crate::measure::Profile;
use crate::measure::launch_id::rank;
use crate::steps::Step;
use crate::{LaunchFate, RankStop, SlowStep, SnapshotReason, Summary, Unfinished};

/// A busy device's last record is no older than this when its window has closed.
const CLOSING_NS: u64 = 100_000_000;

/// Finds the step that saved a snapshot, as the steps stream by.
#[derive(Default)]
pub struct SlowStepFinder {
    /// With its number.
    best: Option<(StepFit, u32)>,
}

impl SlowStepFinder {
    pub fn offer(&mut self, contents: &Contents, step: &Step) {
        let fit = Event::of(contents).and_then(|event| event.fit(step));
        self.best = self.best.max(fit.map(|fit| (fit, step.number)));
    }
}

/// How one recording ends.
#[derive(Default)]
pub struct Ending {
    rank: Rank,
    snapshot: Option<Snapshot>,
    origin: Option<Origin>,
    is_fate_unknown: bool,
    unfinished: Vec<Unfinished>,
    stop: Option<RankStop>,
    outlook: Option<Outlook>,
    /// Its device, or another of its snapshot, is known to have stopped.
    has_stopped: bool,
    /// The partial launches that its end explains.
    pub open_launches: u64,
    /// None of them can be open for a full slot.
    pub rules_out_full_slots: bool,
}

impl Ending {
    pub fn of(
        contents: &Contents,
        labels: &Labels,
        profile: &Profile,
        trail: &Trail,
        slow_step: SlowStepFinder,
        has_peers: bool,
    ) -> Result<Self, FileError> {
        let Some(recording) = contents.recording() else { return Ok(Self::default()) };
        let rank = rank(recording);
        let event = Event::of(recording);
        let fate = event.map_or(LaunchFate::Unknown, Event::fate);
        let is_failure = event.is_some_and(Event::is_failure);
        let tail = Tail { recording, labels, trail, profile };
        let mut open = tail.open_launches(fate)?;
        let open_launches = open.len() as u64;
        let rules_out_full_slots = open.iter().all(|it| it.rules_out_full_slots);

        // A launch with all its nodes, which another follows, has only left its end in a cache.
        open.retain(|it| it.row.node.is_some() || it.is_last);
        let unfinished = open.iter().map(|it| it.row.clone()).collect();
        open.retain(|it| it.row.node.is_some());
        let is_in_no_node = open.is_empty() && fate != LaunchFate::CutOff;
        // An idle server is silent too, but only between steps. Only a graph is sure where that is.
        let has_graph = trail.last().is_some_and(|last| labels.graph(last.graph).is_some());
        let is_notable = |it: &RankStop| {
            is_failure || fate == LaunchFate::Hang && has_graph && it.ends_step == Some(false)
        };
        let stop = if is_in_no_node && event.is_some() { tail.stop() } else { None };
        let stop = stop.filter(|it| is_notable(it) && !tail.ends_in_loss());
        let can_be_compared = has_peers && fate != LaunchFate::CutOff && !tail.ends_in_loss();
        let slow_step = slow_step.best.map(|(_, step)| step);
        Ok(Self {
            rank,
            snapshot: recording.snapshot.clone(),
            origin: event.filter(|it| it.is_own()).map(|_| Origin { rank, fate, slow_step }),
            is_fate_unknown: fate == LaunchFate::Unknown,
            unfinished,
            has_stopped: is_failure
                || fate == LaunchFate::Hang && (stop.is_some() || !open.is_empty()),
            stop,
            outlook: if can_be_compared { tail.outlook(&open)? } else { None },
            open_launches,
            rules_out_full_slots,
        })
    }

    /// Notes that the recording's last window was closed on request.
    pub fn note_closed_window(&mut self, header: &RecordingHeader) {
        let last_end = header.span.unwrap_or_default().end;
        // The recorder takes an anchor as it closes a window.
        let closed = header.anchors.last().map(|it| it.device).filter(|&time| time >= last_end);
        let was_busy = closed.is_some_and(|closed| closed.since(last_end) <= CLOSING_NS);
        for launch in &mut self.unfinished {
            launch.is_at_closed_window = was_busy && self.snapshot.is_none();
        }
    }

    fn note_going_on(&mut self) {
        self.stop = None;
        self.outlook = None;
        for launch in &mut self.unfinished {
            launch.fate = LaunchFate::CutOff;
        }
    }

    /// Forgets launches that lack records because slots seem to have filled.
    pub fn put_down_to_full_slots(&mut self) {
        self.unfinished.clear();
        self.outlook = None;
    }
}

/// Completes a summary with the `endings` of its ranks. `slow_steps` are all that were explained.
pub fn conclude(
    mut endings: Vec<Ending>,
    bridges: &Bridges,
    slow_steps: &[SlowStep],
    summary: &mut Summary,
) {
    let origin = endings.iter().find_map(|it| it.origin);
    if origin.is_some_and(|origin| origin.fate == LaunchFate::CutOff) {
        // The job went on, so a rank with no clock to show it did as well.
        for ending in endings.iter_mut().filter(|it| it.is_fate_unknown) {
            ending.note_going_on();
        }
        // One whose records end with a step is idle.
        for ending in &mut endings {
            ending.stop.take_if(|stop| stop.ends_step != Some(false));
        }
    }
    let mut snapshots = endings.iter().filter_map(|it| it.snapshot.as_ref());
    let first = snapshots.next();
    let is_one_moment = snapshots.all(|other| first.is_some_and(|first| first.id == other.id));
    if is_one_moment {
        summary.snapshot = first.map(|snapshot| event::row(snapshot, origin, slow_steps));
        let standings = endings.iter().enumerate().filter_map(|(at, ending)| {
            let bridge = bridges.ranks.get(at).and_then(Option::as_ref);
            Some(Standing { rank: ending.rank, outlook: ending.outlook.as_ref()?, bridge })
        });
        let standings: Vec<_> = standings.collect();
        let has_stopped = endings.iter().any(|it| it.has_stopped);
        summary.missed_collective =
            ranks::missed_collective(&standings, bridges, endings.len(), has_stopped);
    }
    for ending in endings {
        summary.unfinished.extend(ending.unfinished);
        summary.stops.extend(ending.stop);
    }
    put_the_cause_first(summary);
}

/// Most ranks only wait, and the first to notice a hang may well be one of them.
fn put_the_cause_first(summary: &mut Summary) {
    let Summary { unfinished, stops, snapshot, missed_collective, .. } = summary;
    let origin = snapshot.as_ref().and_then(|it| it.rank);
    let (failed_rank, failed_superkernel) = match snapshot.as_ref().map(|it| &it.reason) {
        Some(&SnapshotReason::Exception { superkernel, .. }) => (origin, superkernel),
        _ => (None, None),
    };
    let innocence = |rank: Rank| {
        let (is_absent, is_doubtful) = missed_collective.as_ref().map_or((false, false), |it| {
            (it.absent_ranks.contains(&rank), it.doubtful_ranks.contains(&rank))
        });
        (Some(rank) != failed_rank, !is_absent, !is_doubtful)
    };
    unfinished.sort_by_key(|it| {
        let has_failed = Some(it.rank) == failed_rank && Some(it.superkernel) == failed_superkernel;
        let is_minor = (it.fate == LaunchFate::CutOff, it.node.is_none());
        (it.is_in_cut_file, !has_failed, is_minor, innocence(it.rank), Some(it.rank) != origin)
    });
    stops.sort_by_key(|it| (innocence(it.rank), Some(it.rank) != origin));
}
