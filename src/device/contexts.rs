//! The contexts through which a device's buffer can be reached.
//!
//! A device stays open while it has any context: the default one, from `aclrtSetDevice`, or an
//! explicit one. Any of them can do our copies, and the application may end each at any time. We
//! keep none of our own, since that would keep the device open against the application's will.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Context, DeviceError, DeviceResult, Driver};
use crate::os::lock;

/// An application that makes a context for each model must not make the list grow for ever.
const MOST_KNOWN: usize = 64;
/// How long contexts stay on hold if the runtime never says that a reset is over.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

const NONE_LIVES: DeviceError =
    DeviceError { call: "binding a context of the device", code: 107_002 };

/// The contexts that have been seen on one device, and may still live.
pub struct Contexts {
    driver: Arc<dyn Driver>,
    device: i32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The likeliest first.
    known: Vec<Known>,
    /// The buffer was read to its end, and no context has been seen alive since.
    drained: bool,
    /// The context of the thread that is ending one.
    enders: Option<Context>,
}

struct Known {
    context: Context,
    /// Until then it may be the one that is being torn down, which must not be bound.
    held_until: Option<Instant>,
}

/// A context of our own for one job. Dropping it gives the thread its old one back.
pub struct Temporary<'a> {
    contexts: &'a Contexts,
    context: Context,
    old: Option<Context>,
}

impl Contexts {
    /// Starts with the calling thread's context, which must be on `device`.
    pub fn of_caller(driver: Arc<dyn Driver>, device: i32) -> DeviceResult<Self> {
        let context = driver.current_context()?;
        let contexts = Self { driver, device, state: Mutex::default() };
        contexts.add_live(context);
        Ok(contexts)
    }

    /// Adds a context that is known to live, and to be on this device.
    pub fn add_live(&self, context: Context) {
        let mut state = lock(&self.state);
        state.known.retain(|known| known.context != context);
        state.known.insert(0, Known { context, held_until: None });
        state.known.truncate(MOST_KNOWN);
        state.drained = false;
    }

    /// Adds a context to try when all others have failed. It may be dead, or another device's.
    pub fn offer(&self, context: Context) {
        let mut state = lock(&self.state);
        let is_new = state.known.iter().all(|known| known.context != context);
        if is_new && !state.drained {
            state.known.truncate(MOST_KNOWN - 1);
            state.known.push(Known { context, held_until: None });
        }
    }

    /// Whether a context is in the list.
    #[cfg(skprof_preload)]
    pub fn includes(&self, context: Context) -> bool {
        lock(&self.state).known.iter().any(|known| known.context == context)
    }

    /// Takes a context out of the list.
    pub fn forget(&self, context: Context) {
        lock(&self.state).known.retain(|known| known.context != context);
    }

    /// Call this once the buffer has been read, on a thread that is about to end a context. The
    /// runtime does not say which one is the default, so none is used until [`Self::release`].
    pub fn hold(&self) {
        let enders = self.driver.current_context().ok();
        let until = Instant::now() + LONGEST_HOLD;
        let mut state = lock(&self.state);
        for known in &mut state.known {
            known.held_until = Some(until);
        }
        state.drained = true;
        state.enders = enders;
    }

    /// Call this on the same thread, once that context has ended.
    pub fn release(&self) {
        // Binding a dead context is harmless, but leaves an error in CANN's log. Mostly the one
        // that ended was this thread's, which then has it no more.
        let bound = self.driver.current_context().ok();
        let mut state = lock(&self.state);
        let ended = state.enders.take().filter(|&context| Some(context) != bound);
        state.known.retain(|known| Some(known.context) != ended);
        for known in &mut state.known {
            known.held_until = None;
        }
    }

    /// Whether the buffer was read to its end, and no context has been seen alive since. A graph
    /// dies with its context, so then nothing can have been logged.
    pub fn are_drained(&self) -> bool {
        lock(&self.state).drained
    }

    fn first_usable(&self) -> Option<Context> {
        let is_usable = |known: &&Known| known.held_until.is_none_or(|it| it <= Instant::now());
        lock(&self.state).known.iter().find(is_usable).map(|known| known.context)
    }

    /// Binds a live context to the calling thread, which has `bound` now, and returns it.
    pub fn bind(&self, bound: Option<Context>) -> DeviceResult<Context> {
        let mut is_rebound = false;
        while let Some(context) = self.first_usable() {
            let is_bound = if bound == Some(context) && !is_rebound {
                true
            } else {
                is_rebound = true;
                self.driver.set_context(context).is_ok()
            };
            // A dead context's handle may have been given to one of another device.
            if is_bound && self.driver.current_device() == Ok(self.device) {
                lock(&self.state).drained = false;
                return Ok(context);
            }
            self.forget(context);
        }
        if let (true, Some(context)) = (is_rebound, bound) {
            let _ = self.driver.set_context(context);
        }
        Err(NONE_LIVES)
    }

    /// Whether the default context keeps the device open, whether or not we have seen it.
    pub fn default_is_active(&self) -> bool {
        self.driver.default_context_is_active(self.device)
    }

    /// Makes a context. The device must be open, or this would open it.
    pub fn make_temporary(&self) -> Option<Temporary<'_>> {
        let old = self.driver.current_context().ok();
        let context = self.driver.create_context(self.device).ok()?;
        self.offer(context);
        Some(Temporary { contexts: self, context, old })
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        let driver = &self.contexts.driver;
        self.contexts.forget(self.context);
        // Nothing more can be done if the runtime refuses to undo what it allowed.
        let _ = driver.destroy_context(self.context);
        if let Some(old) = self.old {
            let _ = driver.set_context(old);
        }
    }
}
