//! Execution traces for MLCommons Chakra: one graph of launches and kernels for each rank.

mod graph;
mod json;
mod protobuf;
mod tensors;

pub use json::write_json;
pub use protobuf::write_protobuf;

const SCHEMA: &str = "1.1.1-chakra.0.0.4";
