//! One recording, boiled down to the times of each superkernel.

use std::collections::BTreeMap;

use skprof_formats::data::{FileError, Recording, RecordingKind};

use super::Evidence;
use crate::measure::{self, Distribution, Family, Filter, Profile, Tally, operator};

/// The models of a recording.
pub struct Run {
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
    sk_id: u32,
    launches: u64,
    /// The shortest pause of its model before any launch of it, except the model's first.
    pause_ns: Option<u64>,
    tail: Distribution,
}

#[derive(Default)]
struct SeenModel {
    /// In order of first launch.
    units: Vec<Seen>,
    end_ns: Option<u64>,
}

impl Run {
    pub fn of(recording: &Recording, rank: u32) -> Result<Self, FileError> {
        let mut evidence = Evidence::NONE;
        let mut models = BTreeMap::<u16, SeenModel>::new();
        let mut places: Vec<Option<usize>> = Vec::new();
        let mut profile = Profile::watching(recording, &Filter::default(), 0, |launch, _| {
            let model = models.entry(launch.model).or_default();
            places.resize(places.len().max(launch.key + 1), None);
            let place = *places[launch.key].get_or_insert_with(|| {
                model.units.push(Seen { sk_id: launch.sk_id, ..Seen::default() });
                model.units.len() - 1
            });
            let seen = &mut model.units[place];
            let pause_ns = model.end_ns.map(|end_ns| launch.start_ns.saturating_sub(end_ns));
            seen.pause_ns = seen.pause_ns.into_iter().chain(pause_ns).min();
            seen.launches += 1;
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
    fn of(recording: &Recording, index: u16, mut seen: Vec<Seen>, profile: &mut Profile) -> Self {
        let (names, has_ids) = (&recording.names, recording.kind != RecordingKind::Kernels);
        put_in_step_order(&mut seen, has_ids);
        let unit = |Seen { sk_id, tail, .. }| {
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

/// Turns the order of first launches into that of a step, wherever in one the recording began.
fn put_in_step_order(units: &mut [Seen], has_ids: bool) {
    let pause = |at: usize| units[at].pause_ns.unwrap_or(0);
    let places = 0..units.len();
    let lowest = places.clone().min_by_key(|&at| units[at].sk_id).unwrap_or(0);
    let descents = units.windows(2).filter(|pair| pair[1].sk_id < pair[0].sk_id).count();
    // The compiler numbers scopes in graph order, which also settles races between streams. Where
    // the launches do not bear that out, a step begins after the longest pause.
    if has_ids && descents <= 1 + units.len() / 4 && pause(0) <= pause(lowest).saturating_mul(2) {
        return units.sort_by_key(|unit| unit.sk_id);
    }
    let longest = places.max_by_key(|&at| pause(at)).unwrap_or(0);
    let is_whole_steps = units.iter().all(|unit| unit.launches == units[0].launches);
    if (has_ids || !is_whole_steps)
        && pause(longest) > pause(0).saturating_mul(2)
        && units[0].launches > 1
    {
        units.rotate_left(longest);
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
