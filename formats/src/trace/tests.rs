use std::sync::Arc;

use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::data::{
    CoreKind, DeviceTime, KernelType, ModelIndex, Name, Node, NodeId, ScopeId, Superkernel,
};

const NODE: Record = Record {
    start: DeviceTime::from_ns(1_001_020),
    end: DeviceTime::from_ns(1_011_000),
    sk_id: ScopeId(7),
    node_id: NodeId(0),
    model: ModelIndex(0),
    core: CoreId(25),
    block: 3,
    blocks: 48,
    kind: CoreKind::Vector,
};

fn names(node: Node) -> Names {
    let mut names = Names::default();
    names.insert(
        NODE.model,
        &Arc::new(Name::new("48_1")),
        Arc::new(Superkernel {
            id: NODE.sk_id,
            name: Name::new("sk"),
            nodes: vec![node],
            queues: None,
        }),
    );
    names
}

fn trace(records: &[Record], names: &Names) -> String {
    let mut writer = Writer::new(Vec::new());
    writer.write(records, names).unwrap();
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn the_dialect_is_the_stock_one() {
    let node = Node {
        name: Name::new("Add"),
        kernel_type: Some(KernelType::AivOnly),
        stream_id: Some(0),
        ..Node::default()
    };
    let whole =
        Record { node_id: NodeId::SUPERKERNEL, core: CoreId(0), kind: CoreKind::Cube, ..NODE };
    let unknown = Record { model: ModelIndex(1), node_id: NodeId(5), end: NODE.start, ..NODE };
    assert_eq!(
        trace(&[NODE, whole, unknown, Record { sk_id: ScopeId(8), ..whole }], &names(node)),
        r#"[{"ph":"X","name":"[3/48]Add","pid":"AIV","tid":25,"ts":1001.020,"dur":9.980,"args":{"modelId":"48_1","skId":7,"nodeId":0,"kernelType":"AIV_ONLY","streamId":0}},
{"ph":"X","name":"[3/48] sk","pid":"AIC","tid":0,"ts":1001.020,"dur":9.980,"args":{"modelId":"48_1","skId":7}},
{"ph":"X","name":"[3/48]node_5","pid":"AIV","tid":25,"ts":1001.020,"dur":0.000,"args":{"modelId":"model_1","skId":7,"nodeId":5}},
{"ph":"X","name":"[3/48] sk_8","pid":"AIC","tid":0,"ts":1001.020,"dur":9.980,"args":{"modelId":"48_1","skId":8}}]
"#
    );
}

#[test]
fn no_events_give_the_stock_empty_trace() {
    assert_eq!(trace(&[], &Names::default()), "[{}]");
}

#[test]
fn a_kernel_type_without_a_stream_is_left_out() {
    let node = Node { kernel_type: Some(KernelType::AivOnly), ..Node::default() };
    assert!(!trace(&[NODE], &names(node)).contains("kernelType"));
}

#[test]
fn any_name_round_trips_or_is_repaired() {
    let long = "x".repeat(4096);
    let huge = "\"".repeat(300_000);
    for name in [
        &b"a\"b\\c"[..],
        b"line\nbreak\x01\0",
        b"\xFF",
        b"\xE5\xB1\x82\xE5\xB1",
        long.as_bytes(),
        huge.as_bytes(),
    ] {
        let text = trace(&[NODE; 3], &names(Node { name: Name::new(name), ..Node::default() }));
        let events: Vec<Value> = serde_json::from_str(&text).unwrap();
        assert_eq!(events[2]["name"], format!("[3/48]{}", String::from_utf8_lossy(name)));
        assert_eq!(text.lines().count(), 3);
    }
}

#[test]
fn times_at_1e17_ticks_are_exact() {
    let start = DeviceTime::from_ns(100_000_000_000_000_001 * 20);
    let text = trace(&[Record { start, end: start + 20, ..NODE }], &Names::default());
    assert!(text.contains(r#""ts":2000000000000000.020,"dur":0.020,"#), "{text}");
}

proptest! {
    #[test]
    fn numbers_are_printed_exactly(end: u64, part: u64, shifts in (0..64u32, 0..64u32), block: u8, core: u16) {
        let end_ns = end >> shifts.0;
        let start_ns = (part >> shifts.1).min(end_ns);
        let micros = |ns: u64| format!("{}.{:03}", ns / 1000, ns % 1000);
        let [start, end] = [start_ns, end_ns].map(DeviceTime::from_ns);
        let record = Record { start, end, block, core: CoreId(core), ..NODE };
        let text = trace(&[record], &Names::default());
        let expected = format!(r#""[{block}/48]node_0","pid":"AIV","tid":{core},"ts":{},"dur":{},"#, micros(start_ns), micros(end_ns - start_ns));
        prop_assert!(text.contains(&expected), "{text}");
    }
}
