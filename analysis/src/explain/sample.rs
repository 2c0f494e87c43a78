//! A few steps of a recording of unknown length, each as likely as any other.

use std::sync::Arc;

use super::LoggedStep;

/// It gives each step a ticket, and keeps those with the lowest.
///
/// A fixed stride would not do: a stall in every eighth step could fill the whole sample.
pub struct Sample {
    room: usize,
    offered: u64,
    /// In the order in which they came.
    steps: Vec<Arc<LoggedStep>>,
    tickets: Vec<u64>,
}

impl Sample {
    pub fn new(room: usize) -> Self {
        Self { room, offered: 0, steps: Vec::new(), tickets: Vec::new() }
    }

    pub fn offer(&mut self, step: &Arc<LoggedStep>) {
        // A ticket depends on nothing but the count, so every reading takes the same steps.
        let ticket = fastrand::Rng::with_seed(self.offered).u64(..);
        self.offered += 1;
        if self.steps.len() == self.room {
            let highest = (0..self.room).max_by_key(|&at| self.tickets[at]);
            let Some(at) = highest.filter(|&at| self.tickets[at] > ticket) else { return };
            self.steps.remove(at);
            self.tickets.remove(at);
        }
        self.steps.push(step.clone());
        self.tickets.push(ticket);
    }

    pub fn steps(&self) -> &[Arc<LoggedStep>] {
        &self.steps
    }
}
