//! The contexts through which a device's buffer can be reached.
//!
//! A device stays open while it has any context: the default one, from `aclrtSetDevice`, or an
//! explicit one. Any of them can do our copies, and the application may end each at any time. We
//! keep none of our own, since that would keep the device open against the application's will.

use std::sync::{Arc, Mutex};

use super::{Context, DeviceError, DeviceResult, Driver};
use crate::os::lock;

/// An application that makes a context for each model must not make the list grow for ever.
const MOST_KNOWN: usize = 64;

/// The one error that shows a context to be dead. Any other may pass.
const NO_CONTEXT: i32 = 107_002;
const NONE_USABLE: DeviceError =
    DeviceError { call: "binding a context of the device", code: NO_CONTEXT };

/// How the application ends a context.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// A reset, which ends the default context. The runtime does not say which one that is.
    Reset,
    /// `aclrtDestroyContext` of this one.
    #[cfg_attr(
        not(any(test, skprof_preload)),
        allow(dead_code, reason = "only the preload sees it")
    )]
    Destroy(Context),
}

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
    /// What is under way. A context that is being torn down must not be used: CANN 9.1.0 deletes
    /// it under any thread that has it bound.
    endings: Vec<Ending>,
    /// The context of the thread that is resetting.
    resetters: Option<Context>,
    /// The buffer was read to its end, and no context has been seen alive since.
    drained: bool,
}

#[derive(Clone, Copy)]
struct Known {
    context: Context,
    /// It was seen while the device had no default context, so a reset does not end it.
    is_surely_explicit: bool,
}

impl State {
    fn usable(&self) -> impl Iterator<Item = Context> {
        let is_resetting = self.endings.contains(&Ending::Reset);
        let may_be_ending = move |known: &Known| {
            is_resetting && !known.is_surely_explicit
                || self.endings.contains(&Ending::Destroy(known.context))
        };
        self.known.iter().filter(move |known| !may_be_ending(known)).map(|known| known.context)
    }

    fn includes(&self, context: Context) -> bool {
        self.known.iter().any(|known| known.context == context)
    }

    fn forget(&mut self, context: Context) {
        self.known.retain(|known| known.context != context);
    }
}

/// A context of our own, for one job on our own thread.
pub struct Temporary<'a> {
    contexts: &'a Contexts,
    context: Context,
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
        let is_surely_explicit = self.driver.default_context_is_active(self.device) == Some(false);
        self.add_first(Known { context, is_surely_explicit });
    }

    fn add_first(&self, known: Known) {
        let mut state = lock(&self.state);
        state.forget(known.context);
        state.known.insert(0, known);
        state.known.truncate(MOST_KNOWN);
        state.drained = false;
    }

    /// Adds the calling thread's context, to try when all others have failed. It may be dead, or
    /// another device's.
    pub fn offer_callers(&self) {
        let Ok(context) = self.driver.current_context() else { return };
        let mut state = lock(&self.state);
        if !state.includes(context) && !state.drained {
            state.known.truncate(MOST_KNOWN - 1);
            state.known.push(Known { context, is_surely_explicit: false });
        }
    }

    /// Whether a context is in the list.
    #[cfg(skprof_preload)]
    pub fn includes(&self, context: Context) -> bool {
        lock(&self.state).includes(context)
    }

    /// The calling thread is about to end a context, which is not used until [`Self::end`].
    pub fn begin(&self, ending: Ending) {
        let bound = self.driver.current_context().ok();
        let mut state = lock(&self.state);
        state.endings.push(ending);
        if ending == Ending::Reset {
            state.resetters = bound;
        }
    }

    /// It has not ended after all.
    #[cfg(skprof_preload)]
    pub fn cancel(&self, ending: Ending) {
        lock(&self.state).endings.retain(|&other| other != ending);
    }

    /// The calling thread has ended it.
    pub fn end(&self, ending: Ending) {
        let bound = self.driver.current_context().ok();
        let mut state = lock(&self.state);
        state.endings.retain(|&other| other != ending);
        // A reset mostly ends the context of its own thread, which then has it no more. Forgetting
        // it here spares the runtime a dangling handle at the exit of every ordinary server.
        let lost = state.resetters.filter(|&context| Some(context) != bound);
        let is_explicit = |known: &Known| Some(known.context) == lost && known.is_surely_explicit;
        let ended = match ending {
            Ending::Reset => lost.filter(|_| !state.known.iter().any(is_explicit)),
            Ending::Destroy(context) => Some(context),
        };
        if let Some(context) = ended {
            state.forget(context);
        }
    }

    /// Says whether the buffer has been read to its end. Seeing a live context undoes it.
    pub fn set_drained(&self, drained: bool) {
        lock(&self.state).drained = drained;
    }

    /// Whether the buffer has been read to its end, and no context has been seen alive since.
    pub fn are_drained(&self) -> bool {
        lock(&self.state).drained
    }

    /// Whether nothing can have been logged since the buffer was last read: it was drained before
    /// its last context ended, and a graph dies with its context.
    pub fn are_gone_and_drained(&self) -> bool {
        let state = lock(&self.state);
        state.drained && state.known.is_empty() && state.endings.is_empty()
    }

    /// Whether every context that we knew of is dead, and none is being ended.
    pub fn are_gone(&self) -> bool {
        let state = lock(&self.state);
        state.known.is_empty() && state.endings.is_empty()
    }

    /// Whether [`Self::bind`] has anything to try.
    pub fn any_is_usable(&self) -> bool {
        lock(&self.state).usable().next().is_some()
    }

    /// Binds a live context to the calling thread, which has `bound` now, and returns it.
    pub fn bind(&self, bound: Option<Context>) -> DeviceResult<Context> {
        let candidates: Vec<_> = lock(&self.state).usable().collect();
        let mut current = bound;
        let mut failure = NONE_USABLE;
        for context in candidates {
            let set =
                if current == Some(context) { Ok(()) } else { self.driver.set_context(context) };
            if set.is_ok() {
                current = Some(context);
            }
            match set.and_then(|()| self.driver.current_device()) {
                Ok(device) if device == self.device => {
                    self.set_drained(false);
                    return Ok(context);
                }
                Err(error) if error.code != NO_CONTEXT => failure = error,
                // A dead context's handle may have been given to one of another device.
                _ => lock(&self.state).forget(context),
            }
        }
        if let Some(context) = bound.filter(|_| current != bound) {
            let _ = self.driver.set_context(context);
        }
        Err(failure)
    }

    /// Whether the default context keeps our buffer's device open, whether or not we have seen it.
    pub fn default_is_active(&self) -> bool {
        // Unless we would have heard, it could be the default context of a device opened anew.
        self.driver.reports_device_states()
            && self.driver.default_context_is_active(self.device) == Some(true)
    }

    /// Makes a context, on a thread of ours. The device must be open, or this would open it.
    pub fn make_temporary(&self) -> Option<Temporary<'_>> {
        let context = self.driver.create_context(self.device).ok()?;
        self.add_first(Known { context, is_surely_explicit: true });
        Some(Temporary { contexts: self, context })
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        lock(&self.contexts.state).forget(self.context);
        // Nothing more can be done if the runtime refuses to undo what it allowed.
        let _ = self.contexts.driver.destroy_context(self.context);
    }
}
