//! The `Step Id` that the CSV of the same run has.
//!
//! A database has steps only in host time, and the device runs behind the host. So a task belongs
//! to the step in which the host *launched* it, whenever it ran:
//!
//! ```text
//! host     | step 1   a   b | step 2   c |          a, b, c: calls, joined by connectionId
//! device                 aaaaaaa bbbb xx    ccc
//! ```
//!
//! `b` runs during the host's step 2 and is of step 1. A task with no call of its own, as in a
//! graph, is of the step whose other tasks run around it. Between those of two steps, as `x` is,
//! the host's time decides.

use std::io;

use skprof_formats::data::{DeviceTime, Span};

use super::by_id::ById;
use super::connection::Database;

/// What the host's call says of a task's step.
#[derive(Clone, Copy, PartialEq)]
pub enum Launched {
    /// In the step at this place in order of time.
    InStep(u32),
    OutsideSteps,
    Unknown,
}

struct Step {
    id: u32,
    on_host: Span,
    /// From the first to the last of the tasks that are known to be its own.
    on_device: Option<Span>,
}

pub struct Steps {
    /// In order of time.
    steps: Vec<Step>,
    calls: ById<Launched>,
}

impl Steps {
    pub fn read(database: &Database) -> io::Result<Self> {
        let mut steps = Vec::new();
        database.scan("STEP_TIME", ["id", "startNs", "endNs"], |[id, start, end]| {
            if let (Some(id), Some(on_host)) = (id.integer(), super::span(start, end)) {
                steps.push(Step { id, on_host, on_device: None });
            }
            Ok(())
        })?;
        steps.sort_by_key(|step| step.on_host.start);

        let mut calls = Vec::new();
        if !steps.is_empty() {
            database.scan("CANN_API", ["connectionId", "startNs"], |[id, start]| {
                if let (Some(id), Some(start)) = (id.integer(), start.integer()) {
                    let start = DeviceTime::from_ns(start);
                    let step = begun_on_host(&steps, start);
                    let step = step.filter(|&at| start <= steps[at].on_host.end);
                    let launched = step.map(|at| Launched::InStep(at as u32));
                    calls.push((id, launched.unwrap_or(Launched::OutsideSteps)));
                }
                Ok(())
            })?;
        }
        Ok(Self { steps, calls: ById::new(calls) })
    }

    pub fn are_absent(&self) -> bool {
        self.steps.is_empty()
    }

    /// What the call with this `connectionId` says.
    pub fn launched(&self, call: Option<i64>) -> Launched {
        call.and_then(|id| self.calls.get(id)).copied().unwrap_or(Launched::Unknown)
    }

    /// Notes when a task ran, be it a kernel or not.
    pub fn note(&mut self, launched: Launched, ran: Span) {
        if let Launched::InStep(at) = launched {
            let known = &mut self.steps[at as usize].on_device;
            *known = Some(known.map_or(ran, |span| span.union(ran)));
        }
    }

    /// Once every task is noted: gives the step of one, from its call and its start.
    pub fn finder(&self) -> impl Fn(Launched, DeviceTime) -> Option<u32> {
        let on_device = |(at, step): (usize, &Step)| Some((step.on_device?, at));
        let mut known: Vec<_> = self.steps.iter().enumerate().filter_map(on_device).collect();
        known.sort_unstable();
        let by_time = move |start: DeviceTime| {
            let (begun, later) = known.split_at(known.partition_point(|it| it.0.start <= start));
            match begun.last() {
                Some(&(span, at)) if start <= span.end => Some(at),
                before => {
                    let at = begun_on_host(&self.steps, start).max(before.map(|&(_, at)| at))?;
                    Some(later.first().map_or(at, |&(_, next)| at.min(next)))
                }
            }
        };
        move |launched, start| {
            let at = match launched {
                Launched::InStep(at) => at as usize,
                Launched::OutsideSteps => return None,
                Launched::Unknown => by_time(start)?,
            };
            Some(self.steps[at].id)
        }
    }
}

/// The place of the last step that the host had begun by `time`.
fn begun_on_host(steps: &[Step], time: DeviceTime) -> Option<usize> {
    steps.partition_point(|step| step.on_host.start <= time).checked_sub(1)
}
