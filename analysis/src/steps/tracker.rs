//! Gathers numbered launches into steps, as they stream by.
//!
//! A step's period runs from the end of the step before. A server has a graph for each batch size,
//! so that may be another model's. But models that run side by side each keep their own pace:
//!
//! ```text
//! in turn        [ A1 ]  [ A2 ]  [ B1 ]  [ A3 ]      A3 follows B1
//! side by side   [ A1 ]  [ A2 ]  [ A3 ]              A3 follows A2
//!                    [ B1 ]  [ B2 ]
//! ```

use rustc_hash::FxHashMap;
use skprof_formats::data::{ModelIndex, RecordingHeader, Span, SuperkernelKey};

use super::budget::{BudgetMeter, Communication};
use super::rows::RowStep;
use super::{Step, StepSize, Wholeness};
use crate::growing::at_index;
use crate::input::{Contents, TaskList};
use crate::measure::packed::Unpacker;
use crate::measure::{Launch, blind_span, is_collective, launch_id, operator};

/// A step's side streams may run into the next for one part in so many of the shorter step.
const PARTS_FOR_AN_OVERLAP: u64 = 8;

/// Follows the steps of one input. Its caller keeps `Notes` of its own on each open step.
pub struct StepTracker<'a, Notes> {
    header: &'a RecordingHeader,
    tasks: Option<&'a TaskList>,
    /// The times in which records are missing: in order, and apart from each other.
    blind: Vec<Span>,
    /// By model index.
    models: Vec<ModelSteps<Notes>>,
    /// By ordinal.
    superkernels: Vec<Option<Superkernel>>,
    /// The model that began a step last.
    latest: Option<ModelIndex>,
    unpacker: Unpacker,
}

struct Superkernel {
    communication: Communication,
    last_step: Option<u32>,
}

#[derive(Default)]
struct ModelSteps<Notes> {
    current: Option<Box<OpenStep<Notes>>>,
    /// The profiler's steps may overlap. These have tasks still to come, by number.
    interrupted: FxHashMap<u32, Box<OpenStep<Notes>>>,
    last_closed: Option<StepExtent>,
}

/// As much of a step as the next one needs to know.
#[derive(Clone, Copy)]
struct StepExtent {
    model: ModelIndex,
    number: u32,
    window: u32,
    span: Span,
    has_partial_launch: bool,
}

impl StepExtent {
    /// Whether it is over when `next` begins. Side streams may overlap a little.
    fn leads(&self, next: &Self) -> bool {
        let shorter_ns = self.span.duration_ns().min(next.span.duration_ns());
        self.span.end.since(next.span.start) <= shorter_ns / PARTS_FOR_AN_OVERLAP
    }
}

struct OpenStep<Notes> {
    extent: StepExtent,
    size: StepSize,
    meter: BudgetMeter,
    /// What the profiler's rows say of it.
    stated: Option<RowStep>,
    /// The step of another model that began last before it.
    other_before: Option<StepExtent>,
    /// The model whose step has this one as its `other_before`.
    follower: Option<ModelIndex>,
    notes: Notes,
}

impl<'a, Notes: Default> StepTracker<'a, Notes> {
    pub fn new(contents: &'a Contents) -> Self {
        Self::of(contents, contents.tasks())
    }

    /// `tasks` are those of the same input, if it is one of the profiler's tables.
    pub fn of(header: &'a RecordingHeader, tasks: Option<&'a TaskList>) -> Self {
        Self {
            header,
            tasks,
            blind: blind_spans(header),
            models: Vec::new(),
            superkernels: Vec::new(),
            latest: None,
            unpacker: Unpacker::default(),
        }
    }

    /// Takes the next launch, and returns the notes on its step. Set-up work is in no step.
    ///
    /// If the launch shows that an earlier step is over, that goes to `done` first.
    pub fn add(
        &mut self,
        launch: &Launch<'_>,
        done: impl FnOnce(Step, Notes),
    ) -> Option<&mut Notes> {
        self.add_metered(launch, done).map(|(notes, _)| notes)
    }

    /// Like [`Self::add`], and also returns the nanoseconds that it adds to its step's compute.
    pub fn add_metered(
        &mut self,
        launch: &Launch<'_>,
        done: impl FnOnce(Step, Notes),
    ) -> Option<(&mut Notes, u64)> {
        let number = launch.step?;
        if self.current(launch.graph).is_none_or(|step| step.extent.number != number) {
            self.turn_to(launch, number, done);
        }
        let known = at_index(&mut self.superkernels, launch.ordinal);
        let superkernel = known.get_or_insert_with(|| Superkernel {
            communication: communication(self.header, self.tasks, launch.key()),
            last_step: None,
        });
        let step = self.models[usize::from(launch.graph.0)].current.as_mut()?;
        if superkernel.last_step.replace(number) != Some(number) {
            step.size.superkernels += 1;
        }
        step.size.launches += 1;
        step.extent.span.end = step.extent.span.end.max(launch.end);
        step.extent.has_partial_launch |= !launch.complete;
        let compute_ns = match &superkernel.communication {
            nodes @ Communication::Nodes(_) => step.meter.add(&self.unpacker.fill(launch), nodes),
            other => step.meter.add(launch, other),
        };

        let extent = step.extent;
        if let Some(follower) = step.follower {
            self.tell_follower(follower, extent);
        }
        self.current(launch.graph).map(|step| (&mut step.notes, compute_ns))
    }

    /// Another model's step has copied `extent` when it began. If the two overlap, that copy ends
    /// too soon, and would give a wrong period.
    fn tell_follower(&mut self, follower: ModelIndex, extent: StepExtent) {
        if let Some(follower) = self.current(follower)
            && let Some(before) = &mut follower.other_before
            && (before.model, before.number) == (extent.model, extent.number)
        {
            *before = extent;
        }
    }

    /// Ends the steps that are still open.
    pub fn finish(mut self, mut done: impl FnMut(Step, Notes)) {
        for at in 0..self.models.len() {
            let ModelSteps { current, interrupted, .. } = &mut self.models[at];
            let mut open: Vec<_> = interrupted.drain().map(|(_, step)| step).collect();
            open.extend(current.take());
            open.sort_by_key(|step| step.extent.span.start);
            for step in open {
                self.close(*step, &mut done);
            }
        }
    }

    fn current(&mut self, model: ModelIndex) -> Option<&mut OpenStep<Notes>> {
        self.models.get_mut(usize::from(model.0))?.current.as_deref_mut()
    }

    /// Makes the step of `launch` the current one of its model.
    fn turn_to(&mut self, launch: &Launch<'_>, number: u32, done: impl FnOnce(Step, Notes)) {
        let at = usize::from(launch.graph.0);
        if let Some(step) = at_index(&mut self.models, at).current.take() {
            if step.stated.is_some_and(|stated| step.size.launches < stated.tasks) {
                self.models[at].interrupted.insert(step.extent.number, step);
            } else {
                self.close(*step, done);
            }
        }
        let resumed = self.models[at].interrupted.remove(&number);
        self.models[at].current = Some(resumed.unwrap_or_else(|| self.open(launch, number).into()));
    }

    fn open(&mut self, launch: &Launch<'_>, number: u32) -> OpenStep<Notes> {
        let stated = self.tasks.and_then(|tasks| tasks.step(launch.graph, number));
        let mut other_before = None;
        // An interlude is other work between two of a graph's steps, such as a prefill.
        if !stated.is_some_and(|it| it.is_interlude) {
            let other = self.latest.replace(launch.graph).filter(|&model| model != launch.graph);
            if let Some(other) = other.and_then(|model| self.current(model)) {
                other.follower = Some(launch.graph);
                other_before = Some(other.extent);
            }
        }
        OpenStep {
            extent: StepExtent {
                model: launch.graph,
                number,
                window: launch.window,
                span: Span { start: launch.start, end: launch.end },
                has_partial_launch: false,
            },
            size: StepSize::default(),
            meter: BudgetMeter::default(),
            stated,
            other_before,
            follower: None,
            notes: Notes::default(),
        }
    }

    fn close(&mut self, open: OpenStep<Notes>, done: impl FnOnce(Step, Notes)) {
        let extent = open.extent;
        let own_before = self.models[usize::from(extent.model.0)].last_closed.replace(extent);
        let ran_in_between = |other: &StepExtent| {
            let follows_own = own_before.is_none_or(|own| own.leads(other));
            follows_own && other.leads(&extent)
        };
        let before = open.other_before.filter(ran_in_between).or(own_before);
        let is_interlude = open.stated.is_some_and(|it| it.is_interlude);
        let step = Step {
            rank: launch_id::rank(self.header),
            model: extent.model,
            number: extent.number,
            span: extent.span,
            period_ns: before.filter(|_| !is_interlude).and_then(|it| self.period_ns(it, extent)),
            budget: open.meter.budget(extent.span),
            size: open.size,
            wholeness: match open.stated {
                Some(stated) => stated.wholeness,
                None if extent.has_partial_launch => Wholeness::Partial,
                None => Wholeness::IfOfUsualSize,
            },
        };
        done(step, open.notes);
    }

    /// `None` if the end of `before` is in doubt, or if other steps may have gone unrecorded.
    fn period_ns(&self, before: StepExtent, step: StepExtent) -> Option<u64> {
        let next_blind = self.blind.partition_point(|blind| blind.end <= before.span.end);
        let may_hide_steps =
            self.blind.get(next_blind).is_some_and(|it| it.start < step.span.start);
        let skips_steps =
            self.tasks.is_some_and(|tasks| tasks.steps.ids.skips(before.number, step.number));
        let is_next = before.window == step.window && !may_hide_steps && !skips_steps;
        let is_known = is_next && !before.has_partial_launch;
        (is_known && before.span.end <= step.span.end).then(|| step.span.end - before.span.end)
    }
}

/// The profiler says which of its tasks are communication. Of nodes, their names tell.
fn communication(
    header: &RecordingHeader,
    tasks: Option<&TaskList>,
    key: SuperkernelKey,
) -> Communication {
    if let Some(tasks) = tasks {
        let is_communication = tasks.kernels[&key].form.is_communication;
        return if is_communication { Communication::Everything } else { Communication::Nothing };
    }
    let nodes = header.names.superkernel(key).into_iter().flat_map(|it| &it.nodes);
    let collectives = nodes.filter(|node| is_collective(&operator(&node.name)));
    let ids: Vec<_> = collectives.map(|node| node.id).collect();
    if ids.is_empty() { Communication::Nothing } else { Communication::Nodes(ids) }
}

fn blind_spans(header: &RecordingHeader) -> Vec<Span> {
    let blind = |gap| blind_span(gap, &header.windows);
    let mut spans: Vec<_> = header.gaps.iter().map(blind).collect();
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            *kept = kept.union(*next);
        }
        touches
    });
    spans
}
