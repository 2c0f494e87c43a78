//! A call of the library on threads of its own, which never touch the interpreter.
//!
//! Python's thread only waits. Between waits it runs signal handlers, and tells an *audience*
//! (`skprof._analysis.audience`) of progress and warnings. So Ctrl-C is heard whatever the library
//! is doing, even while it waits for a pipe.

use std::ops::ControlFlow;
use std::process;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::{self, Builder, JoinHandle};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use skprof_analysis::{Error, Observer, with_own_pool};

use crate::exception::Failure;
use crate::listener::Listener;

/// The longest wait between two looks at signals.
const TICK: Duration = Duration::from_millis(50);
/// How long a cancelled call is waited for. After that it ends by itself, and writes nothing.
const CANCEL_WAIT: Duration = Duration::from_millis(500);
/// The results that a call may have ready before it waits for them to be taken.
pub const RESULTS_AHEAD: usize = 2;

/// Where a call puts its results. It breaks once nobody wants them.
pub type Outlet<'a, T> = &'a mut dyn FnMut(T) -> ControlFlow<()>;

/// A call under way. Dropping it cancels it.
pub struct Call<T> {
    listener: Arc<Listener>,
    /// `None` once it is over.
    worker: Option<Worker<T>>,
    /// A forked process has a copy of this, but not its threads.
    process: u32,
}

struct Worker<T> {
    results: Receiver<T>,
    thread: JoinHandle<Result<(), Error>>,
}

/// What a wait comes to.
pub enum Waited<T> {
    Result(T),
    NotYet,
    Over(Result<(), Failure>),
}

/// Makes a call that has one result.
pub fn once<T: Send + 'static>(
    audience: Bound<'_, PyAny>,
    work: impl FnOnce(&dyn Observer) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let mut call = Call::start(|observer, give| {
        let _ = give(work(observer)?);
        Ok(())
    })?;
    let mut result = None;
    while let Some(given) = call.next(&audience)? {
        result = Some(given);
    }
    Ok(result.expect("a call that did not fail has given its result"))
}

impl<T: Send + 'static> Call<T> {
    pub fn start(
        work: impl FnOnce(&dyn Observer, Outlet<'_, T>) -> Result<(), Error> + Send + 'static,
    ) -> Result<Self, Failure> {
        let listener = Arc::new(Listener::default());
        let observer = listener.clone();
        let (sender, results) = sync_channel(RESULTS_AHEAD);
        let run = move || {
            let mut give =
                |result| sender.send(result).map_or(ControlFlow::Break(()), ControlFlow::Continue);
            with_own_pool(|| work(&*observer, &mut give))
        };
        let thread = Builder::new().name("skprof-call".into()).spawn(run).map_err(|error| {
            Failure::new(format!("cannot start a thread: {error}"), "raise the limit on threads")
        })?;
        Ok(Self { listener, worker: Some(Worker { results, thread }), process: process::id() })
    }

    /// Waits for the next result with the interpreter released. `None` once the call has succeeded.
    pub fn next(&mut self, audience: &Bound<'_, PyAny>) -> PyResult<Option<T>> {
        self.check_process()?;
        let py = audience.py();
        loop {
            let waited = py.detach(|| self.wait());
            py.check_signals()?;
            self.tell_warnings(audience)?;
            if let Waited::Over(outcome) = waited {
                return Ok(outcome.map(|()| None)?);
            }
            audience.call_method1("progress", self.listener.progress())?;
            if let Waited::Result(result) = waited {
                return Ok(Some(result));
            }
        }
    }

    /// Waits for at most a tick. It needs no interpreter.
    pub fn wait(&mut self) -> Waited<T> {
        let Some(worker) = &self.worker else { return Waited::Over(Ok(())) };
        match worker.results.recv_timeout(TICK) {
            Ok(result) => Waited::Result(result),
            Err(RecvTimeoutError::Timeout) => Waited::NotYet,
            Err(RecvTimeoutError::Disconnected) => {
                Waited::Over(self.worker.take().map_or(Ok(()), Worker::outcome))
            }
        }
    }

    pub fn check_process(&self) -> Result<(), Failure> {
        if self.process != process::id() {
            let cause = "this reading began before the process was forked";
            return Err(Failure::new(cause, "begin it anew in this process"));
        }
        Ok(())
    }

    pub fn has_warnings(&self) -> bool {
        self.listener.has_warnings()
    }

    pub fn tell_warnings(&self, audience: &Bound<'_, PyAny>) -> PyResult<()> {
        for warning in self.listener.take_warnings() {
            audience.call_method1("warn", (warning.message, warning.path))?;
        }
        Ok(())
    }
}

impl<T> Worker<T> {
    fn outcome(self) -> Result<(), Failure> {
        Ok(self.thread.join().map_err(Failure::of_panic)??)
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        let Some(worker) = self.worker.take() else { return };
        if self.process != process::id() {
            // The channel's lock may be held by a thread that the fork left behind.
            return std::mem::forget(worker);
        }
        self.listener.control.cancel();
        drop(worker.results);
        let cancelled = Instant::now();
        while !worker.thread.is_finished() && cancelled.elapsed() < CANCEL_WAIT {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
