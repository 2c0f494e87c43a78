//! A thread that does one last job for a caller that may take no lock, such as a signal handler.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::Thread;
use std::time::Duration;

use super::{or_default_on_panic, spawn};

const PAUSE: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Progress {
    is_asked: AtomicBool,
    is_over: AtomicBool,
}

/// The `skprof-exit` thread, which sleeps until it is asked.
pub struct Finisher {
    thread: Thread,
    progress: Arc<Progress>,
}

impl Finisher {
    /// Starts the thread.
    pub fn spawn(job: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let progress = Arc::new(Progress::default());
        let shared = progress.clone();
        let handle = spawn("skprof-exit".into(), move || {
            while !shared.is_asked.load(SeqCst) {
                std::thread::park();
            }
            or_default_on_panic(job);
            shared.is_over.store(true, SeqCst);
        })?;
        Ok(Self { thread: handle.thread().clone(), progress })
    }

    /// Has the job done. Returns whether it was over within `limit`, if only by a panic.
    pub fn finish_within(&self, limit: Duration) -> bool {
        self.progress.is_asked.store(true, SeqCst);
        self.thread.unpark();
        let mut waited = Duration::ZERO;
        while !self.progress.is_over.load(SeqCst) {
            if waited >= limit {
                return false;
            }
            std::thread::sleep(PAUSE);
            waited += PAUSE;
        }
        true
    }
}
