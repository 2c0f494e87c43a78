//! When one rank ran its collectives.

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::{
    DeviceTime, ModelIndex, NodeId, ScopeId, Span, Superkernel, SuperkernelKey,
};

use crate::explain::{Beat, Beats, Bridge, Labels, LoggedStep, UNFUSED};
use crate::measure::naming::ends;
use crate::measure::packed::Unpacker;
use crate::measure::{Launch, NodeSpan, is_collective, operator};

/// Arrivals kept for each rank: a hundred steps of a large model.
const MOST_ARRIVALS: usize = 1 << 14;

/// One collective of a graph: its model's and superkernel's positions, and its node. Ids would not
/// do, because ranks need not number alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    model_at: usize,
    superkernel_at: usize,
    pub node: NodeId,
}

/// One rank's parts in one collective of a graph.
pub struct Series {
    pub model: String,
    pub sk_id: ScopeId,
    pub operator: String,
    pub arrivals: Vec<Arrival>,
    /// It is a joined table's, and runs before `sk_id`.
    pub is_before_superkernel: bool,
    is_first_of_model: bool,
}

/// One rank's part in one occurrence of a collective.
///
/// Its instants are on the device's counter until they are placed on the ranks' common clock.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrival {
    pub start_ns: u64,
    pub end_ns: u64,
    /// The time since the collective before it in its step, or since the step began.
    pub lead_in_ns: u64,
    pub window: u32,
    pub step: u32,
}

#[derive(Default)]
pub struct Arrivals {
    sites: FxHashMap<(SuperkernelKey, NodeId), usize>,
    /// Those that have any of the sites.
    superkernels: FxHashSet<SuperkernelKey>,
    unpacker: Unpacker,
    series: Vec<(Site, Series)>,
    offered: usize,
    lead_ins: FxHashMap<ModelIndex, LeadIn>,
    /// The ends of each model's first collective, whatever the filters.
    pub beats: Beats,
    /// It has some that are not those of a joined table.
    has_own_collectives: bool,
}

/// Where a model's ranks were last together.
struct LeadIn {
    step: u32,
    since: DeviceTime,
}

impl Arrivals {
    pub fn of(labels: &Labels) -> Self {
        let mut arrivals = Self::default();
        let mut models: Vec<_> = labels.names.models.iter().collect();
        models.sort_by_key(|(_, model)| (model.id.len(), &model.id));
        for (model_at, (&index, model)) in models.into_iter().enumerate() {
            let earlier_series = arrivals.series.len();
            for (superkernel_at, (&sk_id, superkernel)) in model.superkernels.iter().enumerate() {
                let key = SuperkernelKey { model: index, sk_id };
                for (node, operator) in collectives_in(superkernel, labels.is_communication(key)) {
                    arrivals.has_own_collectives |= index != UNFUSED;
                    let site = Site { model_at, superkernel_at, node };
                    let series = Series {
                        model: model.id.to_string(),
                        sk_id,
                        operator,
                        arrivals: Vec::new(),
                        is_before_superkernel: false,
                        is_first_of_model: arrivals.series.len() == earlier_series,
                    };
                    arrivals.sites.insert((key, node), arrivals.series.len());
                    arrivals.superkernels.insert(key);
                    arrivals.series.push((site, series));
                }
            }
        }
        arrivals
    }

    pub fn add(&mut self, launch: &Launch<'_>, is_wanted: bool) {
        let first_of_step = || LeadIn { step: launch.step_or_zero(), since: launch.start };
        let lead_in = self.lead_ins.entry(launch.graph).or_insert_with(first_of_step);
        if lead_in.step != launch.step_or_zero() {
            *lead_in = first_of_step();
        }
        if !self.superkernels.contains(&launch.key()) {
            return;
        }
        let whole = launch.task.map(|_| NodeSpan::of_task(launch.start, launch.end));
        let nodes = self.unpacker.fill(launch).nodes;
        for node in if nodes.is_empty() { whole.as_slice() } else { nodes } {
            let Some(&at) = self.sites.get(&(launch.key(), node.id)) else { continue };
            if self.series[at].1.is_first_of_model {
                self.beats.add(Beat { time: node.end, step: launch.step_or_zero() });
            }
            self.offered += usize::from(is_wanted);
            if is_wanted && self.offered <= MOST_ARRIVALS {
                self.series[at].1.arrivals.push(Arrival {
                    start_ns: node.work_start().ns(),
                    end_ns: node.end.ns(),
                    lead_in_ns: node.work_start().since(lead_in.since),
                    window: launch.window,
                    step: launch.step_or_zero(),
                });
            }
            lead_in.since = node.end;
        }
    }

    /// Adds the unfused collectives of a step that the profiler saw too.
    pub fn add_joined(&mut self, joined: &LoggedStep, model: &str, is_wanted: bool) {
        let step = joined.step.number;
        let pieces = &joined.log.pieces;
        let mut needs_beat = !self.has_own_collectives;
        let mut since = joined.step.span.start;
        for (place, piece) in pieces.iter().enumerate().filter(|(_, it)| it.key.model == UNFUSED) {
            let Some(&at) = self.sites.get(&(piece.key, NodeId(0))) else { continue };
            let Span { start, end } = piece.span;
            if place >= joined.log.pieces_before && std::mem::take(&mut needs_beat) {
                self.beats.add(Beat { time: end, step });
            }
            self.offered += usize::from(is_wanted);
            if is_wanted && self.offered <= MOST_ARRIVALS {
                let series = &mut self.series[at].1;
                if series.arrivals.is_empty() {
                    let next =
                        pieces[place..].iter().chain(pieces).find(|it| it.key.model != UNFUSED);
                    series.sk_id = next.map_or(series.sk_id, |it| it.key.sk_id);
                    series.model = model.into();
                    series.is_before_superkernel = true;
                }
                let lead_in_ns = start.since(since);
                series.arrivals.push(Arrival {
                    start_ns: start.ns(),
                    end_ns: end.ns(),
                    lead_in_ns,
                    window: 0,
                    step,
                });
            }
            since = end;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.offered == 0
    }

    /// Whether later arrivals were dropped.
    pub fn is_sample(&self) -> bool {
        self.offered > MOST_ARRIVALS
    }

    /// The collectives that it ran, on the ranks' common clock.
    pub fn placed(self, bridge: &Bridge) -> Vec<(Site, Series)> {
        let mut all = self.series;
        all.retain(|(_, series)| !series.arrivals.is_empty());
        for (_, series) in &mut all {
            for arrival in &mut series.arrivals {
                let duration_ns = arrival.end_ns.saturating_sub(arrival.start_ns);
                arrival.end_ns = bridge.place(DeviceTime::from_ns(arrival.end_ns));
                arrival.start_ns = arrival.end_ns.saturating_sub(duration_ns);
            }
            series.arrivals.sort_unstable();
        }
        all
    }
}

/// The nodes of a superkernel that are collectives, with their operators.
///
/// The profiler shows no nodes. But if the name ends in a collective, the ranks leave the whole
/// launch together, and so it stands for that.
fn collectives_in(superkernel: &Superkernel, is_communication: bool) -> Vec<(NodeId, String)> {
    let mut nodes: Vec<(NodeId, String)> =
        superkernel.nodes.iter().map(|node| (node.id, operator(&node.name).into())).collect();
    if nodes.is_empty()
        && let Some((_, [_, last])) = ends(&superkernel.name)
    {
        nodes.push((NodeId(0), last.into()));
    }
    nodes.retain(|(_, operator)| is_communication || is_collective(operator));
    nodes
}
