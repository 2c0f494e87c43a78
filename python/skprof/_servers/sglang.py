"""The plugin for SGLang, of the group `sglang.srt.plugins`.

SGLang's own `HookRegistry` would import the scheduler into every process that loads plugins.
"""

from __future__ import annotations

import sys

from .. import _recording
from . import replays
from .hooks import Hooking, install
from .points import Sglang
from .steps import Batch, Steps

_EXTEND, _MIXED, _VERIFY, _PREBUILT = Sglang.MODES.names

_steps = Steps()


def register() -> None:
    """SGLang calls this in each of its processes."""
    if _recording.is_preloaded():
        install(
            {
                Sglang.INIT: _set_rank,
                Sglang.RUN_BATCH: _run_batch,
                Sglang.PROFILE: _follow_profiler,
                Sglang.PROFILER_STEP: _follow_profiler,
                **replays.HOOKS,
            }
        )


def _set_rank() -> Hooking:
    module, name = Sglang.GET_PARALLEL
    parallel = getattr(sys.modules[module], name)()
    rank, replica, shares_world, tensor_size, pipeline_size = Sglang.PARALLEL.of(parallel)
    # With data-parallel attention the replicas are one world. Otherwise each counts from 0.
    if replica is not None and not shares_world:
        rank += replica * tensor_size * pipeline_size
    _recording.set_rank(rank)
    yield


def _run_batch(batch: object) -> Hooking:
    return _steps.around(lambda: _describe(batch), asks_profiler=True)


def _describe(batch: object) -> Batch | None:
    mode, count_requests, extend_tokens, decoding = Sglang.BATCH.of(batch)
    if mode.name == _PREBUILT:
        # Another server has run its prefill. At most it runs an idle batch, which is a step itself.
        return None
    size = count_requests()
    if mode.name == _MIXED:
        return Batch("mixed", size, extend_tokens)
    if mode.name == _EXTEND:
        # A decode may be run as an extend, to keep in step with another replica's prefill.
        return Batch("decode" if decoding else "prefill", size, extend_tokens)
    return Batch("decode" if mode.name == _VERIFY else mode.name.lower(), size, size)


def _follow_profiler(manager: object) -> Hooking:
    yield
    if Sglang.SECOND_PROFILER.are_on(manager):
        [second] = Sglang.SECOND_PROFILER.of(manager)
        [profiler] = Sglang.SECOND_PROFILER_STATE.of(second)
        is_running = profiler is not None
    else:
        [is_running] = Sglang.PROFILER_STATE.of(manager)
    _steps.follow_profiler(is_running)
