//! What an exception handler asks. All of it works with profiling off, and waits for no drain.

use std::sync::Arc;

use skprof_formats::data::{Chip, CoreKind, ModelIndex, Name, NodeId, ScopeId};

use super::process::process;
use crate::device::Driver;
use crate::recorder::{LogLevel, StoredSuperkernel};

pub(crate) fn model_name(index: u16) -> Option<Arc<Name>> {
    process().registry.model_id(ModelIndex(index))
}

/// A superkernel whose names stay in place for as long as the process lives.
pub(crate) fn lend_superkernel(model_id: &[u8], scope_id: u16) -> Option<StoredSuperkernel> {
    process().registry.lend_superkernel(&Name::new(model_id), ScopeId(scope_id.into()))
}

fn superkernel(model_id: &[u8], scope_id: u16) -> Option<StoredSuperkernel> {
    process().registry.superkernel(&Name::new(model_id), ScopeId(scope_id.into()))
}

/// The number of registered models.
pub fn model_count() -> usize {
    process().registry.model_count()
}

/// The id of the model with this index.
pub fn find_model(index: u16) -> Option<Vec<u8>> {
    model_name(index).map(|id| id.bytes().into())
}

/// The name of a superkernel.
pub fn find_superkernel(model_id: impl AsRef<[u8]>, scope_id: u16) -> Option<Vec<u8>> {
    Some(superkernel(model_id.as_ref(), scope_id)?.name.bytes().into())
}

/// The name and the block count of a kernel node.
pub fn find_node(
    model_id: impl AsRef<[u8]>,
    scope_id: u16,
    node_id: u32,
) -> Option<(Vec<u8>, u32)> {
    let superkernel = superkernel(model_id.as_ref(), scope_id)?;
    superkernel.node(NodeId(node_id)).map(|node| (node.name.bytes().into(), node.num_blocks))
}

/// Logs each model's index and id, at the error level.
pub fn log_models() {
    let log = process().log();
    log.say(LogLevel::Error, format_args!("{} models are registered", model_count()));
    for index in 0..=u16::MAX {
        let Some(id) = model_name(index) else { break };
        log.say(LogLevel::Error, format_args!("model index {index} is {id}"));
    }
}

/// The kind of a physical core on the named SoC, or on this machine's.
pub fn core_kind(soc: Option<&str>, core: u16) -> Option<CoreKind> {
    let chip = match soc {
        Some(soc) => Chip::from_soc(soc),
        None => process().acl().ok().and_then(|acl| Chip::from_soc(&acl.soc_name())),
    };
    chip?.core_kind(core)
}

/// What a core's COND register says of the superkernel that it is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cond {
    /// The model's index.
    pub model_index: u16,
    /// The superkernel's scope id. From task 256 on, the kernel spills the task into it.
    pub scope_id: u16,
    /// The low 8 bits of the task's index.
    pub task: u8,
    /// 0 initial, 1 entry started, 2 op started, 3 op finished, 4 entry finished.
    pub state: u8,
}

/// Splits a COND word, or the identity word of device args.
pub fn decode_cond(word: u64) -> Cond {
    Cond {
        model_index: (word >> 32) as u16,
        scope_id: (word >> 16) as u16,
        task: (word >> 8) as u8,
        state: word as u8,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identity_round_trips_through_a_cond_word() {
        for (model_index, scope_id) in [(0, 0), (1, 65535), (65534, 7)] {
            let word = skprof_kernel_abi::identity_word(model_index, scope_id) | 9 << 8 | 3;
            assert_eq!(decode_cond(word), Cond { model_index, scope_id, task: 9, state: 3 });
        }
    }
}
