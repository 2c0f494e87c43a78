//! Gives each compile its model id, and remembers which ids a graph's replay runs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use rustc_hash::FxHashMap;
use skprof_formats::data::Name;

use super::recent::Recent;
use crate::api::process;
use crate::device::Handle;
use crate::os::{self, ForkLocal, lock};
use crate::recorder::Fusion;

static MODELS: ForkLocal<Mutex<Models>> = ForkLocal::new();
/// Counts the changes to [`Models::fusions`], so that a replay can trust its thread's copy.
static CHANGES: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Models {
    /// How often each of the runtime's ids has been compiled. It reuses those of destroyed models.
    compiles: FxHashMap<u32, u64>,
    /// The lists are never freed, like the models' ids, so that a replay can store a mere reference.
    fusions: FxHashMap<Handle, &'static [Fusion]>,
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
    let mut models = lock(models());
    let fusions = models.fusions.entry(model).or_default();
    *fusions = [fusions, &[fusion][..]].concat().leak();
    CHANGES.fetch_add(1, Ordering::Release);
}

/// Forgets a graph's superkernels, and lets go of their names.
pub fn forget(model: Handle) {
    let Some(models) = MODELS.get() else { return };
    let fusions = lock(models).fusions.remove(&model);
    CHANGES.fetch_add(1, Ordering::Release);
    for fusion in fusions.unwrap_or_default() {
        process().registry.release(&Name::new(&*fusion.model_id), Instant::now());
    }
}

/// The compiles whose superkernels a graph runs.
#[inline]
pub fn fusions_of(model: Handle) -> &'static [Fusion] {
    thread_local!(static FUSIONS: Recent<&'static [Fusion]> = const { Recent::new() });
    let ask = || lock(models()).fusions.get(&model).copied().unwrap_or_default();
    FUSIONS.with(|fusions| fusions.get(CHANGES.load(Ordering::Acquire), model, ask))
}
