//! Numbers the steps as launches stream by.
//!
//! Here the [`Cycle`] is 1 3 3 3 4 5, recording begins late, and one launch of 1 is lost:
//!
//! ```text
//! launches   4 5   1 3 3 3 4 5   1 3 3 3 4 5   3 3 3 4 5   1 3
//! steps      1 1   2 2 2 2 2 2   3 3 3 3 3 3   3 3 3 4 4   5 5
//! ```
//!
//! A window's first launch begins a step, which may be only the end of one, so the opener ends it
//! at once. Later steps end at the opener too. Where that is lost, they end when a superkernel that
//! runs once a step comes a second time, as 4 does.
//!
//! A model that first runs after the recording's first launches is learnt when it does.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use skprof_formats::data::{
    DeviceTime, ModelIndex, Names, RecordingHeader, ScopeId, Span, SuperkernelKey, Window,
};

use super::cycle::{Cycle, EarlyLaunch};

/// One of a recording's first launches, as far as a quick look shows it.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub key: SuperkernelKey,
    pub span: Span,
}

/// The launches that one quick look has shown.
pub struct Sightings {
    /// In order of start.
    pub launches: Vec<Sighting>,
    /// The look ended before every superkernel had come round.
    pub is_cut_short: bool,
}

/// Counts the steps of every model.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepCounter {
    models: FxHashMap<ModelIndex, ModelCounter>,
    /// The window of the last launch of any model.
    window: Option<u32>,
}

impl StepCounter {
    /// Learns from a recording's first launches.
    pub fn new(names: &Names, windows: &[Window], sightings: &Sightings) -> Self {
        let Sightings { launches, is_cut_short } = sightings;
        // Of a model that begins just before the look ends, it has shown only part of a step.
        let early = if *is_cut_short { launches.len().div_ceil(2) } else { launches.len() };
        let seen_enough: FxHashSet<_> = launches[..early].iter().map(|it| it.key.model).collect();
        let mut models = FxHashMap::default();
        for (model, early) in early_launches(windows, launches) {
            if seen_enough.contains(&model) {
                let cycle = Cycle::of(&early, recorded_opener(names, model));
                models.insert(model, ModelCounter { cycle, ..ModelCounter::default() });
            }
        }
        Self { models, window: None }
    }

    /// Whether a model's cycle has been learnt.
    pub fn knows(&self, model: ModelIndex) -> bool {
        self.models.contains_key(&model)
    }

    /// Learns a model whose `first` launch is the next, from the `launches` that begin with it.
    pub fn learn(
        &mut self,
        header: &RecordingHeader,
        first: SuperkernelKey,
        window: u32,
        launches: &[Sighting],
    ) {
        // A graph that first runs in the middle of a window is seen from its beginning.
        let seen_opener = (self.window == Some(window)).then_some(first.sk_id);
        let opener = recorded_opener(&header.names, first.model).or(seen_opener);
        let early = early_launches(&header.windows, launches).remove(&first.model);
        let cycle = Cycle::of(&early.unwrap_or_default(), opener);
        self.models.insert(first.model, ModelCounter { cycle, ..ModelCounter::default() });
    }

    /// The step of the next launch, from 1.
    pub fn advance(&mut self, key: SuperkernelKey, window: u32) -> u32 {
        let model = self.models.entry(key.model).or_default();
        self.window = Some(window);
        model.advance(key.sk_id, window)
    }
}

/// The first superkernel of a model's graph, if that was recorded.
fn recorded_opener(names: &Names, model: ModelIndex) -> Option<ScopeId> {
    let graph = names.models.get(&model)?.graph.as_ref()?;
    graph.superkernels.iter().find_map(|placement| placement.id)
}

/// Each model's launches, with what came before each.
fn early_launches(
    windows: &[Window],
    sightings: &[Sighting],
) -> FxHashMap<ModelIndex, Vec<EarlyLaunch>> {
    let mut by_model: FxHashMap<ModelIndex, Vec<EarlyLaunch>> = FxHashMap::default();
    let mut ends: FxHashMap<(usize, ModelIndex), DeviceTime> = FxHashMap::default();
    let mut previous = None;
    for &Sighting { key, span } in sightings {
        let window = windows.partition_point(|window| window.from <= span.start);
        let end = ends.get(&(window, key.model)).copied();
        by_model.entry(key.model).or_default().push(EarlyLaunch {
            id: key.sk_id,
            pause_ns: end.map(|end| span.start.since(end)),
            takes_over: previous.is_some_and(|(its, model)| its == window && model != key.model),
        });
        ends.insert((window, key.model), span.end.max(end.unwrap_or_default()));
        previous = Some((window, key.model));
    }
    by_model
}

/// Where one model is in its cycle.
#[derive(Clone, Default, Serialize, Deserialize)]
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
    /// How often the opener has run since the closer did.
    openers_after_closer: usize,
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
        if self.cycle.closer == Some(sk_id) {
            self.openers_after_closer = 0;
        } else if self.cycle.opener == Some(sk_id) {
            self.openers_after_closer += 1;
        }
        self.steps
    }

    fn begins_step(&self, sk_id: ScopeId) -> bool {
        let cycle = &self.cycle;
        let is_opener = cycle.opener == Some(sk_id);
        if cycle.repeated.contains(&sk_id) {
            let is_closed = cycle.closer.is_some_and(|closer| self.ran.contains(&closer));
            return is_opener
                && is_closed
                && self.openers_after_closer >= cycle.openers_after_closer;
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
        let sightings = ids.iter().map(|&id| Sighting { key: key(id), span: Span::default() });
        let sightings = Sightings { launches: sightings.collect(), is_cut_short: false };
        let mut counter = StepCounter::new(&Names::default(), &[], &sightings);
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
            "12345|2|2|2",
            "12|12|2|2|2",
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
