//! A model's graph as the program built it, and what fusion made of it.
//!
//! The program needs each task to follow the one before it on its stream, and each event wait to
//! follow its record. Any further order in a superkernel's queues is what fusion added.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::queues::is_default;
use super::{Name, NodeId, ScopeId, Tensor};

/// One graph.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Graph {
    /// Its tasks before fusion, in order of sequence, without those markers of scopes that became nothing.
    #[serde(serialize_with = "one_a_line")]
    pub tasks: Vec<GraphTask>,
    /// Where each superkernel is launched, in order of sequence.
    #[serde(serialize_with = "one_a_line")]
    pub superkernels: Vec<Placement>,
}

/// A graph that is only waiting to be written, in a fraction of its memory.
#[derive(Clone)]
pub struct PackedGraph(Arc<[u8]>);

impl PackedGraph {
    /// Packs it as a capture does.
    pub fn new(graph: &Graph) -> Self {
        // Plain data with string keys always serialises.
        let json = serde_json::to_vec(graph).unwrap_or_default();
        Self(lz4_flex::compress_prepend_size(&json).into())
    }

    /// The graph, with invalid UTF-8 in its names replaced.
    pub fn unpack(&self) -> Option<Graph> {
        serde_json::from_slice(&lz4_flex::decompress_size_prepended(&self.0).ok()?).ok()
    }
}

/// One task of a graph.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct GraphTask {
    /// Its place in the whole graph, across streams.
    pub sequence: u32,
    /// Its stream.
    pub stream_id: u32,
    /// What it does.
    #[serde(rename = "type")]
    pub kind: GraphTaskKind,
    /// The node that a kernel became. The node has its name, blocks and tensors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fused: Option<FusedInto>,
    /// The name of any other kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<Name>>,
    /// Its blocks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub num_blocks: Option<u32>,
    /// Its inputs and outputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tensors: Vec<Tensor>,
    /// The sequence of the record that an event wait waits for, if that is in the graph.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<u32>,
    /// The compiler has made it a write of a value, or a wait for one. It does so for an event that
    /// crosses the edge of a superkernel, and to hold a stream until a superkernel is done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub became: Option<GraphTaskKind>,
    /// The device address of that value. The task at the other end has the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    /// Fusion took it out of the graph. A kernel that is not removed runs unfused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: bool,
}

/// The kinds of [`GraphTask`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GraphTaskKind {
    /// Runs a kernel.
    Kernel,
    /// Records an event.
    EventRecord,
    /// Waits for an event.
    EventWait,
    /// Rearms an event.
    EventReset,
    /// Writes a value to device memory.
    ValueWrite,
    /// Waits for such a value.
    ValueWait,
    /// Anything else, such as a copy.
    #[default]
    #[serde(other)]
    Other,
}

/// A node of a superkernel of the same model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FusedInto {
    /// The superkernel's scope id.
    pub superkernel: ScopeId,
    /// The node's id.
    pub node: NodeId,
}

/// The task whose place a superkernel took.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Placement {
    /// The superkernel's scope id; none if it is not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<ScopeId>,
    /// The task's sequence.
    pub sequence: u32,
    /// The task's stream.
    pub stream_id: u32,
}

/// Keeps each item on one line of an indented file, which their fields would otherwise swamp.
pub fn one_a_line<T: Serialize, S: serde::Serializer>(
    items: &[T],
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_seq(items.iter().map(|item| serde_json::value::to_raw_value(item).ok()))
}
