//! One of CANN's libraries, loaded on first use.

use std::sync::{Mutex, OnceLock};

use crate::os::lock;

/// A library, or why it could not be loaded. The cause may pass, as a lack of descriptors does.
pub struct Library<T> {
    loaded: OnceLock<T>,
    /// It is remembered, since a compiler asks for every superkernel.
    failure: Mutex<Option<String>>,
}

impl<T> Default for Library<T> {
    fn default() -> Self {
        Self { loaded: OnceLock::new(), failure: Mutex::default() }
    }
}

impl<T> Library<T> {
    /// The library. `load` is tried unless it has succeeded or failed before.
    pub fn get(&self, load: impl FnOnce() -> Result<T, String>) -> Result<&T, String> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        if let Some(failure) = lock(&self.failure).clone() {
            return Err(failure);
        }
        // Threads that race each load it, and all get the first one's.
        let loaded = load().inspect_err(|failure| *lock(&self.failure) = Some(failure.clone()))?;
        Ok(self.loaded.get_or_init(|| loaded))
    }

    /// Lets the next use try again.
    pub fn forget_failure(&self) {
        *lock(&self.failure) = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_lasts_until_it_is_forgotten_and_a_success_for_good() {
        let library = Library::default();
        assert_eq!(library.get(|| Err("busy".into())), Err("busy".into()));
        assert_eq!(library.get(|| Ok(1)), Err("busy".into()));
        library.forget_failure();
        assert_eq!(library.get(|| Ok(2)), Ok(&2));
        library.forget_failure();
        assert_eq!(library.get(|| Ok(3)), Ok(&2));
    }
}
