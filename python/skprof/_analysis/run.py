"""A run's recordings, and the questions that they answer."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Union

from .. import _reading
from .answers import Comparison, Report, Summary, Sweep
from .audience import Audience
from .display import Block, Grid, Shown
from .errors import OptionsError
from .flags import Filters, Texts, flags
from .table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

AnyPath = Union[str, os.PathLike[str]]
Clock = Literal["device", "wall", "profiler"]
TableName = Literal["records", "nodes", "launches", "steps", "tasks"]


class Run(Shown):
    """The recordings that `skprof.open` found. It holds no records and no open file.

    Keywords are the command's flags. Every method takes the filters `device`, `rank`, `model`,
    `superkernel`, `family`, `name`, `step`, `window` and `time`.
    """

    def __init__(self, native: _reading.Run, meta: AnyPath | None, soc: str | None) -> None:
        self._native = native
        self._meta = meta
        self._soc = soc

    def summary(
        self,
        *,
        by: Literal["family", "superkernel", "operator", "range", "phase", "break"] | None = None,
        launch: str | None = None,
        critical_path: bool = False,
        what_if: Texts = None,
        top: int | None = None,
        **filters: Unpack[Filters],
    ) -> Summary:
        """Says whether the data is complete, where the time goes, and what is slow."""
        asked = flags(
            filters,
            by=by,
            launch=launch,
            critical_path="" if critical_path else None,
            what_if=what_if,
            top=top,
        )
        with closing(Audience()) as audience:
            summary = Summary._of(*self._native.summary(audience, asked))
        summary._by = by
        return summary

    def table(
        self,
        table: TableName | None = None,
        *,
        clock: Clock | None = None,
        launch: Texts = None,
        slowest: int | None = None,
        context: str | None = None,
        **filters: Unpack[Filters],
    ) -> Table:
        """The rows that an export would write: by default records, or the profiler's tasks."""
        asked = flags(
            filters, table=table, clock=clock, launch=launch, slowest=slowest, context=context
        )
        return Table(self._native.table(asked))

    def export(
        self,
        path: AnyPath,
        *,
        format: Literal["perfetto", "json", "chakra", "chakra-json", "parquet", "csv"],
        lanes: Literal["all", "merged"] | None = None,
        table: TableName | None = None,
        clock: Clock | None = None,
        launch: Texts = None,
        slowest: int | None = None,
        context: str | None = None,
        **filters: Unpack[Filters],
    ) -> dict[str, Any]:
        """Writes the launches for another program.

        Returns the counts of `launches` and `records`, and the `clock` in words or None.
        """
        asked = flags(
            filters,
            lanes=lanes,
            table=table,
            clock=clock,
            launch=launch,
            slowest=slowest,
            context=context,
        )
        with closing(Audience()) as audience:
            return dict(json.loads(self._native.export(audience, path, format, asked)))

    def report(
        self,
        path: AnyPath | None = None,
        *,
        base: Run | AnyPath | None = None,
        **filters: Unpack[Filters],
    ) -> Report:
        """Makes the self-contained HTML page, in a file or else in memory.

        A `base` that is a path is opened with this run's `meta` and `soc`.
        """
        if path is None:
            with tempfile.TemporaryDirectory(prefix="skprof-") as folder:
                return Report(self.report(Path(folder, "report.html"), base=base, **filters).html)
        asked = flags(filters)
        native_base = None if base is None else _native(base, self._meta, self._soc)
        with closing(Audience()) as audience:
            self._native.report(audience, path, native_base, asked)
        return Report(Path(path).absolute())

    def _blocks(self) -> Iterator[Block]:
        yield Grid("The run's recordings", ">rank|>device|kind|file", self._native.inputs())


def open(
    *inputs: AnyPath | Iterable[AnyPath],
    snapshot: str | None = None,
    meta: AnyPath | None = None,
    soc: str | None = None,
) -> Run:
    """Finds the recordings in files and folders, as every command does with its INPUTs."""
    paths: list[AnyPath] = []
    for given in inputs:
        paths.extend([given] if isinstance(given, (str, bytes, os.PathLike)) else given)
    with closing(Audience()) as audience:
        native = _reading.open(audience, list(map(os.fsdecode, paths)), meta, soc, snapshot)
    return Run(native, meta, soc)


def diff(
    base: Run | AnyPath,
    new: Run | AnyPath,
    *,
    by: Literal["superkernel", "family"] | None = None,
    **filters: Unpack[Filters],
) -> Comparison:
    """Judges a change: two runs against each other, or fusion off against fusion on."""
    asked = flags(filters, by=by)
    with closing(Audience()) as audience:
        return Comparison._of(*_reading.diff(audience, _native(base), _native(new), asked))


def sweep(
    variants: Mapping[str, Run | AnyPath | Iterable[Run | AnyPath]], **filters: Unpack[Filters]
) -> Sweep:
    """Ranks variants of one job by their step, against the first. A list is of repeats."""
    if not isinstance(variants, Mapping):
        raise TypeError('give each variant a label, as in {"base": "run1", "early": "run2"}')
    asked = flags(filters)
    runs = []
    for label, given in variants.items():
        repeats = [given] if isinstance(given, (Run, str, bytes, os.PathLike)) else list(given)
        if not repeats:
            raise OptionsError(f"the variant {label} has no run", None, "give it one")
        runs += [(label, _native(repeat)) for repeat in repeats]
    with closing(Audience()) as audience:
        return Sweep._of(*_reading.sweep(audience, runs, asked))


def _native(
    run: Run | AnyPath, meta: AnyPath | None = None, soc: str | None = None
) -> _reading.Run:
    return (run if isinstance(run, Run) else open(run, meta=meta, soc=soc))._native
