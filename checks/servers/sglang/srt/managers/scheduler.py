import functools
from collections.abc import Callable
from enum import Enum
from types import SimpleNamespace
from typing import Any

from device import Device
from sglang.srt.managers.scheduler_components.profiler_manager import SchedulerProfilerManager
from sglang.srt.runtime_context import PARALLEL

ForwardMode = Enum("ForwardMode", "EXTEND DECODE MIXED IDLE TARGET_VERIFY PREBUILT")


def stage(method: Callable[..., str]) -> Callable[..., str]:
    """The real method is decorated too."""

    @functools.wraps(method)
    def timed(*args: Any, **kwargs: Any) -> str:
        return method(*args, **kwargs)

    return timed


class Scheduler:
    def __init__(self, server_args: object, port_args: object) -> None:
        self.profiler_manager = SchedulerProfilerManager()
        self.device = Device()

    @stage
    def run_batch(self, batch: SimpleNamespace) -> str:
        self.profiler_manager._profile_batch_predicate(batch)
        if batch.error:
            raise MemoryError(batch.error)
        if batch.forward_mode is ForwardMode.PREBUILT:
            return self.run_batch(batch.inner)
        if batch.has_graph:
            self.device.decode(batch.size)
        return "sampled"


class Engine:
    """Turns a script's requests into the calls that the scheduler's event loop makes."""

    def __init__(self, rank: int, **parallel: object) -> None:
        vars(PARALLEL).update(parallel, launch_world_rank=rank)
        self.scheduler = Scheduler(None, None)
        self.device = self.scheduler.device

    def prebuilt(self, size: int) -> str:
        """Requests that another server has prefilled, beside which this replica idles."""
        fields = {"extend_num_tokens": None, "decoding_reqs": None, "error": "", "size": 1}
        idle = SimpleNamespace(
            forward_mode=ForwardMode.IDLE, batch_size=lambda: 0, has_graph=True, **fields
        )
        batch = SimpleNamespace(
            forward_mode=ForwardMode.PREBUILT, batch_size=lambda: size, inner=idle, **fields
        )
        return self.scheduler.run_batch(batch)

    def step(self, prompts: list[int], decodes: int, drafts: int = 0, error: str = "") -> str:
        if prompts:
            mode = ForwardMode.MIXED if decodes else ForwardMode.EXTEND
        elif decodes:
            mode = ForwardMode.TARGET_VERIFY if drafts else ForwardMode.DECODE
        else:
            mode = ForwardMode.IDLE
        size = len(prompts) + decodes
        batch = SimpleNamespace(
            forward_mode=mode,
            batch_size=lambda: size,
            extend_num_tokens=sum(prompts) + decodes if prompts else None,
            decoding_reqs=[object()] * decodes if prompts and decodes else None,
            size=size,
            has_graph=not prompts,
            error=error,
        )
        return self.scheduler.run_batch(batch)

    def decode_as_extend(self, size: int) -> str:
        """As beside another replica's prefill."""
        batch = SimpleNamespace(
            forward_mode=ForwardMode.EXTEND,
            batch_size=lambda: size,
            extend_num_tokens=size,
            decoding_reqs=[object()] * size,
            has_graph=False,
            error="",
        )
        return self.scheduler.run_batch(batch)

    def idle(self) -> None:
        self.step([], 0)

    def start_profile(self, skip: int = 0, steps: int | None = None) -> None:
        request = SimpleNamespace(is_start=True, skip=skip, steps=steps)
        self.scheduler.profiler_manager._profile(request)

    def stop_profile(self) -> None:
        self.scheduler.profiler_manager._profile(SimpleNamespace(is_start=False))
