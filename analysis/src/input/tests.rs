use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use skprof_formats::data::CoreId;
use skprof_formats::simulated as testing;
use skprof_sim::Workload;
use tempfile::TempDir;

use super::content::Content;
use super::*;
use crate::{LossCause, Run, Summary, SummaryOptions, Warnings};

const TRACE: &[u8] = br#"[{"ph":"X","name":"[0/1] s","pid":"AIC","tid":0,"ts":1.0,"dur":2.0,"args":{"modelId":"1_1","skId":7}},{}]"#;
const CSV: &[u8] = b"Device_id,Name,Start Time(us),Duration(us)\n4,a,1.5,1.5\n5,a,2.5,1.5\n";

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn capture(rank: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    testing::write_capture(&Workload::default(), 1, rank, &mut bytes);
    bytes
}

pub(super) fn tree(files: &[(&str, &[u8])]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    root
}

pub(super) fn find(path: &Path) -> Result<discover::Found, FileError> {
    discover(&[path.into()], &OpenOptions::default())
}

/// The label and the path of each input in a tree of these files.
fn chosen(files: &[(&str, &[u8])]) -> Vec<String> {
    let root = tree(files);
    let found = find(root.path()).unwrap();
    assert_eq!(found.warnings, []);
    let show =
        |it: &Input| format!("{}: {}", it.label, it.path.strip_prefix(&root).unwrap().display());
    found.inputs.iter().map(show).collect()
}

fn open(bytes: &[u8]) -> Result<Recording, FileError> {
    let root = tree(&[("file", bytes)]);
    find(&root.path().join("file"))?.inputs[0].open()
}

#[test]
fn every_kind_is_known_by_content_and_holds_the_same_records() {
    let workload = Workload::default();
    let (dump, meta) = testing::dump(&workload, 1, 65536);
    let meta = serde_json::to_vec(&meta).unwrap();
    let truth = testing::records_by_core(&workload, 1).concat();
    for (bytes, kind) in [(dump, RecordingKind::Dump), (capture(0), RecordingKind::Capture)] {
        for (bytes, meta_name, meta) in
            [(gzip(&bytes), "sk_meta.json.gz", gzip(&meta)), (bytes, "sk_meta.json", meta.clone())]
        {
            let root = tree(&[("misleading.json", &bytes), (meta_name, &meta)]);
            let recording = find(root.path()).unwrap().inputs[0].open().unwrap();
            assert_eq!((recording.kind, &recording.warnings), (kind, &vec![]));
            assert_eq!(recording.names, testing::names(&workload));
            assert!(testing::scan_by_core(&recording) == truth);
        }
    }
}

#[test]
fn only_the_richest_file_of_a_device_is_read() {
    let (dump, meta) = testing::dump(&Workload::default(), 1, 65536);
    let meta = serde_json::to_vec(&meta).unwrap();
    let files: [(&str, &[u8]); 12] = [
        ("a/sk_prof_device_0.json", TRACE),
        ("a/sk_gm_device_0.bin", &dump),
        ("a/sk_capture_device_0.skcap", &capture(0)),
        ("a/sk_meta.json", &meta),
        ("b/sk_prof_device_0.json.gz", &gzip(TRACE)),
        ("b/gm.bin", &dump),
        ("b/sk_meta.json", &meta),
        ("c/sk_prof_device_0.json", TRACE),
        ("c/sk_prof_device_0.json.gz", &gzip(TRACE)),
        ("c/sk_gm_device_0.bin", &dump),
        ("c/model_1/sk_task_queue.json", br#"{"scopes":[{"taskQueues":{}}]}"#),
        ("c/op_summary_1.csv", CSV),
    ];
    assert_eq!(
        chosen(&files),
        [
            "rank 0: a/sk_capture_device_0.skcap",
            "rank 1 (b): b/gm.bin",
            "rank 2 (c): c/sk_prof_device_0.json"
        ]
    );
}

#[test]
fn ranks_are_stated_or_follow_devices_or_paths() {
    assert_eq!(
        chosen(&[("x", &capture(9)), ("rank_10/t.json", TRACE)]),
        ["rank 9: x", "rank 10: rank_10/t.json"]
    );
    assert_eq!(
        chosen(&[("70/sk_prof_device_5.json", TRACE), ("71/sk_prof_device_4.json", TRACE)]),
        ["rank 0 (71): 71/sk_prof_device_4.json", "rank 1 (70): 70/sk_prof_device_5.json"]
    );
    assert_eq!(
        chosen(&[("rank0/sk_prof_device_0.json", TRACE), ("rank0/sk_prof_device_1.json", TRACE)]),
        [
            "rank 0 (device 0): rank0/sk_prof_device_0.json",
            "rank 1 (device 1): rank0/sk_prof_device_1.json"
        ]
    );
    assert_eq!(chosen(&[("t10", TRACE), ("t9", TRACE)]), ["rank 0 (t9): t9", "rank 1 (t10): t10"]);
    assert_eq!(chosen(&[("k.csv", CSV)]), ["rank 0 (device 4): k.csv", "rank 1 (device 5): k.csv"]);
}

#[test]
fn two_runs_in_one_tree_are_pointed_out() {
    let root = tree(&[("first/c", &capture(3)), ("second/c", &capture(3))]);
    let found = find(root.path()).unwrap();
    assert_eq!(found.inputs.iter().map(|input| input.rank.0).collect::<Vec<_>>(), [0, 1]);
    assert!(found.warnings[0].message.contains("the same rank and device"));
}

#[test]
fn links_neither_loop_nor_count_twice() {
    let root = tree(&[("a/t.json", TRACE)]);
    std::os::unix::fs::symlink(root.path(), root.path().join("a/up")).unwrap();
    std::os::unix::fs::symlink("a", root.path().join("latest")).unwrap();
    let found = find(root.path()).unwrap();
    assert_eq!((found.inputs.len(), found.warnings.len()), (1, 0));
}

#[test]
fn a_rank_with_an_empty_file_is_not_dropped() {
    let root = tree(&[("1/sk_prof_device_0.json", TRACE), ("2/sk_prof_device_0.json", b"")]);
    let lost = find(root.path()).unwrap().inputs[1].open().unwrap();
    assert!(lost.gaps.len() == 1 && lost.warnings[0].contains("the file is empty"));
    assert_eq!(find(&root.path().join("2")).err().unwrap().cause, "the file is empty");
}

#[test]
fn a_trace_learns_its_losses_from_the_metadata() {
    let meta = br#"{"version":1,"process":{"rank":6},"models":[],"devices":[{"id":0,"soc":"Ascend910B1",
        "core_size":65536,"recorded":{"records":1,"loss":{"gaps":{"slot_full":1},"full_slots":[0]}}}]}"#;
    let root = tree(&[("sk_prof_device_0.json", TRACE), ("sk_meta.json", meta)]);
    let recording = find(root.path()).unwrap().inputs[0].open().unwrap();
    let gap = Gap {
        cause: GapCause::SlotFull,
        core: Some(CoreId(0)),
        from: DeviceTime::from_ns(3000),
        to: None,
        lost: None,
    };
    assert_eq!((recording.header.gaps, recording.header.process.rank), (vec![gap], Some(Rank(6))));
}

#[test]
fn gzip_faults_are_never_silent() {
    let packed = gzip(TRACE);
    let cut = open(&packed[..packed.len() - 4]).unwrap();
    assert!(cut.cut && cut.records == 1);
    let mut altered = packed.clone();
    altered[packed.len() - 6] ^= 1;
    assert!(open(&altered).err().unwrap().cause.contains("gzip stream is damaged"));
    let bomb = [gzip(b"[{}"), gzip(&vec![b' '; 1 << 20]).repeat(100)].concat();
    let root = tree(&[("bomb", &bomb)]);
    let mut content = Content::open(&root.path().join("bomb"), 0).unwrap();
    let error = std::io::copy(&mut content, &mut std::io::sink()).unwrap_err();
    assert!(error.to_string().contains("more than 250 times"));
}

#[test]
fn other_files_are_named() {
    for (bytes, seems) in [
        (&b"PK\x03\x04\0\0"[..], "zip archive"),
        (b"<!doctype html>", "HTML"),
        (b"[INFO] buffer is full\n", "plain text or a log"),
        (b"\n\x12\x01\x02", "Perfetto"),
        (&[0; 5000], "zeros"),
        (br#"{"schema":"1.0.1","nodes":[]}"#, "Chakra"),
    ] {
        let cause = open(bytes).err().unwrap().cause;
        assert!(cause.contains(seems), "{cause}");
    }
    assert_eq!(open(b"[{}]").unwrap().warnings, [NO_EVENTS]);
}

#[test]
fn a_trace_that_the_recorder_did_not_finish_says_why() {
    let open = |recorded: &str| {
        let device = format!(r#"{{"id":0,"soc":"","core_size":0,"recorded":{{{recorded}}}}}"#);
        let meta = format!(r#"{{"version":1,"models":[],"devices":[{device}]}}"#);
        let root = tree(&[("sk_prof_device_0.json", TRACE), ("sk_meta.json", meta.as_bytes())]);
        let trace = find(root.path()).unwrap().inputs[0].open().unwrap();
        (trace.cut, trace.gaps.iter().map(|gap| gap.cause).collect::<Vec<_>>())
    };
    assert_eq!(open(r#""records":1,"closed":true"#), (false, vec![]));
    assert_eq!(open(r#""records":1,"closed":false"#), (true, vec![]));
    assert_eq!(open(r#""records":2,"closed":true"#), (false, vec![GapCause::Damaged]));
    let budget = r#""records":2,"closed":true,"loss":{"gaps":{"disk_budget":1}}"#;
    assert_eq!(open(budget), (false, vec![GapCause::DiskBudget]));
}

/// The summary of a path, and every warning in words.
pub(super) fn summarise(path: &Path, options: &SummaryOptions) -> (Summary, String) {
    let warnings = Warnings::default();
    let run = Run::open([path], &OpenOptions::default(), &warnings).unwrap();
    let summary = run.summary(options, &warnings).unwrap();
    (summary, warnings.take().iter().map(|warning| format!("{warning}\n")).collect())
}

pub(super) fn losses(summary: &Summary) -> Vec<(u32, LossCause)> {
    assert_eq!(summary.complete, summary.losses.is_empty());
    summary.losses.iter().map(|loss| (loss.rank.0, loss.cause)).collect()
}

const RELEASED: &[u8] = include_bytes!("../../../tests/compat/v1/sk_capture_device_0.skcap");

/// Metadata for the released capture, which counts `more` records than that holds.
fn released_meta(more: u64, run: &str) -> Vec<u8> {
    let capture = open(RELEASED).unwrap();
    let recorded = serde_json::json!({"records": capture.records + more, "closed": true});
    let device = format!(r#"{{"id":0,"soc":"","core_size":0,"recorded":{recorded}}}"#);
    let process = serde_json::to_string(&capture.process).unwrap();
    format!(r#"{{"version":1,"process":{process},"run":{run},"devices":[{device}],"models":[]}}"#)
        .into()
}

#[test]
fn the_metadata_exposes_an_old_copy_of_a_capture() {
    let lost = |meta: &[u8]| {
        let root = tree(&[("c.skcap", RELEASED), ("sk_meta.json", meta)]);
        let (summary, _) = summarise(root.path(), &SummaryOptions::default());
        summary.losses.iter().map(|loss| loss.lost_records).collect::<Vec<_>>()
    };
    assert_eq!(lost(&released_meta(0, "{}")), []);
    let longer = String::from_utf8(released_meta(7, "{}")).unwrap();
    assert_eq!(lost(longer.as_bytes()), [Some(7)]);
    assert_eq!(lost(longer.replace(r#""run_id":""#, r#""run_id":"other"#).as_bytes()), []);
}

#[test]
fn a_whole_chunk_that_is_gone_or_doubled_is_noticed() {
    // "SKCH" and the kind of a chunk of records. Its length follows, in a header of 40 bytes.
    let start = memchr::memmem::find(RELEASED, b"SKCH\x03\0").unwrap();
    let end =
        start + 40 + u32::from_le_bytes(RELEASED[start + 8..][..4].try_into().unwrap()) as usize;
    for (before, after, why) in
        [(start, end, "a part is missing"), (end, start, "a part is doubled")]
    {
        let capture = open(&[&RELEASED[..before], &RELEASED[after..]].concat()).unwrap();
        assert!(capture.warnings[0].ends_with(why), "{:?}", capture.warnings);
        assert_eq!(capture.gaps[0].cause, GapCause::Damaged);
    }
}

#[test]
fn dropped_host_events_are_stated_and_spoil_only_ranges() {
    let meta = released_meta(0, r#"{"host_events":{"dropped":1000000}}"#);
    let root = tree(&[("c.skcap", RELEASED), ("sk_meta.json", &meta)]);
    let (summary, warnings) = summarise(root.path(), &SummaryOptions::default());
    assert!(summary.complete && warnings.contains("dropped 1,000,000 host events"), "{warnings}");
    let (summary, _) =
        summarise(root.path(), &SummaryOptions { ranges: true, ..Default::default() });
    assert_eq!(summary.losses[0].cause, LossCause::DroppedHostEvents);
}

#[test]
fn a_rank_that_got_no_buffer_is_missed_and_a_launcher_is_not() {
    let meta = |rank: u32, unrecorded: u32| {
        let run = format!(
            r#"{{"unrecorded_superkernels":{unrecorded},"unrecorded_causes":{{"no_buffer":1}}}}"#
        );
        let process = format!(r#"{{"rank":{rank},"run_id":"of {rank}"}}"#);
        format!(r#"{{"version":1,"process":{process},"run":{run},"devices":[],"models":[]}}"#)
    };
    let root = tree(&[
        ("10/c.skcap", &capture(0)),
        ("11/sk_meta.json", meta(1, 4).as_bytes()),
        ("12/sk_meta.json", meta(2, 0).as_bytes()),
    ]);
    let (summary, warnings) = summarise(root.path(), &SummaryOptions::default());
    assert_eq!(losses(&summary), [(1, LossCause::NotSetUp)]);
    assert!(
        warnings.contains("rank 1 is left out") && warnings.contains("no buffer"),
        "{warnings}"
    );
    assert!(find(&root.path().join("11")).err().unwrap().cause.contains("4 superkernels"));
}

#[test]
fn a_gzipped_capture_is_unpacked_once() {
    let root = tree(&[("c.skcap.gz", &gzip(&capture(5)))]);
    let input = find(root.path()).unwrap().inputs.remove(0);
    fs::remove_file(&input.path).unwrap();
    assert_eq!(input.rank, Rank(5));
    assert_eq!(input.open().unwrap().records, open(&capture(5)).unwrap().records);
}

#[test]
fn utf16_is_converted_as_it_is_read() {
    let endless = std::io::Read::chain(&b"\xFF\xFE"[..], std::io::repeat(0x41));
    let mut start = [0; 6];
    std::io::Read::read_exact(&mut content::text(endless), &mut start).unwrap();
    assert_eq!(start, "\u{4141}\u{4141}".as_bytes());
}
