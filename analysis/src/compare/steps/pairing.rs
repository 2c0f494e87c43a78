//! Finds each model's counterpart in another run, where ids and scopes may differ.
//!
//! A server has a graph for each batch size, all with the same operators. Their shapes tell them
//! apart. Without shapes, their order does, since they are compiled in the same order each time:
//!
//! ```text
//! base   48  49  50      48  49  50      48  49  50
//!         |   |   |           |   |
//! new    61  62  63          49  50        61  62      which two? They stay unpaired
//! ```

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::outline::{Outline, Role, share_in_common};
use crate::compare::rank::model_number;

/// Models that differ are compared each with each, up to this many pairs.
const MAX_MODEL_PAIRS: usize = 1 << 16;

/// How alike two models are. The likelier pair is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    has_same_role: bool,
    /// 0 unless most shapes are shared.
    shapes_per_mille: u32,
    operators_per_mille: u32,
}

impl Likeness {
    fn of(base: &Outline, new: &Outline) -> Self {
        let shapes = share_in_common(&base.shapes, &new.shapes);
        let shared = base.operators.intersection(&new.operators).count();
        let all = base.operators.len() + new.operators.len() - shared;
        Self {
            has_same_role: base.role == new.role,
            shapes_per_mille: if shapes > 0.5 { (1000.0 * shapes) as u32 } else { 0 },
            operators_per_mille: (1000 * shared).div_ceil(all.max(1)) as u32,
        }
    }
}

/// For each new model, the position of its counterpart. Both lists are in order of id.
pub fn pair(base: &[&Outline], new: &[&Outline]) -> Vec<Option<usize>> {
    let mut pairing = Pairing {
        base,
        new,
        partners: vec![None; new.len()],
        bases_left: (0..base.len()).collect(),
        news_left: (0..new.len()).collect(),
    };
    pairing.pair_only_models();
    pairing.pair_equal_models();
    pairing.pair_like_models();
    pairing.partners
}

struct Pairing<'a> {
    base: &'a [&'a Outline],
    new: &'a [&'a Outline],
    partners: Vec<Option<usize>>,
    bases_left: BTreeSet<usize>,
    news_left: BTreeSet<usize>,
}

impl Pairing<'_> {
    fn join(&mut self, base: usize, new: usize) {
        if self.bases_left.contains(&base) && self.news_left.remove(&new) {
            self.bases_left.remove(&base);
            self.partners[new] = Some(base);
        }
    }

    /// Where each run has one model, it is plain what the user wants compared.
    fn pair_only_models(&mut self) {
        let [bases, news] = [self.base, self.new].map(|models| {
            (0..models.len()).filter(|&at| models[at].role == Role::Main).collect::<Vec<_>>()
        });
        if let (&[base], &[new]) = (&bases[..], &news[..]) {
            self.join(base, new);
        }
    }

    /// This settles most runs without trying each pair.
    fn pair_equal_models(&mut self) {
        let mut equal = BTreeMap::<_, [Vec<usize>; 2]>::new();
        let sides = [(self.base, &self.bases_left), (self.new, &self.news_left)];
        for (side, (models, left)) in sides.into_iter().enumerate() {
            for &at in left {
                let Outline { role, operators, shapes, .. } = models[at];
                equal.entry((role, operators, shapes)).or_default()[side].push(at);
            }
        }
        for [bases, news] in equal.into_values().filter(|[bases, news]| bases.len() == news.len()) {
            self.pair_tied(&bases, &news);
        }
    }

    /// Pairs the likeliest first.
    fn pair_like_models(&mut self) {
        if self.bases_left.len() * self.news_left.len() > MAX_MODEL_PAIRS {
            let bases = Vec::from_iter(self.bases_left.iter().copied());
            let news = Vec::from_iter(self.news_left.iter().copied());
            return self.pair_by_id(&bases, &news);
        }
        for tied in self.candidates().into_values() {
            // New models that fit the same base models equally well.
            let mut groups = BTreeMap::<Vec<usize>, Vec<usize>>::new();
            for (new, mut bases) in tied {
                bases.retain(|base| self.bases_left.contains(base));
                if self.news_left.contains(&new) && !bases.is_empty() {
                    groups.entry(bases).or_default().push(new);
                }
            }
            for (bases, news) in groups {
                self.pair_tied(&bases, &news);
                // A model whose best fit is in doubt must not settle for a worse one.
                for new in &news {
                    self.news_left.remove(new);
                }
            }
        }
    }

    /// By likeness, for each new model, the base models that are so like it.
    fn candidates(&self) -> BTreeMap<Reverse<Likeness>, BTreeMap<usize, Vec<usize>>> {
        let likeness = |base: usize, new: usize| Likeness::of(self.base[base], self.new[new]);
        let mut pairs = Vec::new();
        for &new in &self.news_left {
            pairs.extend(self.bases_left.iter().map(|&base| (likeness(base, new), base, new)));
        }
        // If some shapes match, others differ for the batch size, and not for the change under test.
        let paired = self.partners.iter().zip(0..).filter_map(|(base, new)| Some(((*base)?, new)));
        let mut all =
            paired.map(|(base, new)| likeness(base, new)).chain(pairs.iter().map(|it| it.0));
        let shapes_tell = all.any(|likeness| likeness.shapes_per_mille > 0);

        let mut candidates = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (likeness, base, new) in pairs {
            let have_shapes =
                !self.base[base].shapes.is_empty() && !self.new[new].shapes.is_empty();
            let is_other_size = shapes_tell && have_shapes && likeness.shapes_per_mille == 0;
            if likeness.operators_per_mille > 0 && !is_other_size {
                candidates.entry(Reverse(likeness)).or_default().entry(new).or_default().push(base);
            }
        }
        candidates
    }

    /// Pairs models that nothing but order and id tells apart.
    fn pair_tied(&mut self, bases: &[usize], news: &[usize]) {
        if self.share_ids_of_tables(bases, news) {
            self.pair_by_id(bases, news);
            // The rest ran in one of the two only.
            return self.news_left.retain(|new| !news.contains(new));
        }
        let running = |all: &[usize], models: &[&Outline]| -> Vec<usize> {
            all.iter().copied().filter(|&at| models[at].has_run).collect()
        };
        let [bases_in_order, news_in_order] = match bases.len() == news.len() {
            true => [bases.to_vec(), news.to_vec()],
            false => [running(bases, self.base), running(news, self.new)],
        };
        if bases_in_order.len() != news_in_order.len() {
            return self.pair_by_id(bases, news);
        }
        for (base, new) in bases_in_order.into_iter().zip(news_in_order) {
            self.join(base, new);
        }
    }

    /// The profiler's tables lack the graphs that did not run, so their order is no guide where
    /// two of them share some ids and not others.
    fn share_ids_of_tables(&self, bases: &[usize], news: &[usize]) -> bool {
        let base_ids: BTreeSet<&str> = bases.iter().map(|&at| &*self.base[at].id).collect();
        let new_ids: BTreeSet<&str> = news.iter().map(|&at| &*self.new[at].id).collect();
        let are_of_tables = base_ids.union(&new_ids).all(|id| model_number(id) == *id);
        are_of_tables && base_ids != new_ids && !base_ids.is_disjoint(&new_ids)
    }

    /// By the whole id, and then by the part of it that a CSV has.
    fn pair_by_id(&mut self, bases: &[usize], news: &[usize]) {
        let models = self.base;
        let keys: [fn(&str) -> &str; 2] = [|id| id, model_number];
        for key in keys {
            let by_key: BTreeMap<&str, usize> =
                bases.iter().map(|&base| (key(&models[base].id), base)).collect();
            for &new in news {
                if let Some(&base) = by_key.get(key(&self.new[new].id)) {
                    self.join(base, new);
                }
            }
        }
    }
}
