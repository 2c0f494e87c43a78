//! Threads for the work on one recording.
//!
//! These wait for each other, which the tasks of rayon's pool must not. So the pool, which reads
//! several ranks at once, only says how many there may be.

use std::num::NonZero;
use std::ops::{ControlFlow, Range};
use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::mpsc::sync_channel;
use std::thread::{self, Builder, Scope};

use rustix::process::{Resource, getrlimit};

use crate::{Error, ErrorKind};

/// Where a task puts its results. It breaks once nobody wants them.
pub type Outlet<'a, T> = &'a mut dyn FnMut(T) -> ControlFlow<()>;

/// One thread puts the others' results in order, and more than these would wait for it.
const MOST_THREADS: usize = 32;
/// What `ulimit -v` must allow for each. The allocator reserves up to half of this.
const ADDRESS_BYTES_A_THREAD: u64 = 256 << 20;

/// The threads for one recording. Within the pool, so many are read at the same time.
pub fn share(recordings: usize) -> usize {
    let threads = match rayon::current_thread_index() {
        Some(_) => rayon::current_num_threads().div_ceil(recordings.max(1)),
        // Asking rayon would start its threads, and panic if they cannot be had.
        None => allowed().map_or(1, NonZero::get),
    };
    threads.min(MOST_THREADS).min(affordable().unwrap_or(MOST_THREADS))
}

/// Under `ulimit -v`, starts rayon's pool with no more threads than fit. Left to itself it would
/// start one for each core, and abort when the address space runs out.
pub fn fit_pool() {
    if let Some(most) = affordable().filter(|_| rayon::current_thread_index().is_none()) {
        let threads = allowed().map_or(1, NonZero::get).min(most);
        // It fails if the pool is there already, as a host program may have chosen.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    }
}

/// For the Python package, and no part of this library's promise: makes calls on a pool that ends
/// with them. rayon's global pool has no threads in a forked process, and would wait for ever.
pub fn with_own_pool<T: Send>(calls: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    with_pool_of_at_most(usize::MAX, calls)
}

/// The same with a bound on its threads, for calls that are too short to start one for each core.
pub fn with_pool_of_at_most<T: Send>(
    most_threads: usize,
    calls: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let most_threads = most_threads.min(affordable().unwrap_or(usize::MAX));
    let threads = allowed().map_or(1, NonZero::get).min(most_threads);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build_scoped(|thread| thread.run(), |pool| pool.install(calls)).map_err(|error| {
        Error::new(ErrorKind::File, format!("cannot start {threads} threads: {error}"))
            .with_remedy("ask for fewer with RAYON_NUM_THREADS")
    })?
}

/// The threads that `ulimit -v` leaves room for, if it is set.
fn affordable() -> Option<usize> {
    let threads = getrlimit(Resource::As).current? / ADDRESS_BYTES_A_THREAD;
    Some(usize::try_from(threads).unwrap_or(usize::MAX).max(1))
}

fn allowed() -> Option<NonZero<usize>> {
    let chosen = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    chosen.or_else(|| thread::available_parallelism().ok())
}

/// How some tasks are run.
#[derive(Clone, Copy)]
pub struct Workers {
    pub threads: usize,
    /// The results that each thread may hold before it waits for them to be taken.
    pub results_ahead: usize,
}

impl Workers {
    /// Runs the tasks at the same time, while `take` gets their results as if they ran in turn.
    pub fn in_order<T: Send>(
        self,
        tasks: Range<usize>,
        run: impl Fn(usize, Outlet<'_, T>) -> ControlFlow<()> + Sync,
        mut take: impl FnMut(usize, T) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let threads = self.threads.min(tasks.len());
        thread::scope(|scope| {
            // A task's results are followed by `None`.
            let spawn = |first: usize| {
                let (sender, receiver) = sync_channel(self.results_ahead);
                let mut own_tasks = tasks.clone().skip(first).step_by(threads);
                let run = &run;
                let work = move || {
                    let send =
                        |it| sender.send(it).map_or(ControlFlow::Break(()), ControlFlow::Continue);
                    own_tasks.try_for_each(|task| {
                        run(task, &mut |result| send(Some(result)))?;
                        send(None)
                    })
                };
                (threads > 1 && Builder::new().spawn_scoped(scope, work).is_ok())
                    .then_some(receiver)
            };
            let workers: Vec<_> = (0..threads).map(spawn).collect();
            for (task, worker) in tasks.clone().zip(workers.iter().cycle()) {
                let Some(results) = worker else {
                    run(task, &mut |result| take(task, result))?;
                    continue;
                };
                loop {
                    match results.recv() {
                        Ok(Some(result)) => take(task, result)?,
                        Ok(None) => break,
                        Err(_) => return ControlFlow::Break(()),
                    }
                }
            }
            ControlFlow::Continue(())
        })
    }
}

/// Some work on a thread of its own or, if none can be had, on the thread that asks for its result.
struct Job<Work>(Mutex<Option<Work>>);

impl<T: Send, Work: FnOnce() -> T + Send> Job<Work> {
    fn new(work: Work) -> Self {
        Self(Mutex::new(Some(work)))
    }

    fn run(&self) -> Option<T> {
        let work = self.0.lock().ok()?.take();
        work.map(|work| work())
    }

    /// Returns the function that waits for the result.
    fn start<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> impl FnOnce() -> T
    where
        T: 'scope,
    {
        let worker = Builder::new().spawn_scoped(scope, || self.run());
        move || {
            let result = match worker {
                Ok(worker) => worker.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => self.run(),
            };
            result.expect("a job is started once")
        }
    }
}

/// Works on all items at the same time, the last of them on this thread.
pub fn map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let work = &work;
    let mut items: Vec<T> = items.into_iter().collect();
    let last = items.pop();
    let jobs: Vec<_> = items.into_iter().map(|item| Job::new(move || work(item))).collect();
    thread::scope(|scope| {
        let waits: Vec<_> = jobs.iter().map(|job| job.start(scope)).collect();
        let own = last.map(work);
        waits.into_iter().map(|wait| wait()).chain(own).collect()
    })
}

/// Does two things, at the same time if there are `threads` for it.
pub fn both<T: Send, U>(
    threads: usize,
    aside: impl FnOnce() -> T + Send,
    here: impl FnOnce() -> U,
) -> (T, U) {
    if threads < 2 {
        return (aside(), here());
    }
    let job = Job::new(aside);
    thread::scope(|scope| {
        let wait = job.start(scope);
        let own = here();
        (wait(), own)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_and_endless_tasks_stop_when_they_are_not_wanted() {
        for threads in [1, 2, 7] {
            let run = |task: usize, give: Outlet<'_, usize>| {
                (0..if task < 6 { task } else { usize::MAX }).try_for_each(give)
            };
            let mut taken = Vec::new();
            let flow = Workers { threads, results_ahead: 2 }.in_order(2..9, run, |task, result| {
                taken.push(10 * task + result);
                if task < 6 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            assert!(flow.is_break());
            assert_eq!(taken, [20, 21, 30, 31, 32, 40, 41, 42, 43, 50, 51, 52, 53, 54, 60]);
        }
    }
}
