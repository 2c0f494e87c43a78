//! Objects behind opaque handles.

use skprof_sim::{AclResult, code};

/// Objects of one kind. A removed object's handle is given out again, as a pointer would be.
///
/// `KIND` is in each handle, so that a handle of another kind is refused.
pub struct Table<T, const KIND: u64> {
    slots: Vec<Option<T>>,
    vacant: Vec<usize>,
}

impl<T, const KIND: u64> Default for Table<T, KIND> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new() }
    }
}

impl<T, const KIND: u64> Table<T, KIND> {
    const FIRST_HANDLE: u64 = KIND << 40;
    /// Handles are aligned like the pointers that they stand for.
    const STRIDE: u64 = 64;

    /// Adds the object that `make` builds from its slot's number.
    pub fn insert(&mut self, make: impl FnOnce(usize) -> T) -> u64 {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(make(slot));
        Self::FIRST_HANDLE + slot as u64 * Self::STRIDE
    }

    fn slot(handle: u64) -> usize {
        (handle.wrapping_sub(Self::FIRST_HANDLE) / Self::STRIDE) as usize
    }

    pub fn get(&self, handle: u64) -> AclResult<&T> {
        self.slots.get(Self::slot(handle)).and_then(Option::as_ref).ok_or(code::BAD_PARAMETER)
    }

    pub fn get_mut(&mut self, handle: u64) -> AclResult<&mut T> {
        self.slots.get_mut(Self::slot(handle)).and_then(Option::as_mut).ok_or(code::BAD_PARAMETER)
    }

    pub fn remove(&mut self, handle: u64) -> AclResult<T> {
        let slot = Self::slot(handle);
        let object = self.slots.get_mut(slot).and_then(Option::take).ok_or(code::BAD_PARAMETER)?;
        self.vacant.push(slot);
        Ok(object)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().flatten()
    }
}
