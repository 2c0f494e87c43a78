"""The examples in a page of the manual."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parent.parent / "docs"
# A fenced block, or an indented command.
EXAMPLE = re.compile(r"^```(\w*)\n(.*?)^```$|^    (skprof [^\n]*)$", re.MULTILINE | re.DOTALL)
# Only a synopsis has optional parts or lists.
SYNOPSIS = re.compile(r"\[|\.\.\.")
LEFT_OUT = "..."


class Example(NamedTuple):
    """A script for the shell, and the lines of its output that the page shows."""

    script: str
    shown: list[str]


def sessions(text: str) -> Iterator[Example]:
    """The commands after a prompt, each with what follows it."""
    for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, *output = session.splitlines()
        yield Example(command, [line for line in output if line and line != LEFT_OUT])


def examples(page: str) -> Iterator[Example]:
    """In the order in which a reader would try them."""
    for language, block, indented in EXAMPLE.findall((DOCS / page).read_text()):
        if language == "sh":
            yield Example(block, [])
        elif indented and not SYNOPSIS.search(indented):
            yield Example(indented, [])
        else:
            yield from sessions(block)
