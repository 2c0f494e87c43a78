//! Steps, inferred from the order in which a model's superkernels repeat.
//!
//! A step ends when a superkernel that runs once a step comes round again. That alone would keep
//! the phase at which recording happened to begin, so each model also has an *opener*.

use rustc_hash::{FxHashMap, FxHashSet};
use skprof_formats::data::Names;

use super::survey::Catalog;

#[derive(Clone, Default)]
struct Cycle {
    /// The superkernel that begins a step.
    opener: Option<u32>,
    /// The last superkernel of a step among those that run once in it.
    closer: Option<u32>,
    /// The superkernels that run several times a step.
    repeated: FxHashSet<u32>,
    /// The number of different superkernels in a step.
    size: usize,
    step: u32,
    window: u32,
    /// The step began with its window, perhaps in the middle.
    lead_in: bool,
    /// The superkernels that have run in this step.
    ran: FxHashSet<u32>,
}

impl Cycle {
    /// Finds the cycle in the ids of a model's first launches.
    fn of(ids: &[u32]) -> Self {
        let mut order = Vec::new();
        let mut places: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
        for (at, &id) in ids.iter().enumerate() {
            let places = places.entry(id).or_default();
            order.extend(places.is_empty().then_some(id));
            // Later launches are the likelier to be thinned out by full slots.
            places.extend((places.len() < 3).then_some(at));
        }
        let interval = |id: &u32| places[id].windows(2).map(|pair| pair[1] - pair[0]).min();
        let mut period = order.iter().filter_map(interval).max().unwrap_or(0);
        let singles = order.iter().filter(|id| interval(id).is_none());
        if singles.clone().count() * 2 > order.len() {
            let reach = |id| places[id][0].max(ids.len() - 1 - places[id][0]) + 1;
            period = period.max(singles.map(reach).max().unwrap_or(0));
        }
        let is_repeated = |id: &&u32| interval(id).is_some_and(|it| it * 2 <= period);
        let repeated: FxHashSet<u32> = order.iter().filter(is_repeated).copied().collect();
        // The compiler numbers scopes in graph order. Where the launches bear that out, it tells
        // where a step begins even if recording began in the middle of one.
        let descents = order.windows(2).filter(|pair| pair[1] < pair[0]).count();
        if descents <= (order.len() / 4).max(1) {
            order.sort_unstable();
        }
        let closer = order.iter().rfind(|id| !repeated.contains(id)).copied();
        Self {
            opener: order.first().copied(),
            closer,
            repeated,
            size: order.len(),
            ..Self::default()
        }
    }

    fn advance(&mut self, sk_id: u32, window: u32) -> u32 {
        let is_opener = self.opener == Some(sk_id);
        let begins = if self.repeated.contains(&sk_id) {
            is_opener && self.closer.is_some_and(|closer| self.ran.contains(&closer))
        } else {
            // On another stream, a few superkernels may start ahead of the opener.
            self.ran.contains(&sk_id)
                || is_opener && (self.lead_in || self.ran.len() * 2 > self.size)
        };
        if begins || self.step == 0 || window != self.window {
            self.lead_in = self.step == 0 || window != self.window;
            (self.step, self.window) = (self.step.saturating_add(1), window);
            // Clearing costs the set's capacity, which one long step must not impose on the rest.
            self.ran.shrink_to(self.ran.len() * 2);
            self.ran.clear();
        }
        self.ran.insert(sk_id);
        self.step
    }
}

/// Counts the steps of every model.
#[derive(Clone)]
pub struct Steps {
    models: FxHashMap<u16, Cycle>,
}

impl Steps {
    /// Learns from the keys of the first launches; of other models, from their names alone.
    pub fn new(names: &Names, catalog: &Catalog, first_launches: &[usize]) -> Self {
        let mut ids: FxHashMap<u16, Vec<u32>> = FxHashMap::default();
        for &key in first_launches {
            let (model, sk_id) = catalog.identity(key);
            ids.entry(model).or_default().push(sk_id);
        }
        for (&index, model) in &names.models {
            ids.entry(index).or_insert_with(|| model.superkernels.keys().copied().collect());
        }
        Self { models: ids.into_iter().map(|(model, ids)| (model, Cycle::of(&ids))).collect() }
    }

    /// The step of the next launch.
    pub fn advance(&mut self, model: u16, sk_id: u32, window: u32) -> u32 {
        self.models.entry(model).or_default().advance(sk_id, window)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Puts a bar between the steps of a sequence of one-digit ids.
    fn split(text: &str) -> String {
        let ids: Vec<u32> = text.chars().filter_map(|it| it.to_digit(10)).collect();
        let mut cycle = Cycle::of(&ids);
        let steps: Vec<_> = ids.iter().map(|&id| (cycle.advance(id, 1), id)).collect();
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
