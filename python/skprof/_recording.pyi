"""The calls that reach the process's one recorder. With none, they do nothing."""

from collections.abc import Callable
from typing import Protocol, SupportsFloat, SupportsIndex, TypeVar, overload

__all__ = ["counter", "flush", "mark", "range", "set_rank", "snapshot"]
__all__ += ["after_replay", "before_replay", "init", "is_preloaded", "is_recording"]
__all__ += ["say_once", "start", "stop", "take_compiled_graph"]

_Function = TypeVar("_Function", bound=Callable[..., object])

class _Range(Protocol):
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...
    def __call__(self, function: _Function, /) -> _Function: ...

@overload
def range(name: str, /) -> _Range:
    """A range on the calling thread, for `with` or as a decorator. Ranges nest."""

@overload
def range(function: _Function, /) -> _Function:
    """Decorates a function with a range that is named after it."""

def mark(name: str, /) -> None:
    """Marks this instant on the calling thread."""

def counter(name: str, value: SupportsFloat, /) -> None:
    """Sets a counter's value."""

def set_rank(rank: SupportsIndex, /) -> None:
    """Gives the process its rank, in place of any that the environment has."""

def snapshot(reason: str, /) -> bool:
    """Saves the recent past of every rank, and says whether the request was taken."""

def flush() -> None:
    """Writes all that has been recorded so far."""

# The rest is the package's own. The first three are those of skprof.h, and true on success.
def init() -> bool: ...
def start() -> bool: ...
def stop() -> bool: ...
def is_recording() -> bool:
    """False only if a range would certainly be dropped."""

def is_preloaded() -> bool:
    """Whether the process runs under `skprof record`."""

def take_compiled_graph() -> int | None:
    """The handle of the graph that this thread has compiled since it last asked."""

def before_replay(graph: int) -> None: ...
def after_replay(graph: int) -> None:
    """Announces the replay since `before_replay`, unless the preload has seen it."""

def say_once(line: str) -> None:
    """Writes a line to standard error, unless this process has written the same before."""
