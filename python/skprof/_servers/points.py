"""Everything of the servers and of torch_npu that the plugins touch. It is all private to them.

The plugins reach it only through this list, and checks/test_hook_points.py looks for each entry
in the source of the real packages.
"""

from __future__ import annotations

from typing import Any, NamedTuple


class Method(NamedTuple):
    """A method that is wrapped, and the parameters that its hook is given."""

    module: str
    owner: str
    name: str
    parameters: tuple[str, ...]


class Function(NamedTuple):
    """A function that is called with no arguments."""

    module: str
    name: str


class Attributes(NamedTuple):
    """Attributes of a class's objects that are read. Those in `called` are methods."""

    module: str
    owner: str
    names: tuple[str, ...]
    called: tuple[str, ...] = ()

    def of(self, value: object) -> list[Any]:
        return [getattr(value, name) for name in self.names]

    def are_on(self, value: object) -> bool:
        return all(hasattr(value, name) for name in self.names)


class Vllm:
    _worker = ("vllm_ascend.worker.worker", "NPUWorker")
    _profiler = ("vllm.profiler.wrapper", "WorkerProfiler")

    INIT = Method(*_worker, "__init__", ("vllm_config", "rank"))
    EXECUTE = Method(*_worker, "execute_model", ("scheduler_output",))
    SAMPLE = Method(*_worker, "sample_tokens", ())
    IDLE = Method(*_worker, "execute_dummy_batch", ())
    PROFILE = Method(*_worker, "profile", ("self", "is_start"))
    PROFILER_STEP = Method(*_profiler, "step", ("self",))

    CONFIG = Attributes("vllm.config.vllm", "VllmConfig", ("parallel_config",))
    PARALLEL = Attributes(
        "vllm.config.parallel",
        "ParallelConfig",
        ("data_parallel_index", "world_size", "distributed_executor_backend"),
    )
    EXTERNAL_LAUNCHER = "external_launcher"
    SCHEDULED = Attributes(
        "vllm.v1.core.sched.output",
        "SchedulerOutput",
        ("num_scheduled_tokens", "total_num_scheduled_tokens", "scheduled_spec_decode_tokens"),
    )
    PROFILER = Attributes(*_worker, ("profiler",))
    PROFILER_STATE = Attributes(*_profiler, ("is_running",))


class Sglang:
    _scheduler = ("sglang.srt.managers.scheduler", "Scheduler")
    _profiler = (
        "sglang.srt.managers.scheduler_components.profiler_manager",
        "SchedulerProfilerManager",
    )

    INIT = Method(*_scheduler, "__init__", ())
    RUN_BATCH = Method(*_scheduler, "run_batch", ("batch",))
    PROFILE = Method(*_profiler, "_profile", ("self",))
    PROFILER_STEP = Method(*_profiler, "_profile_batch_predicate", ("self",))

    GET_PARALLEL = Function("sglang.srt.runtime_context", "get_parallel")
    PARALLEL = Attributes(
        "sglang.srt.arg_groups.fields.parallel",
        "Parallel",
        ("launch_world_rank", "dp_rank", "attn_dp_enabled", "tp_size", "pp_size"),
    )
    BATCH = Attributes(
        "sglang.srt.managers.schedule_batch",
        "ScheduleBatch",
        ("forward_mode", "batch_size", "extend_num_tokens", "decoding_reqs"),
        called=("batch_size",),
    )
    # Members of an enumeration, which are told by their names.
    MODES = Attributes(
        "sglang.srt.model_executor.forward_mode",
        "ForwardMode",
        ("EXTEND", "MIXED", "TARGET_VERIFY", "PREBUILT"),
    )
    PROFILER_STATE = Attributes(*_profiler, ("profile_in_progress",))
    # With SGLANG_PROFILE_V2, the profiler has these instead.
    SECOND_PROFILER = Attributes(*_profiler, ("_profile_manager",))
    SECOND_PROFILER_STATE = Attributes(
        "sglang.srt.observability.profile_utils", "ProfileManager", ("profiler",)
    )


class TorchNpu:
    _graph = ("torch_npu.npu.graphs", "NPUGraph")

    FUSE = Method(*_graph, "super_kernel_optimize", ("self",))
    REPLAY = Method(*_graph, "replay", ("self",))
    RESET = Method(*_graph, "reset", ("self",))
