//! Steps in rows that have neither graphs nor a `Step Id`.

use super::*;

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
