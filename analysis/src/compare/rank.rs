//! One recording, boiled down to the times of each superkernel.

use std::collections::BTreeMap;

use skprof_formats::data::{
    DeviceTime, FileError, ModelIndex, NodeId, Rank, RecordingHeader, RecordingKind, ScopeId,
    SuperkernelKey,
};

use super::Evidence;
use crate::measure::{self, Distribution, Family, Filter, LaunchSource, Profile, Tally, operator};
use crate::steps::{Ids, Member, put_in_step_order};

/// The models of a recording.
pub struct RankTimes {
    pub rank: Rank,
    pub evidence: Evidence,
    pub models: Vec<Model>,
}

pub struct Model {
    pub id: String,
    /// In the order of a step.
    pub units: Vec<Unit>,
}

/// A superkernel.
#[derive(Clone)]
pub struct Unit {
    /// Its scope id, unless it comes from a CSV.
    pub id: Option<ScopeId>,
    pub name: String,
    pub family: Family,
    /// The operator of each node by id; empty if no node has a name.
    pub operators: BTreeMap<NodeId, String>,
    pub tally: Tally,
    /// The waits that no node follows.
    pub tail: Distribution,
}

/// A superkernel during a scan.
#[derive(Default)]
struct Seen {
    member: Member,
    tail: Distribution,
}

#[derive(Default)]
struct SeenModel {
    /// In order of first launch.
    units: Vec<Seen>,
    end: Option<DeviceTime>,
}

impl RankTimes {
    pub fn of(recording: &impl LaunchSource, rank: Rank) -> Result<Self, FileError> {
        let mut evidence = Evidence::NONE;
        let mut models = BTreeMap::<ModelIndex, SeenModel>::new();
        let mut places: Vec<Option<usize>> = Vec::new();
        let mut profile = Profile::watching(recording, &Filter::default(), 0, |launch, _| {
            let model = models.entry(launch.model).or_default();
            places.resize(places.len().max(launch.ordinal + 1), None);
            let place = *places[launch.ordinal].get_or_insert_with(|| {
                let member = Member { id: launch.sk_id, ..Member::default() };
                model.units.push(Seen { member, ..Seen::default() });
                model.units.len() - 1
            });
            let seen = &mut model.units[place];
            let pause_ns = model.end.map(|end| launch.start.since(end));
            seen.member.pause_ns = seen.member.pause_ns.into_iter().chain(pause_ns).min();
            seen.member.launches += 1;
            model.end = model.end.max(Some(launch.end));
            if launch.complete {
                evidence.launches += 1;
                seen.tail.add(launch.tail_ns());
            }
        })?;
        evidence.partial_launches = profile.partial_launches;
        evidence.complete = evidence.partial_launches == 0
            && !recording.cut
            && recording.gaps.is_empty()
            && profile.damage.is_empty();
        let model = |(index, seen): (ModelIndex, SeenModel)| {
            Model::of(recording, index, seen.units, &mut profile)
        };
        Ok(Self { rank, evidence, models: models.into_iter().map(model).collect() })
    }
}

impl Model {
    fn of(
        recording: &RecordingHeader,
        index: ModelIndex,
        mut seen: Vec<Seen>,
        profile: &mut Profile,
    ) -> Self {
        let names = &recording.names;
        let has_ids = recording.kind != RecordingKind::Kernels;
        let ids = if has_ids { Ids::Scopes } else { Ids::FirstSeen };
        put_in_step_order(&mut seen, ids, |it| it.member);
        let unit = |Seen { member, tail }| {
            let key = SuperkernelKey { model: index, sk_id: member.id };
            let nodes = names.superkernel(key).into_iter().flat_map(|it| &it.nodes);
            let named = nodes.filter(|node| *node.name != format!("node_{}", node.id));
            Unit {
                id: has_ids.then_some(key.sk_id),
                name: names.superkernel_label(key).into(),
                family: Family::of(names, key),
                operators: named.map(|node| (node.id, operator(&node.name).into())).collect(),
                tally: profile.superkernels.remove(&key).unwrap_or_default(),
                tail,
            }
        };
        Self { id: names.model_label(index).into(), units: seen.into_iter().map(unit).collect() }
    }
}

/// The first and last operator in a name of the form `…_start_<first>_end_<last>`.
pub fn ends(name: &str) -> Option<[String; 2]> {
    Some(measure::ends(name)?.1.map(String::from))
}

/// The part of a model's id that a CSV has too: `48` of `48_1`.
pub fn model_number(id: &str) -> &str {
    id.split('_').next().unwrap_or(id)
}
