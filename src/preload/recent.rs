//! A thread's few latest answers about handles, so that a call need not ask again.

use std::cell::Cell;

use crate::device::Handle;

const ROOM: usize = 8;

/// It has no destructor, so a thread reaches it without a check.
pub struct Recent<T> {
    epoch: Cell<u64>,
    answers: [Cell<Option<(Handle, T)>>; ROOM],
    /// The place for the next new answer, which displaces the oldest.
    next: Cell<usize>,
}

impl<T: Copy> Recent<T> {
    /// One with no answers.
    pub const fn new() -> Self {
        Self { epoch: Cell::new(0), answers: [const { Cell::new(None) }; ROOM], next: Cell::new(0) }
    }

    /// The answer for `handle`, from `ask` unless it has been given in this same epoch.
    #[inline]
    pub fn get(&self, epoch: u64, handle: Handle, ask: impl FnOnce() -> T) -> T {
        if self.epoch.get() == epoch {
            for answer in &self.answers {
                if let Some((known, answer)) = answer.get()
                    && known == handle
                {
                    return answer;
                }
            }
        }
        self.add(epoch, handle, ask)
    }

    #[cold]
    fn add(&self, epoch: u64, handle: Handle, ask: impl FnOnce() -> T) -> T {
        if self.epoch.replace(epoch) != epoch {
            for answer in &self.answers {
                answer.set(None);
            }
        }
        let answer = ask();
        let place = self.next.replace((self.next.get() + 1) % ROOM);
        self.answers[place].set(Some((handle, answer)));
        answer
    }
}
