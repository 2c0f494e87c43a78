"""What both servers get: ranges on each step, and a window while their own profiler runs.

A profiler may start or stop inside a step, before the step's work is submitted. The step's ranges
then begin after that, so that a window has exactly the steps that the profile has.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .. import _recording
from .._window import window
from .hooks import Hooking


class Batch(NamedTuple):
    phase: str
    # The number of requests.
    size: int
    # `None` for a stage that goes through no tokens of its own.
    tokens: int | None


# Gives a step's batch, or `None` if it has no work. It is called only while recording.
Describe = Callable[[], "Batch | None"]


class _Step:
    def __init__(self, describe: Describe) -> None:
        self._describe = describe
        self._open: list[_recording._Range] = []

    def begin(self) -> None:
        if self._open or not _recording.is_recording():
            return
        batch = self._describe()
        if batch is None:
            return
        # The summary reads the second name, and the counter of tokens inside it.
        for name in (batch.phase, f"{batch.phase} batch={batch.size}"):
            self._open.append(_recording.range(name))
            self._open[-1].__enter__()
        if batch.tokens is not None:
            _recording.counter("batch size", batch.size)
            _recording.counter("tokens", batch.tokens)

    def end(self) -> None:
        while self._open:
            self._open.pop().__exit__(None, None, None)


class Steps:
    """The steps of one worker."""

    def __init__(self) -> None:
        self._under_way: _Step | None = None
        self._window: window | None = None
        self._profiler_acts_inside = False

    def around(self, describe: Describe, *, asks_profiler: bool) -> Hooking:
        """The hook of a step. `asks_profiler` says whether the profiler may act inside it."""
        step = _Step(describe)
        may_close_window = self._window is not None and self._profiler_acts_inside
        self._under_way = step if asks_profiler else None
        try:
            if not (asks_profiler and may_close_window):
                step.begin()
            yield
        finally:
            self._under_way = None
            step.end()

    def follow_profiler(self, is_running: bool) -> None:
        """Call this whenever the server's profiler may have started or stopped."""
        step = self._under_way
        if is_running and self._window is None:
            self._window = window()
            self._window.__enter__()
        elif not is_running and self._window is not None:
            self._window.__exit__(None, None, None)
            self._window = None
        if step is not None:
            self._profiler_acts_inside = True
            step.begin()
