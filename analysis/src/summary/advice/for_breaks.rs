//! What to try against a scope break.

use super::{Compiled, experiment, setting};
use crate::input::compiler::Reason;
use crate::measure::operator;

pub fn advice(kernels: &str, reason: Option<&Reason>, model: &Compiled) -> Option<String> {
    let Some(reason) = reason else {
        let action = "Run with `ASCEND_OP_COMPILE_SAVE_KERNEL_META=1`, and put the compiler's \
            `model_*` folders beside the recording, to learn the reason";
        return Some(experiment(action, "none but a slower start"));
    };
    let kernel = reason.kernel.as_deref().map_or(kernels.into(), operator);
    let bypass = |entry: &str, listed_as, mask, risk| {
        let is_on =
            model.options.as_ref().and_then(|options| options.is_strategy_on(listed_as, mask));
        setting(&format!(r#""aggressive_opt_strategies": {{{entry}}}"#), is_on, risk)
    };
    match reason.code.split(' ').next()? {
        "OP_UNSUPPORT" => Some(replacement(&kernel)),
        "NOT_IN_SCOPE" | "IN_UNFUSIBLE_SCOPE" => Some(experiment(
            &format!(
                "Move `torch.npu.super_kernel_scope_begin(name)` and `super_kernel_scope_end(name)` \
                 so that one scope holds {kernel} and both its neighbours"
            ),
            "it may have been left out because it cannot be fused",
        )),
        "DYNAMIC_TASK_UNSUPPORT" => Some(experiment(
            &format!(
                "Move {kernel} to the scope's start or end, since its arguments change at replay"
            ),
            "it stays unfused",
        )),
        "SYNCALL_OP_DROP" => Some(experiment(
            "Give the kernels on both sides the same cores, with \
             `torch.npu.npugraph_ex.scope.limit_core_num(cube, vector)`",
            "the wider one gets slower",
        )),
        "DEADLOCK_DETECTED" => Some(experiment(
            "Record the other stream's event before the scope begins, or end the scope at that wait",
            "the streams overlap less",
        )),
        "SCOPE_FUSE_PART" => Some(experiment(
            "Narrow the scope with `torch.npu.super_kernel_scope_end(name)`, where a break costs least",
            "there are as many launches as before",
        )),
        "DEBUG_PER_OP_MAX_CORE" => Some(experiment("Unset `debug_per_op_max_core_num`", "none")),
        "DEFAULT_NODE" => bypass(
            r#""task_breaker_bypass": 1"#,
            "taskBreakerBypass",
            1,
            "high, as kernels may pass a copy that they need; compare the model's outputs",
        ),
        "MEMORY_WAIT_NODE_ONLY" => bypass(
            r#""value_breaker_bypass": 2"#,
            "valueBreakerBypass",
            2,
            "the device may hang, as this skips the checks for deadlock",
        ),
        _ => None,
    }
}

fn replacement(kernel: &str) -> String {
    let action = match kernel {
        "Add" => "Write that addition as `torch._foreach_add([a], [b])[0]`".into(),
        "MatMulV2" => "Make that product run as MatMulV3".into(),
        _ => format!(
            "Replace {kernel} by a statically compiled Ascend C operator with `SK_BIND`, or move it \
             to the scope's start or end"
        ),
    };
    experiment(&action, "another kernel may round differently, or be slower")
}
