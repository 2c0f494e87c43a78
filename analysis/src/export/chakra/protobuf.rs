//! The `.et` form: messages of Chakra's `et_def.proto`, each after its length.

use std::io::{BufWriter, Write};

use prost::Message;
use serde_json::json;

use super::SCHEMA;
use super::graph::{self, THREAD};
use super::tensors::Tensors;
use crate::error::Failure;
use crate::export::{Exported, Subject, Value};

const COMP_NODE: i32 = 4;

#[derive(Message)]
struct GlobalMetadata {
    #[prost(string, tag = "1")]
    version: String,
    #[prost(message, repeated, tag = "2")]
    attr: Vec<AttributeProto>,
}

#[derive(Message)]
struct AttributeProto {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(double, optional, tag = "3")]
    double_val: Option<f64>,
    #[prost(uint64, optional, tag = "13")]
    uint64_val: Option<u64>,
    #[prost(bool, optional, tag = "27")]
    bool_val: Option<bool>,
    #[prost(string, optional, tag = "29")]
    string_val: Option<String>,
}

#[derive(Message)]
struct Node {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(int32, tag = "3")]
    r#type: i32,
    #[prost(uint64, repeated, tag = "4")]
    ctrl_deps: Vec<u64>,
    #[prost(uint64, repeated, tag = "5")]
    data_deps: Vec<u64>,
    #[prost(uint64, tag = "6")]
    start_time_micros: u64,
    #[prost(uint64, tag = "7")]
    duration_micros: u64,
    #[prost(message, required, tag = "8")]
    inputs: IoInfo,
    #[prost(message, required, tag = "9")]
    outputs: IoInfo,
    #[prost(message, repeated, tag = "10")]
    attr: Vec<AttributeProto>,
}

#[derive(Message)]
struct IoInfo {
    #[prost(string, tag = "1")]
    values: String,
    #[prost(string, tag = "2")]
    shapes: String,
    #[prost(string, tag = "3")]
    types: String,
}

fn attribute((name, value): (&str, Value<'_>)) -> AttributeProto {
    let mut it = AttributeProto { name: name.into(), ..Default::default() };
    match value {
        Value::Number(number) => it.uint64_val = Some(number),
        Value::Real(number) => it.double_val = Some(number),
        Value::Flag(flag) => it.bool_val = Some(flag),
        Value::Text(text) => it.string_val = Some(text.into()),
    }
    it
}

fn io_info(Tensors { values, shapes, types, .. }: &Tensors) -> IoInfo {
    let [values, shapes, types] =
        [json!(values), json!(shapes), json!(types)].map(|it| it.to_string());
    IoInfo { values, shapes, types }
}

/// Writes one recording's execution trace.
pub fn write_protobuf(out: impl Write, subject: &Subject<'_>) -> Result<Exported, Failure> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let facts = [("schema", Value::Text(SCHEMA)), ("rank", Value::Number(subject.rank.0.into()))];
    let metadata = GlobalMetadata { version: "0.0.4".into(), attr: facts.map(attribute).into() };
    out.write_all(&metadata.encode_length_delimited_to_vec())?;
    let exported = graph::scan(subject, |node| {
        let launch = node.launch.to_string();
        let facts = node.facts(&launch).chain([("is_cpu_op", Value::Flag(false))]);
        let message = Node {
            id: node.id,
            name: node.definition.name.clone(),
            r#type: COMP_NODE,
            ctrl_deps: Some(node.parent).filter(|&id| id != THREAD).into_iter().collect(),
            data_deps: node.dependencies.into(),
            start_time_micros: node.start_ns / 1000,
            // Rounded, so that many short kernels still add up to their time.
            duration_micros: node.own_ns.saturating_add(500) / 1000,
            inputs: io_info(&node.definition.inputs),
            outputs: io_info(&node.definition.outputs),
            attr: facts.map(attribute).collect(),
        };
        out.write_all(&message.encode_length_delimited_to_vec())
    })?;
    out.flush()?;
    Ok(exported)
}
