//! The graph of one step on one rank.

use skprof_formats::data::{CoreKind, NodeId, Span};

/// The position of an activity in its graph.
pub type ActivityId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The instant at which a superkernel's first block starts.
    Entry,
    /// A node's work on one kind of core. A collective has both kinds in one.
    Node(NodeId, Option<CoreKind>),
    /// The instant at which its last block ends.
    Exit,
    /// A launch whose inside is unknown.
    Whole,
}

pub struct Activity {
    /// The position of its launch in the step's log.
    pub piece: usize,
    pub role: Role,
    pub span: Span,
    pub is_collective: bool,
    /// Its last block started well after its first, as when it waits for a core.
    pub has_late_block: bool,
    /// All end before it starts.
    pub needs: Vec<ActivityId>,
}

impl Activity {
    pub fn new(piece: usize, role: Role, span: Span) -> Self {
        Self { piece, role, span, is_collective: false, has_late_block: false, needs: Vec::new() }
    }

    pub fn node(&self) -> Option<NodeId> {
        match self.role {
            Role::Node(node, _) => Some(node),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct StepGraph {
    pub activities: Vec<Activity>,
    /// Each comes after all that it needs.
    pub order: Vec<ActivityId>,
}

impl StepGraph {
    /// Adds an activity that needs some others.
    ///
    /// Blocks do not all start together, so it may overlap them a little. It is then taken to start
    /// when they end. One that outlasts it is no need, whatever the names say.
    pub fn add(&mut self, mut activity: Activity, needs: &[ActivityId]) -> ActivityId {
        for &need in needs {
            let end = self.activities[need].span.end;
            if end <= activity.span.end && !activity.needs.contains(&need) {
                activity.span.start = activity.span.start.max(end);
                activity.needs.push(need);
            }
        }
        self.activities.push(activity);
        self.activities.len() - 1
    }

    /// Makes an activity need one that may have been added after it, if their times allow that.
    pub fn add_need(&mut self, waiter: ActivityId, need: ActivityId) {
        let is_before = self.activities[need].span.end <= self.activities[waiter].span.start;
        if is_before && self.rank_in_order(need) < self.rank_in_order(waiter) {
            self.activities[waiter].needs.push(need);
        }
    }

    /// Works out the order, once all activities are there.
    pub fn finish(mut self) -> Self {
        let mut order = Vec::from_iter(0..self.activities.len());
        order.sort_by_key(|&id| self.rank_in_order(id));
        self.order = order;
        self
    }

    fn rank_in_order(&self, id: ActivityId) -> (Span, ActivityId) {
        (self.activities[id].span, id)
    }

    /// The need that ended last.
    pub fn binding_need(&self, id: ActivityId) -> Option<ActivityId> {
        self.activities[id].needs.iter().copied().max_by_key(|&it| self.activities[it].span.end)
    }

    /// The activity that ends the step.
    pub fn last(&self) -> Option<ActivityId> {
        (0..self.activities.len()).max_by_key(|&id| self.activities[id].span.end)
    }
}
