"""Reading recordings. The package's root has these names."""

from .answers import Comparison, Report, Summary, Sweep
from .errors import Error, FileError, OptionsError, ReadingWarning
from .run import Run, diff, open, sweep
from .table import Table

__all__ = [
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
]

# Tracebacks and pickles then name what will stay.
for _name in __all__:
    globals()[_name].__module__ = "skprof"
