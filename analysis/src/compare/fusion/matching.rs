//! From names to an alignment, and from the alignment to each superkernel's tasks.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::align::{self, Class, Fit, Item, Operator};
use super::graph::{Graph, GraphTask};
use super::{Content, FusedKernel};
use crate::compare::Mismatch;
use crate::compare::rank::simplified;
use crate::measure::operator;

/// The class of an unfused operator that the fused run never names.
const UNNAMED: Class = Class::MAX;
/// Classes of operators that only the unfused run names count down from here.
const FIRST_OTHER: Class = UNNAMED - 1;

/// A fused step laid over an unfused one.
pub struct Matching {
    /// For each fused kernel, its tasks in order of start, or why it has none.
    pub kernels: Vec<Result<Vec<usize>, Mismatch>>,
    /// Tasks that should be in some fused kernel, and are not.
    pub left_over: Vec<usize>,
    /// Higher for a better fit: the score, then the fewer tasks.
    pub fit: (u64, std::cmp::Reverse<usize>),
}

/// A fused step in terms of operator classes.
pub struct Vocabulary<'a> {
    kernels: &'a [FusedKernel],
    classes: FxHashMap<String, Class>,
    items: Vec<Item>,
}

impl<'a> Vocabulary<'a> {
    pub fn of(kernels: &'a [FusedKernel]) -> Self {
        let mut classes = FxHashMap::default();
        let mut class = |operator: &String| {
            let next = classes.len() as Class;
            *classes.entry(simplified(operator)).or_insert(next)
        };
        let item = |kernel: &FusedKernel| match &kernel.content {
            Content::Plain(operator) => Item::Plain(class(operator)),
            Content::Ends([first, last]) => Item::Ends(class(first), class(last)),
            Content::Nodes(nodes) => Item::Nodes(nodes.iter().map(&mut class).collect()),
            Content::Unknown => Item::Plain(UNNAMED),
        };
        let items = kernels.iter().map(item).collect();
        Self { kernels, classes, items }
    }

    /// A superkernel names its kernels, and a row may have that name as its type or as its own.
    fn class(&self, task: &GraphTask) -> Class {
        let known = |text: &str| self.classes.get(&simplified(&operator(text))).copied();
        known(&task.form.operator)
            .or_else(|| known(&task.name))
            .or_else(|| known(&task.form.name))
            .unwrap_or(FIRST_OTHER - task.kernel.operator)
    }

    pub fn lay_over(&self, graph: &Graph, exhaustive: bool) -> Result<Matching, Mismatch> {
        let operators: Vec<_> = (graph.tasks.iter())
            .map(|task| Operator { class: self.class(task), stream: task.kernel.stream })
            .collect();
        let (places, score) =
            align::align(&self.items, &operators, exhaustive).map_err(|_| Mismatch::StepTooLong)?;
        let tasks = |((item, kernel), place): ((&Item, &FusedKernel), &Fit)| match (item, place) {
            (Item::Nodes(nodes), Fit::At(range)) => {
                let members = align::members(nodes, &operators[range.clone()]).unwrap_or_default();
                Ok(members.into_iter().map(|at| range.start + at).collect())
            }
            (_, Fit::At(range)) => Ok(Range::clone(range).collect()),
            (_, place) => Err(mismatch(&kernel.content, place)),
        };
        let kernels = self.items.iter().zip(self.kernels).zip(&places).map(tasks).collect();
        let fit = (score, std::cmp::Reverse(if exhaustive { operators.len() } else { 0 }));
        let mut matching = Matching { kernels, left_over: Vec::new(), fit };
        if exhaustive {
            self.settle_side_streams(&mut matching, &operators);
            if !places.contains(&Fit::Ambiguous) {
                self.settle_left_over(&mut matching, graph);
            }
        }
        Ok(matching)
    }

    /// A kernel that still runs on its own, on another stream, may start among a superkernel's
    /// operators. It is taken back out of the neighbouring superkernel.
    fn settle_side_streams(&self, matching: &mut Matching, operators: &[Operator]) {
        let superkernels: Vec<_> =
            (0..self.items.len()).filter(|&at| matches!(self.items[at], Item::Ends(..))).collect();
        for (at, item) in self.items.iter().enumerate() {
            let (&Item::Plain(class), Err(_)) = (item, &matching.kernels[at]) else { continue };
            let next = superkernels.partition_point(|&it| it < at);
            for &neighbour in
                &superkernels[next.saturating_sub(1)..superkernels.len().min(next + 1)]
            {
                let Ok(tasks) = &mut matching.kernels[neighbour] else { continue };
                let is_it = |&inner: &usize| {
                    let operator = operators[tasks[inner]];
                    operator.class == class && operator.stream != operators[tasks[0]].stream
                };
                if let Some(inner) = (1..tasks.len() - 1).find(is_it) {
                    matching.kernels[at] = Ok(vec![tasks.remove(inner)]);
                    break;
                }
            }
        }
    }

    /// A superkernel's first and last kernels need not be those that start first and last when
    /// unfused. A task that has vanished belongs to the one superkernel that it runs beside.
    fn settle_left_over(&self, matching: &mut Matching, graph: &Graph) {
        let mut is_placed = vec![false; graph.tasks.len()];
        for &task in matching.kernels.iter().flatten().flatten() {
            is_placed[task] = true;
        }
        let mut spans = Vec::new();
        for (at, tasks) in matching.kernels.iter().enumerate() {
            if let (Item::Ends(..), Ok(tasks)) = (&self.items[at], tasks) {
                let end_ns = tasks.iter().map(|&task| graph.tasks[task].usual_ns.1).max();
                spans.push((at, graph.tasks[tasks[0]].usual_ns.0, end_ns.unwrap_or(0)));
            }
        }
        for task in (0..graph.tasks.len()).filter(|&task| !is_placed[task]) {
            let (from_ns, to_ns) = graph.tasks[task].usual_ns;
            let mut beside =
                spans.iter().filter(|&&(_, start_ns, end_ns)| from_ns < end_ns && start_ns < to_ns);
            let only = beside.next().filter(|_| beside.next().is_none());
            match only.and_then(|&(at, ..)| matching.kernels[at].as_mut().ok()) {
                Some(tasks) => tasks.insert(tasks.partition_point(|&it| it < task), task),
                None => matching.left_over.push(task),
            }
        }
    }
}

fn mismatch(content: &Content, place: &Fit) -> Mismatch {
    let what = match content {
        Content::Unknown => {
            return Mismatch::UnknownOperators;
        }
        Content::Plain(operator) => operator.clone(),
        Content::Ends([first, last]) => format!("a run from {first} to {last}"),
        Content::Nodes(nodes) => crate::measure::Family { operators: nodes.clone() }.name(),
    };
    match place {
        Fit::Ambiguous => Mismatch::SeveralPlacesFit(what),
        _ => Mismatch::NotAtItsPlace(what),
    }
}
