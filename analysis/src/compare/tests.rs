use std::fmt::Write;
use std::fs;

use skprof_formats::simulated as testing;
use skprof_sim::{Plants, Workload};

use super::*;
use crate::input::{OpenOptions, discover};
use crate::simulated_table::{Row, Table, all_reduce, kernel};

fn diff(base: impl AsRef<[u8]>, new: impl AsRef<[u8]>, by: CompareBy) -> Comparison {
    let folder = tempfile::tempdir().unwrap();
    let [base, new] = [("base", base.as_ref()), ("new", new.as_ref())].map(|(name, bytes)| {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        discover(&[path], &OpenOptions::default()).unwrap().inputs
    });
    compare(&base, &new, &CompareOptions { by, ..CompareOptions::default() }, &()).unwrap()
}

fn capture(workload: &Workload) -> Vec<u8> {
    let mut bytes = Vec::new();
    testing::write_capture(workload, 8, 0, &mut bytes);
    bytes
}

fn planted(plants: Plants) -> Comparison {
    let new = Workload { seed: 2, plants, ..Workload::default() };
    diff(capture(&Workload::default()), capture(&new), CompareBy::Superkernel)
}

#[test]
fn two_seeds_of_one_workload_do_not_differ() {
    let workload = |seed| Workload { seed, models: 2, concurrent: true, ..Workload::default() };
    for seed in 2..6 {
        let found = diff(capture(&workload(1)), capture(&workload(seed)), CompareBy::Superkernel);
        assert_eq!(
            (found.count(Verdict::Neutral), found.rows.len(), found.unmatched.len()),
            (32, 32, 0)
        );
    }
}

#[test]
fn a_slower_node_is_found_and_named() {
    let found = planted(Plants { slower: Some(("MlaPrologV3".into(), 10)), ..Plants::default() });
    let causes: Vec<_> =
        found.rows.iter().filter_map(|row| Some(row.cause.as_ref()?.part())).collect();
    assert_eq!(
        (found.count(Verdict::Regressed), causes),
        (2, vec!["node 3 MlaPrologV3".to_owned(); 2])
    );
}

#[test]
fn a_longer_wait_is_found_and_named() {
    let found = planted(Plants { wait_before: Some("MlaPrologV3".into()), ..Plants::default() });
    let cause = found.rows[0].cause.as_ref().unwrap();
    assert_eq!(cause.part(), "wait before node 3 MlaPrologV3");
    assert!(cause.change_ns.abs_diff(12_000) < 500, "{cause:?}");
}

#[test]
fn other_numbers_of_layers_are_judged_as_families_and_the_rest_is_listed() {
    let workload = |superkernels| capture(&Workload { superkernels, ..Workload::default() });
    let found = diff(workload(6), workload(9), CompareBy::Superkernel);
    let pooled: Vec<_> = found.rows.iter().filter(|row| row.new_ids.len() == 2).collect();
    assert_eq!((found.rows.len(), pooled.len(), &pooled[0].name), (6, 1, &pooled[0].family));
    assert_eq!(found.unmatched.iter().map(|it| it.side).collect::<Vec<_>>(), [Side::New; 2]);
    assert_eq!(diff(workload(16), workload(16), CompareBy::Family).rows.len(), 8);
}

/// A trace of one-block superkernels, each given by its id, its nodes and its time in us.
fn trace_of(launches: impl IntoIterator<Item = (u32, &'static [&'static str], u64)>) -> String {
    let mut text = String::from("[");
    let mut now = 1000;
    for (id, nodes, us) in launches {
        let mut event = |name: &str, ts: u64, dur: u64, node: &str| {
            let args = format!(r#""modelId":"48_1","skId":{id}{node}"#);
            let head = format!(r#""ph":"X","name":"[0/1]{name}","pid":"AIV","tid":30"#);
            writeln!(text, r#"{{{head},"ts":{ts},"dur":{dur},"args":{{{args}}}}},"#).unwrap();
        };
        for (at, node) in nodes.iter().enumerate() {
            event(node, now + at as u64, 1, &format!(r#","nodeId":{at}"#));
        }
        event(
            &format!(" sk_{id}_s_start_{}_end_{}", nodes[0], nodes[nodes.len() - 1]),
            now,
            us,
            "",
        );
        now += us + 1;
    }
    text + "{}]"
}

#[test]
fn a_recording_may_begin_in_the_middle_of_a_step() {
    let step =
        |first: u32| [(first, &["A"][..], 10), (first + 1, &["A"], 20), (first + 2, &["A"], 30)];
    let found = diff(
        trace_of(step(1).repeat(5)),
        trace_of(step(7).repeat(5).into_iter().skip(2)),
        CompareBy::Superkernel,
    );
    let pairs: Vec<_> =
        found.rows.iter().map(|row| (row.base_ids[0].0, row.new_ids[0].0)).collect();
    assert_eq!((pairs, found.count(Verdict::Neutral)), (vec![(1, 7), (2, 8), (3, 9)], 3));
}

/// A CSV of five steps. A kernel is `Type:us`, or `First-Last:us` for a superkernel. After `&`
/// it runs on a second stream, from 1 us after the one before it; after `?` it carries no model.
fn csv(step: &str) -> String {
    let mut text =
        String::from("Model ID,Stream ID,Task ID,Name,Type,Start Time(us),Duration(us)\n");
    let mut now = 0;
    for round in 0..6 {
        let mut previous = now;
        for (task, kernel) in step.split(' ').enumerate() {
            let (kind, us) = kernel.trim_start_matches(['&', '?']).split_once(':').unwrap();
            let us: u64 = us.parse().unwrap();
            let (name, kind) = match kind.split_once('-') {
                Some(_) if round == 0 => continue,
                Some((first, last)) => {
                    (format!("sk_{task}_s_start_{first}_end_{last}"), "SuperKernel")
                }
                None => (format!("aclnn{kind}_{kind}"), kind),
            };
            let (stream, start) =
                if kernel.starts_with('&') { (2, previous + 1) } else { (1, now) };
            // The first round is an eager warm-up, and slower.
            let model = if round == 0 || kernel.starts_with('?') { u32::MAX } else { 48 };
            let (stream, us) = if round == 0 { (9, 2 * us) } else { (stream, us) };
            let start_us = 1_790_000_000_000_000 + start;
            writeln!(text, "{model},{stream},{task},{name},{kind},{start_us}.915\t,{us}.000")
                .unwrap();
            previous = start;
            now = now.max(start + us) + 1;
        }
        now += 500;
    }
    text
}

/// Each row's operators, median in us on either side, and counts.
fn fusion(base: &str, new: &str) -> Vec<String> {
    let found = diff(base, new, CompareBy::Superkernel);
    let row = |row: &ComparedRow| {
        let [base, new] =
            [row.change.base, row.change.new].map(|it| (it.p50_ns.unwrap() / 1000, it.count));
        format!("{} {}x{} {}x{}", row.family, base.0, base.1, new.0, new.1)
    };
    let unmatched = found.unmatched.iter().map(|it| it.reason.clone());
    found.rows.iter().map(row).chain(unmatched).collect()
}

#[test]
fn a_superkernel_is_set_against_the_span_of_its_operators() {
    let off = csv("Copy:5 Mm:10 Act:10 Mm:10 Clear:10");
    assert_eq!(fusion(&off, &csv("Copy:5 Mm-Clear:30")), ["Mm+Act+Mm+Clear 43x5 30x5"]);
    assert_eq!(fusion(&csv("Copy:5 Mm-Clear:30"), &off), ["Mm+Act+Mm+Clear 30x5 43x5"]);
    assert_eq!(fusion(&off, &trace_of([(3, &["Mm", "Clear"][..], 15); 4])), ["Mm+Clear 21x5 15x4"]);
}

#[test]
fn fifty_layers_each_find_their_own_operators() {
    let layers = |layer: fn(u64) -> String| (0..50).map(layer).collect::<Vec<_>>().join(" ");
    let off = layers(|n| format!("Norm:1 Mm:{} Add:1 Norm:1 Act:1 Add:1", 100 * n + 90));
    let on = layers(|n| format!("Norm-Add:{}", 100 * n + 100));
    let found = diff(
        csv(&format!("Embed:3 {off} Head:3")),
        csv(&format!("Embed:3 {on} Head:3")),
        CompareBy::Superkernel,
    );
    assert_eq!((found.rows.len(), found.unmatched.len()), (50, 0));
    assert!(found.rows.iter().all(|row| row.change.change_ns == 0));
}

#[test]
fn tasks_without_a_model_count_inside_a_graph_only() {
    let off = csv("?Rope:10 Mm:10 ?Cpu:10 Add:10");
    assert_eq!(fusion(&off, &csv("Rope-Add:30")), ["Rope+Mm+Cpu+Add 43x5 30x5"]);
    let eager = off.replace("\n48,", "\n4294967295,");
    assert!(fusion(&eager, &csv("Rope-Add:30"))[0].contains("no baseline"));
}

#[test]
fn second_streams_are_told_apart() {
    let off = csv("Mm:20 &Shared:30 Add:5");
    assert_eq!(fusion(&off, &csv("Mm-Add:25 &Shared:30")), ["Mm+Add 37x5 25x5"]);
    let found = diff(csv("Norm:5 Mm:20 &Shared:30"), csv("Norm-Mm:50"), CompareBy::Superkernel);
    let replaced = found.rows[0].replaced.as_ref().unwrap();
    assert_eq!((found.rows[0].change.base.p50_ns, replaced.sum_p50_ns), (Some(37_000), 55_000));
    assert!(replaced.lost_parallelism && found.count(Verdict::Regressed) == 1);
}

#[test]
fn a_step_that_is_cut_at_its_start_shifts_nothing() {
    let off = csv("Mm:10 Act:10 Mm:20 Add:10");
    let lines: Vec<_> = off.lines().collect();
    let late = [&lines[..1], &lines[7..]].concat().join("\n");
    assert_eq!(fusion(&late, &csv("Mm-Act:9 Mm-Add:30")), ["Mm+Act 21x4 9x5", "Mm+Add 31x5 30x5"]);
}

#[test]
fn steps_are_found_without_model_ids() {
    let rows = (0..12).map(|task| {
        let (step, name) = (task / 3, ["Copy", "Mm", "Add"][task % 3]);
        format!("{step},{task},{name},{}.5,9.5\n", 10 * task)
    });
    let off =
        "Step Id,Task ID,Name,Start Time(us),Duration(us)\n".to_owned() + &rows.collect::<String>();
    assert_eq!(fusion(&off, &csv("Copy:5 Mm-Add:30")), ["Mm+Add 19x4 30x5"]);
}

#[test]
fn an_ambiguous_match_is_refused_with_the_reason() {
    let found =
        fusion(&csv("Mm:10 Add:10 Mm:50 Add:50"), &trace_of([(3, &["Mm", "Add"][..], 15); 4]));
    assert_eq!(found, ["ambiguous: Mm+Add fits the unfused step in more than one way"]);
}

#[test]
fn a_fused_csv_is_compared_with_a_trace_of_the_same_superkernels() {
    let found =
        fusion(&csv("Copy:5 Mm-Add:30"), &trace_of([(3, &["Mm", "Act", "Add"][..], 15); 4]));
    assert_eq!(found, ["Mm+Act+Add 30x5 15x4"]);
}

/// Each row's name and shapes, median in us on either side, and verdict.
fn verdicts(base: &Table, new: &Table) -> Vec<String> {
    let found = new.compare_with_base(base);
    assert_eq!(found.unmatched.len(), 0);
    let row = |row: &ComparedRow| {
        let [base, new] = [row.change.base, row.change.new].map(|it| it.p50_ns.unwrap() / 1000);
        let shapes = row.shapes.as_deref().unwrap_or("");
        format!("{}{shapes} {base} {new} {}", row.name, row.change.verdict.label())
    };
    found.rows.iter().map(row).collect()
}

#[test]
fn kernels_are_compared_shape_by_shape() {
    let run = |large_us, has_shapes: bool| {
        let matmul =
            |shapes, us| Row { shapes: if has_shapes { shapes } else { "" }, ..kernel("Mm", us) };
        Table::of_steps(4, |table, _| {
            table.eager([matmul("8,8", 10), matmul("8,8", 10), matmul("8,900", large_us)]);
        })
    };
    let expected = ["Mm[8,900] 700 900 regressed", "Mm[8,8] 10 10 neutral"];
    assert_eq!(verdicts(&run(700, true), &run(900, true)), expected);
    assert_eq!(verdicts(&run(700, true), &run(700, false)), ["Mm 10 10 neutral"]);
}

#[test]
fn running_numbers_do_not_part_a_collective() {
    let run = |group: u32, us| {
        Table::of_steps(5, |table, step| {
            table.eager([all_reduce(&format!("hcom_allReduce__{group}_{step}_1"), us)]);
        })
    };
    assert_eq!(verdicts(&run(17, 30), &run(912, 45)), ["hcom_allReduce_ 30 45 regressed"]);
}

#[test]
fn without_shapes_kernels_of_one_operator_are_matched_by_name() {
    let small = Row { name: "aclnnCopy_Slice", ..kernel("Slice", 3) };
    let large = Row { name: "aclnnSplit_Slice", ..kernel("Slice", 40) };
    let run = |order: [Row<'_>; 2]| Table::of_steps(4, |table, _| table.eager(order));
    assert_eq!(
        verdicts(&run([small, large]), &run([large, small])),
        ["aclnnCopy_Slice 3 3 neutral", "aclnnSplit_Slice 40 40 neutral"]
    );
}

#[test]
fn layers_with_instance_suffixes_each_find_their_own_operators() {
    let run = |is_fused: bool| {
        let mut names = Vec::new();
        for (layer, suffix) in ["", "_1", "_2"].into_iter().enumerate() {
            names.push((format!("Norm{suffix}"), "Norm", 5));
            if is_fused {
                let name = format!("sk_b_split_{layer}_9_start_Gate{suffix}_end_Combine{suffix}");
                names.push((name, "SuperKernel", 50));
            } else {
                names.extend(["Gate", "Mm", "Combine"].map(|it| (format!("{it}{suffix}"), it, 20)));
            }
        }
        let rows = names.iter().map(|(name, operator, us)| Row { name, ..kernel(operator, *us) });
        Table::of_steps(4, |table, _| table.replay(3, rows.clone()))
    };
    let found = run(true).compare_with_base(&run(false));
    let rows: Vec<_> = found.rows.iter().map(|row| (&*row.family, row.change.change_ns)).collect();
    assert_eq!(rows, [("Gate+Mm+Combine", -12_000); 3]);
    assert_eq!(run(true).summary().families[0].superkernels, 3);
}

#[test]
fn layers_meet_in_the_order_of_a_step_whatever_their_ids() {
    let step =
        |ids: [u32; 3]| [(ids[0], &["A"][..], 10), (ids[1], &["A"], 20), (ids[2], &["A"], 30)];
    let run = |ids| trace_of(step(ids).repeat(5));
    let found = diff(run([1, 2, 3]), run([9, 5, 4]), CompareBy::Superkernel);
    assert_eq!(found.count(Verdict::Neutral), 3);
}
