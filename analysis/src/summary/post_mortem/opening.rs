//! What a summary opens with: which parts of the post-mortem are told, and in which order.

use serde::Serialize;
use skprof_formats::units::counted;

use super::words;
use crate::{LaunchFate, LossCause, Rank, SnapshotReason, Summary, Unfinished};

/// Why a snapshot was saved, or where recordings end in mid-launch, in words.
///
/// It has a few sentences however many ranks there are. All are plain text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Opening {
    /// What happened.
    pub title: String,
    /// A device is known to have hung or failed.
    pub is_failure: bool,
    /// The application's own reason, as it gave it.
    pub quotation: Option<String>,
    /// What is known of it, the most telling first.
    pub sentences: Vec<String>,
    /// Which snapshot it is, and which others there are.
    pub remark: Option<String>,
}

impl Summary {
    /// What to say before all else; `None` for ordinary recordings that end between launches.
    pub fn opening(&self) -> Option<Opening> {
        let is_told = |it: &&Unfinished| it.fate != LaunchFate::CutOff;
        let unfinished: Vec<_> = self.unfinished.iter().filter(is_told).collect();
        let reason = self.snapshot.as_ref().map(|snapshot| &snapshot.reason);
        let has_failed = match reason {
            Some(&SnapshotReason::Hang { resumed, .. }) => !resumed,
            Some(SnapshotReason::Exception { .. }) => true,
            _ => false,
        };
        let is_silent =
            unfinished.iter().any(|it| it.fate == LaunchFate::Hang) || !self.stops.is_empty();
        let is_failure = has_failed || is_silent;
        let is_usual = !unfinished.is_empty() && unfinished.iter().all(|it| it.is_at_closed_window);
        let title = match &self.snapshot {
            Some(snapshot) => words::reason(snapshot),
            None if unfinished.is_empty() && self.missed_collective.is_none() => return None,
            None if is_usual => words::CLOSED_WINDOW.into(),
            None => words::plain_ending(self.ranks.len(), !unfinished.is_empty()),
        };

        let mut sentences = Vec::from_iter(self.snapshot.as_ref().and_then(words::details));
        if is_silent && !has_failed {
            sentences.push(words::SILENCE.into());
        }
        sentences.extend(self.missed_collective.as_ref().map(|it| words::missed(it, is_failure)));
        let cut = self.losses.iter().filter(|it| it.cause == LossCause::Cut);
        let cut: Vec<Rank> = cut.map(|it| it.rank).collect();
        if !cut.is_empty() && (is_failure || !unfinished.is_empty()) {
            sentences.push(words::cut_files(&cut));
        }
        let launch = unfinished.first().filter(|it| !self.is_led_by_a_stop(it));
        let told_rank = match (launch, self.stops.first()) {
            (Some(launch), _) => {
                let most = if is_usual { 1 } else { usize::MAX };
                sentences.extend(words::launch(launch).into_iter().take(most));
                Some(launch.rank)
            }
            (None, Some(stop)) => {
                sentences.push(words::stop(stop));
                Some(stop.rank)
            }
            (None, None) => None,
        };
        let is_other = |it: &&&Unfinished| match launch {
            Some(told) => (it.rank, it.launch) != (told.rank, told.launch),
            None => Some(it.rank) != told_rank,
        };
        let others: Vec<Rank> = unfinished.iter().filter(is_other).map(|it| it.rank).collect();
        if !others.is_empty() && !is_usual {
            let launches = counted(others.len() as u64, "other launch");
            sentences
                .push(format!("{launches}, on {}, did not report an end.", words::ranks(&others)));
        }
        Some(Opening {
            title,
            is_failure,
            quotation: match reason {
                Some(SnapshotReason::Application { text }) => Some(text.clone()),
                _ => None,
            },
            sentences,
            remark: self.snapshot.as_ref().map(words::choice),
        })
    }

    /// Whether a rank that is in no node says more than the first unfinished launch.
    fn is_led_by_a_stop(&self, launch: &Unfinished) -> bool {
        let Some(stop) = self.stops.first() else { return false };
        let is_behind = |rank: Rank| {
            let missed = self.missed_collective.as_ref();
            missed.map(|it| (it.absent_ranks.contains(&rank), it.doubtful_ranks.contains(&rank)))
        };
        let has_failed = |rank: Rank| {
            self.snapshot.as_ref().is_some_and(|it| {
                it.rank == Some(rank) && matches!(it.reason, SnapshotReason::Exception { .. })
            })
        };
        launch.fate != LaunchFate::Exception
            && (launch.node.is_none()
                || launch.is_in_cut_file
                || has_failed(stop.rank)
                || is_behind(stop.rank) > is_behind(launch.rank))
    }
}
