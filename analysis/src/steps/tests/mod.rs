use std::ops::ControlFlow;
use std::path::Path;

use skprof_formats::data::{DeviceTime, Gap, GapCause, ModelIndex, Record, ScopeId};
use skprof_formats::simulated::{Detail, RankRecording};
use skprof_sim::job::{Job, Truth};

use super::*;
use crate::input::{Contents, KernelTable, TaskList};
use crate::measure::LaunchSource;
use crate::measure::simulated::{node, of_records, parent};
use crate::simulated_table::{Row, Table, all_reduce, kernel};

/// Every step in order of start, with its model's id.
fn steps_of(contents: &Contents) -> Vec<(String, Step)> {
    let mut steps = Vec::new();
    let mut keep =
        |step: Step, ()| steps.push((contents.names.model_label(step.model).into(), step));
    let mut tracker = StepTracker::new(contents);
    let scanned = contents.scan_launches(|launch| {
        tracker.add(launch, &mut keep);
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    tracker.finish(keep);
    steps.sort_by_key(|(_, step)| step.span.start);
    steps
}

fn tasks_of(csv: impl AsRef<[u8]>) -> Contents {
    let path = Path::new("simulated.csv");
    let table = KernelTable::read(csv.as_ref(), path).unwrap();
    Contents::Tasks(TaskList::new(table.into(), path).unwrap())
}

/// Each step as `model#number launches/us`.
fn outline(table: &Table) -> Vec<String> {
    let line = |(model, step): (String, Step)| {
        format!("{model}#{} {}/{}", step.number, step.size.launches, step.span.duration_ns() / 1000)
    };
    steps_of(&tasks_of(table.text())).into_iter().map(line).collect()
}

fn job(seed: u64) -> Job {
    Job { ranks: 2, steps: 20, ..Job::seeded(seed) }
}

/// Checks the steps of the first rank's records, of which the first `skipped` are not whole.
fn assert_true_steps(truth: &Truth, recording: &RankRecording, skipped: usize) {
    let rank = &truth.ranks[0];
    let span = |step: &skprof_sim::job::Step| {
        let launches = &rank.launches[step.launches.clone()];
        (launches[0].start_ns, launches.iter().map(|launch| launch.end_ns).max().unwrap())
    };
    let found = steps_of(&Contents::Records(recording.open().into()));
    assert_eq!(found.len(), rank.steps.len(), "seed {}", truth.job.seed);
    for (at, ((model, step), expected)) in found.iter().zip(&rank.steps).enumerate().skip(skipped) {
        let (start_ns, end_ns) = span(expected);
        let period_ns = at.checked_sub(1).map(|before| end_ns - span(&rank.steps[before]).1);
        assert_eq!(
            (model, step.number, step.span.start.ns(), step.span.end.ns(), step.period_ns),
            (&truth.models[expected.model].id, expected.number, start_ns, end_ns, period_ns),
            "seed {}",
            truth.job.seed,
        );
    }
}

#[test]
fn the_steps_of_a_rough_job_are_found_in_its_records() {
    for seed in 0..16 {
        let truth = job(seed).run();
        for detail in [Detail::Names, Detail::Queues] {
            let mut recording = RankRecording::all(&truth, detail).next().unwrap();
            assert_true_steps(&truth, &recording, 0);

            // The same, had recording begun in the middle of the first step.
            let rank = &truth.ranks[0];
            let lost = &rank.launches[..1 + seed as usize % 7];
            let is_lost = |record: &Record| {
                record.start.ns() < rank.steps[1].start_ns
                    && lost.iter().any(|launch| u32::from(launch.sk_id) == record.sk_id.0)
            };
            for records in &mut recording.cores {
                records.retain(|record| !is_lost(record));
            }
            assert_true_steps(&truth, &recording, 1);
        }
    }
}

#[test]
fn the_steps_of_a_rough_job_are_found_in_its_table() {
    for seed in 0..40 {
        let profiler_steps = seed % 2 == 1;
        let truth = Job { profiler_steps, ..job(seed) }.run();
        let rank = &truth.ranks[0];
        let mut csv = Vec::new();
        truth.write_kernel_details(0, &mut csv).unwrap();
        let (prefills, decodes): (Vec<_>, Vec<_>) =
            steps_of(&tasks_of(csv)).into_iter().partition(|(model, _)| model == "eager");

        assert_eq!(decodes.len(), rank.steps.len(), "seed {seed}");
        for (at, ((model, step), expected)) in decodes.iter().zip(&rank.steps).enumerate() {
            let tasks: Vec<_> = rank.tasks.iter().filter(|task| task.step == Some(at)).collect();
            let number = if profiler_steps { tasks[0].pass } else { expected.number };
            assert!(truth.models[expected.model].id.starts_with(&format!("{model}_")));
            assert_eq!(
                (step.number, step.size.launches, step.span.start.ns(), step.wholeness),
                (
                    number,
                    tasks.len() as u64,
                    rank.clock.wall_ns(expected.start_ns),
                    Wholeness::Whole
                ),
                "seed {seed}"
            );
        }
        let true_prefills = rank.steps.iter().filter(|step| step.follows_prefill).count();
        // Without a `Step Id`, a prompt that comes first and is the only one passes for set-up.
        let is_setup = !profiler_steps && true_prefills == 1 && rank.steps[0].follows_prefill;
        assert_eq!(prefills.len(), true_prefills - usize::from(is_setup), "seed {seed}");
    }
}

/// A one-block launch.
fn launch(model: u16, id: u32, start_ns: u64, end_ns: u64) -> Record {
    Record {
        model: ModelIndex(model),
        sk_id: ScopeId(id),
        ..parent(model, (0, 1), start_ns, end_ns)
    }
}

#[test]
fn ids_out_of_order_do_not_move_the_start_of_a_step() {
    let ids = [30, 31, 1, 2, 3, 4, 5, 6, 7, 8];
    let step = |nth: u64| (0..).zip(ids).map(move |(at, id)| (id, 900 * nth + 50 * at));
    for skipped in [0, 1, 5] {
        let launches =
            (0..4).flat_map(step).skip(skipped).map(|(id, ns)| launch(0, id, ns, ns + 45));
        let steps = steps_of(&Contents::Records(of_records(launches).into()));
        let sizes: Vec<_> = steps.iter().map(|(_, step)| step.size.launches).collect();
        assert_eq!(sizes, [10 - skipped as u64, 10, 10, 10]);
    }
}

#[test]
fn a_superkernel_that_repeats_may_both_begin_and_end_a_step() {
    for ids in [&[2, 1, 2, 2][..], &[2, 2, 1, 3, 2], &[5, 5, 5, 1]] {
        let step = |nth: u64| (0..).zip(ids).map(move |(at, &id)| (id, 900 * nth + 50 * at));
        let launches = (0..5).flat_map(step).map(|(id, ns)| launch(0, id, ns, ns + 40));
        let steps = steps_of(&Contents::Records(of_records(launches).into()));
        let starts = Vec::from_iter(steps.iter().map(|(_, step)| step.span.start.ns()));
        assert_eq!(starts, [0, 900, 1800, 2700, 3600], "{ids:?}");
    }
}

#[test]
fn models_side_by_side_keep_their_own_periods() {
    let step =
        |model: u16, ns: u64| [launch(model, 1, ns, ns + 40), launch(model, 2, ns + 50, ns + 90)];
    let launches = (0..4).flat_map(|nth| [step(0, 100 * nth), step(1, 100 * nth + 45)]).flatten();
    let steps = steps_of(&Contents::Records(of_records(launches).into()));
    let periods: Vec<_> = steps.iter().filter_map(|(_, step)| step.period_ns).collect();
    assert_eq!(periods, [100; 6]);
}

#[test]
fn no_period_spans_a_gap() {
    let mut recording = of_records([0, 100, 900, 1000].map(|ns| launch(0, 1, ns, ns + 40)));
    let [from, to] = [200, 800].map(DeviceTime::from_ns);
    recording.header.gaps.push(Gap {
        cause: GapCause::Recycled,
        core: None,
        from,
        to: Some(to),
        lost: None,
    });
    let steps = steps_of(&Contents::Records(recording.into()));
    let periods: Vec<_> = steps.iter().map(|(_, step)| step.period_ns).collect();
    assert_eq!(periods, [None, Some(100), None, Some(100)]);
}

fn parts(budget: Budget) -> [u64; 3] {
    [budget.compute_ns, budget.communication_ns, budget.unseen_ns]
}

#[test]
fn a_superkernel_communicates_while_only_its_collectives_run() {
    use skprof_formats::data::{Name, Node, NodeId, Superkernel};
    let mut recording = of_records([
        node(0, 0, (0, 1), 110, 150),
        parent(0, (0, 1), 100, 200),
        node(1, 25, (0, 1), 130, 190),
        parent(25, (0, 1), 100, 200),
        Record { sk_id: ScopeId(8), ..parent(1, (0, 1), 170, 175) },
        Record { sk_id: ScopeId(9), ..parent(1, (0, 1), 230, 250) },
    ]);
    let named = |(id, name)| Node { id: NodeId(id), name: Name::new(name), ..Node::default() };
    let nodes = [(0, "MatMul"), (1, "aiv_all_reduce_float")].map(named).into();
    let superkernel = Superkernel { id: ScopeId(7), nodes, ..Superkernel::default() };
    recording.header.names.insert(ModelIndex(0), &Name::new("48_1").into(), superkernel.into());
    let [(_, step)] = &steps_of(&Contents::Records(recording.into()))[..] else { panic!() };
    assert_eq!(parts(step.budget), [85, 35, 30]);
}

#[test]
fn tasks_communicate_while_nothing_else_runs() {
    let table = Table::of_steps(1, |table, _| {
        table.eager([all_reduce("hcom_allReduce__1_0_1", 100)]);
        table.now_us = 20;
        table.eager([kernel("MoeDistributeDispatchV2", 30)]);
        table.now_us = 110;
        table.eager([kernel("Add", 10)]);
    });
    assert_eq!(parts(table.summary().models[0].budget), [40_000, 70_000, 10_000]);
}

#[test]
fn the_profilers_steps_outrank_repeats() {
    let layer = [kernel("MatMul", 100), kernel("Add", 10)];
    let mut table = Table { step: Some(50), ..Table::default() };
    table.eager(layer.repeat(4));
    assert_eq!(outline(&table), ["eager#50 8/447"]);

    let replays = Table::of_steps(2, |table, step| (0..step).for_each(|_| table.replay(7, layer)));
    assert_eq!(outline(&replays), ["7#1 2/111", "7#2 4/323"]);
    assert_eq!(replays.summary().models[0].whole_steps, 2);
}

#[test]
fn the_profilers_steps_may_overlap() {
    let mut table = Table::default();
    for step in [1, 2, 1, 2, 3] {
        table.step = Some(step);
        table.eager([kernel("Add", 9)]);
    }
    assert_eq!(outline(&table), ["eager#1 2/29", "eager#2 2/29", "eager#3 1/9"]);
}

#[test]
fn without_graphs_or_step_ids_kernels_repeat_though_their_shapes_grow() {
    let mut table = Table::default();
    for (step, shapes) in ["1,8", "1,9", "1,10"].into_iter().enumerate() {
        let name = format!("hcom_allReduce__5_{step}_1");
        let layer = [Row { shapes, ..kernel("Attention", 9) }, all_reduce(&name, 9)];
        table.eager([&[kernel("Embed", 9)], &layer[..], &layer].concat());
    }
    table.eager([kernel("Embed", 9)]);
    assert_eq!(outline(&table), ["eager#1 5/49", "eager#2 5/49", "eager#3 5/49", "eager#4 1/9"]);
}

#[test]
fn without_graphs_or_step_ids_what_repeats_within_a_step_does_not_cut_it() {
    let forward = ["Cast", "Conv", "Relu", "Cast", "Conv", "Relu", "Pool"].repeat(3);
    let backward = ["PoolGrad", "Cast", "ReluGrad", "ConvGrad", "Sum", "Cast"].repeat(3);
    let training = [&forward[..], &["Loss"], &backward, &["Adam"; 6]].concat();
    let layers = ["Norm", "Mm", "Attention", "Mm", "Add"].repeat(8);
    let decode = [&["Embed"], &layers[..], &["Norm", "Mm", "Sample"]].concat();
    let few = vec!["Zeros", "Cast", "Ones", "Tril", "Range", "Less", "Cast", "Less"];
    let launches = |names: &[&str]| {
        let mut table = Table::default();
        table.eager(names.iter().map(|name| kernel(name, 9)));
        let steps = steps_of(&tasks_of(table.text()));
        steps.iter().map(|(_, step)| step.size.launches as usize).collect::<Vec<_>>()
    };
    for step in [training, decode, few] {
        let size = step.len();
        assert_eq!(launches(&step), [size], "{step:?}");
        assert_eq!(launches(&step.repeat(4)[..3 * size + 2]), [size, size, size, 2], "{step:?}");
    }
}

#[test]
fn without_graphs_or_step_ids_setup_prefills_and_a_late_start_shift_no_step() {
    let decode = ["Embed", "Mm", "Attention", "Mm", "Attention", "Sample"];
    let prefill = ["Embed", "Mm", "Flash", "Cast", "Mm", "Flash", "Cast", "Sample"];
    let launches = |steps: &[&[&str]]| {
        let mut table = Table::default();
        for step in steps {
            table.eager(step.iter().map(|name| kernel(name, 9)));
            table.now_us += 100;
        }
        let steps = steps_of(&tasks_of(table.text()));
        steps.iter().map(|(_, step)| step.size.launches).collect::<Vec<_>>()
    };
    assert_eq!(launches(&[&["Fill", "Uniform"], &decode, &decode]), [2, 6, 6]);
    assert_eq!(launches(&[&decode[3..], &decode, &decode, &decode[..2]]), [3, 6, 6, 2]);
    let served = [&prefill[..], &decode, &decode, &decode, &prefill, &decode, &decode];
    assert_eq!(launches(&served), [8, 6, 6, 6, 8, 6, 6]);
}

#[test]
fn triton_kernels_are_part_of_their_graphs_step() {
    let graph =
        ["triton_rope", "MatMul", "triton_act", "Add", "triton_sample"].map(|it| kernel(it, 9));
    let mut lasting_ids = Table::default();
    let mut fresh_ids = Table::default();
    for _ in 0..3 {
        lasting_ids.replay(7, graph);
        for (task, row) in (0..).zip(graph) {
            match row.name.starts_with("triton") {
                true => fresh_ids.eager([row]),
                false => fresh_ids.push(Row { model: Some(7), task: Some(task), ..row }),
            }
        }
        fresh_ids.now_us += 100;
    }
    let step_ids = Table::of_steps(3, |table, _| table.replay(7, graph));
    for table in [lasting_ids, fresh_ids, step_ids] {
        assert_eq!(outline(&table), ["7#1 5/49", "7#2 5/49", "7#3 5/49"]);
        assert_eq!(table.summary().superkernels.len(), 5);
    }
}

#[test]
fn a_collective_at_either_end_stays_with_its_replay() {
    let mut table = Table::default();
    let collective = all_reduce("hcom_allReduce__5_0_1", 9);
    for _ in 0..3 {
        table.replay(7, [collective, kernel("MatMul", 9), collective]);
    }
    assert_eq!(outline(&table), ["7#1 3/29", "7#2 3/29", "7#3 3/29"]);
}

#[test]
fn setup_is_in_no_step_and_other_work_joins_only_the_profilers() {
    let run = |has_step_ids: bool| {
        let mut table = Table { step: has_step_ids.then_some(1), ..Table::default() };
        table.eager([kernel("Uniform", 5000), kernel("MatMul", 40)]);
        for step in 1..=2 {
            table.step = has_step_ids.then_some(step);
            table.eager([kernel("Copy", 9)]);
            table.replay(7, [kernel("MatMul", 19), kernel("Add", 9)]);
        }
        outline(&table)
    };
    assert_eq!(run(false), ["eager#1 1/9", "7#1 2/29", "eager#2 1/9", "7#2 2/29"]);
    assert_eq!(run(true), ["7#1 3/39", "7#2 3/39"]);
}

#[test]
fn task_ids_that_wrap_around_make_no_graph() {
    let mut table = Table::default();
    for _ in 0..2 {
        table.replay(7, [kernel("MatMul", 9)]);
        for task in [65_534, 65_535, 0] {
            table.push(Row { task: Some(task), ..kernel("Prefill", 9) });
        }
    }
    assert_eq!(outline(&table), ["7#1 1/9", "eager#1 3/29", "7#2 1/9", "eager#2 3/29"]);
}

fn layer() -> [Row<'static>; 3] {
    [kernel("Norm", 9), kernel("MatMul", 9), kernel("Add", 9)]
}

fn periods_us(table: &Table) -> Vec<Option<u64>> {
    let steps = steps_of(&tasks_of(table.text()));
    steps.iter().map(|(_, step)| step.period_ns.map(|ns| ns / 1000)).collect()
}

#[test]
fn no_period_spans_steps_that_the_profiler_left_out() {
    for models in [[7; 6], [7, 8, 7, 8, 8, 7]] {
        let mut table = Table::default();
        for (step, model) in [1, 2, 3, 31, 32, 33].into_iter().zip(models) {
            table.now_us += if step == 31 { 21_000 } else { 0 };
            table.step = Some(step);
            table.replay(model, layer());
        }
        assert_eq!(periods_us(&table), [None, Some(130), Some(130)].repeat(2), "{models:?}");
    }
}

#[test]
fn a_step_id_that_another_model_has_is_not_left_out() {
    let table = Table::of_steps(6, |table, step| {
        // The two run side by side, so each follows its own step.
        table.now_us = 15 * u64::from(step);
        table.replay(7 + step % 2, layer());
    });
    assert_eq!(periods_us(&table), [None, None, Some(30), Some(30), Some(30), Some(30)]);
}

#[test]
fn a_prefill_that_the_profiler_numbered_is_no_setup() {
    let mut table = Table::default();
    table.eager([kernel("Uniform", 9)]);
    table.step = Some(1);
    table.eager([kernel("Flash", 99), kernel("Sample", 9)]);
    table.step = Some(2);
    table.eager([kernel("Copy", 9)]);
    for step in 2..=3 {
        table.step = Some(step);
        table.replay(7, layer());
    }
    assert_eq!(outline(&table), ["eager#1 2/109", "7#2 4/39", "7#3 3/29"]);
}

#[test]
fn rows_without_a_step_id_are_setup_only_before_the_first_step() {
    let run = |step: fn(&mut Table)| {
        let mut table = Table::default();
        table.eager([kernel("Uniform", 9)]);
        for id in 1..=2 {
            table.step = Some(id);
            step(&mut table);
            table.step = None;
            table.eager([kernel("Sample", 4)]);
        }
        table
    };
    let replayed = run(|table| table.replay(7, layer()));
    assert_eq!(outline(&replayed), ["7#1 3/29", "eager#3 1/4", "7#2 3/29", "eager#4 1/4"]);
    assert_eq!(periods_us(&replayed), [None, None, Some(135), None]);

    let eager = run(|table| table.eager(layer()));
    assert_eq!(
        outline(&eager),
        ["eager#1 3/29", "eager_between#3 1/4", "eager#2 3/29", "eager_between#4 1/4"]
    );
    assert_eq!(periods_us(&eager), [None, None, Some(35), None]);
}

#[test]
fn a_row_without_a_step_id_in_the_midst_of_a_step_is_in_it() {
    let mut table = Table::default();
    for step in [Some(1), None, Some(1), Some(2)] {
        table.step = step;
        table.eager([kernel("Add", 9)]);
    }
    assert_eq!(outline(&table), ["eager#1 3/29", "eager#2 1/9"]);
}

#[test]
fn step_zero_is_a_step_like_any_other_and_holds_no_setup() {
    let mut table = Table::default();
    table.eager([kernel("Uniform", 9)]);
    for step in 0..2 {
        table.step = Some(step);
        table.replay(7, layer());
    }
    let mut options = crate::SummaryOptions::default();
    options.filter.steps = vec![0..=0];
    let summary = crate::simulated_table::summary_of(&[table.text()], &options);
    let models: Vec<_> = summary.superkernels.iter().map(|it| it.model.as_str()).collect();
    assert_eq!((summary.launches, models), (3, vec!["7"; 3]));
}

#[test]
fn a_replay_that_profiling_cut_short_is_partial_whatever_its_step_id() {
    let mut table = Table::default();
    let replays = [(1, 1..3), (2, 0..3), (3, 0..2), (8, 0..3), (9, 0..3), (9, 0..1)];
    for (step, tasks) in replays {
        table.step = Some(step);
        for task in tasks {
            table.push(Row { model: Some(7), task: Some(task), ..layer()[task as usize] });
        }
    }
    let steps = steps_of(&tasks_of(table.text()));
    let whole = steps.iter().filter(|(_, step)| step.wholeness == Wholeness::Whole);
    assert_eq!(whole.map(|(_, step)| step.number).collect::<Vec<_>>(), [2, 8]);
    assert_eq!(steps.len(), 5);
}

/// The launches in each step of a file without graphs or `Step Id`, given its parts and the pauses
/// after them.
fn eager_launches(parts: &[(&[&str], u64)]) -> Vec<u64> {
    let mut table = Table::default();
    for &(names, pause_us) in parts {
        table.eager(names.iter().map(|name| kernel(name, 9)));
        table.now_us += pause_us;
    }
    steps_of(&tasks_of(table.text())).iter().map(|(_, step)| step.size.launches).collect()
}

#[test]
fn a_kernel_at_either_end_of_the_file_does_not_make_its_steps_layers() {
    let between = |part: &[&str], pause_us| {
        let parts = [&[(&["Fill"][..], 500)][..], &[(part, pause_us); 4], &[(&["Save"], 0)]];
        eager_launches(&parts.concat())
    };
    let step = [&["Embed"], &["Mm", "Add"].repeat(4)[..], &["Sample"]].concat();
    assert_eq!(between(&step, 500), [1, 10, 10, 10, 10, 1]);
    // Layers that loop over their experts, and layers that each wait for the host.
    assert_eq!(between(&step, 0), [42]);
    assert_eq!(between(&["Norm", "Mm", "Attention", "Mm", "Add"], 500), [22]);
}

#[test]
fn equal_layers_are_no_steps_where_pauses_show_the_steps() {
    let layer = ["Mm", "Add"];
    let launches = |pauses_us: &[u64]| {
        eager_launches(&Vec::from_iter(pauses_us.iter().map(|&us| (&layer[..], us))))
    };
    assert_eq!(launches(&[0, 0, 0, 500].repeat(6)), [8; 6]);
    assert_eq!(launches(&[100, 500].repeat(3)), [2; 6]);
    assert_eq!(launches(&[0, 0, 30_000, 0, 0, 0]), [2; 6]);
}

#[test]
fn a_graphs_row_without_a_step_id_makes_no_step_of_its_own() {
    for unnumbered in 0..5 {
        let mut table = Table::default();
        for step in 1..=3 {
            for (at, name) in ["Norm", "Mm", "Act", "Mm", "Add"].into_iter().enumerate() {
                table.step = Some(step).filter(|_| (step, at) != (2, unnumbered));
                table.push(Row { model: Some(7), ..kernel(name, 9) });
            }
            table.now_us += 100;
        }
        assert_eq!(outline(&table), ["7#1 5/49", "7#2 5/49", "7#3 5/49"], "{unnumbered}");
    }
}

#[test]
fn a_kernel_in_every_so_many_steps_does_not_take_them_for_one() {
    let step = [&["Embed"], &["Mm", "Add"].repeat(4)[..], &["Sample"]].concat();
    let longer = [&step[..], &["Copy"]].concat();
    for (every, steps) in [(2, 12), (4, 12), (4, 14), (16, 50)] {
        let parts =
            (1..=steps).map(|nth| (if nth % every == 0 { &longer[..] } else { &step }, 300));
        let parts = Vec::from_iter(parts);
        let sizes = Vec::from_iter(parts.iter().map(|(names, _)| names.len() as u64));
        // A copy at the very end could as well begin a step that is cut short.
        assert_eq!(eager_launches(&parts)[..steps - 1], sizes[..steps - 1], "{every} of {steps}");
    }
}

#[test]
fn a_few_steps_with_one_kernel_more_do_not_make_the_others_partial() {
    let mut table = Table::default();
    for nth in 1..=21 {
        let step = [&["Embed"], &["Mm", "Add"].repeat(4)[..], &["Sample", "Copy"]].concat();
        let rows = if nth % 8 == 0 { 11 } else { 10 };
        table.eager(step[..rows].iter().map(|name| kernel(name, 9)));
        table.now_us += 300;
    }
    assert_eq!(table.summary().models[0].whole_steps, 19);
}
