"""Answers as text for a terminal, and as HTML for a notebook."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from .errors import as_text

MOST_ROWS = 10
MOST_CELL_CHARACTERS = 60
LINE_CHARACTERS = 100
LEFT = "text-align:left"
RIGHT = "text-align:right;white-space:nowrap"


class Block:
    """A part of what is shown. Whatever it is given is shown as text."""

    def lines(self) -> Iterator[str]:
        raise NotImplementedError

    def html(self) -> str:
        raise NotImplementedError


class Paragraph(Block):
    """A lead that stands out, and sentences after it."""

    def __init__(self, lead: str, *sentences: str | None) -> None:
        self._lead = as_text(lead)
        self._sentences = [as_text(sentence) for sentence in sentences if sentence]

    def lines(self) -> Iterator[str]:
        for text, first in [(self._lead, ""), *((it, "  ") for it in self._sentences)]:
            yield from textwrap.wrap(
                text, LINE_CHARACTERS, initial_indent=first, subsequent_indent=first + "  "
            )

    def html(self) -> str:
        sentences = "".join(f"<br>{html.escape(sentence)}" for sentence in self._sentences)
        return f'<p style="margin:.6em 0"><b>{html.escape(self._lead)}</b>{sentences}</p>'


class Grid(Block):
    """The first few rows of a table. A title that starts with `>` is set to the right."""

    def __init__(
        self, caption: str, titles: str, rows: Sequence[Sequence[object]], most: int = MOST_ROWS
    ) -> None:
        shown = f", {most} of {len(rows):,}" if len(rows) > most else ""
        self._caption = Paragraph(caption + shown)
        self._is_right = [title.startswith(">") for title in titles.split("|")]
        self._titles = [title.removeprefix(">") for title in titles.split("|")]
        self._rows = [[_clipped(as_text(cell)) for cell in row] for row in rows[:most]]

    def lines(self) -> Iterator[str]:
        if not self._rows:
            return
        yield from self._caption.lines()
        rows = [self._titles, *self._rows]
        widths = [max(map(len, column)) for column in zip(*rows)]
        for row in rows:
            cells = zip(row, widths, self._is_right)
            padded = (it.rjust(width) if right else it.ljust(width) for it, width, right in cells)
            yield "  " + "  ".join(padded).rstrip()

    def html(self) -> str:
        if not self._rows:
            return ""
        head = self._html_row("th", self._titles)
        body = "".join(self._html_row("td", row) for row in self._rows)
        table = f'<table style="margin:0"><thead>{head}</thead><tbody>{body}</tbody></table>'
        return self._caption.html() + table

    def _html_row(self, tag: str, row: list[str]) -> str:
        cells = (
            f'<{tag} style="{RIGHT if right else LEFT}">{html.escape(cell)}</{tag}>'
            for cell, right in zip(row, self._is_right)
        )
        return f"<tr>{''.join(cells)}</tr>"


def _clipped(text: str) -> str:
    """Paths and kernels' names differ most at their ends."""
    half = MOST_CELL_CHARACTERS // 2
    return text if len(text) <= MOST_CELL_CHARACTERS else f"{text[: half - 3]}...{text[-half:]}"


class Shown:
    """Something that shows itself as blocks."""

    def _blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(line for block in self._blocks() for line in block.lines())

    def _repr_html_(self) -> str:
        # Jupyter would take what lies between two dollar signs for a formula.
        blocks = "".join(block.html() for block in self._blocks())
        return f'<div class="tex2jax_ignore mathjax_ignore">{blocks}</div>'
