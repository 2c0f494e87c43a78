//! Keeps one copy of values that are equal.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Weak};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// The values that are in use, by their hash. Of two with one hash, only the later is shared.
pub struct Pool<T: ?Sized>(FxHashMap<u64, Weak<T>>);

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: ?Sized + Hash + PartialEq> Pool<T> {
    /// An equal value that is in use, or else this one.
    pub fn share(&mut self, value: Arc<T>) -> Arc<T> {
        let hash = FxBuildHasher.hash_one(&*value);
        if let Some(known) = self.0.get(&hash).and_then(Weak::upgrade)
            && known == value
        {
            return known;
        }
        self.0.insert(hash, Arc::downgrade(&value));
        value
    }

    /// Forgets the values that nobody uses.
    pub fn sweep(&mut self) {
        self.0.retain(|_, value| value.strong_count() > 0);
    }
}
