from types import SimpleNamespace

from vllm.profiler.wrapper import WorkerProfiler

from device import Device


class NPUWorker:
    def __init__(self, vllm_config: SimpleNamespace, local_rank: int, rank: int) -> None:
        self.has_profiler_config = vllm_config.has_profiler_config
        self.profiler: WorkerProfiler | None = None
        self.device = Device()

    def execute_model(self, scheduler_output: SimpleNamespace) -> None:
        if self.profiler is not None:
            self.profiler.step()
        if scheduler_output.error:
            raise MemoryError(scheduler_output.error)
        if scheduler_output.has_graph:
            self.device.decode(scheduler_output.size)

    def sample_tokens(self, grammar_output: object) -> str:
        return "sampled"

    def execute_dummy_batch(self) -> None:
        self.device.decode(1)

    def profile(
        self,
        is_start: bool = True,
        *,
        delay_iterations: int = 0,
        max_iterations: int | None = None,
    ) -> None:
        if not self.has_profiler_config:
            raise RuntimeError("there is no profiler")
        if is_start:
            self.profiler = self.profiler or WorkerProfiler()
            self.profiler.start(delay_iterations, max_iterations)
        elif self.profiler is not None:
            self.profiler.stop()


class Engine:
    """Turns a script's requests into the calls that vLLM's engine makes."""

    def __init__(self, rank: int, has_profiler_config: bool = True, **parallel: object) -> None:
        alone = {"data_parallel_index": 0, "world_size": 1, "distributed_executor_backend": "mp"}
        config = SimpleNamespace(
            parallel_config=SimpleNamespace(**(alone | parallel)),
            has_profiler_config=has_profiler_config,
        )
        self.worker = NPUWorker(vllm_config=config, local_rank=0, rank=rank)
        self.device = self.worker.device

    def step(self, prompts: list[int], decodes: int, drafts: int = 0, error: str = "") -> str:
        decoding = [f"d{number}" for number in range(decodes)]
        tokens = {f"p{number}": length for number, length in enumerate(prompts)}
        tokens |= dict.fromkeys(decoding, 1 + drafts)
        scheduled = SimpleNamespace(
            num_scheduled_tokens=tokens,
            total_num_scheduled_tokens=sum(tokens.values()),
            scheduled_spec_decode_tokens={it: [0] * drafts for it in decoding if drafts},
            size=len(tokens),
            has_graph=decodes > 0 and not prompts,
            error=error,
        )
        self.worker.execute_model(scheduled)
        return self.worker.sample_tokens(None) if tokens else "nothing to do"

    def idle(self) -> None:
        self.worker.execute_dummy_batch()

    def start_profile(self, skip: int = 0, steps: int | None = None) -> None:
        self.worker.profile(delay_iterations=skip and skip + 1, max_iterations=steps)

    def stop_profile(self) -> None:
        self.worker.profile(False)
