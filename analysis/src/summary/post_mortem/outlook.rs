//! What should have followed a rank's last record, and which collective it can have come to.

use rustc_hash::FxHashSet;
use skprof_formats::data::{DeviceTime, FileError, ModelIndex, NodeId, ScopeId, SuperkernelKey};

use super::tail::{OpenLaunch, Tail};
use super::trail::LatestLaunch;
use crate::measure::is_collective;
use crate::measure::launch_id::rank;
use crate::{LaunchId, LaunchReading, RankStop};

/// A collective's place by positions, because ranks need not number alike. Its model is known only
/// by its size, since a snapshot lists just the models that ran in that rank's kept time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    superkernels: usize,
    /// `None` after the last superkernel.
    superkernel_at: Option<usize>,
    /// `None` if it is not fused, and comes before the superkernel.
    pub node: Option<NodeId>,
}

/// A collective that a rank may be in.
pub struct PossibleCollective {
    pub site: Site,
    pub model: String,
    pub superkernel: Option<ScopeId>,
    pub operator: String,
    /// All that comes before it has been reported.
    pub is_next: bool,
}

/// The first collective that a rank cannot have reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beyond {
    Site(Site),
    /// The first of the next step, of whichever model that is.
    NextStep,
}

/// Where one rank stands among the collectives.
pub struct Outlook {
    pub arrivals: Vec<PossibleCollective>,
    pub beyond: Option<Beyond>,
    /// The start of its last launch with a collective that it has left.
    pub last_meeting: Option<DeviceTime>,
    pub has_met_in_step: bool,
    pub end: DeviceTime,
}

/// A superkernel that the last step still lacks.
#[derive(Clone, Copy)]
struct Due {
    key: SuperkernelKey,
    /// It is the first of them, or runs beside that.
    is_next: bool,
}

impl Tail<'_> {
    /// The rest of the last step, by the step before or else by the graph. `None` if neither tells.
    fn rest_of_step(&self, last: &LatestLaunch) -> Option<Vec<Due>> {
        if let Some((start, step)) = last.previous.filter(|&(_, step)| step + 1 == last.step) {
            let is_due = |it: &LatestLaunch| {
                (it.graph, it.step) == (last.graph, step) && it.span.end > start
            };
            let rest = self.trail.in_order(is_due);
            let due = |it: &&LatestLaunch| Due {
                key: it.key,
                is_next: it.span.start <= rest[0].span.end,
            };
            return Some(rest.iter().map(due).collect());
        }
        let placements = &self.labels.graph(last.key.model)?.superkernels;
        let at = placements.iter().position(|it| it.id == Some(last.key.sk_id))?;
        let seen = self.trail.in_order(|it| (it.graph, it.step) == (last.graph, last.step));
        let seen: FxHashSet<_> = seen.iter().map(|it| it.key).collect();
        let mut streams = FxHashSet::default();
        let mut rest = Vec::new();
        for placement in &placements[at + 1..] {
            let Some(sk_id) = placement.id else { continue };
            let key = SuperkernelKey { model: last.key.model, sk_id };
            if !seen.contains(&key) {
                rest.push(Due { key, is_next: streams.insert(placement.stream_id) });
            }
        }
        Some(rest)
    }

    /// The unfused kernels before a superkernel, or without one between two steps.
    fn unfused_before(&self, model: ModelIndex, next: Option<ScopeId>) -> Option<String> {
        let leads = self.labels.leads(model)?;
        let name = match next {
            Some(next) => leads.of_launch(next)?.name(),
            None => leads.between_steps(),
        };
        (!name.is_empty()).then_some(name)
    }

    /// Where the records end, for a rank that is in no node.
    pub fn stop(&self) -> Option<RankStop> {
        let last = self.trail.last()?;
        let rest = self.rest_of_step(last);
        let next = rest.as_ref().and_then(|rest| rest.first()).map(|due| due.key);
        let next_superkernel = next.map(|key| key.sk_id);
        Some(RankStop {
            rank: rank(self.recording),
            model: self.labels.names.model_label(last.key.model).into(),
            last_launch: LaunchId::at(self.recording, last.key.sk_id, last.span.start),
            step: last.step,
            ends_step: rest.as_ref().map(Vec::is_empty),
            next_superkernel,
            next_operators: next.map(|key| self.labels.launch(key).name),
            in_graph: rest.and_then(|_| self.unfused_before(last.key.model, next_superkernel)),
        })
    }

    /// `open` are the launches that are in a node.
    pub fn outlook(&self, open: &[OpenLaunch]) -> Result<Option<Outlook>, FileError> {
        let Some(last) = self.trail.last() else { return Ok(None) };
        let is_open = |key| open.iter().any(|it| it.key == key);
        let earlier = self.trail.in_order(|it| !is_open(it.key));
        let meeting = earlier.iter().rfind(|it| !self.labels.collectives(it.key).is_empty());
        let mut outlook = Outlook {
            arrivals: Vec::new(),
            beyond: None,
            last_meeting: meeting.map(|it| it.span.start),
            has_met_in_step: meeting
                .is_some_and(|it| (it.graph, it.step) == (last.graph, last.step)),
            end: self.end(),
        };
        for launch in open {
            self.look_into(launch.key, &launch.row.readings, &mut outlook);
        }
        let Some(rest) = self.rest_of_step(last) else { return Ok(Some(outlook)) };

        // An earlier launch that is still open is on another stream, and holds nothing up for sure.
        let is_held = open.iter().any(|it| it.is_last);
        for &Due { key, is_next } in rest.iter().filter(|due| !is_open(due.key)) {
            let may_have_begun = is_next && !is_held;
            if outlook.beyond.is_some() && !may_have_begun {
                return Ok(Some(outlook));
            }
            self.look_before(key.model, Some(key.sk_id), may_have_begun, &mut outlook);
            let is_worth_reading = may_have_begun && !self.labels.collectives(key).is_empty();
            let readings = match is_worth_reading {
                true => self.unrecorded(key)?.readings(&[]),
                false => Vec::new(),
            };
            self.look_into(key, &readings, &mut outlook);
        }
        self.look_before(last.key.model, None, rest.is_empty() && !is_held, &mut outlook);
        outlook.beyond.get_or_insert(Beyond::NextStep);
        Ok(Some(outlook))
    }

    /// Notes the collectives of a launch, which without `readings` cannot have begun.
    fn look_into(&self, key: SuperkernelKey, readings: &[LaunchReading], outlook: &mut Outlook) {
        for node in self.labels.collectives(key) {
            let site = self.site(key.model, Some(key.sk_id), Some(node));
            if let Some(at) = readings.iter().position(|it| it.node == Some(node)) {
                outlook.arrivals.push(PossibleCollective {
                    site,
                    model: self.labels.names.model_label(key.model).into(),
                    superkernel: Some(key.sk_id),
                    operator: self.labels.operator(key, node),
                    is_next: at == 0,
                });
            } else if readings.iter().all(|it| it.node.is_some_and(|read| read < node)) {
                outlook.beyond.get_or_insert(Beyond::Site(site));
            }
        }
    }

    /// Notes an unfused collective before a superkernel, or without one between two steps.
    fn look_before(
        &self,
        model: ModelIndex,
        superkernel: Option<ScopeId>,
        may_have_begun: bool,
        outlook: &mut Outlook,
    ) {
        let unfused = self.unfused_before(model, superkernel);
        let Some(operator) = unfused.filter(|name| is_collective(name)) else { return };
        let site = self.site(model, superkernel, None);
        if may_have_begun {
            let model = self.labels.names.model_label(model).into();
            outlook.arrivals.push(PossibleCollective {
                site,
                model,
                superkernel,
                operator,
                is_next: true,
            });
        } else {
            outlook.beyond.get_or_insert(Beyond::Site(site));
        }
    }

    fn site(&self, model: ModelIndex, superkernel: Option<ScopeId>, node: Option<NodeId>) -> Site {
        let own = self.labels.names.models.get(&model);
        let ids = || own.into_iter().flat_map(|it| it.superkernels.keys());
        Site {
            superkernels: ids().count(),
            superkernel_at: superkernel.and_then(|wanted| ids().position(|&id| id == wanted)),
            node,
        }
    }
}
