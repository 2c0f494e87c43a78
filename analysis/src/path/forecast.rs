//! When a step would end if some of its activities took another time.
//!
//! Only *shifts* are worked out: how much later each activity would end. So ranks need no common
//! clock. A collective ends when the last rank has come, and each had its wait there to spare:
//!
//! ```text
//! rank    time in it    to spare    arrives later by    so it ends later by
//!  0         34            0             -20                  -20
//!  1         42            8              -5                  -13   <- the new last
//! ```

use super::activity::{Activity, ActivityId};
use super::joint::{JointStep, RankStep};

/// What is added to an activity's times. Neither becomes negative.
#[derive(Clone, Copy, Default)]
pub struct Change {
    /// To the delay before it.
    pub delay_ns: f64,
    pub work_ns: f64,
}

/// One rank's way through its activities.
struct Pass<'a> {
    step: &'a RankStep,
    /// How many of them are done.
    done: usize,
    end_shifts_ns: Vec<f64>,
}

impl JointStep {
    /// How much later the step would end. `change` is told an activity's work, without waiting.
    pub fn shift_ns(&self, mut change: impl FnMut(&RankStep, &Activity, u64) -> Change) -> f64 {
        let pass = |step| Pass { step, done: 0, end_shifts_ns: Vec::new() };
        let mut passes: Vec<_> = self.0.iter().map(pass).collect();
        for pass in &mut passes {
            pass.end_shifts_ns.resize(pass.step.graph.activities.len(), 0.0);
        }
        for meeting in 0..self.0[0].meetings.len() {
            let work_ns = self.work_ns(meeting);
            let mut shift_ns = f64::NEG_INFINITY;
            for pass in &mut passes {
                let id = pass.step.meetings[meeting];
                pass.run_until(Some(id), &mut change);
                let activity = pass.step.meeting(meeting);
                let spare_ns = (activity.span.duration_ns() - work_ns) as f64;
                let own_ns = pass.end_shift_ns(id, work_ns, change(pass.step, activity, work_ns));
                shift_ns = shift_ns.max(own_ns - spare_ns);
            }
            for pass in &mut passes {
                pass.end_shifts_ns[pass.step.meetings[meeting]] = shift_ns;
                pass.done += 1;
            }
        }
        let first = &mut passes[0];
        first.run_until(None, &mut change);
        first.shift_of_latest_ns(0..first.end_shifts_ns.len()).unwrap_or(0.0)
    }
}

impl Pass<'_> {
    fn run_until(
        &mut self,
        stop: Option<ActivityId>,
        change: &mut impl FnMut(&RankStep, &Activity, u64) -> Change,
    ) {
        let graph = &self.step.graph;
        while let Some(&id) = graph.order.get(self.done).filter(|&&id| Some(id) != stop) {
            let activity = &graph.activities[id];
            let work_ns = activity.span.duration_ns();
            let change = change(self.step, activity, work_ns);
            self.end_shifts_ns[id] = self.end_shift_ns(id, work_ns, change);
            self.done += 1;
        }
    }

    fn end_shift_ns(&self, id: ActivityId, work_ns: u64, change: Change) -> f64 {
        let graph = &self.step.graph;
        let activity = &graph.activities[id];
        let ready = graph.binding_need(id).map(|need| graph.activities[need].span.end);
        let delay_ns = ready.map_or(0, |ready| activity.span.start - ready);
        self.shift_of_latest_ns(activity.needs.iter().copied()).unwrap_or(0.0)
            + change.delay_ns.max(-(delay_ns as f64))
            + change.work_ns.max(-(work_ns as f64))
    }

    /// How much later the last of some activities ends, whichever is last then.
    fn shift_of_latest_ns(&self, ids: impl Iterator<Item = ActivityId> + Clone) -> Option<f64> {
        let end = |id: ActivityId| self.step.graph.activities[id].span.end;
        let latest = ids.clone().map(end).max()?;
        ids.map(|id| self.end_shifts_ns[id] - (latest - end(id)) as f64).reduce(f64::max)
    }
}
