//! Results that are made once, in bounded memory.

use std::any::{Any, TypeId};
use std::hash::Hash;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use crate::index::hash_of;

/// Whose result it is, its type, and the hash of its key.
type Key = (u64, TypeId, u64);

#[derive(Clone)]
struct Kept {
    result: Arc<dyn Any + Send + Sync>,
    weight: u64,
}

#[derive(Clone)]
struct ByWeight;

impl Weighter<Key, Kept> for ByWeight {
    fn weight(&self, _: &Key, kept: &Kept) -> u64 {
        kept.weight
    }
}

/// Results of any types. When it is full, those go that were used least.
pub struct Memos {
    cache: Cache<Key, Kept, ByWeight>,
    /// What a result is taken to weigh at least, so that their number is bounded too.
    least_weight: u64,
}

impl Memos {
    /// Keeps so many results.
    pub fn of_count(most_results: usize) -> Self {
        Self::of_bytes(most_results as u64, most_results)
    }

    /// Keeps results up to both bounds, but three of any size.
    pub fn of_bytes(most_bytes: u64, most_results: usize) -> Self {
        let options = OptionsBuilder::new()
            .shards(1)
            // The rest is for new results, which are the likeliest to be asked for next.
            .hot_allocation(0.5)
            .estimated_items_capacity(most_results)
            .weight_capacity(most_bytes)
            .build()
            .expect("both capacities are given");
        let hasher = DefaultHashBuilder::default();
        Self {
            cache: Cache::with_options(options, ByWeight, hasher, DefaultLifecycle::default()),
            least_weight: most_bytes / most_results as u64,
        }
    }

    /// The result of this type and key. A failure is not kept.
    pub fn get<T: Send + Sync + 'static, E>(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        self.get_owned(0, key, make, |_| 0)
    }

    /// The same of a result that has an `owner`, and takes the memory that `bytes` says.
    pub fn get_owned<T: Send + Sync + 'static, E>(
        &self,
        owner: u64,
        key: impl Hash,
        make: impl FnOnce() -> Result<T, E>,
        bytes: impl FnOnce(&T) -> u64,
    ) -> Result<Arc<T>, E> {
        let key = (owner, TypeId::of::<T>(), hash_of(key));
        let make = || {
            let result = make()?;
            let weight = bytes(&result).min(self.cache.capacity() / 3).max(self.least_weight);
            Ok(Kept { result: Arc::new(result), weight })
        };
        let kept = match self.cache.get(&key) {
            Some(kept) => kept,
            // Whoever is making it may be waiting for the pool, so the pool must not wait in turn.
            None if rayon::current_thread_index().is_some() => {
                make().inspect(|kept| self.cache.insert(key, kept.clone()))?
            }
            None => self.cache.get_or_insert_with(&key, make)?,
        };
        Ok(kept.result.downcast().expect("the type is part of the key"))
    }

    /// Forgets the results of all other owners.
    pub fn keep_owners(&self, is_kept: impl Fn(u64) -> bool) {
        self.cache.retain(|&(owner, ..), _| is_kept(owner));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get<T: Send + Sync + 'static>(memos: &Memos, key: u32, fresh: T) -> Arc<T> {
        memos.get(key, || Ok::<_, ()>(fresh)).unwrap()
    }

    #[test]
    fn a_result_is_found_by_its_type_and_key_and_a_failure_is_not_kept() {
        let memos = Memos::of_count(8);
        assert_eq!(memos.get::<u8, _>(1u32, || Err("no")), Err("no"));
        assert_eq!([*get(&memos, 1, 10u8), *get(&memos, 1, 11u8)], [10, 10]);
        assert_eq!((*get(&memos, 2, 12u8), *get(&memos, 1, 13u16)), (12, 13));
    }

    #[test]
    fn results_beyond_the_bound_are_let_go_but_a_huge_one_is_kept() {
        let memos = Memos::of_bytes(1000, 100);
        let put =
            |key: u32, bytes| memos.get_owned(0, key, || Ok::<_, ()>(key), |_| bytes).unwrap();
        let results: Vec<_> = (0..50).map(|key| put(key, 100)).collect();
        assert_eq!(results.iter().filter(|it| Arc::strong_count(it) > 1).count(), 10);
        assert!(Arc::ptr_eq(&put(50, 1 << 40), &put(50, 1 << 40)));
    }
}
