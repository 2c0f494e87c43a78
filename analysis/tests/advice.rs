//! Advice and scope breaks, from a made-up folder like those that CANN's compiler writes.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use skprof_analysis::{
    CautionKind, Finding, FindingKind, OpenOptions, Run, Summary, SummaryOptions, Warnings,
};
use tempfile::TempDir;

const LOG: &str = "\
[f] Node [nodeId:2, streamId:1] - KernelInfos{funcName:Add, cap:0}: reason: OP_UNSUPPORT [X], reasonDetail: no bind
[f] scopes after fusion:
[f]   scopeId=1, scopeBitFlag=1
[f]     fusedNodeIds=[0, 1];
[f]     breakReason=[breakReason=UNFUSIBLE_NODE, triggerNode=2], scopeName=[mlp]
[f]   scopeId=2, scopeBitFlag=1
[f]     fusedNodeIds=[3];
[f]     breakReason=[breakReason=SYNCALL_OP_DROP, triggerNode=4], scopeName=[mlp]
[f]   scopeId=3, scopeBitFlag=1
[f]     fusedNodeIds=[4];
";

/// Six steps. MatMul and Norm are on two streams and take turns in superkernel 1. An unfused Add
/// follows them in a gap of 30 us, and a gap of 4 us comes before superkernel 3.
fn trace() -> Value {
    let event = |name: &str, core: u32, ts: u32, dur: u32, sk: u32, node: Option<u32>| {
        let args = json!({"modelId": "48_1", "skId": sk, "nodeId": node});
        let pid = if core < 25 { "AIC" } else { "AIV" };
        json!({"ph": "X", "name": format!("[0/1]{name}"), "pid": pid, "tid": core, "ts": ts, "dur": dur, "args": args})
    };
    let step = |start: u32| {
        [
            event("MatMul", 0, start, 20, 1, Some(0)),
            event(" sk_1", 0, start, 30, 1, None),
            event("Norm", 25, start + 20, 10, 1, Some(1)),
            event(" sk_1", 25, start, 30, 1, None),
            event("Gelu", 25, start + 60, 10, 2, Some(0)),
            event(" sk_2", 25, start + 60, 10, 2, None),
            event("Sort", 25, start + 74, 10, 3, Some(0)),
            event(" sk_3", 25, start + 74, 10, 3, None),
        ]
    };
    json!([1000, 2000, 3000, 4000, 5000, 6000].map(step).concat())
}

fn queues() -> Value {
    let task = |kind: &str, node: u32, args: &str| json!({"nodeIndex": node, "type": kind, "numBlocks": 1, "args": args});
    let queue = |tasks: Vec<Value>| json!({"taskQue": {"taskInfos": tasks}});
    let alone = |id: u32| json!({"scopeId": id, "taskQueues": {"aiv": queue(vec![task("FUNC", 0, "0x0")])}});
    let cube = queue(vec![task("FUNC", 0, "0x0"), task("SYNC", 0, "0x1"), task("SYNC", 0, "0x3")]);
    let vector = queue(vec![task("SYNC", 1, "0x5"), task("FUNC", 1, "0x0")]);
    json!({"scopes": [{"scopeId": 1, "taskQueues": {"aic": cube, "aiv": vector}}, alone(2), alone(3)]})
}

fn graph(options: Value) -> Value {
    let kernel = |id: u32, stream: u32, name: &str| {
        let info = json!({"streamId": stream, "kernelParams": {"funcName": name}});
        json!({"nodeId": id, "nodeType": "KERNEL", "taskInfo": [info]})
    };
    let main =
        [kernel(1, 1, "Norm"), kernel(2, 1, "Add"), kernel(3, 1, "Gelu"), kernel(4, 1, "Sort")];
    json!({"options": options, "streams": [{"nodes": main}, {"nodes": [kernel(0, 2, "MatMul")]}]})
}

struct Folder(TempDir);

impl Folder {
    fn new(options: Value) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.file("")).unwrap();
        fs::write(folder.0.path().join("sk_prof_device_0.json"), trace().to_string()).unwrap();
        fs::write(folder.file("sk_task_queue.json"), queues().to_string()).unwrap();
        fs::write(folder.file("sk_graph_origin.json"), graph(options).to_string()).unwrap();
        fs::write(folder.file("sk_fusion_fail_reasons.log"), LOG).unwrap();
        folder
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join("model_48_1").join(name)
    }

    fn summary(&self) -> (Summary, Vec<String>) {
        let warnings = Warnings::default();
        let run = Run::open([self.0.path()], &OpenOptions::default(), &warnings).unwrap();
        let summary = run.summary(&SummaryOptions::default(), &warnings).unwrap();
        (summary, warnings.take().iter().map(ToString::to_string).collect())
    }
}

fn no_overlap(summary: &Summary) -> &Finding {
    summary.findings.iter().find(|it| it.kind == FindingKind::NoOverlap).unwrap()
}

fn breaks(summary: &Summary) -> Vec<(&str, Option<&str>, Option<f64>)> {
    let rows = summary.scope_breaks.iter();
    rows.map(|it| (&*it.kernels, it.reason.as_deref(), it.cost_per_step_ns)).collect()
}

const BREAKS: [(&str, Option<&str>, Option<f64>); 2] = [
    ("Add", Some("OP_UNSUPPORT [X]"), Some(30_000.0)),
    ("", Some("SYNCALL_OP_DROP"), Some(4_000.0)),
];

#[test]
fn breaks_are_ranked_by_their_gaps_with_kernel_and_reason() {
    let (summary, warnings) = Folder::new(json!({})).summary();
    assert_eq!(warnings, [""; 0]);
    assert_eq!(breaks(&summary), BREAKS);
    let advice: Vec<_> = summary.scope_breaks.iter().flat_map(|it| &it.advice).collect();
    assert!(advice[0].contains("torch._foreach_add") && advice[1].contains("limit_core_num"));
}

#[test]
fn advice_skips_an_option_that_is_in_force() {
    let advice = |options| no_overlap(&Folder::new(options).summary().0).advice.clone().unwrap();
    let off = advice(json!({"auto_op_parallel": {"value": 0}}));
    assert!(off.contains(r#"{"auto_op_parallel": 1}`. Risk"#), "{off}");
    assert!(advice(json!({})).contains("unless it is set already"));
    assert!(!advice(json!({"auto_op_parallel": {"value": 1}})).contains("auto_op_parallel"));
}

#[test]
fn a_bypass_is_advised_unless_its_own_bit_is_set() {
    let advice = |mask: u32| {
        let folder = Folder::new(
            json!({"aggressive_opt_strategies": {"value": {"valueBreakerBypass": mask}}}),
        );
        let log = LOG.replace("SYNCALL_OP_DROP", "MEMORY_WAIT_NODE_ONLY");
        fs::write(folder.file("sk_fusion_fail_reasons.log"), log).unwrap();
        folder.summary().0.scope_breaks[1].advice.clone()
    };
    assert!(advice(1).unwrap().contains("may hang"));
    assert_eq!(advice(2), None);
}

#[test]
fn early_start_is_advised_for_a_short_wait_only() {
    let advice = |wait_us: u64, is_on: u32| {
        let folder = Folder::new(json!({"early_start": {"value": is_on}}));
        let mut events = trace();
        for event in
            events.as_array_mut().unwrap().iter_mut().filter(|it| it["name"] == "[0/1]MatMul")
        {
            event["dur"] = json!(20 - wait_us);
        }
        fs::write(folder.0.path().join("sk_prof_device_0.json"), events.to_string()).unwrap();
        let findings = folder.summary().0.findings;
        findings.into_iter().find(|it| it.kind == FindingKind::LongWait).unwrap().advice
    };
    assert!(advice(4, 0).unwrap().contains("early_start"));
    assert_eq!([advice(4, 1), advice(12, 0)], [None, None]);
}

#[test]
fn a_prediction_says_if_its_operator_also_runs_unseen() {
    let folder = Folder::new(json!({}));
    let graph = graph(json!({})).to_string().replace("Add", "Gelu");
    fs::write(folder.file("sk_graph_origin.json"), graph).unwrap();
    let run = Run::open([folder.0.path()], &OpenOptions::default(), &()).unwrap();
    let also_runs_unseen = |text: &str| {
        let mut options = SummaryOptions::default();
        options.what_if = vec![text.parse().unwrap()];
        let paths = run.summary(&options, &()).unwrap().critical_paths.unwrap();
        paths[0].prediction.as_ref().unwrap().also_runs_unseen
    };
    assert!(also_runs_unseen("Gelu=-10%") && !also_runs_unseen("Sort=-10%"));
}

#[test]
fn the_stake_is_that_of_one_step() {
    let (summary, _) = Folder::new(json!({})).summary();
    let finding = no_overlap(&summary);
    assert_eq!((finding.stake_ns, finding.stake_per_step_ns), (60_000, 10_000));
}

#[test]
fn a_debug_option_is_a_caution() {
    let (summary, _) = Folder::new(json!({"debug_sync_all": {"value": 1}})).summary();
    assert_eq!(summary.cautions[0].kind, CautionKind::DebugOption);
}

#[test]
fn a_file_that_cannot_be_understood_costs_only_what_it_tells() {
    let waits = |summary: &Summary| summary.superkernels[0].stats.nodes[1].waits_for.len();
    let without = |name: &str, text: &str| {
        let folder = Folder::new(json!({}));
        fs::write(folder.file(name), text).unwrap();
        let (summary, warnings) = folder.summary();
        assert!(warnings.len() == 1 && warnings[0].contains(name), "{warnings:?}");
        assert!(summary.complete && summary.launches == 18);
        summary
    };
    let summary = without("sk_task_queue.json", "{");
    assert_eq!((waits(&summary), breaks(&summary)), (0, BREAKS.to_vec()));
    let summary = without("sk_graph_origin.json", "[]");
    assert_eq!((waits(&summary), breaks(&summary)), (1, BREAKS.to_vec()));
    let summary = without("sk_fusion_fail_reasons.log", "\u{1}");
    assert_eq!((waits(&summary), breaks(&summary)), (1, Vec::new()));

    let folder = Folder::new(json!({}));
    let fused =
        "scope id: 1,\n[nodeId:0,\n[nodeId:1,\nscope id: 2,\n[nodeId:3,\nscope id: 3,\n[nodeId:4,";
    fs::write(folder.file("sk_fused_nodes.log"), fused).unwrap();
    fs::write(folder.file("sk_fusion_fail_reasons.log"), "?").unwrap();
    assert_eq!(breaks(&folder.summary().0), [("Add", None, Some(30_000.0))]);
    without("sk_fusion_fail_reasons.log", LOG.split_once("scopeId=3").unwrap().0);

    // These are of another compilation.
    let stale = graph(json!({})).to_string().replace("Gelu", "Relu");
    without("sk_graph_origin.json", &stale);
    without(
        "sk_task_queue.json",
        &queues().to_string().replace(r#""nodeIndex":1"#, r#""nodeIndex":2"#),
    );
}
