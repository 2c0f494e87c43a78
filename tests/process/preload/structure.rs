//! A graph's names, queues and structure.

use super::*;

fn of_type<'a>(tasks: &'a [Value], wanted: &'a str) -> impl Iterator<Item = &'a Value> {
    tasks.iter().filter(move |task| task["type"] == wanted)
}

fn queue_tasks(superkernel: &Value) -> Vec<Value> {
    [list(&superkernel["queues"], "cube"), list(&superkernel["queues"], "vector")].concat()
}

#[test]
fn the_graph_has_each_superkernels_place_and_the_unfused_kernels_between() {
    let meta = Recorded::new(&SERVER, "--layers 1", "", "").meta();
    let graph = &meta["models"][0]["graph"];
    let unfused = of_type(list(graph, "tasks"), "kernel").filter(|it| it["removed"].is_null());
    let mut order: Vec<_> = unfused
        .map(|task| (task["sequence"].as_u64(), &task["name"]))
        .chain(list(graph, "superkernels").iter().map(|it| (it["sequence"].as_u64(), &it["id"])))
        .collect();
    order.sort_by_key(|&(sequence, _)| sequence);
    assert_eq!(
        Value::from_iter(order.into_iter().map(|(_, what)| what.clone())),
        json!(["Embedding", 0, "AllReduce", "AllGather", 1, 2, 3, "ExpertLoad", 4, "Softmax"])
    );
}

#[test]
fn a_wait_inside_a_superkernel_leads_to_the_kernel_that_it_waits_for() {
    let meta = Recorded::new(&SERVER, "--layers 1", "", "").meta();
    let model = &meta["models"][0];
    let tasks = list(&model["graph"], "tasks");
    let kernel_before = |record: &Value| {
        let is_before = |task: &&Value| {
            task["stream_id"] == record["stream_id"]
                && task["sequence"].as_u64() < record["sequence"].as_u64()
        };
        of_type(tasks, "kernel").filter(is_before).last().unwrap()["name"].clone()
    };

    // By the address in the queue.
    let queues = queue_tasks(&model["superkernels"][2]);
    let address = &of_type(&queues, "event_wait").next().unwrap()["address"];
    let record = of_type(tasks, "event_record").find(|it| it["address"] == *address).unwrap();
    assert_eq!(record["became"], "value_write");
    assert_eq!(kernel_before(record), "AllGather");
    // And by the program's own events.
    let wait = of_type(tasks, "event_wait").find(|it| it["waits_for"] == record["sequence"]);
    assert_eq!(wait.unwrap()["removed"], true);
}

#[test]
fn queues_keep_their_syncs_cache_flushes_and_early_starts() {
    for (variables, starts_early) in [("", false), ("STANDIN_EARLY_START=1", true)] {
        let meta = Recorded::new(&SERVER, "--layers 1", variables, "").meta();
        let attention = &meta["models"][0]["superkernels"][0];
        let nodes = |queue| {
            let kernels = of_type(list(&attention["queues"], queue), "kernel");
            Value::from_iter(kernels.map(|task| json!([task["node"], task["blocks"]])))
        };
        assert_eq!(nodes("cube"), json!([[1, 24], [3, 24], [4, 20]]));
        assert_eq!(nodes("vector"), json!([[0, 8], [2, 16], [3, 48]]));

        let tasks = queue_tasks(attention);
        let count = |kind: &str| tasks.iter().filter(|task| task["kind"] == kind).count();
        assert!(count("vector_signals") > 0 && count("cube_barrier") > 0);
        assert!(starts_early || count("vector_signals") == count("cube_waits"));
        assert!(of_type(&tasks, "kernel").all(|task| task["flush_after"] == true));
        let has_bits = of_type(&tasks, "kernel").any(|task| task["early_start"].is_u64());
        assert_eq!(has_bits, starts_early);
    }
}
