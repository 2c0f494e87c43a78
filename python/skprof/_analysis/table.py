"""A run's rows, for data frames and SQL."""

from __future__ import annotations

from collections.abc import Iterator

from .. import _reading
from .audience import Audience
from .display import Block, Paragraph, Shown


class Table(Shown):
    """Rows as an Arrow stream, which pyarrow, pandas, Polars and DuckDB take as it is.

    It holds none of them: each use reads the recordings anew, a batch at a time.
    """

    def __init__(self, native: _reading.Table) -> None:
        self._native = native

    @property
    def column_names(self) -> list[str]:
        """In order. They are those of a Parquet export."""
        return [name for name, _ in self._native.columns()]

    def __arrow_c_schema__(self) -> object:
        return self._native.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        audience = Audience()
        try:
            return self._native.stream(audience)
        except BaseException:
            audience.close()
            raise

    def _blocks(self) -> Iterator[Block]:
        by_type: dict[str, list[str]] = {}
        for name, arrow_type in self._native.columns():
            by_type.setdefault(arrow_type, []).append(name)
        yield Paragraph(
            f"A table of {self._native.name()}, to give to pyarrow, pandas, Polars or DuckDB",
            *(f"{arrow_type}: {', '.join(names)}" for arrow_type, names in by_type.items()),
        )
