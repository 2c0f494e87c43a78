"""What the checks of recorded Python processes share."""

import json
import os
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from conftest import Command

ROOT = Path(__file__).parent.parent
SERVERS = ROOT / "checks/servers"


def enter_standins(
    monkeypatch: pytest.MonkeyPatch, standins: str, folder: Path, servers: Path = SERVERS
) -> None:
    """Has later processes run in `folder`, and find the stand-ins of CANN and of the servers."""
    python_path = [servers, ROOT / "examples/server", os.environ["PYTHONPATH"]]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, python_path)))
    monkeypatch.setenv("LD_LIBRARY_PATH", standins)
    monkeypatch.chdir(folder)


class HostEvents:
    """A recording's timeline, as its JSON export has it."""

    def __init__(self, skprof: Command, *words: object) -> None:
        text = skprof("export", *words, "--format", "json", "-o", "-").stdout
        events: list[dict[str, Any]] = json.loads(text, parse_float=Decimal)
        self.events = sorted((it for it in events if "ts" in it), key=lambda it: it["ts"])

    def spans(self, name: str) -> list[tuple[Decimal, Decimal]]:
        """The start and the end of each range, call or mark of this name."""
        return [(it["ts"], it["ts"] + it["dur"]) for it in self._named("X", name)]

    def marks(self, name: str) -> list[Decimal]:
        return [start for start, end in self.spans(name) if start == end]

    def values(self, counter: str) -> list[float]:
        return [float(it["args"]["value"]) for it in self._named("C", counter)]

    def ranges_around(self, mark: str, names: set[str]) -> list[set[str]]:
        """For each mark of this name, those of the ranges that hold it."""
        return [
            {name for name in names if any(start < at < end for start, end in self.spans(name))}
            for at in self.marks(mark)
        ]

    def count_arrows(self) -> int:
        return sum("flow_out" in it for it in self.events)

    def _named(self, kind: str, name: str) -> list[dict[str, Any]]:
        return [it for it in self.events if (it["ph"], it.get("name")) == (kind, name)]
