//! Everything that the graph API keeps, under one lock.
//!
//! Work is done at once, inside the call that submits it, but it is *timed* as a device would run
//! it: each stream knows when it will be idle, and synchronising waits for that moment. Times are
//! nanoseconds of the host's clock, which the devices' counters follow.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use skprof_sim::{AclResult, Cores};

use crate::events::Event;
use crate::functions::Functions;
use crate::machine;
use crate::models::Model;
use crate::streams::Stream;
use crate::table::Table;
use crate::tasks::Task;
use crate::timing::Timing;

/// Refused because the stream is being captured.
pub const STREAM_CAPTURING: i32 = 107_027;
/// The runtime or the model is in no state to do it.
pub const INTERNAL_ERROR: i32 = 507_000;

#[derive(Default)]
pub struct Driver {
    pub functions: Functions,
    pub streams: Table<Stream, 0x61>,
    pub events: Table<Event, 0x62>,
    pub models: Table<Model, 0x63>,
    pub tasks: Table<Task, 0x64>,
    /// What a null stream means on each device.
    pub default_streams: BTreeMap<i32, u64>,
    /// By device.
    pub cores: BTreeMap<i32, Cores>,
    pub timing: Timing,
}

/// Runs `call` under the lock. It must not call back into the application.
pub fn with_driver<T>(call: impl FnOnce(&mut Driver) -> AclResult<T>) -> AclResult<T> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    // It ends the process if the runtime is not alive.
    machine();
    call(&mut DRIVER.lock().unwrap())
}
