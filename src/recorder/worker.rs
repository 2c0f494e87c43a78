//! A thread that owns some state, does its routine, and runs jobs that callers wait for.
//!
//! Device calls and disk writes happen on workers, so that a caller can stop waiting for one that
//! never returns. A caller waits for as long as the worker shows a pulse, up to a limit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind};
use crate::os::{self, lock};

/// A worker with no pulse for this long is taken to be stuck.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// The longest wait for one that is making progress.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const QUEUE: usize = 256;

/// When a worker last got something done.
#[derive(Clone, Default)]
pub struct Pulse(Arc<AtomicU64>);

impl Pulse {
    /// Shows progress.
    pub fn beat(&self) {
        self.0.store(os::host_clock_ns(), Relaxed);
    }

    fn has_stopped(&self) -> bool {
        os::host_clock_ns().saturating_sub(self.0.load(Relaxed)) > PATIENCE.as_nanos() as u64
    }
}

/// The state of a worker.
pub trait Duty: Send + 'static {
    /// Does the routine, and says how long to rest.
    fn tick(&mut self) -> Duration;
    /// Follows each job.
    fn after_job(&mut self) {}
    /// Follows a panic in the routine or in a job.
    fn after_panic(&mut self) {}
}

enum Order<S> {
    Run(Box<dyn FnOnce(&mut S) + Send>),
    Quit,
}

struct Desk<S> {
    state: Mutex<S>,
    /// Another thread wants the state, and a busy worker would never let go of it.
    wanted: AtomicBool,
}

/// The handle of a worker.
pub struct Worker<S> {
    name: Arc<str>,
    orders: SyncSender<Order<S>>,
    desk: Arc<Desk<S>>,
    pulse: Pulse,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// A job's result, to be waited for.
pub struct Pending<T> {
    name: Arc<str>,
    result: Receiver<T>,
    queued: bool,
    pulse: Pulse,
    since: Instant,
}

impl<S: Duty> Worker<S> {
    /// Starts the thread. `state` should beat `pulse` during long work.
    pub fn spawn(name: String, pulse: Pulse, state: S) -> Result<Self, Error> {
        let (orders, inbox) = mpsc::sync_channel(QUEUE);
        let desk = Arc::new(Desk { state: Mutex::new(state), wanted: false.into() });
        let (its_desk, its_pulse) = (desk.clone(), pulse.clone());
        pulse.beat();
        let thread = os::spawn(name.clone(), move || work(&its_desk, &inbox, &its_pulse));
        let thread = thread.map_err(|error| {
            Error::new(ErrorKind::Internal, format!("cannot start the thread {name}: {error}"))
        })?;
        Ok(Self { name: name.into(), orders, desk, pulse, thread: Mutex::new(Some(thread)) })
    }

    /// Queues a job. It never blocks.
    pub fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut S) -> T + Send + 'static,
    ) -> Pending<T> {
        let (answer, result) = mpsc::sync_channel(1);
        let order = Order::Run(Box::new(move |state: &mut S| {
            let value = job(state);
            state.after_job();
            // The caller may have stopped waiting.
            let _ = answer.send(value);
        }));
        let queued = self.orders.try_send(order).is_ok();
        Pending {
            name: self.name.clone(),
            result,
            queued,
            pulse: self.pulse.clone(),
            since: Instant::now(),
        }
    }

    /// Runs a job on the calling thread, once the worker is between tasks.
    pub fn borrow<T>(&self, job: impl FnOnce(&mut S) -> T) -> Result<T, Error> {
        self.desk.wanted.store(true, Relaxed);
        let since = Instant::now();
        let state = loop {
            match os::lock_within(&self.desk.state, Duration::from_millis(200)) {
                None if !self.pulse.has_stopped() && since.elapsed() < LONGEST_WAIT => {}
                state => break state,
            }
        };
        self.desk.wanted.store(false, Relaxed);
        let mut state = state.ok_or_else(|| stuck(&self.name))?;
        let value = job(&mut state);
        state.after_job();
        Ok(value)
    }

    /// Ends the thread after its queued jobs. One that is stuck is left behind.
    pub fn quit(&self) {
        let _ = self.orders.try_send(Order::Quit);
        let Some(thread) = lock(&self.thread).take() else { return };
        let since = Instant::now();
        while !thread.is_finished() && !self.pulse.has_stopped() && since.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(50));
        }
        if thread.is_finished() {
            let _ = thread.join();
        }
    }
}

fn work<S: Duty>(desk: &Desk<S>, inbox: &Receiver<Order<S>>, pulse: &Pulse) {
    let mut due = Instant::now();
    loop {
        let order = inbox.recv_timeout(due.saturating_duration_since(Instant::now()));
        while desk.wanted.load(Relaxed) {
            std::thread::sleep(Duration::from_micros(200));
        }
        let state = &mut *lock(&desk.state);
        pulse.beat();
        let job = match order {
            Ok(Order::Run(job)) => Some(job),
            Err(RecvTimeoutError::Timeout) => None,
            Ok(Order::Quit) | Err(RecvTimeoutError::Disconnected) => return,
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if let Some(job) = job {
                job(state);
            }
            // A job may have changed what is due, and a stream of jobs must not starve the routine.
            state.tick()
        }));
        due = Instant::now()
            + outcome.unwrap_or_else(|_| {
                let _ = catch_unwind(AssertUnwindSafe(|| state.after_panic()));
                Duration::from_secs(1)
            });
    }
}

fn stuck(name: &str) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format!("the thread {name} is stuck in a device call or a disk write"),
    )
}

impl<T> Pending<T> {
    /// Whether the worker took the job. One that is far behind does not.
    pub fn is_queued(&self) -> bool {
        self.queued
    }

    /// Waits for the job, or until the worker seems stuck. The job still runs if it recovers.
    pub fn wait(self) -> Result<T, Error> {
        loop {
            match self.result.recv_timeout(Duration::from_millis(200)) {
                Ok(value) => return Ok(value),
                Err(RecvTimeoutError::Timeout)
                    if !self.pulse.has_stopped() && self.since.elapsed() < LONGEST_WAIT => {}
                Err(RecvTimeoutError::Disconnected) if self.queued => {
                    return Err(Error::new(
                        ErrorKind::Internal,
                        format!("the thread {} has ended or failed", self.name),
                    ));
                }
                Err(_) => return Err(stuck(&self.name)),
            }
        }
    }
}
