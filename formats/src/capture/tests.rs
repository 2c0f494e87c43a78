use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;

use proptest::prelude::*;
use skprof_sim::Workload;
use zerocopy::IntoBytes;

use super::chunk::{FileHeader, Header, kind};
use super::*;
use crate::data::*;
use crate::simulated;

fn device(ns: u64) -> DeviceTime {
    DeviceTime::from_ns(ns)
}

fn host(ns: u64) -> HostTime {
    HostTime::from_ns(ns)
}

fn read(bytes: &[u8], range: RangeInclusive<DeviceTime>) -> (Recording, Vec<Record>) {
    let mut recording = open(Path::new("c.skcap"), bytes.to_vec()).unwrap();
    let mut records = Vec::new();
    let mut horizon = DeviceTime::ZERO;
    let scanned = recording.source.scan(range, &mut |batch| {
        assert!(batch.records.iter().all(|record| record.start >= horizon));
        horizon = batch.horizon;
        records.extend(batch.records);
        recording.header.gaps.extend(batch.damage);
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    (recording, records)
}

/// Three chunks of 48 records each, and where each of them ends.
fn small() -> (Vec<u8>, Vec<Record>, Vec<usize>) {
    let workload = Workload { superkernels: 1, ..Workload::default() };
    let mut encoder =
        Encoder::new(workload.chip, &ProcessInfo::default(), &simulated::device(&workload));
    encoder.names(&simulated::names(&workload));
    let mut all = Vec::new();
    let mut ends = Vec::new();
    for launch in workload.launches(3) {
        let records: Vec<_> = simulated::records(&workload, &launch).take(48).collect();
        for run in records.chunks(1) {
            encoder.records(run);
        }
        encoder.end_records();
        all.extend(records);
        ends.push(encoder.ready().len());
    }
    encoder.end();
    (encoder.ready().clone(), all, ends)
}

#[test]
fn everything_round_trips() {
    let workload = Workload::default();
    let process = ProcessInfo {
        host: Some("h".into()),
        pid: Some(1),
        rank: Some(Rank(2)),
        run_id: Some("r".into()),
    };
    let gap = Gap {
        cause: GapCause::Recycled,
        core: Some(CoreId(3)),
        from: device(1),
        to: Some(device(2)),
        lost: None,
    };
    let window = Window { index: 1, from: device(5), to: Some(device(9)), records: 4 };
    let anchor = Anchor { device: device(1), host: host(2), wall: WallTime::MAX, error_ns: 4 };
    use HostEventKind::*;
    let events = [
        Range { end: host(9) },
        OwnRange { end: host(7) },
        Mark,
        Counter(-0.5),
        GraphLaunch { device: 3 },
        ThreadName,
    ]
    .map(|kind| HostEvent { thread: 4, time: host(7), name: "a\"\n".into(), kind });
    let mut encoder = Encoder::new(workload.chip, &process, &simulated::device(&workload));
    encoder.names(&simulated::names(&workload));
    encoder.gaps(&[gap]);
    encoder.window(&Window { to: None, ..window });
    encoder.window(&window);
    encoder.anchor(&anchor);
    encoder.host_events(&events);
    Header { kind: 999, ..Header::default() }.frame(b"from a later release", encoder.ready());
    encoder.end();

    let (recording, _) = read(encoder.ready(), ALL_TIME);
    assert_eq!(
        (recording.process.clone(), recording.device.clone(), recording.names.clone()),
        (process, simulated::device(&workload), simulated::names(&workload))
    );
    assert_eq!(
        (recording.gaps.clone(), recording.windows.clone(), recording.anchors.clone()),
        (vec![gap], vec![window], vec![anchor])
    );
    assert!(!recording.cut && recording.warnings.is_empty());
    assert_eq!(host_events(&recording), events);
}

#[test]
fn a_snapshot_keeps_its_reason_and_one_of_a_later_release_is_still_a_snapshot() {
    let workload = Workload::default();
    let start = || Encoder::new(workload.chip, &ProcessInfo::default(), &DeviceInfo::default());
    let model = Name::new("48_1");
    let exception = Exception {
        code: 507_015,
        task_id: 3,
        stream_id: 4,
        model: Some(model.clone()),
        superkernel: Some(ScopeId(7)),
        cores: vec![CoreId(25)],
    };
    for reason in [
        SaveReason::Trigger,
        SaveReason::Application { text: Name::new("a\"\n") },
        SaveReason::SlowStep { model, step_ns: 9, usual_ns: 4 },
        SaveReason::Exception(exception),
        SaveReason::Hang { model: None, silent_ns: 5 },
    ] {
        let snapshot = Snapshot { id: "1".into(), reason, device: Some(2), ..Snapshot::default() };
        let mut encoder = start();
        encoder.snapshot(&snapshot);
        assert_eq!(read(encoder.ready(), ALL_TIME).0.snapshot, Some(snapshot));
    }

    let mut encoder = start();
    assert_eq!(read(encoder.ready(), ALL_TIME).0.snapshot, None);
    let later = br#"{"id":"2","reason":{"kind":"heat","degrees":99},"more":1}"#;
    let header = Header { kind: kind::SNAPSHOT, ..Header::default() };
    header.frame(&lz4_flex::compress_prepend_size(later), encoder.ready());
    let expected = Snapshot { id: "2".into(), reason: SaveReason::Other, ..Snapshot::default() };
    assert_eq!(read(encoder.ready(), ALL_TIME).0.snapshot, Some(expected));
}

fn host_events(recording: &Recording) -> Vec<HostEvent> {
    let mut found = Vec::new();
    let scanned = recording.source.scan_host(&mut |batch| {
        found.extend_from_slice(batch.events);
        ControlFlow::Continue(())
    });
    scanned.map(|()| found).unwrap()
}

/// The file was made from the specification in the docs, not by our encoder.
#[test]
fn version_1_is_read_with_every_kind_of_chunk_and_record() {
    let (recording, records) =
        read(include_bytes!("../../../tests/compat/v1/every_chunk.skcap"), ALL_TIME);
    let fields = records.iter().map(|it| {
        (it.model.0, it.sk_id.0, it.node_id.0, it.block, it.blocks, it.start.ns(), it.end.ns())
    });
    let whole = NodeId::SUPERKERNEL.0;
    assert!(fields.eq([
        (1, 7, 0, 0, 1, 2020, 2360),
        (1, 7, whole, 0, 1, 2000, 2400),
        (2, 70_000, 300, 4, 5, 3600, 9000),
        (2, 69_999, whole, 4, 5, 3600, 9000)
    ]));
    assert_eq!(
        (recording.process.rank, recording.device.logical_id, recording.cut),
        (Some(Rank(2)), Some(5), false)
    );
    assert_eq!(recording.names.node(records[0].key(), NodeId(0)).unwrap().tensors[0].shape, [4, 8]);
    assert!(
        recording
            .gaps
            .iter()
            .map(|gap| (gap.cause, gap.lost))
            .eq([(GapCause::Overrun, Some(6)), (GapCause::DiskBudget, None)])
    );
    assert_eq!((recording.windows[0].to, recording.anchors[0].error_ns), (Some(device(9000)), 30));
    use HostEventKind::*;
    let kinds = [
        Range { end: host(561) },
        OwnRange { end: host(67) },
        Mark,
        Counter(1.5),
        GraphLaunch { device: 3 },
        ThreadName,
    ];
    assert!(host_events(&recording).iter().map(|event| event.kind).eq(kinds));
}

#[test]
fn a_decode_takes_under_eight_bytes_a_record_on_both_chips() {
    for chip in Chip::ALL {
        let workload = Workload { chip, superkernels: 637, ..Workload::default() };
        let mut bytes = Vec::new();
        simulated::write_capture(&workload, 2, 0, &mut bytes);
        let (_, mut records) = read(&bytes, ALL_TIME);
        assert!(
            bytes.len() < 8 * records.len(),
            "{} bytes for {} records",
            bytes.len(),
            records.len()
        );
        records.sort_by_key(|record| record.core);
        assert!(records == simulated::records_by_core(&workload, 2).concat());
    }
}

#[test]
fn a_cut_at_any_byte_yields_every_whole_chunk() {
    let (bytes, all, ends) = small();
    for len in 0..=bytes.len() {
        let (recording, records) = read(&bytes[..len], ALL_TIME);
        assert_eq!(records, all[..48 * ends.partition_point(|&end| end <= len)]);
        assert_eq!(recording.cut, len < bytes.len());
    }
}

#[test]
fn damage_at_any_byte_costs_only_its_chunk_and_is_reported() {
    let (bytes, all, ends) = small();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        let (recording, records) = read(&damaged, ALL_TIME);
        let mut others = all.clone();
        if records.len() < all.len() {
            let chunk = ends.partition_point(|&end| end <= at);
            others.drain(48 * chunk..48 * (chunk + 1));
        }
        assert_eq!(records, others);
        assert!(looks_like(&damaged) && (recording.cut || !recording.gaps.is_empty()), "byte {at}");
    }
}

#[test]
fn a_start_that_is_overwritten_costs_only_the_chunks_in_it() {
    let (mut bytes, all, ends) = small();
    bytes[..ends[0] - 1].fill(b'x');
    assert!(looks_like(&bytes) && !looks_like(&bytes[..ends[0]]));
    let (recording, records) = read(&bytes, ALL_TIME);
    assert_eq!((&records[..], recording.gaps[0].cause), (&all[48..], GapCause::Damaged));
}

#[test]
fn a_time_range_leaves_other_chunks_undecoded() {
    let (mut bytes, all, ends) = small();
    bytes[ends[0] - 1] ^= 1;
    let (recording, records) = read(&bytes, all[50].start..=all[50].end);
    assert_eq!((&records[..], recording.header.gaps), (&all[48..96], vec![]));
}

#[test]
fn a_newer_version_is_refused() {
    let error = open(Path::new("c"), FileHeader::new(2).as_bytes().to_vec()).err().unwrap();
    assert!(error.to_string().contains("version 2") && error.remedy == "upgrade skprof");
}

#[test]
fn a_chunk_that_claims_to_be_huge_is_damage() {
    let mut bytes = FileHeader::new(1).as_bytes().to_vec();
    Header { kind: kind::NAMES, ..Header::default() }.frame(&[0xFF; 16], &mut bytes);
    Header { kind: kind::RECORDS, arch: 2201, count: u32::MAX, ..Header::default() }
        .frame(&[0, 0, 255, 255, 255, 255], &mut bytes);
    let (recording, records) = read(&bytes, ALL_TIME);
    assert!(records.is_empty() && recording.gaps.len() == 2);
}

proptest! {
    #[test]
    fn any_records_round_trip(raw in prop::collection::vec((any::<[u64; 5]>(), any::<[u8; 7]>()), 1..40)) {
        let records: Vec<_> = raw.into_iter().map(|(words, bytes)| {
            let [start, length, sk, node, model] = std::array::from_fn(|at| words[at] >> 2 >> (bytes[at] % 64));
            Record {
                start: device(start),
                end: device(start + length),
                sk_id: ScopeId(sk as u32),
                node_id: NodeId((node as u32).wrapping_sub(1)),
                model: ModelIndex(model as u16),
                core: CoreId(107),
                block: bytes[5],
                blocks: bytes[6].max(1),
                kind: CoreKind::Vector,
            }
        }).collect();
        let mut encoder = Encoder::new(Chip::Arch3510, &ProcessInfo::default(), &DeviceInfo::default());
        encoder.records(&records);
        encoder.end();
        prop_assert_eq!(read(encoder.ready(), ALL_TIME).1, records);
    }
}

/// The files are of the example server under `skprof record`, which set its rank at the end.
#[test]
fn version_1_is_read_with_queues_a_graph_runtime_calls_and_a_late_rank() {
    let bytes = include_bytes!("../../../tests/compat/v1/preloaded/sk_capture_device_0.skcap");
    let (recording, records) = read(bytes, ALL_TIME);
    assert_eq!((records.len(), recording.cut), (984, false));
    let process = latest_process(Path::new("c"), bytes.to_vec()).unwrap().unwrap();
    assert_eq!((process.rank, recording.process.rank), (Some(Rank(6)), Some(Rank(6))));

    let json = include_bytes!("../../../tests/compat/v1/preloaded/sk_meta.json");
    let meta = crate::meta::Meta::parse(Path::new("m"), json).unwrap();
    assert_eq!(meta.names(), recording.names);
    let value = |json: &[u8]| serde_json::from_slice::<serde_json::Value>(json).unwrap();
    assert_eq!(value(&meta.to_json())["models"], value(json)["models"], "a field was dropped");
    assert_eq!(
        recording.names.models[&ModelIndex(0)].graph.as_ref().unwrap().superkernels.len(),
        5
    );

    let mut copies = Vec::new();
    let scanned = recording.source.scan_host(&mut |batch| {
        for event in batch.events.iter().filter(|event| &*event.name == "aclrtMemcpy") {
            if let HostEventKind::Call { arguments, .. } = event.kind {
                copies.push((arguments.bytes, arguments.copy_kind, arguments.stream_id));
            }
        }
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    assert_eq!(copies, [(Some(8), Some(2), None); 2]);
}

/// The files are the snapshot that a failed task has saved, on the stand-in libraries.
#[test]
fn version_1_is_read_with_the_reason_of_a_snapshot() {
    let bytes = include_bytes!("../../../tests/compat/v1/exception/sk_capture_device_0.skcap");
    let (recording, records) = read(bytes, ALL_TIME);
    assert_eq!((records.len(), recording.cut), (60, false));
    let snapshot = recording.snapshot.as_ref().unwrap();
    let exception = Exception { code: 507_035, task_id: 7, stream_id: 12, ..Exception::default() };
    assert_eq!(snapshot.reason, SaveReason::Exception(exception));
    assert!(snapshot.began_in(&recording.process) && snapshot.device == Some(0));

    let json = include_bytes!("../../../tests/compat/v1/exception/sk_meta.json");
    let meta = crate::meta::Meta::parse(Path::new("m"), json).unwrap();
    assert_eq!(meta.run.unwrap().snapshot.as_ref(), Some(snapshot));
}

#[test]
fn records_keep_the_kernels_that_their_scope_id_had_when_they_were_written() {
    let workload = Workload { superkernels: 1, ..Workload::default() };
    let mut encoder =
        Encoder::new(workload.chip, &ProcessInfo::default(), &simulated::device(&workload));
    let kernels = ["Mul", "Div", "Div", "Mul"];
    for (launch, kernel) in workload.launches(4).zip(kernels) {
        let mut names = simulated::names(&workload);
        for superkernel in names.models.values_mut().flat_map(|it| it.superkernels.values_mut()) {
            std::sync::Arc::make_mut(superkernel).nodes[0].name = Name::new(kernel);
        }
        encoder.names(&names);
        encoder.records(&[simulated::records(&workload, &launch).next().unwrap()]);
        encoder.end_records();
    }
    encoder.end();
    let (recording, records) = read(encoder.ready(), ALL_TIME);
    let kernel = |record: &Record| recording.names.node_label(record.key(), NodeId(0));
    assert_eq!(Vec::from_iter(records.iter().map(kernel)), kernels);
    assert_eq!(recording.names.originals().into_values().collect::<Vec<_>>(), [ModelIndex(0)]);
    assert_eq!(recording.warnings.len(), 1);
}
