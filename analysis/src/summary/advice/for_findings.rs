//! What to try against a finding.

use super::{Compiled, experiment, setting};
use crate::{
    AwaitedKind, CoreId, CoreKind, Finding, FindingFacts, HostCover, Level, NodeId, Part, PartKind,
    Rank, SlowStep, StepCauseKind, Summary, SuperkernelKey, SuperkernelRow,
};

const EXCLUDE: &str =
    "between `torch.npu.super_kernel_scope_begin(None)` and `super_kernel_scope_end(None)`";
const PROFILE_TOO: &str = "run `torch_npu.profiler` over some of the recorded steps, and give \
    `skprof summary` both folders";
const FEWER_CORES_RISK: &str = "with fewer cores, every block takes longer";
const PROFILER_RISK: &str = "the profiler slows those steps";
/// Early start hides a node's set-up. A wait outside these bounds is something else.
const SHORTEST_SET_UP_NS: f64 = 500.0;
const LONGEST_SET_UP_NS: f64 = 5_000.0;

/// `None` if the evidence supports no experiment, or if the step would not get shorter.
pub fn advice(finding: &Finding, model: Option<&Compiled>, summary: &Summary) -> Option<String> {
    if finding.stake_per_step_ns == 0 {
        return None;
    }
    let operator = finding.place.operator.as_deref().unwrap_or_default();
    let has_later_steps = summary.models.iter().any(|model| model.steps > 1);
    match finding.facts {
        FindingFacts::Outlier { count: 1, step: 1, .. } if has_later_steps => Some(experiment(
            "A first step is cold, so leave it out: `skprof summary INPUT --step 2-`",
            "none",
        )),
        FindingFacts::Outlier { launch, .. } => Some(experiment(
            &format!(
                "See what ran beside it: `skprof export INPUT --format perfetto --launch {launch} -o slow.pftrace`"
            ),
            "none",
        )),
        FindingFacts::StragglingCore { core, starts_late: true, .. }
        | FindingFacts::StragglingBlock { core, starts_late: true, .. } => Some(free_core(core)),
        // The same core on several dies is no fault of a die.
        FindingFacts::StragglingCore { .. } if !finding.place.ranks.is_empty() => None,
        FindingFacts::StragglingCore { rank, .. } | FindingFacts::SlowRank { rank, .. } => {
            Some(another_die(rank))
        }
        FindingFacts::StragglingBlock { kind, .. } => Some(even_split(operator, kind)),
        FindingFacts::LongWait { node, wait_ns, .. } => {
            long_wait(finding, node, wait_ns, model?, summary)
        }
        FindingFacts::IdleCores { .. } => Some(experiment(
            &format!("Put {operator} {EXCLUDE}, so that other streams get the idle cores"),
            "it adds two launches, and gains only if another stream has work",
        )),
        FindingFacts::NoOverlap { ref vector_operator, .. } => {
            let is_on = model.and_then(|model| model.is_on("auto_op_parallel"));
            let risk = "mixed kernels, and two of one kind, may still take turns";
            setting(r#""auto_op_parallel": 1"#, is_on, risk).or_else(|| {
                let action =
                    format!("Put {vector_operator} {EXCLUDE}, so that its stream runs apart");
                Some(experiment(&action, "it adds a launch"))
            })
        }
        FindingFacts::LateRank { rank, ref longer_part, .. } => {
            late_rank(rank, longer_part.as_ref()?, summary)
        }
        FindingFacts::Stall { ref worst, .. } => stall(worst, summary),
    }
}

fn another_die(rank: Rank) -> String {
    let action = format!(
        "Give rank {rank} another die by reordering `ASCEND_RT_VISIBLE_DEVICES`. If the finding \
         moves with the die, look at it with `npu-smi info`; if not, the rank has more work"
    );
    experiment(&action, "it takes a restart")
}

fn free_core(core: CoreId) -> String {
    let action = format!(
        "See what runs on core {core} just before: `skprof export INPUT --format perfetto -o \
         run.pftrace`. Leave the two enough cores to run side by side, with \
         `torch.npu.npugraph_ex.scope.limit_core_num(cube, vector)`"
    );
    experiment(&action, FEWER_CORES_RISK)
}

fn even_split(operator: &str, kind: CoreKind) -> String {
    let count = if kind == CoreKind::Cube { "cube" } else { "vector" };
    let action = format!(
        "Run {operator} under `torch.npu.npugraph_ex.scope.limit_core_num(cube, vector)`, with a \
         `{count}` that divides its work evenly"
    );
    experiment(&action, FEWER_CORES_RISK)
}

fn long_wait(
    finding: &Finding,
    node: NodeId,
    wait_ns: f64,
    model: &Compiled,
    summary: &Summary,
) -> Option<String> {
    let key = SuperkernelKey { model: model.index, sk_id: finding.place.superkernel? };
    if model.labels.superkernel(key)?.queues.is_none() {
        let action = "Learn what it waits for: record with `skprof record`, or with \
            `ASCEND_OP_COMPILE_SAVE_KERNEL_META=1`. If it is another stream, no option cures it";
        return Some(experiment(action, "none but a slower start"));
    }
    let awaits = model.labels.awaits(key);
    match awaits.of_node(node).iter().find(|it| it.kind == AwaitedKind::Event) {
        Some(event) => Some(experiment(
            &format!(
                "It waits for {}, which no option cures. Issue that work earlier on its stream, or \
                 call `torch.npu.super_kernel_scope_end(name)` before the wait to free the cores",
                event.describe(),
            ),
            "a second scope adds a launch",
        )),
        None if wait_ns > LONGEST_SET_UP_NS || !most_nodes_wait(finding, summary) => None,
        None => setting(
            r#""early_start": 1"#,
            model.is_on("early_start"),
            "it does nothing for kernels that are not adapted to it",
        ),
    }
}

/// Whether the same can be seen, if less, before most nodes of a finding's superkernel.
fn most_nodes_wait(finding: &Finding, summary: &Summary) -> bool {
    let place = &finding.place;
    let is_it = |row: &&SuperkernelRow| {
        Some(row.id) == place.superkernel && Some(&row.model) == place.model.as_ref()
    };
    let nodes = summary.superkernels.iter().find(is_it).map_or(&[][..], |row| &row.stats.nodes);
    let waiting =
        nodes.iter().filter(|node| node.wait.p50_ns.is_some_and(|ns| ns >= SHORTEST_SET_UP_NS));
    2 * waiting.count() >= nodes.len()
}

fn late_rank(rank: Rank, longer: &Part, summary: &Summary) -> Option<String> {
    match longer.kind {
        PartKind::BetweenSteps | PartKind::Idle => Some(experiment(
            &format!(
                "Its host is late: pin rank {rank}'s process to free CPUs near its die, with \
                 `taskset -acp CPUS PID`"
            ),
            "too few CPUs make it later still",
        )),
        PartKind::Gap if summary.joins.is_empty() => {
            Some(experiment(&format!("To see inside its gaps, {PROFILE_TOO}"), PROFILER_RISK))
        }
        PartKind::Superkernel | PartKind::Node | PartKind::Kernel => Some(another_die(rank)),
        _ => None,
    }
}

fn stall(step: &SlowStep, summary: &Summary) -> Option<String> {
    let cause = &step.cause;
    // A kernel that took long is no matter of the host.
    if cause.profiled.as_ref().is_some_and(|part| part.kind != PartKind::Idle) {
        return None;
    }
    // A synchronise only waits for the device, and so does a range that is mostly in one.
    let wait = cause.host_call.as_ref().filter(|it| it.fits() && it.name.contains("Synchronize"));
    let only_waits = |cover: &HostCover| {
        wait.is_some_and(|wait| wait.thread == cover.thread && 2.0 * wait.fit >= cover.fit)
    };
    let covers = [&cause.host_range, &cause.host_call].into_iter().flatten();
    let causes = covers.filter(|cover| cover.fits() && !only_waits(cover));
    if let Some(cover) = causes.max_by(|a, b| a.fit.total_cmp(&b.fit)) {
        let action =
            format!("Shorten `{}`, or take it out of the way of the next launch", cover.name);
        return Some(experiment(&action, "the next step may need what it does"));
    }
    let is_idle = summary.level == Level::Kernel || cause.profiled.is_some();
    if is_idle || cause.kind == StepCauseKind::BetweenSteps {
        let action = "See what the host did: wrap the serving loop's phases in `skprof_range_push` and \
            `skprof_range_pop`, or watch it with `py-spy record -p PID`";
        return Some(experiment(action, "sampling pauses the process briefly"));
    }
    Some(experiment(&format!("To see inside the gap, {PROFILE_TOO}"), PROFILER_RISK))
}
