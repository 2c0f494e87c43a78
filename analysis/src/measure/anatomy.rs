//! What the names tell of a superkernel's inside, worked out once for all its launches.

use rustc_hash::FxHashMap;
use skprof_formats::data::{CoreKind, KernelType, NodeId, Superkernel};

use super::KINDS;
use crate::order::{Half, queued_kernels};

#[derive(Default)]
pub struct Anatomy {
    pub needs: Vec<Need>,
    /// In order of id.
    types: Vec<(NodeId, KernelType)>,
}

/// One half of a node cannot work until that of another has ended.
#[derive(Clone, Copy)]
pub struct Need {
    pub waiter: Half,
    pub producer: Half,
}

impl Anatomy {
    pub fn of(superkernel: &Superkernel) -> Self {
        let types = superkernel.nodes.iter().filter_map(|node| Some((node.id, node.kernel_type?)));
        let mut needs = Vec::new();
        match &superkernel.queues {
            Some(queues) => {
                for kernel in queued_kernels(queues) {
                    let waiter = kernel.half;
                    let producers = kernel.needs.into_iter().filter(|it| it.node != waiter.node);
                    needs.extend(producers.map(|producer| Need { waiter, producer }));
                }
            }
            None => needs_within_streams(superkernel, &mut needs),
        }
        Self { needs, types: types.collect() }
    }

    pub fn kernel_type(&self, node: NodeId) -> Option<KernelType> {
        let at = self.types.binary_search_by_key(&node, |&(id, _)| id).ok()?;
        Some(self.types[at].1)
    }
}

/// The compiler always synchronises a node with the one before it on its stream.
fn needs_within_streams(superkernel: &Superkernel, needs: &mut Vec<Need>) {
    let halves = |node| KINDS.map(|kind: CoreKind| Half { node, kind });
    let mut latest: FxHashMap<u32, NodeId> = FxHashMap::default();
    for node in &superkernel.nodes {
        let Some(previous) = node.stream_id.and_then(|stream| latest.insert(stream, node.id))
        else {
            continue;
        };
        for waiter in halves(node.id) {
            needs.extend(halves(previous).map(|producer| Need { waiter, producer }));
        }
    }
}
