//! Contexts, which keep devices open, and the threads that they are bound to.
//!
//! A device has at most one default context, which `aclrtSetDevice` and `aclrtResetDevice` count
//! references to, and any number of explicit ones. It is open while it has a context of either
//! kind.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::machine::State;
use crate::{AclResult, Call, Machine, code, lock};

/// A context handle; never 0.
pub type Context = u64;
/// Runs on the resetting thread, before a default context is torn down.
pub type ResetHook<'a> = &'a dyn Fn();

const DEVICES: i32 = 64;

/// CANN's `aclrtDeviceState`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceState {
    /// A closed device is about to be opened.
    SetPre = 0,
    /// It has been opened.
    SetPost = 1,
    /// The default context is about to be torn down, and only this thread may still use it.
    ResetPre = 2,
    /// It is gone. So is the device, unless it has an explicit context.
    ResetPost = 3,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ThreadId(u64);

impl ThreadId {
    /// Unlike the system's id, it costs no system call and is never reused.
    fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        thread_local!(static CURRENT: Cell<Option<ThreadId>> = const { Cell::new(None) });
        let id = CURRENT.get().unwrap_or_else(|| Self(NEXT.fetch_add(1, Relaxed)));
        CURRENT.set(Some(id));
        id
    }
}

struct DefaultContext {
    handle: Context,
    references: u32,
    /// The thread that is resetting it, which alone may still use it.
    closing: Option<ThreadId>,
}

#[derive(Clone, Copy)]
struct Binding {
    handle: Context,
    is_default: bool,
}

#[derive(Default)]
pub struct Thread {
    binding: Option<Binding>,
    pub capture_mode: u32,
}

enum Lookup {
    Usable { device: i32, is_default: bool },
    Closing,
    Dead,
}

#[derive(Default)]
pub struct Contexts {
    /// By device.
    defaults: BTreeMap<i32, DefaultContext>,
    /// The device of each.
    explicit: BTreeMap<Context, i32>,
    /// Devices between `SetPre` and `SetPost`.
    opening: BTreeSet<i32>,
    threads: HashMap<ThreadId, Thread>,
    handles_made: u64,
}

impl Contexts {
    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(ThreadId::current()).or_default()
    }

    pub fn is_open(&self, device: i32) -> bool {
        self.defaults.contains_key(&device) || self.explicit.values().any(|&id| id == device)
    }

    fn new_handle(&mut self) -> Context {
        self.handles_made += 1;
        // Like a pointer, it is aligned and not null.
        self.handles_made << 12
    }

    fn look_up(&self, handle: Context) -> Lookup {
        if let Some(&device) = self.explicit.get(&handle) {
            return Lookup::Usable { device, is_default: false };
        }
        let found = self.defaults.iter().find(|(_, context)| context.handle == handle);
        let Some((&device, context)) = found else { return Lookup::Dead };
        match context.closing {
            Some(thread) if thread != ThreadId::current() => Lookup::Closing,
            _ => Lookup::Usable { device, is_default: true },
        }
    }
}

impl State {
    pub fn current_device(&mut self) -> AclResult<i32> {
        let binding = self.contexts.thread().binding.ok_or(code::NO_CONTEXT)?;
        match self.contexts.look_up(binding.handle) {
            Lookup::Usable { device, .. } => Ok(device),
            // The real runtime would follow a pointer to the deleted context.
            Lookup::Dead if binding.is_default => {
                self.violations.push("a context was used after its device was reset".into());
                Err(code::NO_CONTEXT)
            }
            Lookup::Dead | Lookup::Closing => Err(code::NO_CONTEXT),
        }
    }

    fn add_default_reference(&mut self, device: i32) -> AclResult {
        let handle = self.contexts.new_handle();
        let fresh = DefaultContext { handle, references: 0, closing: None };
        let context = self.contexts.defaults.entry(device).or_insert(fresh);
        if context.closing.is_some() {
            self.violations.push("aclrtSetDevice during a reset, which deadlocks".into());
            return Err(code::DRIVER);
        }
        context.references += 1;
        let binding = Binding { handle: context.handle, is_default: true };
        self.contexts.thread().binding = Some(binding);
        Ok(())
    }

    /// What follows the removal of a context of either kind.
    fn release(&mut self, handle: Context, device: i32) {
        self.contexts.thread().binding.take_if(|binding| binding.handle == handle);
        if !self.contexts.is_open(device) {
            self.memory.free_device(device);
        }
    }
}

/// Devices and contexts.
impl Machine {
    /// Replaces the function that hears of each change of a device. It may call the machine.
    pub fn set_state_hook(&self, hook: Box<dyn Fn(i32, DeviceState) + Send + Sync>) {
        lock(&self.state).state_hook = Some(hook.into());
    }

    fn announce(&self, id: i32, change: DeviceState) {
        let hook = lock(&self.state).state_hook.clone();
        if let Some(hook) = hook {
            hook(id, change);
        }
    }

    /// Adds a context, and announces it if that opens the device.
    fn open<T>(&self, id: i32, add: impl FnOnce(&mut State) -> AclResult<T>) -> AclResult<T> {
        if !(0..DEVICES).contains(&id) {
            return Err(code::BAD_DEVICE);
        }
        let mut state = lock(&self.state);
        if state.contexts.is_open(id) || state.contexts.opening.contains(&id) {
            return add(&mut state);
        }
        state.contexts.opening.insert(id);
        drop(state);
        self.announce(id, DeviceState::SetPre);

        let mut state = lock(&self.state);
        state.contexts.opening.remove(&id);
        let added = add(&mut state)?;
        drop(state);
        self.announce(id, DeviceState::SetPost);
        Ok(added)
    }

    /// `aclrtSetDevice`: adds a reference to the default context and binds it.
    pub fn set_device(&self, id: i32) -> AclResult {
        self.open(id, |state| state.add_default_reference(id))
    }

    /// `aclrtResetDevice`: drops a reference to the default context, or all of them, and tears it
    /// down at zero.
    pub fn reset_device(&self, id: i32, force: bool, before: ResetHook) -> AclResult {
        let mut state = lock(&self.state);
        let context = state.contexts.defaults.get_mut(&id);
        let context = context.filter(|context| context.references > 0).ok_or(code::BAD_DEVICE)?;
        context.references = if force { 0 } else { context.references - 1 };
        if context.references > 0 {
            return Ok(());
        }
        context.closing = Some(ThreadId::current());
        let handle = context.handle;
        drop(state);
        before();
        self.announce(id, DeviceState::ResetPre);

        let mut state = lock(&self.state);
        state.contexts.defaults.remove(&id);
        state.release(handle, id);
        drop(state);
        self.announce(id, DeviceState::ResetPost);
        Ok(())
    }

    /// `aclrtCreateContext`: makes an explicit context and binds it.
    pub fn create_context(&self, id: i32) -> AclResult<Context> {
        self.open(id, |state| {
            let handle = state.contexts.new_handle();
            state.contexts.explicit.insert(handle, id);
            state.contexts.thread().binding = Some(Binding { handle, is_default: false });
            Ok(handle)
        })
    }

    /// `aclrtDestroyContext`, which takes only explicit contexts. The last context of a device
    /// closes it, and nobody is told.
    pub fn destroy_context(&self, context: Context) -> AclResult {
        let mut state = lock(&self.state);
        let id = state.contexts.explicit.remove(&context).ok_or(code::NO_CONTEXT)?;
        state.release(context, id);
        Ok(())
    }

    /// The references to a device's default context.
    pub fn references(&self, id: i32) -> u32 {
        lock(&self.state).contexts.defaults.get(&id).map_or(0, |context| context.references)
    }

    /// `aclrtGetPrimaryCtxState`. It is already false in [`DeviceState::ResetPre`].
    pub fn default_context_is_active(&self, id: i32) -> bool {
        self.references(id) > 0
    }

    /// `aclrtGetDevice`.
    pub fn current_device(&self) -> AclResult<i32> {
        lock(&self.state).current_device()
    }

    /// `aclrtGetCurrentContext`.
    pub fn current_context(&self) -> AclResult<Context> {
        let binding = lock(&self.state).contexts.thread().binding;
        binding.map(|binding| binding.handle).ok_or(code::NO_CONTEXT)
    }

    /// `aclrtSetCurrentContext`. A failure leaves the thread's context as it was.
    pub fn set_context(&self, context: Context) -> AclResult {
        let mut state = lock(&self.state);
        if state.faults.draw(Call::Bind).fails {
            return Err(code::DRIVER);
        }
        let contexts = &mut state.contexts;
        let Lookup::Usable { is_default, .. } = contexts.look_up(context) else {
            return Err(code::NO_CONTEXT);
        };
        contexts.thread().binding = Some(Binding { handle: context, is_default });
        Ok(())
    }

    /// `aclmdlRICaptureThreadExchangeMode`.
    pub fn exchange_capture_mode(&self, mode: u32) -> AclResult<u32> {
        let mut state = lock(&self.state);
        state.current_device()?;
        Ok(std::mem::replace(&mut state.contexts.thread().capture_mode, mode))
    }
}
