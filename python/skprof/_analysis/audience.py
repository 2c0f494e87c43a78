"""Shows the progress of a call, and passes on its warnings."""

from __future__ import annotations

import contextlib
import os
import sys
import time
import warnings
from pathlib import Path
from types import FrameType
from typing import Any

from .errors import ReadingWarning

# A quicker call shows nothing.
FIRST_SHOWN_S = 0.5
REDRAWN_S = 0.2
PACKAGE = os.path.dirname(__file__)


class Audience:
    """The native module calls `progress` and `warn` while it waits for a call."""

    def __init__(self) -> None:
        self._line: _Line | None = None
        self._began_s = time.monotonic()
        self._due_s = self._began_s + FIRST_SHOWN_S

    def progress(self, stage: str, share: float | None) -> None:
        now_s = time.monotonic()
        if now_s < self._due_s:
            return
        self._due_s = now_s + REDRAWN_S
        done = "" if share is None else f" {share:.0%}"
        self._line = self._line or _new_line()
        self._line.show(f"skprof: {stage}{done}, {now_s - self._began_s:.0f} s", share)

    def warn(self, message: str, path: Path | None) -> None:
        self.close()
        warnings.warn(ReadingWarning(message, path), stacklevel=_level_of_the_user())

    def close(self) -> None:
        """Takes the progress off the screen."""
        if self._line:
            self._line.clear()
            self._line = None

    # A table's reader may be dropped half way, which nothing else tells of.
    __del__ = close


def _level_of_the_user() -> int:
    """The `stacklevel` with which the caller of this blames the user's own line."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and os.path.dirname(frame.f_code.co_filename) == PACKAGE:
        frame = frame.f_back
        level += 1
    return level


class _Line:
    """A place for progress. This one shows nothing, as suits a log file."""

    def show(self, text: str, share: float | None) -> None:
        pass

    def clear(self) -> None:
        pass


class _TerminalLine(_Line):
    def show(self, text: str, share: float | None) -> None:
        # A closed standard error is no reason to fail.
        with contextlib.suppress(OSError, ValueError):
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        self.show("", None)


class _NotebookLine(_Line):
    def __init__(self, ipython_display: Any) -> None:
        self._output = ipython_display.display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, text: str, share: float | None) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        html = f"<progress{value}></progress> {text}"
        self._output.update({"text/plain": text, "text/html": html}, raw=True)

    def clear(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)


def _new_line() -> _Line:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _NotebookLine(sys.modules["IPython.display"])
    with contextlib.suppress(AttributeError, ValueError):
        if sys.stderr.isatty():
            return _TerminalLine()
    return _Line()
