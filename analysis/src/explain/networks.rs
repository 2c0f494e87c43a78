//! Which models are one network at different batch sizes.
//!
//! A server compiles a graph for each size. They run nearly the same operators equally often,
//! though a few kernels, and so a few scopes, may differ with the shapes.

use std::collections::BTreeMap;

use crate::ModelRow;

/// Two models of one network share at least this much of their operators.
const LEAST_SHARED: f64 = 0.8;
/// Past so many networks, each further model is one of its own.
const MOST_NETWORKS: usize = 64;

/// How many of a model's nodes run each operator.
pub type OperatorCounts = BTreeMap<String, u64>;

/// Gives each model the id of the first that runs its network.
pub fn name_networks(models: &mut [ModelRow], operators: &BTreeMap<&str, OperatorCounts>) {
    let mut networks: Vec<(String, &OperatorCounts)> = Vec::new();
    for row in models {
        let Some(own) = operators.get(&*row.model) else { continue };
        match networks.iter().find(|(_, first)| shared(own, first) >= LEAST_SHARED) {
            Some((id, _)) => row.network.clone_from(id),
            None if networks.len() < MOST_NETWORKS => networks.push((row.model.clone(), own)),
            None => {}
        }
    }
}

/// The nodes that two models have in common, as a share of the larger's.
fn shared(ours: &OperatorCounts, theirs: &OperatorCounts) -> f64 {
    let in_both = |(name, &count): (&String, &u64)| theirs.get(name).map_or(0, |&it| it.min(count));
    let most = ours.values().sum::<u64>().max(theirs.values().sum());
    skprof_formats::units::ratio(ours.iter().map(in_both).sum::<u64>() as f64, most as f64)
}
