//! The JSON form, as PyTorch's execution trace observer writes it.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::SCHEMA;
use super::graph::{self, Definition, Node, PROCESS, THREAD};
use super::tensors::Tensors;
use crate::clock::Placement;
use crate::error::Failure;
use crate::export::{Exported, Subject, Value};

/// PyTorch's `RecordScope::FUNCTION` and `USER_SCOPE`.
const FUNCTION_SCOPE: u64 = 0;
const USER_SCOPE: u64 = 7;

#[derive(Serialize)]
struct Entry<'a> {
    id: u64,
    name: &'a str,
    ctrl_deps: u64,
    inputs: &'a Tensors,
    outputs: &'a Tensors,
    attrs: Vec<Attribute<'a>>,
    // The rest is what Chakra's linker adds from a device trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    inter_thread_dep: Option<u64>,
    #[serde(flatten)]
    timing: Option<Timing>,
}

#[derive(Serialize)]
struct Timing {
    ts: u64,
    inclusive_dur: f64,
    exclusive_dur: f64,
    stream: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    cat: Option<&'static str>,
}

#[derive(Serialize)]
struct Attribute<'a> {
    name: &'static str,
    r#type: &'static str,
    value: Scalar<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Scalar<'a> {
    Signed(i64),
    Other(Value<'a>),
}

fn attribute<'a>((name, value): (&'static str, Value<'a>)) -> Attribute<'a> {
    let r#type = match value {
        Value::Number(_) => "uint64",
        Value::Real(_) => "double",
        Value::Flag(_) => "bool",
        Value::Text(_) => "string",
    };
    Attribute { name, r#type, value: Scalar::Other(value) }
}

impl<'a> Entry<'a> {
    fn new(id: u64, parent: u64, definition: &'a Definition) -> Self {
        let scope = if definition.node_id.is_some() { FUNCTION_SCOPE } else { USER_SCOPE };
        let numbers =
            [("rf_id", id), ("fw_parent", 0), ("scope", scope), ("tid", 1), ("fw_tid", 0)];
        let texts = ["op_schema", "kernel_backend", "kernel_file", "tensor_range"];
        let mut attrs = Vec::from(numbers.map(|(name, it)| attribute((name, Value::Number(it)))));
        attrs.insert(2, Attribute { name: "seq_id", r#type: "int64", value: Scalar::Signed(-1) });
        attrs.extend(texts.map(|name| attribute((name, Value::Text("")))));
        let Definition { name, inputs, outputs, .. } = definition;
        Self {
            id,
            name,
            ctrl_deps: parent,
            inputs,
            outputs,
            attrs,
            inter_thread_dep: None,
            timing: None,
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(if self.id == PROCESS { b"\n" } else { b",\n" })?;
        Ok(serde_json::to_writer(out, self)?)
    }
}

/// Writes one recording's execution trace.
pub fn write_json(out: impl Write, subject: &Subject<'_>) -> Result<Exported, Failure> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let span = subject.recording.span.unwrap_or_default();
    let start_ms = subject.clock.place(span.start) / 1_000_000;
    let finish_ms = subject.clock.place(span.end) / 1_000_000;
    let time = date(if subject.clock.placement() == Placement::Wall { start_ms / 1000 } else { 0 });
    let pid = subject.recording.process.pid.unwrap_or(0);
    write!(
        out,
        r#"{{"schema":"{SCHEMA}","pid":{pid},"time":"{time}","start_ts":{start_ms},"nodes":["#
    )?;

    let root = |what| Definition {
        name: format!("[pytorch|profiler|execution_trace|{what}]"),
        ..Definition::default()
    };
    Entry::new(PROCESS, PROCESS, &root("process")).write(&mut out)?;
    // The converter drops a node that nothing depends on, which the process would be.
    Entry { inter_thread_dep: Some(PROCESS), ..Entry::new(THREAD, PROCESS, &root("thread")) }
        .write(&mut out)?;
    let exported = graph::scan(subject, |node| write_node(&mut out, node))?;
    writeln!(out, "\n],\"finish_ts\":{finish_ms}}}")?;
    out.flush()?;
    Ok(exported)
}

fn write_node(out: &mut impl Write, node: &Node<'_>) -> io::Result<()> {
    let launch = node.launch.to_string();
    let mut entry = Entry::new(node.id, node.parent, node.definition);
    entry.attrs.extend(node.facts(&launch).map(attribute));
    entry.timing = Some(Timing {
        ts: node.start_ns / 1000,
        inclusive_dur: node.duration_ns as f64 / 1000.0,
        exclusive_dur: node.own_ns as f64 / 1000.0,
        stream: node.definition.stream,
        cat: node.definition.node_id.map(|_| "kernel"),
    });
    entry.write(out)
}

/// The UTC date and time of a Unix time, as in `2026-01-31 23:59:59`.
fn date(seconds: u64) -> String {
    let mut days = seconds / 86_400;
    let mut year = 1970u64;
    let mut month = 1;
    loop {
        let is_leap =
            year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let length =
            [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1];
        let Some(rest) = days.checked_sub(length) else { break };
        days = rest;
        year += u64::from(month == 12);
        month = month % 12 + 1;
    }
    let hour = seconds / 3600 % 24;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    format!("{year}-{month:02}-{:02} {hour:02}:{minute:02}:{second:02}", days + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_know_leap_years() {
        assert_eq!(super::date(0), "1970-01-01 00:00:00");
        assert_eq!(super::date(1_709_251_199), "2024-02-29 23:59:59");
    }
}
