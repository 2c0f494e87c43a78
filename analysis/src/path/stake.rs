//! How much of the time that a finding is about holds the step up.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use skprof_formats::data::{NodeId, ScopeId};

use super::activity::{Activity, Role};
use super::builder::Builder;
use super::forecast::Change;
use super::inside::Overlap;
use super::joint::{JointStep, RankStep};
use crate::explain::{Labels, LoggedStep};

/// A change is tried on so many steps of a model.
const STEPS: usize = 3;
/// The time of any further model is taken to be on the path.
const MOST_MODELS: usize = 64;

/// Time that one superkernel loses in one spot.
#[derive(Clone, Debug)]
pub struct Saving {
    pub model: String,
    pub superkernel: ScopeId,
    pub spot: Spot,
    /// What is added to a launch to try it: less than 0 for a habit, more for a rare delay.
    pub change_ns: f64,
    /// What is lost in all launches.
    pub total_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    Node(NodeId),
    WaitBefore(NodeId),
    /// A block's late start. Had it begun in time, its work too would be out of the way.
    LateStart(NodeId),
    /// The end of the launch.
    Tail,
}

/// A few steps of each model, from the first rank that has it.
#[derive(Default)]
pub struct Exemplars(BTreeMap<String, Exemplar>);

struct Exemplar {
    labels: Arc<Labels>,
    logged: Vec<Arc<LoggedStep>>,
    /// They are built only for a model that has a finding.
    graphs: OnceLock<Vec<JointStep>>,
}

impl Exemplars {
    pub fn offer(&mut self, labels: &Arc<Labels>, sample: &[Arc<LoggedStep>]) {
        let Some(first) = sample.first().filter(|_| self.0.len() < MOST_MODELS) else { return };
        let model = labels.names.model_label(first.step.model).into();
        self.0.entry(model).or_insert_with(|| {
            let mut logged = sample.to_vec();
            logged.sort_by_key(|it| it.step.span.duration_ns());
            let middle = logged.len().saturating_sub(STEPS) / 2;
            let logged = logged.into_iter().skip(middle).take(STEPS).collect();
            Exemplar { labels: labels.clone(), logged, graphs: OnceLock::new() }
        });
    }

    /// The share of some savings by which steps would get shorter.
    pub fn share_on_path(&self, savings: &[Saving]) -> f64 {
        let mut by_model = BTreeMap::<&str, Vec<&Saving>>::new();
        for saving in savings {
            by_model.entry(&saving.model).or_default().push(saving);
        }
        let mut all_ns = 0.0;
        let mut on_path_ns = 0.0;
        for (model, savings) in by_model {
            let total_ns: f64 = savings.iter().map(|it| it.total_ns as f64).sum();
            let share = self.0.get(model).and_then(|it| it.share_on_path(&savings));
            all_ns += total_ns;
            on_path_ns += total_ns * share.unwrap_or(1.0);
        }
        if all_ns > 0.0 { on_path_ns / all_ns } else { 1.0 }
    }
}

impl Exemplar {
    /// `None` if its steps do not have those superkernels.
    fn share_on_path(&self, savings: &[&Saving]) -> Option<f64> {
        let changes_ns: FxHashMap<_, _> =
            savings.iter().map(|it| ((it.superkernel, it.spot), it.change_ns)).collect();
        let mut of_superkernel = FxHashMap::<ScopeId, f64>::default();
        for (&(superkernel, _), ns) in &changes_ns {
            *of_superkernel.entry(superkernel).or_default() += ns;
        }
        let change = |step: &RankStep, activity: &Activity, _| {
            let superkernel = step.key(activity).sk_id;
            let at = |spot| changes_ns.get(&(superkernel, spot)).copied().unwrap_or(0.0);
            match activity.role {
                Role::Node(node, _) => {
                    let late_ns = at(Spot::LateStart(node));
                    Change {
                        delay_ns: at(Spot::WaitBefore(node)) + late_ns,
                        work_ns: at(Spot::Node(node)) + late_ns,
                    }
                }
                Role::Exit => Change { delay_ns: 0.0, work_ns: at(Spot::Tail) },
                Role::Whole => {
                    let work_ns = of_superkernel.get(&superkernel).copied().unwrap_or(0.0);
                    Change { delay_ns: 0.0, work_ns }
                }
                Role::Entry => Change::default(),
            }
        };
        let shift_ns: f64 = self.graphs().iter().map(|step| step.shift_ns(change)).sum();
        let pieces = self.logged.iter().flat_map(|step| &step.log.pieces);
        let tried_ns: f64 = pieces.filter_map(|piece| of_superkernel.get(&piece.key.sk_id)).sum();
        (tried_ns != 0.0).then(|| (shift_ns / tried_ns).clamp(0.0, 1.0))
    }

    fn graphs(&self) -> &[JointStep] {
        self.graphs.get_or_init(|| {
            let mut builder = Builder::new(&self.labels, Overlap::SideBySide);
            let alone = |logged: &Arc<LoggedStep>| {
                let graph = builder.build(logged);
                JointStep(vec![RankStep::new(self.labels.clone(), logged.clone(), graph)])
            };
            self.logged.iter().map(alone).collect()
        })
    }
}
