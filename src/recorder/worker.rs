//! A thread that owns some state, does its routine, and runs jobs that callers wait for.
//!
//! Device calls and disk writes happen on workers, so that a caller can stop waiting for one that
//! never returns. A caller waits for as long as the worker shows a heartbeat, up to a limit.

use std::any::Any;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::{JoinHandle, Thread};
use std::time::{Duration, Instant};

// These channels are safe across a fork. All that one locks is its own, and a child forgets the
// parent's channels. The crate's thread-locals only cache the thread's own handle and id. Its
// `tick` channel does take process-wide locks, through `AtomicCell`: never use that one.
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, unbounded};

use crate::error::{Error, ErrorKind};
use crate::os::{self, AwakeTime, SharedAwakeTime, lock};

/// A worker with no heartbeat for this long is taken to be stuck.
pub const STUCK_AFTER: Duration = Duration::from_secs(5);
/// The longest wait for one that is making progress.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How often a caller that waits looks at the heartbeat.
const HEARTBEAT_CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// Keeps a routine that panics every time from flooding the log.
const REST_AFTER_PANIC: Duration = Duration::from_secs(1);
/// Bounds the queue of a worker that is stuck. That of any other has a job for each thread that
/// waits, however many those are.
const MOST_JOBS_WHEN_STUCK: usize = 256;

/// When a worker last got something done.
#[derive(Clone, Default)]
pub struct Heartbeat(Arc<Signs>);

#[derive(Default)]
struct Signs {
    last_beat: SharedAwakeTime,
    /// The worker has quit, and will run no further job.
    has_ended: AtomicBool,
}

impl Heartbeat {
    /// Shows progress.
    pub fn beat(&self) {
        self.0.last_beat.set(AwakeTime::now());
    }

    fn has_stopped(&self) -> bool {
        self.0.last_beat.get().elapsed() > STUCK_AFTER
    }

    fn has_ended(&self) -> bool {
        self.0.has_ended.load(SeqCst)
    }

    /// Fails if a caller that began to wait at `since` should wait no longer.
    fn check(&self, worker_name: &str, since: AwakeTime, limit: Duration) -> Result<(), Error> {
        if self.has_stopped() {
            return Err(stuck(worker_name));
        }
        if since.elapsed() >= limit {
            let message = format!("the thread {worker_name} is still busy after {limit:?}");
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        Ok(())
    }
}

/// What a worker's state does when nobody asks for anything.
pub trait Routine: Send + 'static {
    /// Does the routine, and says how long to rest.
    fn tick(&mut self) -> Duration;
    /// Follows each job.
    fn after_job(&mut self) {}
    /// Follows a panic in the routine or in a job, on whichever thread that ran.
    fn after_panic(&mut self) {}
}

type Job<S> = Box<dyn FnOnce(&mut S) + Send>;

enum Message<S> {
    Job(Job<S>),
    Quit,
}

/// A worker's state, which another thread may borrow.
struct LendableState<S> {
    state: Mutex<S>,
    /// Another thread wants the state, and a busy worker would never let go of it.
    /// It is only a hint, and the lock orders the state.
    is_wanted: AtomicBool,
}

/// The handle of a worker.
pub struct Worker<S> {
    name: Arc<str>,
    queue: Sender<Message<S>>,
    lendable: Arc<LendableState<S>>,
    heartbeat: Heartbeat,
    thread: Thread,
    join_handle: Mutex<Option<JoinHandle<()>>>,
}

/// A job's result, to be waited for.
pub struct PendingJob<T> {
    worker_name: Arc<str>,
    /// The standard library's, since crossbeam's wait panics on a thread that is exiting.
    /// It has one type for all jobs, since a channel's code takes 10 kB for each.
    result: mpsc::Receiver<Box<dyn Any + Send>>,
    result_type: PhantomData<T>,
    is_queued: bool,
    heartbeat: Heartbeat,
    since: AwakeTime,
}

impl<S: Routine> Worker<S> {
    /// Starts the thread. `state` should beat `heartbeat` during long work.
    pub fn spawn(name: String, heartbeat: Heartbeat, state: S) -> Result<Self, Error> {
        let (queue, inbox) = unbounded();
        let lendable =
            Arc::new(LendableState { state: Mutex::new(state), is_wanted: false.into() });
        heartbeat.beat();
        let body = {
            let lendable = lendable.clone();
            let heartbeat = heartbeat.clone();
            move || {
                work(&lendable, &inbox, &heartbeat);
                // Before the inbox is dropped, and with it the jobs that came too late.
                heartbeat.0.has_ended.store(true, SeqCst);
            }
        };
        let join_handle = os::spawn(name.clone(), body).map_err(|error| {
            Error::new(ErrorKind::Internal, format!("cannot start the thread {name}: {error}"))
        })?;
        Ok(Self {
            name: name.into(),
            queue,
            lendable,
            heartbeat,
            thread: join_handle.thread().clone(),
            join_handle: Mutex::new(Some(join_handle)),
        })
    }

    /// Queues a message and wakes the thread. False if there is no room, or no thread.
    fn send(&self, message: Message<S>) -> bool {
        let has_room = self.queue.len() < MOST_JOBS_WHEN_STUCK || !self.heartbeat.has_stopped();
        let is_queued = has_room && self.queue.send(message).is_ok();
        self.thread.unpark();
        is_queued
    }

    /// Queues a job. It never blocks.
    pub fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut S) -> T + Send + 'static,
    ) -> PendingJob<T> {
        let (answer, result) = mpsc::sync_channel::<Box<dyn Any + Send>>(1);
        let message = Message::Job(Box::new(move |state: &mut S| {
            let value = job(state);
            state.after_job();
            // The caller may have stopped waiting.
            let _ = answer.send(Box::new(value));
        }));
        let is_queued = self.send(message);
        PendingJob {
            worker_name: self.name.clone(),
            result,
            result_type: PhantomData,
            is_queued,
            heartbeat: self.heartbeat.clone(),
            since: AwakeTime::now(),
        }
    }

    /// Has it do its routine now, unless it has jobs to do first anyway.
    pub fn wake(&self) {
        if self.queue.is_empty() {
            self.submit(|_| ());
        }
    }

    /// Runs a job on the calling thread, once the worker is between tasks. A panic in it has the
    /// same outcome as one on the worker's own thread.
    pub fn borrow<T>(&self, job: impl FnOnce(&mut S) -> T) -> Result<T, Error> {
        let mut state = self.take_state()?;
        let value = survive_panic(&mut *state, |state| {
            let value = job(state);
            state.after_job();
            value
        });
        value.ok_or_else(|| failed(&self.name))
    }

    fn take_state(&self) -> Result<MutexGuard<'_, S>, Error> {
        self.lendable.is_wanted.store(true, Relaxed);
        let since = AwakeTime::now();
        let state = loop {
            if let Some(state) = os::lock_within(&self.lendable.state, HEARTBEAT_CHECK_INTERVAL) {
                break Ok(state);
            }
            if let Err(error) = self.heartbeat.check(&self.name, since, LONGEST_WAIT) {
                break Err(error);
            }
        };
        self.lendable.is_wanted.store(false, Relaxed);
        state
    }

    /// Ends the thread after its queued jobs. One that is stuck is left behind.
    pub fn quit(&self) {
        self.send(Message::Quit);
        let Some(thread) = lock(&self.join_handle).take() else { return };
        let since = AwakeTime::now();
        while !thread.is_finished() {
            if self.heartbeat.has_stopped() || since.elapsed() >= STUCK_AFTER {
                return;
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        let _ = thread.join();
    }
}

/// The body of a worker's thread.
fn work<S: Routine>(
    lendable: &LendableState<S>,
    inbox: &Receiver<Message<S>>,
    heartbeat: &Heartbeat,
) {
    let mut next_tick = Instant::now();
    loop {
        let message = receive_until(inbox, next_tick);
        while lendable.is_wanted.load(Relaxed) {
            std::thread::sleep(Duration::from_micros(200));
        }
        let mut state = lock(&lendable.state);
        heartbeat.beat();
        let job = match message {
            Ok(Message::Job(job)) => Some(job),
            Err(RecvTimeoutError::Timeout) => None,
            Ok(Message::Quit) | Err(RecvTimeoutError::Disconnected) => return,
        };
        let rest = survive_panic(&mut *state, |state| {
            if let Some(job) = job {
                job(state);
            }
            // A job may have changed what is due, and a stream of jobs must not starve the routine.
            state.tick()
        });
        next_tick = Instant::now() + rest.unwrap_or(REST_AFTER_PANIC);
    }
}

/// Sleeps until there is a message or `deadline` has come.
///
/// The channel's own wait spins and yields first. A dump thread may rest for only 40 µs, and on a
/// busy host each yield would cost it a whole time slice, during which a full slot stays blind.
fn receive_until<T>(inbox: &Receiver<T>, deadline: Instant) -> Result<T, RecvTimeoutError> {
    loop {
        match inbox.try_recv() {
            Ok(message) => return Ok(message),
            Err(TryRecvError::Disconnected) => return Err(RecvTimeoutError::Disconnected),
            Err(TryRecvError::Empty) => {}
        }
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(RecvTimeoutError::Timeout);
        }
        std::thread::park_timeout(left);
    }
}

/// Runs `task`. If it panics, lets the state clean up, and returns `None`.
fn survive_panic<S: Routine, T>(state: &mut S, task: impl FnOnce(&mut S) -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(|| task(state)));
    if outcome.is_err() {
        // The same bug may strike again, and nothing more can be done then.
        let _ = catch_unwind(AssertUnwindSafe(|| state.after_panic()));
    }
    outcome.ok()
}

fn stuck(name: &str) -> Error {
    let message = format!("the thread {name} is stuck in a device call or a disk write");
    Error::new(ErrorKind::Timeout, message)
}

fn failed(name: &str) -> Error {
    Error::new(ErrorKind::Internal, format!("the thread {name} has failed"))
}

/// The error of a call that a shutdown has overtaken.
pub fn shut_down() -> Error {
    Error::new(ErrorKind::Disabled, "skprof has shut down")
}

impl<T: 'static> PendingJob<T> {
    /// Whether the worker took the job. One that has ended, or has long been stuck, does not.
    pub fn is_queued(&self) -> bool {
        self.is_queued
    }

    /// Waits for the job, or until the worker seems stuck. The job still runs if it recovers.
    pub fn wait(self) -> Result<T, Error> {
        self.wait_at_most(LONGEST_WAIT)
    }

    /// The same, but no longer than until so long after the job was queued.
    pub fn wait_at_most(self, limit: Duration) -> Result<T, Error> {
        loop {
            // Read first, since a worker gives its last answer before it ends.
            let had_ended = self.heartbeat.has_ended();
            match self.result.recv_timeout(HEARTBEAT_CHECK_INTERVAL) {
                Ok(value) => {
                    return value.downcast().map(|it| *it).map_err(|_| failed(&self.worker_name));
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => return Err(self.why_dropped()),
                Err(mpsc::RecvTimeoutError::Timeout) if had_ended => return Err(shut_down()),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
            self.heartbeat.check(&self.worker_name, self.since, limit)?;
        }
    }

    fn why_dropped(&self) -> Error {
        if self.heartbeat.has_ended() {
            shut_down()
        } else if self.is_queued {
            failed(&self.worker_name)
        } else {
            stuck(&self.worker_name)
        }
    }
}
