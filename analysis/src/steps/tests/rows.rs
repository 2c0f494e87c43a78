//! Steps in the profiler's rows.

use super::*;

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
