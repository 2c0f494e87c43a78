use std::ops::ControlFlow;

use proptest::prelude::*;
use skprof_formats::data::{
    ALL_TIME, Chip, CoreId, CoreKind, DeviceTime, ModelIndex, NodeId, Record, ScopeId, Span,
    SuperkernelKey,
};

use super::*;

const CLEAN: &str = r#"[{"ph":"X","name":"[0/1]matmul","pid":"AIC","tid":0,"ts":259200000008.579987,"dur":31.560028,"args":{"modelId":"48_1","skId":7,"nodeId":0}},
{"ph":"X","name":"[0/1] sk_7_layer","pid":"AIC","tid":0,"ts":259200000000.079987,"dur":45.140015,"args":{"modelId":"48_1","skId":7}},
{"ph":"X","name":"[1/2]norm","pid":"AIV","tid":60,"ts":259200000001.000000,"dur":2.000000,"args":{"modelId":"48_1","skId":7,"nodeId":3}},
{"ph":"X","name":"[1/2] sk_7_layer","pid":"AIV","tid":60,"ts":259200000000.000000,"dur":3.000000,"args":{"modelId":"48_1","skId":7}},
{}]"#;

fn key(sk_id: u32) -> SuperkernelKey {
    SuperkernelKey { model: ModelIndex(0), sk_id: ScopeId(sk_id) }
}

fn open(text: impl AsRef<[u8]>) -> Recording {
    read(text.as_ref(), Path::new("t.json"), 1).unwrap()
}

fn error(text: impl AsRef<[u8]>) -> String {
    read(text.as_ref(), Path::new("t.json"), 1).err().expect("refused").to_string()
}

fn records(recording: &Recording) -> Vec<Record> {
    let mut all = Vec::new();
    let mut visit = |batch: skprof_formats::data::Batch<'_>| {
        all.extend_from_slice(batch.records);
        ControlFlow::Continue(())
    };
    recording.source.scan(ALL_TIME, &mut visit).unwrap();
    all.sort_by_key(|record| record.core);
    all
}

#[track_caller]
fn assert_reads_as_clean(text: impl AsRef<[u8]>) {
    let (clean, other) = (open(CLEAN), open(text));
    assert_eq!((records(&other), &other.names), (records(&clean), &clean.names));
    assert_eq!(
        (other.header.warnings, other.header.cut, other.header.gaps),
        (vec![], false, vec![])
    );
}

#[test]
fn stock_rounding_is_undone() {
    let recording = open(CLEAN);
    let first = Record {
        start: DeviceTime::from_ns(259_200_000_008_580),
        end: DeviceTime::from_ns(259_200_000_040_140),
        sk_id: ScopeId(7),
        node_id: NodeId(0),
        model: ModelIndex(0),
        core: CoreId(0),
        block: 0,
        blocks: 1,
        kind: CoreKind::Cube,
    };
    assert_eq!((recording.records, records(&recording)[0]), (4, first));
    assert_eq!(recording.names.model_label(ModelIndex(0)), "48_1");
    assert_eq!(recording.names.superkernel_label(key(7)), "sk_7_layer");
    assert_eq!(recording.names.node_label(key(7), NodeId(3)), "norm");
    assert_eq!(recording.device.chip(), Some(Chip::Arch2201));
}

#[test]
fn ticks_are_recovered_after_a_year_of_uptime() {
    let ticks = [1_576_800_000_000_013_u64, 1_576_800_000_000_764];
    let [start, end] = ticks.map(|ticks| ticks as f64 / 50.0);
    let text = format!(
        r#"[{{"ph":"X","name":"[0/1] s","pid":"AIV","tid":60,"ts":{start:.6},"dur":{:.6},"args":{{"modelId":"1","skId":1}}}}]"#,
        end - start
    );
    assert_ne!((start.fract() * 1000.0).round(), 260.0, "the file's time is off");
    let [start, end] = ticks.map(|ticks| DeviceTime::from_ns(ticks * 20));
    assert_eq!(open(text).span, Some(Span { start, end }));
}

#[test]
fn saving_again_changes_nothing() {
    let mut value: serde_json::Value = serde_json::from_str(CLEAN).unwrap();
    let pretty = serde_json::to_string_pretty(&value).unwrap();
    assert_reads_as_clean(&pretty);
    assert_reads_as_clean(format!("\u{FEFF}{}\r\n", CLEAN.replace('\n', "\r\n")));
    assert_reads_as_clean(format!(r#"{{"a":{{"b":"]"}},"traceEvents" : {pretty},"z":[{{}}]}}"#));
    assert_reads_as_clean(CLEAN.replace('/', "\\/").replace("norm", "n\\u006frm"));
    assert_reads_as_clean(CLEAN.replace(":7", ":7.0").replace(":60", ":\"60\""));
    assert_reads_as_clean(CLEAN.replace(":7}", ":7,\"nodeId\":null}"));
    assert_reads_as_clean(CLEAN[1..].replace(",\n", "\n").replace("{}]", ""));
    let utf16 = "\u{FEFF}".encode_utf16().chain(CLEAN.encode_utf16());
    assert_reads_as_clean(utf16.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let events = value.as_array_mut().unwrap();
    events.reverse();
    events.push(serde_json::json!({"ph": "M", "pid": "AIC", "name": "process_name"}));
    assert_reads_as_clean(value.to_string());
}

#[test]
fn every_stock_release_is_read() {
    let child = r#"{"ph":"X","name":"[0/1]add","pid":"AIV","tid":30,"ts":2.0,"dur":1.0,"args":{"modelRI":18446744073709551615,"skId":5,"nodeId":1,"nodeName":"add","deviceId":0,"coreId":30}}"#;
    let span = r#"{"ph":"X","name":"modelRI: 18446744073709551615","pid":"AIV","tid":30,"ts":0.0,"dur":9.0,"args":{}}"#;
    let ids = r#""modelRI":18446744073709551615,"skId":5"#;
    for (title, args, name) in [
        ("skId: 5", r#""deviceId":0,"coreId":30"#.into(), "sk_5"),
        (" skId :fused", format!(r#"{ids},"deviceId":0,"coreId":30"#), "fused"),
        (" fused", ids.into(), "fused"),
    ] {
        let parent = |block: u8| {
            format!(
                r#"{{"ph":"X","name":"[{block}/2]{title}","pid":"AIV","tid":3{block},"ts":1.0,"dur":3.0,"args":{{{args}}}}}"#
            )
        };
        let recording = open(format!("[{},\n{child},\n{},\n{span},\n{{}}]", parent(1), parent(0)));
        let ids: Vec<_> = records(&recording).iter().map(Record::key).collect();
        assert_eq!((ids, &recording.warnings), (vec![key(5); 3], &vec![]));
        assert_eq!(recording.header.names.model_label(ModelIndex(0)), "18446744073709551615");
        assert_eq!(recording.names.superkernel_label(key(5)), name);
    }
}

#[test]
fn unescaped_names_are_repaired() {
    for name in [&br#"a["0"]"#[..], br#"odd" one"#, b"half \xE5\xB1", br"c:\dir\", b"tab\t"] {
        let parts: Vec<_> = CLEAN.split("sk_7_layer").map(str::as_bytes).collect();
        let recording = open(parts.join(name));
        assert_eq!((records(&recording), recording.cut), (records(&open(CLEAN)), false));
        assert_eq!(recording.names.superkernel_label(key(7)), String::from_utf8_lossy(name));
        assert!(recording.warnings[0].starts_with("repaired names"), "{:?}", recording.warnings);
    }
}

#[test]
fn a_stray_quote_is_reported_even_if_its_id_has_a_name() {
    let recording = open(CLEAN.replace("[1/2] sk_7_layer", "[1/2] sk_7_\"layer"));
    assert_eq!((recording.records, recording.warnings.len()), (4, 1));
}

#[test]
fn a_cut_anywhere_keeps_the_whole_events_and_is_reported() {
    for length in 1..CLEAN.len() {
        let text = &CLEAN[..length];
        let recording = open(text);
        assert_eq!(recording.records, text.matches("}}").count() as u64, "{text}");
        assert!(recording.cut && recording.gaps.is_empty() && recording.warnings.len() == 1);
    }
}

#[test]
fn damage_in_the_middle_becomes_a_gap() {
    let line = CLEAN.lines().nth(2).unwrap();
    let cut_short = (1..line.len() - 1).map(|length| line[..length].to_owned());
    let impossible = [("[1/2]", "[2/2]"), ("2.0", "-2.0"), (":60", ":256"), ("AIV", "AIX")];
    for damaged in cut_short.chain(impossible.map(|(from, to)| line.replace(from, to))) {
        let recording = open(CLEAN.replace(line, &damaged));
        let cores: Vec<_> = recording.gaps.iter().map(|gap| gap.core).collect();
        assert!(recording.records == 3 || recording.cut, "{damaged}");
        assert!(cores == [Some(CoreId(0)), Some(CoreId(60))] || recording.cut, "{damaged}");
        assert_eq!(recording.warnings.len(), 1, "{damaged}");
    }
}

#[test]
fn events_may_straddle_any_edge_of_the_window() {
    let line = CLEAN.lines().nth(1).unwrap().replace("layer", "l\"ayer");
    let long = line.replace("l\"ayer", &"x".repeat(300_000));
    let recording = open(format!("[{}{long}{{}}]", format!("{line}\n").repeat(5000)));
    assert_eq!((recording.records, recording.gaps.len(), recording.cut), (5001, 0, false));
}

#[test]
fn other_files_are_named() {
    assert!(
        error(r#"[{"ph":"X","name":"a","pid":1,"tid":1,"ts":0,"dur":1}]"#).contains("another tool")
    );
    assert!(error(r#"{"version":1,"devices":[{"core_size":1}]}"#).contains("sk_meta.json"));
    assert!(error("[1,2,3]").contains("JSON with no trace events"));
    assert!(error(CLEAN.replace("\"ts\":", "\"ts\":-")).contains("`ts` is missing or impossible"));
    assert!(error([CLEAN, CLEAN].join("\n")).contains("several traces"));
}

#[test]
fn hostile_shapes_are_refused() {
    let endless = io::Cursor::new(r#"[{"name":""#).chain(io::repeat(b'x'));
    let refused = read(endless, Path::new("t.json"), 1).err().unwrap();
    assert!(refused.cause.contains("longer than 16 MiB"), "{refused}");
    assert!(error(format!("[{}", r#"{"a":"#.repeat(20_000))).contains("no trace events"));
}

proptest! {
    #[test]
    fn both_parsers_agree(
        name in "[a-z_ ]{0,20}",
        (block, core, sk_id, node_id) in (0..255u8, any::<u8>(), 0..70_000u32, 0..99_999_999u32),
        ts in "(0|[1-9][0-9]{0,14})(\\.[0-9]{1,6})?",
        dur in "(0|[1-9][0-9]{0,9})(\\.[0-9]{1,6})?",
    ) {
        let text = format!(
            r#"{{"ph":"X","name":"[{block}/255]{name}","pid":"AIC","tid":{core},"ts":{ts},"dur":{dur},"args":{{"modelId":"1_1","skId":{sk_id},"nodeId":{node_id}}}}}"#
        );
        let (fast, rest) = verbatim::parse(text.as_bytes()).unwrap();
        prop_assert!(rest.is_empty());
        prop_assert_eq!(object::parse(text.as_bytes()), (Ok(Object::Event(fast)), text.len()));
    }
}

/// Launches of superkernel 7 on two cores, 100 us apart. Only block 0 runs the middle node.
fn with_middle_kernels(kernels: &[&str]) -> String {
    let mut events = Vec::new();
    for block in 0..2 {
        for (launch, middle) in kernels.iter().enumerate() {
            let mut event = |name: &str, offset: usize, time: usize, node: &str| {
                let ts = 100 * launch + offset + 1;
                events.push(format!(
                    r#"{{"ph":"X","name":"[{block}/2]{name}","pid":"AIC","tid":{block},"ts":{ts},"dur":{time},"args":{{"modelId":"48_1","skId":7{node}}}}}"#
                ));
            };
            event("first", 1, 2, r#","nodeId":0"#);
            if block == 0 {
                event(middle, 4, 2, r#","nodeId":1"#);
            }
            event(" sk_7_layer", 0, 10, "");
        }
    }
    format!("[{}]", events.join(",\n"))
}

#[test]
fn a_scope_id_with_other_kernels_is_another_superkernel() {
    let kernels = ["Mul", "Mul", "Div", "Div", "Mul", "Sub"];
    let recording = open(with_middle_kernels(&kernels));
    for record in records(&recording) {
        let launch = record.start.ns() as usize / 100_000;
        assert_eq!(recording.names.node_label(record.key(), NodeId(1)), kernels[launch]);
        assert_eq!(recording.names.node_label(record.key(), NodeId(0)), "first");
        assert_eq!(recording.names.superkernel_label(record.key()), "sk_7_layer");
        assert_eq!(recording.names.model_label(record.model), "48_1");
    }
    assert_eq!(recording.names.models.len(), 3);

    let damaged = with_middle_kernels(&["Mul"; 3]).replacen("[1/2]first", "[1/2]fjrst", 1);
    assert_eq!(open(damaged).names.models.len(), 1);
    let endless = Vec::from_iter((0..300).map(|number| format!("Mul{number}")));
    let endless = with_middle_kernels(&Vec::from_iter(endless.iter().map(String::as_str)));
    assert!(error(endless).contains("more than 256 different superkernels"));
}

#[test]
fn more_blocks_than_a_record_can_count_are_refused_by_that_limit() {
    for numbers in ["[255/0]", "[255/44]", "[0/256]", "[0\\/304]"] {
        assert!(error(CLEAN.replace("[1/2]", numbers)).contains("more than 255 blocks"));
    }
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig::with_cases(48))]

    #[test]
    fn any_number_of_threads_read_a_trace_as_one_does(
        harms in proptest::collection::vec((0.0..1.0f64, 0..4usize), 0..6),
        threads in 2..9usize,
    ) {
        let workload = skprof_sim::Workload::default();
        let mut writer = skprof_formats::trace::Writer::new(Vec::new());
        let written = skprof_formats::simulated::records_by_core(&workload, 1).concat();
        writer.write(&written, &skprof_formats::simulated::names(&workload)).unwrap();
        let mut text = writer.finish().unwrap();
        for (place, harm) in harms {
            let at = 1 + (place * (text.len() - 1) as f64) as usize;
            text.splice(at..at, [",\n", "\"", " ", "}},\n{"][harm].bytes());
        }
        let seen = |threads| {
            let recording = read(&text[..], Path::new("t.json"), threads).unwrap();
            (records(&recording), recording.gaps.clone(), recording.warnings.clone())
        };
        proptest::prop_assert!(seen(threads) == seen(1));
    }
}

#[test]
fn too_many_superkernels_are_refused() {
    let event = |id| {
        let times = r#""pid":"AIC","tid":0,"ts":1,"dur":1"#;
        format!(r#"{{"ph":"X","name":"[0/1] a",{times},"args":{{"modelId":"1","skId":{id}}}}}"#)
    };
    let events: Vec<_> = (0..=crate::measure::MOST_SUPERKERNELS).map(event).collect();
    assert!(error(format!("[{}]", events.join(",\n"))).contains("more than 131,072 superkernels"));
}
