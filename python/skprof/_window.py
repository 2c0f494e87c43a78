"""Windows. The recorder knows one requester in the application, so its parts are counted here."""

from __future__ import annotations

import os
from _thread import RLock

from . import _recording

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._decorators import Function

# Reentrant, since a signal handler may open a window.
_lock = RLock()
_holders = 0


def _forget_in_child() -> None:
    global _lock, _holders
    _lock = RLock()
    _holders = 0


os.register_at_fork(after_in_child=_forget_in_child)


def _setting(name: str, default: str) -> str:
    return os.environ.get(name, "").strip().lower() or default


def _starts_at_launch() -> bool:
    """Whether everything is recorded anyway. A stop would end that, and the flight recorder."""
    return _setting("SKPROF_START", "launch") == "launch"


def _open() -> None:
    # The preload would start the recorder only at the first fused graph, which may be inside.
    if not _recording.init():
        return
    if not _starts_at_launch():
        _recording.start()
        return
    _recording.mark("window opens")
    if _setting("SKPROF_BUFFER", "once") == "once":
        _recording.say_once(
            "recording began at the first launch, so a window gets only the room that is left in "
            "the slots; for slots of its own, give --start manual or set SKPROF_START=manual"
        )


def _close() -> None:
    if _starts_at_launch():
        _recording.mark("window closes")
    else:
        _recording.stop()


class window:
    """A stretch of time that is recorded, for `with` or as a decorator.

    Windows may nest and overlap, on any threads. Recording goes on until the last has closed.
    """

    def __enter__(self) -> None:
        global _holders
        with _lock:
            _holders += 1
            try:
                if _holders == 1:
                    _open()
            except BaseException:
                # Ctrl-C is raised when the wait for the device returns, and no `__exit__` follows.
                self.__exit__(None, None, None)
                raise

    def __exit__(self, kind: object, error: object, traceback: object, /) -> None:
        global _holders
        with _lock:
            is_last = _holders == 1
            # A forked child leaves blocks that only its parent has entered.
            _holders = max(_holders - 1, 0)
            if is_last:
                _close()

    def __call__(self, function: Function, /) -> Function:
        from ._decorators import from_start_to_end

        return from_start_to_end(self, function)
