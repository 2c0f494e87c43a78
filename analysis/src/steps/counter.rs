//! Numbers the steps as launches stream by.

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::{ModelIndex, Names, ScopeId, SuperkernelKey};

use super::{Ids, Member, put_in_step_order};

/// A superkernel's first few launches tell how soon it comes round. Later ones are the likelier to
/// be thinned out by full slots.
const TELLING_LAUNCHES: usize = 3;

/// Counts the steps of every model.
#[derive(Clone)]
pub struct StepCounter {
    models: FxHashMap<ModelIndex, ModelCounter>,
}

impl StepCounter {
    /// Learns from the first launches; of other models, from names.
    pub fn new(names: &Names, first_launches: impl IntoIterator<Item = SuperkernelKey>) -> Self {
        let mut ids: FxHashMap<ModelIndex, Vec<ScopeId>> = FxHashMap::default();
        for key in first_launches {
            ids.entry(key.model).or_default().push(key.sk_id);
        }
        for (&index, model) in &names.models {
            ids.entry(index).or_insert_with(|| model.superkernels.keys().copied().collect());
        }
        let counter =
            |ids: &[ScopeId]| ModelCounter { cycle: Cycle::of(ids), ..Default::default() };
        Self { models: ids.iter().map(|(&model, ids)| (model, counter(ids))).collect() }
    }

    /// The step of the next launch, from 1.
    pub fn advance(&mut self, key: SuperkernelKey, window: u32) -> u32 {
        self.models.entry(key.model).or_default().advance(key.sk_id, window)
    }
}

/// What one model's steps look like.
#[derive(Clone, Default)]
struct Cycle {
    /// The superkernel that begins a step.
    opener: Option<ScopeId>,
    /// The last superkernel of a step among those that run once in it.
    closer: Option<ScopeId>,
    /// The superkernels that run several times a step.
    repeated: FxHashSet<ScopeId>,
    /// The number of different superkernels in a step.
    size: usize,
}

impl Cycle {
    /// Finds the cycle in the ids of a model's first launches.
    fn of(ids: &[ScopeId]) -> Self {
        let mut order = Vec::new();
        let mut places: FxHashMap<ScopeId, Vec<usize>> = FxHashMap::default();
        for (at, &id) in ids.iter().enumerate() {
            let places = places.entry(id).or_default();
            if places.is_empty() {
                order.push(id);
            }
            if places.len() < TELLING_LAUNCHES {
                places.push(at);
            }
        }
        let period = period(&places, ids.len());
        let is_repeated = |id: &ScopeId| interval(&places[id]).is_some_and(|it| it * 2 <= period);
        let repeated: FxHashSet<ScopeId> = order.iter().copied().filter(is_repeated).collect();
        // Pauses are left out. From the first two steps alone, a long unfused stretch within a
        // step cannot be told from the pause between steps.
        put_in_step_order(&mut order, Ids::Scopes, |&id| Member { id, ..Member::default() });
        Self {
            opener: order.first().copied(),
            closer: order.iter().rfind(|id| !repeated.contains(id)).copied(),
            size: order.len(),
            repeated,
        }
    }
}

/// The fewest launches after which a superkernel at these places came round, if it did.
fn interval(places: &[usize]) -> Option<usize> {
    places.windows(2).map(|pair| pair[1] - pair[0]).min()
}

/// The launches in a step, at the least, given each superkernel's places among so many `launches`.
fn period(places: &FxHashMap<ScopeId, Vec<usize>>, launches: usize) -> usize {
    let longest_interval = places.values().filter_map(|places| interval(places)).max().unwrap_or(0);
    let seen_once = places.values().filter(|places| places.len() == 1).map(|places| places[0]);
    if seen_once.clone().count() * 2 <= places.len() {
        return longest_interval;
    }
    // Most never came round, so a step is longer than the stretch on either side of any of them.
    let reach = |place: usize| place.max(launches - 1 - place) + 1;
    seen_once.map(reach).fold(longest_interval, usize::max)
}

/// Where one model is in its cycle.
#[derive(Clone, Default)]
struct ModelCounter {
    cycle: Cycle,
    /// The steps that have begun.
    steps: u32,
    /// The window of the last launch.
    window: Option<u32>,
    /// This step began with its window, perhaps in the middle.
    is_lead_in: bool,
    /// The superkernels that have run in this step.
    ran: FxHashSet<ScopeId>,
}

impl ModelCounter {
    fn advance(&mut self, sk_id: ScopeId, window: u32) -> u32 {
        let opens_window = self.window != Some(window);
        if opens_window || self.begins_step(sk_id) {
            self.steps = self.steps.saturating_add(1);
            self.window = Some(window);
            self.is_lead_in = opens_window;
            // Clearing costs the set's capacity, which one long step must not impose on the rest.
            self.ran.shrink_to(self.ran.len() * 2);
            self.ran.clear();
        }
        self.ran.insert(sk_id);
        self.steps
    }

    fn begins_step(&self, sk_id: ScopeId) -> bool {
        let cycle = &self.cycle;
        let is_opener = cycle.opener == Some(sk_id);
        if cycle.repeated.contains(&sk_id) {
            return is_opener && cycle.closer.is_some_and(|closer| self.ran.contains(&closer));
        }
        if self.ran.contains(&sk_id) {
            return true;
        }
        // On another stream, a few superkernels may start ahead of the opener.
        let is_mostly_done = self.ran.len() * 2 > cycle.size;
        is_opener && (self.is_lead_in || is_mostly_done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Puts a bar between the steps of a sequence of one-digit ids.
    fn split(text: &str) -> String {
        let ids: Vec<u32> = text.chars().filter_map(|it| it.to_digit(10)).collect();
        let key = |id| SuperkernelKey { model: ModelIndex(0), sk_id: ScopeId(id) };
        let mut counter = StepCounter::new(&Names::default(), ids.iter().copied().map(key));
        let steps: Vec<_> = ids.iter().map(|&id| (counter.advance(key(id), 1), id)).collect();
        let digits = |step: &[(u32, u32)]| step.iter().map(|it| it.1.to_string()).collect();
        steps.chunk_by(|a, b| a.0 == b.0).map(digits).collect::<Vec<String>>().join("|")
    }

    #[test]
    fn steps_follow_the_repeating_sequence() {
        for expected in [
            "7|7|7",
            "123|123|12",
            "34|1234|1234",
            "13334|13334|13334",
            "1334",
            "45|133345|133345|13",
            "1213|1213|1213",
            "1112|1112|1112",
            "52413|52413|52413",
            "1234|1234|1234|234|1234",
            "1234|1234|1234|2134|1234",
        ] {
            assert_eq!(split(expected), expected);
        }
    }
}
