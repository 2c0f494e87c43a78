//! The preload: records a server on an unmodified CANN by standing in front of some ACL functions.
//!
//! `build.rs` builds the runtime a second time with this module, as `libskprof_preload.so`. It is
//! in every process that `skprof record` starts, so it does nothing until the graph compiler asks
//! for a superkernel's entry. Each function forwards its call whatever else happens.
//!
//! ```text
//! the graph compiler calls        the preload
//! aclmdlRIGetId                   notes the graph as it is before fusion
//!   aclrtBinaryGetFunction        starts the recorder, and asks for the entry that records
//!   aclmdlRITaskSetParams         names the superkernel, and enables it in its args
//!   aclmdlRITaskDisable           notes that a task is fused away
//! aclmdlRIUpdate                  stores the graph, and frees the notes
//! ```

mod calls;
mod compile;
mod compiler_exports;
mod exit;
mod forward;
mod hidden_replays;
mod models;
mod notes;
mod recent;
mod runtime_exports;
mod scopes;

// Around our part of each interposed call, of which not even a panic may reach the caller.
use crate::os::or_default_on_panic as guarded;

/// Marks this library as the preload, for other copies of skprof in the process. It returns
/// whether host events are wanted.
#[allow(unsafe_code, reason = "a C function")]
#[unsafe(no_mangle)]
pub extern "C" fn skprof_preload_is_recording() -> i32 {
    crate::api::GATE.is_open().into()
}
