//! One step on all the ranks that meet in its collectives, and the path through it.

use std::sync::Arc;

use skprof_formats::data::SuperkernelKey;

use super::activity::{Activity, ActivityId, StepGraph};
use crate::explain::{Labels, LoggedStep};

/// One rank's part in a step.
pub struct RankStep {
    pub labels: Arc<Labels>,
    pub logged: Arc<LoggedStep>,
    pub graph: StepGraph,
    /// Its collectives, in the graph's order.
    pub meetings: Vec<ActivityId>,
}

impl RankStep {
    pub fn new(labels: Arc<Labels>, logged: Arc<LoggedStep>, graph: StepGraph) -> Self {
        let meetings = graph.order.iter().copied();
        let meetings = meetings.filter(|&id| graph.activities[id].is_collective).collect();
        Self { labels, logged, graph, meetings }
    }

    pub fn key(&self, activity: &Activity) -> SuperkernelKey {
        self.logged.log.pieces[activity.piece].key
    }

    /// The operator of a node, or the family of a whole launch.
    pub fn operator(&self, activity: &Activity) -> String {
        let key = self.key(activity);
        match activity.node() {
            Some(node) => self.labels.operator(key, node),
            None => self.labels.launch(key).name,
        }
    }

    pub fn meeting(&self, number: usize) -> &Activity {
        &self.graph.activities[self.meetings[number]]
    }

    /// Whether both run the same collectives in the same order. There is one at least.
    pub fn meets(&self, other: &Self) -> bool {
        let is_same = |it| self.operator(self.meeting(it)) == other.operator(other.meeting(it));
        let count = self.meetings.len();
        count > 0 && count == other.meetings.len() && (0..count).all(is_same)
    }
}

/// The path ends on the first rank. All meet each other.
pub struct JointStep(pub Vec<RankStep>);

/// A stretch of the path.
#[derive(Clone, Copy)]
pub struct Leg {
    /// The position of its rank.
    pub rank: usize,
    pub activity: ActivityId,
    pub kind: LegKind,
    pub ns: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LegKind {
    /// The activity runs.
    Work,
    /// It has not started, though this, the last of its needs, has ended.
    DelayAfter(ActivityId),
    /// It has not started, and needs nothing that is known, though the step has begun.
    Unexplained,
    /// The step has not begun.
    BetweenSteps,
}

impl JointStep {
    /// The first rank's period or, without one, its step time.
    pub fn length_ns(&self) -> u64 {
        let step = &self.0[0].logged.step;
        step.period_ns.unwrap_or(step.span.duration_ns())
    }

    /// The position of the rank that came last to a collective, and so spent least time there.
    fn latest_at(&self, meeting: usize) -> usize {
        (0..self.0.len()).min_by_key(|&rank| self.time_spent_ns(rank, meeting)).unwrap_or(0)
    }

    /// The time that a collective takes without any wait for another rank.
    pub fn work_ns(&self, meeting: usize) -> u64 {
        self.time_spent_ns(self.latest_at(meeting), meeting)
    }

    fn time_spent_ns(&self, rank: usize, meeting: usize) -> u64 {
        self.0[rank].meeting(meeting).span.duration_ns()
    }

    /// The path in order of time. Its legs add up to [`Self::length_ns`].
    pub fn path(&self) -> Vec<Leg> {
        let mut legs = Vec::new();
        let mut left_ns = self.length_ns();
        let mut rank = 0;
        let mut meetings_left = self.0[0].meetings.len();
        let mut next = self.0[0].graph.last();
        while let Some(mut activity) = next {
            if self.0[rank].graph.activities[activity].is_collective {
                let earlier = &self.0[rank].meetings[..meetings_left];
                if let Some(meeting) = earlier.iter().rposition(|&it| it == activity) {
                    meetings_left = meeting;
                    rank = self.latest_at(meeting);
                    activity = self.0[rank].meetings[meeting];
                }
            }
            let mut take = |kind, ns: u64| {
                let ns = ns.min(left_ns);
                left_ns -= ns;
                legs.push(Leg { rank, activity, kind, ns });
            };
            let graph = &self.0[rank].graph;
            let span = graph.activities[activity].span;
            take(LegKind::Work, span.duration_ns());
            next = graph.binding_need(activity);
            match next {
                Some(need) => {
                    take(LegKind::DelayAfter(need), span.start - graph.activities[need].span.end);
                }
                None => {
                    let step_start = self.0[rank].logged.step.span.start;
                    take(LegKind::Unexplained, span.start.since(step_start));
                    take(LegKind::BetweenSteps, u64::MAX);
                }
            }
        }
        legs.reverse();
        legs
    }
}
