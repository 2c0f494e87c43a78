//! One recording, boiled down to the times of each superkernel.

use std::collections::BTreeMap;

use skprof_formats::data::{FileError, RecordingHeader, RecordingKind};

use super::Evidence;
use crate::measure::{self, Distribution, Family, Filter, LaunchSource, Profile, Tally, operator};
use crate::steps::{Ids, Member, put_in_step_order};

/// The models of a recording.
pub struct RankTimes {
    pub rank: u32,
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
    pub id: Option<u32>,
    pub name: String,
    pub family: Family,
    /// The operator of each node by id; empty if no node has a name.
    pub operators: BTreeMap<u32, String>,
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
    end_ns: Option<u64>,
}

impl RankTimes {
    pub fn of(recording: &impl LaunchSource, rank: u32) -> Result<Self, FileError> {
        let mut evidence = Evidence::NONE;
        let mut models = BTreeMap::<u16, SeenModel>::new();
        let mut places: Vec<Option<usize>> = Vec::new();
        let mut profile = Profile::watching(recording, &Filter::default(), 0, |launch, _| {
            let model = models.entry(launch.model).or_default();
            places.resize(places.len().max(launch.key + 1), None);
            let place = *places[launch.key].get_or_insert_with(|| {
                let member = Member { id: launch.sk_id, ..Member::default() };
                model.units.push(Seen { member, ..Seen::default() });
                model.units.len() - 1
            });
            let seen = &mut model.units[place];
            let pause_ns = model.end_ns.map(|end_ns| launch.start_ns.saturating_sub(end_ns));
            seen.member.pause_ns = seen.member.pause_ns.into_iter().chain(pause_ns).min();
            seen.member.launches += 1;
            model.end_ns = model.end_ns.max(Some(launch.end_ns));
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
        let model =
            |(index, seen): (u16, SeenModel)| Model::of(recording, index, seen.units, &mut profile);
        Ok(Self { rank, evidence, models: models.into_iter().map(model).collect() })
    }
}

impl Model {
    fn of(
        recording: &RecordingHeader,
        index: u16,
        mut seen: Vec<Seen>,
        profile: &mut Profile,
    ) -> Self {
        let (names, has_ids) = (&recording.names, recording.kind != RecordingKind::Kernels);
        let ids = if has_ids { Ids::Scopes } else { Ids::FirstSeen };
        put_in_step_order(&mut seen, ids, |it| it.member);
        let unit = |Seen { member, tail }| {
            let sk_id = member.id;
            let nodes = names.superkernel(index, sk_id).into_iter().flat_map(|it| &it.nodes);
            let named = nodes.filter(|node| *node.name != format!("node_{}", node.id));
            Unit {
                id: has_ids.then_some(sk_id),
                name: names.superkernel_label(index, sk_id).into(),
                family: Family::of(names, index, sk_id),
                operators: named.map(|node| (node.id, operator(&node.name).into())).collect(),
                tally: profile.superkernels.remove(&(index, sk_id)).unwrap_or_default(),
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
