"""The plugin for vLLM-Ascend, of the group `vllm.general_plugins`."""

from __future__ import annotations

from .. import _recording
from . import replays
from .hooks import Hooking, install
from .points import Vllm
from .steps import Batch, Steps

_steps = Steps()
# The requests of the latest step, whose tokens are sampled in a call of its own.
_latest_size = 0


def register() -> None:
    """vLLM calls this in each of its processes, perhaps twice."""
    if _recording.is_preloaded():
        install(
            {
                Vllm.INIT: _set_rank,
                Vllm.EXECUTE: _execute,
                Vllm.SAMPLE: _sample,
                Vllm.IDLE: _idle,
                Vllm.PROFILE: _profile,
                Vllm.PROFILER_STEP: _profiler_step,
                **replays.HOOKS,
            }
        )


def _set_rank(config: object, rank: int) -> Hooking:
    [parallel] = Vllm.CONFIG.of(config)
    # `data_parallel_rank` would not do: it is 0 in every replica of a dense model.
    replica, replica_size, executor = Vllm.PARALLEL.of(parallel)
    is_global = executor == Vllm.EXTERNAL_LAUNCHER
    _recording.set_rank(rank if is_global else replica * replica_size + rank)
    yield


def _execute(scheduled: object) -> Hooking:
    global _latest_size
    tokens_by_request, tokens, drafts_by_request = Vllm.SCHEDULED.of(scheduled)
    size = _latest_size = len(tokens_by_request)

    def describe() -> Batch | None:
        if tokens == 0:
            return None
        # A request that decodes has one token, and its drafts.
        if tokens == size + sum(map(len, drafts_by_request.values())):
            return Batch("decode", size, tokens)
        decodes = (
            count <= 1 + len(drafts_by_request.get(request, ()))
            for request, count in tokens_by_request.items()
        )
        return Batch("mixed" if any(decodes) else "prefill", size, tokens)

    yield from _steps.around(describe, asks_profiler=True)


def _sample() -> Hooking:
    """A draft model's graphs are replayed in here."""
    return _steps.around(lambda: Batch("sample", _latest_size, None), asks_profiler=False)


def _idle() -> Hooking:
    """A replica with no requests still runs a step, for the others' collectives."""
    return _steps.around(lambda: Batch("idle", 0, 0), asks_profiler=False)


def _profile(worker: object, is_start: bool) -> Hooking:
    try:
        yield
    except GeneratorExit:
        if is_start:
            _recording.say_once(
                "vLLM's profiler did not start, so no window is opened; give vLLM a "
                "--profiler-config, or use `skprof trigger`, which needs none"
            )
        raise
    [profiler] = Vllm.PROFILER.of(worker)
    if profiler is not None:
        _follow(profiler)


def _profiler_step(profiler: object) -> Hooking:
    """A profile with a delay or a length starts or stops in here."""
    yield
    _follow(profiler)


def _follow(profiler: object) -> None:
    [is_running] = Vllm.PROFILER_STATE.of(profiler)
    _steps.follow_profiler(is_running)
