//! Gives each compile its model id, and remembers which ids a graph's replay runs.

use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::device::Handle;
use crate::os::{self, ForkLocal, lock};

static MODELS: ForkLocal<Mutex<Models>> = ForkLocal::new();
/// Counts the changes to [`Models::fusions`], so that a replay can trust its thread's copy.
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// A compile that gave a graph recorded superkernels. A graph may be compiled more than once.
#[derive(Clone)]
pub struct Fusion {
    /// The compiler's id for the model, such as `48_1`.
    pub model_id: String,
    /// The device's user id.
    pub device: i32,
}

#[derive(Default)]
struct Models {
    /// How often each of the runtime's ids has been compiled. It reuses those of destroyed models.
    compiles: FxHashMap<u32, u64>,
    fusions: FxHashMap<Handle, Vec<Fusion>>,
}

fn models() -> &'static Mutex<Models> {
    extern "C" fn in_child() {
        MODELS.forget();
        CHANGES.fetch_add(1, Ordering::Release);
    }
    MODELS.get_or_make(|| {
        os::on_fork_in_child(in_child);
        Mutex::default()
    })
}

/// The id that the compiler gives the compile which it has just begun.
pub fn next_model_id(runtime_id: u32) -> String {
    let mut models = lock(models());
    let count = models.compiles.entry(runtime_id).or_default();
    *count += 1;
    format!("{runtime_id}_{count}")
}

/// Remembers that a graph's replays run this compile's superkernels.
pub fn add_fusion(model: Handle, fusion: Fusion) {
    lock(models()).fusions.entry(model).or_default().push(fusion);
    CHANGES.fetch_add(1, Ordering::Release);
}

/// Forgets a graph's superkernels.
pub fn forget(model: Handle) {
    if let Some(models) = MODELS.get() {
        lock(models).fusions.remove(&model);
        CHANGES.fetch_add(1, Ordering::Release);
    }
}

/// A thread's own copy of the entries that it has asked for.
#[derive(Default)]
struct Copies {
    changes: u64,
    fusions: FxHashMap<Handle, Vec<Fusion>>,
}

/// Visits the compiles whose superkernels a graph runs.
#[inline]
pub fn for_each_fusion(model: Handle, visit: impl FnMut(&Fusion)) {
    thread_local!(static COPIES: RefCell<Copies> = RefCell::default());
    let changes = CHANGES.load(Ordering::Acquire);
    let _ = COPIES.try_with(|copies| {
        let Ok(mut copies) = copies.try_borrow_mut() else { return };
        if copies.changes != changes {
            *copies = Copies { changes, ..Copies::default() };
        }
        if let Some(fusions) = copies.fusions.get(&model) {
            return fusions.iter().for_each(visit);
        }
        let fusions = lock(models()).fusions.get(&model).cloned().unwrap_or_default();
        fusions.iter().for_each(visit);
        copies.fusions.insert(model, fusions);
    });
}
