//! The parts that a step is made of.

use serde::Serialize;

use crate::ScopeId;

/// Some steps of one model, in parts that add up to them exactly.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepAccount {
    /// The whole steps of all ranks that have a period. If none has, all whole steps.
    pub steps: u64,
    /// Whether it is of their periods. Otherwise it is of their step times.
    pub is_of_periods: bool,
    /// It is of only those steps that the profiler saw too, and so has their unfused kernels.
    pub is_joined: bool,
    /// The sum of those, and of the parts.
    pub total_ns: i64,
    /// By kind, and then the longest first.
    pub parts: Vec<Part>,
}

/// A part of a step, or like parts added up.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// What sort of time it is.
    pub kind: PartKind,
    /// Each kind says what its name is. It may be empty.
    pub name: String,
    /// The id of the launches' family.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// Its time. That between steps is negative if a step begins before the last has ended.
    pub total_ns: i64,
}

/// The kinds of [`Part`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PartKind {
    /// Superkernels run. The name is their family's.
    Superkernel,
    /// Nodes run. The name is their operator.
    Node,
    /// Nothing runs inside a superkernel. The name says what is waited for.
    Wait,
    /// Unfused kernels run, as the profiler saw. The name is their operator.
    Kernel,
    /// No superkernel runs. The name is what the graph has there, and empty without the graph.
    Gap,
    /// Collectives run. The name is their operator, where they are told apart.
    Communication,
    /// Nothing runs, as the profiler or the graph shows.
    Idle,
    /// From the end of the step before. The name is the unfused kernels that the graph has there.
    BetweenSteps,
}

impl Part {
    /// What it is, in a few words.
    pub fn describe(&self) -> String {
        let name = &self.name;
        match (self.kind, name.is_empty()) {
            (PartKind::Superkernel | PartKind::Node, _) => name.clone(),
            (PartKind::Wait, _) => format!("wait for {name}"),
            (PartKind::Kernel, _) => format!("unfused {name}"),
            (PartKind::Gap, true) => "gaps: unfused kernels or idle".into(),
            (PartKind::Gap, false) => format!("gaps with {name}"),
            (PartKind::Communication, true) => "communication".into(),
            (PartKind::Communication, false) => format!("communication: {name}"),
            (PartKind::Idle, _) => "idle".into(),
            (PartKind::BetweenSteps, true) => "between steps".into(),
            (PartKind::BetweenSteps, false) => format!("between steps, with {name}"),
        }
    }
}

/// Something that a node waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Awaited {
    /// Whether it is inside the node's superkernel.
    pub kind: AwaitedKind,
    /// The superkernel that an event comes from.
    pub superkernel: Option<ScopeId>,
    /// The node's operator, or that of the task before an event.
    pub operator: Option<String>,
}

/// The kinds of [`Awaited`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AwaitedKind {
    /// Another node of the superkernel, through a barrier or a signal.
    Node,
    /// An event from outside the superkernel.
    Event,
}

impl Awaited {
    /// What it is, in a few words.
    pub fn describe(&self) -> String {
        match (self.kind, &self.operator, self.superkernel) {
            (AwaitedKind::Node, Some(operator), _) => operator.clone(),
            (AwaitedKind::Node, None, _) => "another node".into(),
            (_, Some(operator), Some(id)) => {
                format!("an event after {operator} in superkernel {id}")
            }
            (_, None, Some(id)) => format!("an event from superkernel {id}"),
            (_, Some(task), None) => format!("an event after {task}"),
            (_, None, None) => "an event of unknown origin".into(),
        }
    }
}
