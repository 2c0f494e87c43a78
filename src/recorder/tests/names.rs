//! Names that change while records are on their way.

use skprof_formats::data::NodeId;
use zerocopy::IntoBytes;

use super::*;
use crate::recorder::{Node, register};

/// Builds the first superkernel again, as a list of one kernel.
fn register_again(case: &mut Case, kernel: &str) {
    let graph = &case.workload.graphs()[0];
    let identity = (graph.id.as_bytes(), graph.superkernels[0].id, kernel.as_bytes());
    let recorder = &case.host.recorder;
    let shared = &recorder.shared;
    let args = case.built.args[0][0].as_mut_bytes();
    let nodes = [Node::kernel(kernel, 1)];
    register(&shared.registry, Some(recorder), &shared.log, identity, &nodes, Some(args)).unwrap();
}

#[test]
fn records_keep_their_names_when_their_scope_id_gets_other_kernels() {
    let workload = Workload { superkernels: 1, ..Workload::default() };
    let mut case = Case::new("", workload, Kernel::Stock, Visibility::Immediate, |_| {});
    let kernels = ["Add", "Mul", "Mul", "Add", "Div"];
    for kernel in kernels {
        register_again(&mut case, kernel);
        case.launch(1);
    }
    let mut files = case.finish();
    files.assert_trace_matches();
    assert_eq!(files.recording.warnings, [""; 0]);

    let is_of_first_block = |it: &Record| it.node_id == NodeId(0) && it.block == 0;
    files.records.retain(is_of_first_block);
    let kind = files.records[0].kind;
    files.records.retain(|record| record.kind == kind);
    files.records.sort_by_key(|record| record.start);
    let names = &files.recording.names;
    let kernel = |record: &Record| names.node_label(record.key(), record.node_id);
    assert_eq!(Vec::from_iter(files.records.iter().map(kernel)), kernels);
    assert!(names.models.values().all(|model| **model.id == *case.workload.graphs()[0].id));
}
