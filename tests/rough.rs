//! `skprof summary` on inputs that are as rough as a device, or rougher.
#![cfg(feature = "cli")]

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use skprof_formats::data::{Gap, GapCause, Names};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_formats::validate::Validator;
use skprof_kernel_abi::Chip;
use skprof_kernel_abi::stock::{
    FIRST_RECORD, RECORD_BYTES, RawRecord, SlotHeader, WHOLE_SUPERKERNEL, capacity,
};
use skprof_sim::job::{Job, Plant};
use zerocopy::IntoBytes;

/// One block of a launch of one node: its two events.
fn block(
    sk_id: u32,
    kernel: &str,
    [core, block, blocks]: [u32; 3],
    ts: f64,
    dur: f64,
) -> [Value; 2] {
    let event = |name: String, node: Option<u32>| {
        let args = json!({"modelId": "48_1", "skId": sk_id, "nodeId": node});
        let name = format!("[{block}/{blocks}]{name}");
        json!({"ph": "X", "name": name, "pid": "AIV", "tid": core, "ts": ts, "dur": dur, "args": args})
    };
    [event(kernel.into(), Some(0)), event(format!(" sk_{sk_id}_start_{kernel}"), None)]
}

/// The text and the JSON of a summary.
fn summarise(path: &Path) -> (String, Value) {
    let run = |flags: &[&str]| {
        let mut command = cargo_bin_cmd!("skprof");
        command.env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
        let assert = command.arg("summary").arg(path).args(flags).assert().success();
        String::from_utf8(assert.get_output().stdout.clone()).unwrap()
    };
    (run(&[]), serde_json::from_str(&run(&["--json"])).unwrap())
}

fn summarise_trace(blocks: &[[Value; 2]]) -> (String, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, &blocks.concat()).unwrap();
    summarise(file.path())
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[field]).collect()
}

#[test]
fn a_node_that_overruns_its_launch_is_left_out_and_stated() {
    let launch = |number: u32| block(1, "Add", [25, 0, 1], 50.0 * f64::from(number + 1), 20.0);
    let mut blocks = Vec::from_iter((0..8).map(launch));
    blocks[3][0]["dur"] = json!(900_000);
    let (text, summary) = summarise_trace(&blocks);
    assert!(text.contains("Not complete") && text.contains("1 record left out"), "{text}");
    assert_eq!(column(&summary["losses"], "cause"), ["stray_records"]);
    assert_eq!(summary["superkernels"][0]["total_ns"], 8 * 20_000);
    assert_eq!(summary["superkernels"][0]["nodes"][0]["total_ns"], 7 * 20_000);
}

#[test]
fn ambiguous_launches_are_left_out_and_counted() {
    let mut blocks = Vec::new();
    for number in 0..4 {
        let skew = f64::from(number % 2) * 0.3;
        blocks.push(block(1, "Add", [25 + number, number, 4], 100.0 + skew, 14.0));
        blocks.push(block(1, "Add", [35 + number, number, 4], 100.3 - skew, 26.0));
        blocks.push(block(1, "Add", [25 + number, number, 4], 500.0, 15.0));
    }
    let (text, summary) = summarise_trace(&blocks);
    assert!(text.contains("2 ambiguous launches left out"), "{text}");
    assert_eq!(column(&summary["losses"], "cause"), ["ambiguous_launches"]);
    assert_eq!([&summary["launches"], &summary["ambiguous_launches"]], [1, 2]);
    assert_eq!(summary["total_ns"], 15_000);
}

#[test]
fn a_scope_id_with_other_kernels_is_two_superkernels_in_one_series_of_steps() {
    let step = |number: u32| {
        let ts = 1000.0 * f64::from(number + 1);
        let (kernel, dur) = if number < 9 { ("Mul", 10.0) } else { ("MatMul", 25.0) };
        [block(1, "Add", [25, 0, 1], ts, 90.0), block(2, kernel, [25, 0, 1], ts + 100.0, dur)]
    };
    let (_, summary) = summarise_trace(&Vec::from_iter((0..12).flat_map(step)));
    let rows = &summary["superkernels"];
    assert_eq!(column(rows, "name"), ["sk_1_start_Add", "sk_2_start_Mul", "sk_2_start_MatMul"]);
    assert_eq!(column(rows, "launches"), [12, 9, 3]);
    assert_eq!(column(rows, "model"), ["48_1"; 3]);
    assert_eq!(column(&summary["models"], "steps"), [12]);
    assert_eq!(column(&summary["models"], "whole_steps"), [12]);
    assert_eq!(summary["outliers"]["count"], 0);
    assert_eq!(summary["complete"], true);
}

/// The slots of an Ascend 910B after three launches of so many blocks, which take turns on its 48
/// Vector cores. The kernel stores the low byte of a block and of their count.
fn slots_after_launches_of(blocks: u64) -> Vec<Vec<RawRecord>> {
    let mut slots = vec![Vec::new(); 75];
    for launch in 1..=3 {
        for number in 0..blocks {
            let start_ticks = launch * 50_000 + number / 48 * 50;
            slots[25 + number as usize % 48].extend([0, WHOLE_SUPERKERNEL].map(|node_id| {
                RawRecord {
                    sk_id: 1,
                    node_id,
                    block: number as u8,
                    blocks: blocks as u8,
                    start_ticks,
                    end_ticks: start_ticks + 45,
                    ..RawRecord::default()
                }
            }));
        }
    }
    slots
}

fn write_dump(slots: &[Vec<RawRecord>], folder: &Path) {
    const SLOT_BYTES: usize = 65_536;
    let mut image = Vec::new();
    for records in slots {
        let end = image.len() + SLOT_BYTES;
        let offset = FIRST_RECORD + RECORD_BYTES * records.len() as u32;
        image.extend(SlotHeader { offset, mark: 0 }.as_bytes());
        image.extend(records.as_bytes());
        image.resize(end, 0);
    }
    let device = json!({"id": 0, "soc": "Ascend910B2", "core_size": SLOT_BYTES});
    let meta = json!({"version": 1, "devices": [device], "models": []});
    fs::write(folder.join("sk_gm_device_0.bin"), image).unwrap();
    fs::write(folder.join("sk_meta.json"), meta.to_string()).unwrap();
}

/// As the drain would: what is not valid becomes a gap.
fn write_capture(slots: &[Vec<RawRecord>], folder: &Path) {
    let job = Job { chip: Chip::Arch2201, ranks: 1, steps: 1, ..Job::seeded(1) };
    let mut rank = RankRecording::all(&job.run(), Detail::Names).next().unwrap();
    rank.names = Names::default();
    rank.cores.clear();
    for (slot, validator) in slots.iter().zip(Validator::for_slots(job.chip, false)) {
        let valid = Vec::from_iter(slot.iter().filter_map(|raw| validator.check(raw)));
        if valid.len() < slot.len() {
            rank.gaps.push(Gap::timeless(GapCause::Rejected, None));
        }
        rank.cores.push(valid);
    }
    rank.write_capture(folder).unwrap();
}

/// As the stock recorder would: it checks nothing.
fn write_trace(slots: &[Vec<RawRecord>], folder: &Path) {
    let mut events = Vec::new();
    for (core, slot) in (0..).zip(slots) {
        for raw in slot.iter().filter(|raw| raw.node_id == WHOLE_SUPERKERNEL) {
            let place = [core, raw.block.into(), raw.blocks.into()];
            events.extend(block(raw.sk_id, "Add", place, raw.start_ticks as f64 / 50.0, 0.9));
        }
    }
    fs::write(folder.join("sk_prof_device_0.json"), json!(events).to_string()).unwrap();
}

#[test]
fn launches_are_right_up_to_255_blocks_and_name_that_limit_beyond() {
    for write in [write_dump, write_capture, write_trace] {
        let folder_of = |blocks| {
            let folder = tempfile::tempdir().unwrap();
            write(&slots_after_launches_of(blocks), folder.path());
            folder
        };
        let (_, summary) = summarise(folder_of(255).path());
        assert_eq!([&summary["launches"], &summary["total_ns"]], [3, 3 * 5_900]);
        assert_eq!(summary["complete"], true);

        for blocks in [256, 300, 304] {
            let folder = folder_of(blocks);
            let mut command = cargo_bin_cmd!("skprof");
            command.env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
            let output = command.arg("summary").arg(folder.path()).arg("--json").output().unwrap();
            let mut said = String::from_utf8(output.stderr).unwrap();
            if output.status.success() {
                let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
                assert_eq!(summary["launches"], 0, "{blocks}");
                assert_eq!(summary["complete"], false, "{blocks}");
                said += &summary["losses"].to_string();
            }
            assert!(said.contains("255 blocks"), "{blocks}: {said}");
        }
    }
}

#[test]
fn a_superkernel_of_two_thousand_nodes_is_complete() {
    let job = Job { ranks: 1, steps: 2, long_superkernel_nodes: Some(2000), ..Job::seeded(3) };
    let folder = tempfile::tempdir().unwrap();
    let rank = RankRecording::all(&job.run(), Detail::Queues).next().unwrap();
    rank.write_capture(folder.path()).unwrap();
    let (_, summary) = summarise(folder.path());
    assert_eq!(summary["complete"], true);
    let nodes = column(&summary["superkernels"], "nodes");
    assert_eq!(nodes.iter().map(|it| it.as_array().unwrap().len()).max(), Some(2000));
}

#[test]
fn the_simulated_profilers_table_has_every_task() {
    let truth = Job { ranks: 2, steps: 6, ..Job::seeded(5) }.run();
    let folder = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        truth.write_profiler_folder(rank, folder.path()).unwrap();
    }
    let (_, summary) = summarise(folder.path());
    let tasks = truth.ranks.iter().flat_map(|rank| &rank.tasks);
    assert_eq!(summary["launches"], tasks.clone().count());
    assert_eq!(summary["total_ns"], tasks.map(|task| task.end_ns - task.start_ns).sum::<u64>());
    assert_eq!(column(&summary["ranks"], "rank"), [0, 1]);
}

#[test]
fn the_simulated_profilers_clock_files_align_traces_as_anchors_align_captures() {
    let truth = Job { steps: 8, plant: Some(Plant::LateRank), ..Job::seeded(5) }.run();
    let [traces, captures] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    for (number, rank) in RankRecording::all(&truth, Detail::Names).enumerate() {
        rank.write_trace(&truth.write_profiler_folder(number, traces.path()).unwrap()).unwrap();
        rank.write_capture(captures.path()).unwrap();
    }
    for folder in [traces, captures] {
        let (_, summary) = summarise(folder.path());
        let latest = &summary["collectives"]["rows"][0];
        assert_eq!(latest["last_rank"], json!(truth.planted.as_ref().unwrap().rank));
        let lag_ns = latest["lag"]["p50_ns"].as_f64().unwrap();
        assert!((50_000.0..70_000.0).contains(&lag_ns), "{lag_ns}");
    }
}

#[test]
fn the_table_of_nodes_has_the_inner_waits_of_the_summary() {
    let job = Job { ranks: 1, layers: 1, steps: 3, early_start: true, ..Job::seeded(5) };
    let folder = tempfile::tempdir().unwrap();
    let rank = RankRecording::all(&job.run(), Detail::Queues).next().unwrap();
    rank.write_capture(folder.path()).unwrap();

    let mut command = cargo_bin_cmd!("skprof");
    command.env("SKPROF_CACHE", env!("CARGO_TARGET_TMPDIR"));
    command.arg("export").arg(folder.path()).args(["--format", "csv", "--table", "nodes"]);
    let table = String::from_utf8(command.args(["-o", "-"]).output().unwrap().stdout).unwrap();
    let mut waits = table.lines().map(|line| line.rsplit(',').nth(2).unwrap());
    assert_eq!(waits.next(), Some("inner_wait_ns"));
    let exported_ns: u64 = waits.map(|cell| cell.parse::<u64>().unwrap()).sum();

    let (_, summary) = summarise(folder.path());
    let nodes = column(&summary["superkernels"], "nodes");
    let waits = nodes.into_iter().flat_map(|nodes| column(nodes, "inner_wait_ns"));
    assert_eq!(exported_ns, waits.map(|ns| ns.as_u64().unwrap()).sum::<u64>());
    assert!(exported_ns > 0);
}

/// A rank whose first core fills its slot of 64 KiB, while a second one records so many launches.
fn write_rank_with_a_full_slot(launches: u32, folder: &Path) {
    let launches_in_a_slot = capacity(64 * 1024) / 2;
    let launch = |core: u32, number: u32| {
        block(core, "Add", [core, 0, 1], 50.0 * f64::from(number + 1), 20.0)
    };
    let dense = (0..launches_in_a_slot).map(|number| launch(25, number));
    let sparse = (0..launches).step_by(100).map(|number| launch(26, number));
    let events = Vec::from_iter(dense.chain(sparse).flatten());
    fs::create_dir(folder).unwrap();
    fs::write(folder.join("sk_prof_device_0.json"), json!(events).to_string()).unwrap();
}

#[test]
fn of_ranks_that_need_different_slot_sizes_the_largest_is_advised() {
    let folder = tempfile::tempdir().unwrap();
    for (rank, launches) in [1_000, 6_000, 3_000].into_iter().enumerate() {
        write_rank_with_a_full_slot(launches, &folder.path().join(format!("rank{rank}")));
    }
    let (text, summary) = summarise(folder.path());
    assert_eq!(column(&summary["losses"], "suggested_slot_kib"), [128, 512, 256]);
    assert_eq!(text.matches("ASCEND_PROF_SK_ON=").count(), 1, "{text}");
    assert!(text.contains("ASCEND_PROF_SK_ON=512 "), "{text}");
}

#[test]
fn an_only_launch_at_an_edge_must_have_the_kernels_that_its_name_gives() {
    let is_complete = |ts: f64, node_id: u32, name: &str| {
        let mut only = block(1, "Add", [25, 0, 1], ts, 20.0);
        only[0]["args"]["nodeId"] = json!(node_id);
        only[1]["name"] = json!(format!("[0/1] {name}"));
        let other = block(2, "Mul", [25, 0, 1], 500.0, 20.0);
        summarise_trace(&[only, other]).1["complete"] == true
    };
    let [first, last] = [100.0, 900.0];
    for ts in [first, last] {
        assert!(is_complete(ts, 1, "sk_1_mlp_start_Add_end_Add"));
        assert!(is_complete(ts, 1, "sk_1_mlp_start_of_another_end_sort"));
    }
    assert!(!is_complete(first, 1, "sk_1_mlp_start_MatMul_end_Add"));
    assert!(is_complete(first, 0, "sk_1_mlp_start_MatMul_end_Add"), "no node precedes node 0");
    assert!(!is_complete(last, 0, "sk_1_mlp_start_Add_end_MatMul"));
}
