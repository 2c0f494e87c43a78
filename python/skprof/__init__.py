"""skprof shows what runs inside Ascend NPU superkernels.

In a recorded process, and harmless in any other:

    with skprof.window(), skprof.range("decode"):
        step()

Afterwards, anywhere:

    skprof.open("sk_meta").summary()
"""

from ._recording import counter as counter
from ._recording import flush as flush
from ._recording import mark as mark
from ._recording import range as range
from ._recording import set_rank as set_rank
from ._recording import snapshot as snapshot
from ._window import window as window

# Servers import this package, so it loads as little as it can: not even `typing`.
TYPE_CHECKING = False

# The names of `_analysis`, which is loaded at the first use of one.
_ANALYSIS: "tuple[str, ...]" = (
    "Comparison",
    "Error",
    "FileError",
    "OptionsError",
    "ReadingWarning",
    "Report",
    "Run",
    "Summary",
    "Sweep",
    "Table",
    "diff",
    "open",
    "sweep",
)

if TYPE_CHECKING:
    from ._analysis import *  # noqa: F403

    __version__: str
else:
    # Without `range` and `open`, so that `import *` hides no builtin.
    __all__ = ["counter", "flush", "mark", "set_rank", "snapshot", "window"]
    __all__ += [name for name in _ANALYSIS if name != "open"]

    def __getattr__(name: str) -> object:
        if name == "__version__":
            from importlib.metadata import version

            return version(__name__)
        if name not in _ANALYSIS:
            raise AttributeError(f"module 'skprof' has no attribute {name!r}")
        from . import _analysis

        return getattr(_analysis, name)

    def __dir__() -> "list[str]":
        return [*globals(), *_ANALYSIS]
