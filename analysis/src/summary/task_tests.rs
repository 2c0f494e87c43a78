//! Summaries of the profiler's tables, and what steps do to the summaries of records.

use skprof_formats::data::{DeviceTime, Gap, GapCause, Record, Recording, ScopeId};

use super::*;
use crate::input::Contents;
use crate::measure::simulated::{of_records, parent};
use crate::simulated_table::{Row, Table, all_reduce, kernel, summary_of, superkernel};
use crate::{Counter, FindingKind};

fn matmul(shapes: &str, us: u64) -> Row<'_> {
    Row { shapes, types: "DT_BF16", ..kernel("MatMul", us) }
}

/// Each family's name, launches and share in percent.
fn families(summary: &Summary) -> Vec<(&str, u64, u64)> {
    let percent = |share: f64| (share * 100.0).round() as u64;
    summary
        .families
        .iter()
        .map(|it| (&*it.name, it.stats.launches, percent(it.stats.share)))
        .collect()
}

#[test]
fn larger_tensors_are_not_slow() {
    for [small, large] in [["8,64", "8,9000"], ["", ""]] {
        let summary = Table::of_steps(6, |table, _| {
            table.eager([matmul(small, 10); 4]);
            table.eager([matmul(large, 3000)]);
        })
        .summary();
        assert_eq!((summary.slowest.len(), summary.findings.len()), (0, 0));
    }
}

#[test]
fn a_slow_task_is_found_among_those_of_its_shape_and_type() {
    let summary = Table::of_steps(6, |table, step| {
        let small = matmul("8,64", if step == 4 { 90 } else { 10 });
        table.eager([small, Row { types: "FLOAT", us: 95, ..small }, matmul("8,9000", 3000)]);
    })
    .summary();
    let [slow] = &summary.slowest[..] else { panic!("{:#?}", summary.slowest) };
    assert_eq!((slow.step, slow.excess_ns, slow.shapes.as_deref()), (4, 80e3, Some("BF16[8,64]")));
    assert_eq!(summary.findings[0].place.launch, Some(slow.launch));
    assert_eq!(summary.superkernels[1].stats.nodes[0].inputs, ["FLOAT[8,64]"]);
}

#[test]
fn a_rank_with_more_of_the_large_shape_is_not_slow() {
    let rank = |large: usize, small_us| {
        let table = Table::of_steps(3, |table, _| {
            table.eager(vec![matmul("8,9000", 500); large]);
            table.eager(vec![matmul("8,64", small_us); 5 - large]);
        });
        table.text()
    };
    let findings = |ranks: [String; 2]| summary_of(&ranks, &SummaryOptions::default()).findings;
    assert!(findings([rank(1, 50), rank(4, 50)]).is_empty());
    let found = findings([rank(1, 80), rank(4, 50)]);
    assert_eq!((found[0].kind, found[0].place.rank), (FindingKind::SlowRank, Some(crate::Rank(0))));
}

/// The ranks that are called slow.
fn slow_ranks(tables: [Table; 2]) -> Vec<u32> {
    let summary = summary_of(&tables.map(|table| table.text()), &SummaryOptions::default());
    let slow = summary.findings.iter().filter(|it| it.kind == FindingKind::SlowRank);
    slow.map(|it| it.place.rank.unwrap().0).collect()
}

#[test]
fn a_rank_is_slow_only_by_more_than_jitter_explains() {
    let rank = |steps, least_us| {
        Table::of_steps(steps, |table, step| {
            table.eager([matmul("8,64", least_us + 40 * u64::from(step % 3))]);
        })
    };
    assert_eq!(slow_ranks([rank(3, 1000), rank(3, 1080)]), [0; 0]);
    assert_eq!(slow_ranks([rank(60, 1000), rank(60, 1080)]), [1]);
}

#[test]
fn a_rank_that_may_wait_in_a_fused_collective_is_not_slow() {
    let rank = |matmul_us, fused_us| {
        let fused = superkernel("sk_1_moe_start_Finalize_end_Add", fused_us);
        Table::of_steps(20, |table, _| table.replay(7, [kernel("MatMul", matmul_us), fused]))
    };
    assert_eq!(slow_ranks([rank(100, 50), rank(125, 30)]), [1]);
    assert_eq!(slow_ranks([rank(100, 50), rank(100, 30)]), [0]);
}

#[test]
fn a_rank_is_not_slow_in_what_only_the_profiler_calls_communication() {
    let rank = |us| {
        Table::of_steps(20, |table, _| {
            table.replay(7, [kernel("MatMul", 100), kernel("AivKernel", us)])
        })
    };
    assert_eq!(slow_ranks([rank(20), rank(150)]), [0; 0]);
}

#[test]
fn numbered_names_without_a_type_are_one_family() {
    let untyped = |name, us| Row { name, us, ..Row::default() };
    let summary = Table::of_steps(2, |table, _| {
        table.eager(["Conv2D1", "Conv2D12", "Conv2D_3"].map(|name| untyped(name, 20)));
        table.eager([untyped("MatMulV2", 25), kernel("Op1", 10), kernel("Op2", 5)]);
    })
    .summary();
    let expected = [("Conv2D", 6, 60), ("MatMulV2", 2, 25), ("Op1", 2, 10), ("Op2", 2, 5)];
    assert_eq!(families(&summary), expected);
}

#[test]
fn what_the_graph_engine_adds_goes_by_its_type_with_or_without_the_column() {
    let rows = [("Conv2D7_MemSet", "MemSet"), ("Conv2D10_MemSet", "MemSet")];
    let rows = [rows, [("trans_TransData_3", "TransData"); 2]].concat();
    for has_types in [false, true] {
        let summary = Table::of_steps(1, |table, _| {
            for &(name, operator) in &rows {
                table.eager([Row { name, ..kernel(if has_types { operator } else { "" }, 10) }]);
            }
        })
        .summary();
        let mut families = families(&summary);
        families.sort_unstable();
        assert_eq!(families, [("MemSet", 2, 50), ("TransData", 2, 50)]);
        assert_eq!(summary.superkernels.len(), 2);
    }
}

#[test]
fn a_kernel_is_one_on_all_ranks_whichever_stream_wins_a_race() {
    let rank = |order: [(u32, &str); 3]| {
        let row = |(at, (stream, name))| format!("{name},{stream},{},5.0\n", 10 * at);
        let rows: String = order.into_iter().enumerate().map(row).collect();
        format!("Name,Stream ID,Start Time(us),Duration(us)\n{rows}")
    };
    let ranks =
        [rank([(2, "Mm"), (3, "Cast"), (2, "Add")]), rank([(3, "Cast"), (2, "Mm"), (2, "Add")])];
    let kernels = summary_of(&ranks, &SummaryOptions::default()).superkernels;
    let kernels: Vec<_> =
        kernels.iter().map(|it| (it.id.0, &*it.name, it.stats.launches)).collect();
    assert_eq!(kernels, [(0, "Mm", 2), (1, "Add", 2), (2, "Cast", 2)]);
}

#[test]
fn the_two_rows_of_a_collective_on_vector_cores_are_one_launch() {
    let summary = Table::of_steps(3, |table, step| {
        table.replay(7, [kernel("MatMul", 70)]);
        table.push(all_reduce(&format!("hcom_allReduce__9_{step}_1"), 30));
        table.now_us -= 30;
        table.push(Row { model: Some(7), task: Some(1), ..all_reduce("AivKernel", 28) });
    })
    .summary();
    assert_eq!(families(&summary), [("MatMul", 3, 70), ("hcom_allReduce_", 3, 30)]);
    assert_eq!((summary.superkernels.len(), summary.models[0].launches_per_step), (2, 2));
}

#[test]
fn a_superkernels_row_has_its_scope_id_and_an_operators_row() {
    let fused = superkernel("sk_1_mlp_start_Norm_end_MatMul", 80);
    let table = Table::of_steps(2, |table, _| {
        table.replay(7, [kernel("Mul", 15), kernel("Cast", 5), fused])
    });
    let operators = table.summary().operators;
    assert_eq!((&*operators[0].name, operators[0].share), ("SuperKernel", 0.8));
    let chosen = |id| {
        let mut options = SummaryOptions::default();
        options.filter.superkernels = vec![ScopeId(id)..=ScopeId(id)];
        summary_of(&[table.text()], &options)
            .superkernels
            .into_iter()
            .map(|it| it.name)
            .collect::<Vec<_>>()
    };
    assert_eq!([chosen(0), chosen(1)], [vec![], vec![fused.name]]);
}

#[test]
fn a_graphs_steps_lead_and_setup_is_apart() {
    let graph = [kernel("MatMul", 30), kernel("Add", 10)];
    let mut table = Table::default();
    table.eager([kernel("Uniform", 5000), kernel("MatMul", 900)]);
    table.replay(7, graph);
    table.replay(7, graph);
    let summary = table.summary();
    assert_eq!(families(&summary), [("MatMul", 2, 75), ("Add", 2, 25), ("Uniform", 1, 0)]);
    assert_eq!(summary.setup.map(|it| (it.launches, it.total_ns)), Some((2, 5_900_000)));
    assert_eq!((summary.launches, summary.models.len(), summary.operators.len()), (6, 1, 2));

    let mut options = SummaryOptions::default();
    options.filter.models = vec!["eager".into()];
    assert_eq!(
        families(&summary_of(&[table.text()], &options)),
        [("Uniform", 1, 85), ("MatMul", 1, 15)]
    );
}

#[test]
fn counters_are_averaged_over_time() {
    let add = |vector_ratio, us| Row { vector_ratio, ..kernel("Add", us) };
    let summary =
        Table::of_steps(1, |table, _| table.eager([add(0.2, 30), add(0.6, 10)])).summary();
    let counters: Vec<_> = summary.families[0].stats.counters.clone().into_iter().collect();
    assert_eq!(counters, [(Counter::VectorVec, 0.3), (Counter::VectorIcacheMiss, 0.03)]);
}

#[test]
fn a_kernel_that_ran_once_or_twice_is_set_against_its_siblings() {
    let run = |shapes, replays: u32, slow_replays: u32, is_graph: bool| {
        let table = Table::of_steps(replays, |table, step| {
            let layers = (0..12).flat_map(|layer| {
                let us = if layer == 7 && step <= slow_replays { 50_000 } else { 60 + layer % 3 };
                [Row { shapes, ..kernel("MoeDistributeDispatch", us) }, kernel("Norm", 5)]
            });
            if is_graph { table.replay(7, layers) } else { table.eager(layers) }
        });
        let finding = table.summary().findings.into_iter().next()?;
        Some((finding.kind, finding.stake_ns.div_ceil(1_000_000)))
    };
    for shapes in ["16,7168", ""] {
        for (replays, is_graph) in [(1, true), (2, true), (1, false), (2, false)] {
            assert_eq!(run(shapes, replays, 1, is_graph), Some((FindingKind::Outlier, 50)));
            assert_eq!(run(shapes, replays, 0, is_graph), None);
        }
        assert_eq!(run(shapes, 2, 2, true), None, "what is always long is no outlier");
    }
}

/// Steps of a 990 ns superkernel on core 0 and a 10 ns one on core 1. Core 0 stops recording after
/// `whole` of them.
fn small_launches_survive(whole: u64) -> Recording {
    let on = |core, start_ns, ns| Record {
        sk_id: ScopeId(core as u32),
        ..parent(core, (0, 1), start_ns, start_ns + ns)
    };
    let large = (0..whole).map(|step| on(0, 2000 * step, 990));
    let mut recording = of_records(large.chain((0..40).map(|step| on(1, 2000 * step + 1000, 10))));
    let from = DeviceTime::from_ns(2000 * whole - 1010);
    let core = Some(CoreId(0));
    recording.header.gaps.push(Gap { cause: GapCause::SlotFull, core, from, to: None, lost: None });
    recording
}

fn summary_of_records(recording: Recording) -> Summary {
    let request = Request::default();
    let label = RankLabel { rank: crate::Rank(0), origin: None };
    let mut summarizer = Summarizer::default();
    summarizer.add(RankReading::of(Contents::Records(recording.into()), label, &request).unwrap());
    summarizer.finish(&request).unwrap().0
}

#[test]
fn after_a_loss_shares_and_times_come_from_whole_steps() {
    for whole in [1, 2, 3, 10] {
        let summary = summary_of_records(small_launches_survive(whole));
        assert_eq!(families(&summary), [("sk_0", whole, 99), ("sk_1", 40, 1)]);
        let model = &summary.models[0];
        assert_eq!((model.steps, model.whole_steps, model.left_out_steps), (40, whole, 40 - whole));
        assert_eq!((model.times.max_ns, summary.shares_from_whole_steps), (Some(1010), true));
    }
}

#[test]
fn the_longest_step_that_was_left_out_is_named() {
    let launch = |step: u64| match step {
        2 => parent(0, (0, 2), 1000 * step, 1000 * step + 700),
        _ => parent(0, (0, 1), 1000 * step, 1000 * step + 100),
    };
    let model = summary_of_records(of_records((0..5).map(launch))).models.remove(0);
    let longest = model.longest_left_out.unwrap();
    assert_eq!((model.times.max_ns, model.left_out_steps), (Some(100), 1));
    assert_eq!((longest.step, longest.duration_ns), (3, 700));
}
