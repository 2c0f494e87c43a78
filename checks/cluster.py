"""Compares the shipped queries, run by any engine, with `skprof summary --json`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

QUERIES = Path(__file__).parents[1] / "queries"


def compare(run: Callable[[str], Sequence[Sequence[Any]]], summary: dict[str, Any]) -> None:
    """Fails unless `run`, which has the view `launches`, gives the numbers of the summary."""
    assert not summary["estimated"]
    names = {it["id"]: it["name"] for it in summary["families"]}
    ranks = sorted(summary["ranks"], key=lambda it: (-it["excess_ns"], it["rank"], it["device"]))
    keys = ["name", "launches", "total_ns", "share", "p50_ns", "p99_ns", "max_ns"]
    expected = {
        "top_families": [[it[key] for key in keys] for it in summary["families"]],
        "slow_rank": [
            [*(it[key] for key in ("rank", "device", "launches", "total_ns", "excess_ns")), slow]
            for it in ranks
            for slow in [names.get(it["slow_family"])]
        ],
    }
    for query, rows in expected.items():
        found = run((QUERIES / f"{query}.sql").read_text())
        assert len(found) == len(rows) > 1, query
        for ours, theirs in zip(rows, found, strict=True):
            assert all(map(same, ours, theirs)), f"{query}: {theirs} should be {ours}"


def same(ours: Any, theirs: Any) -> bool:
    """Whether two cells are equal, but for the summary's rounding of fractions."""
    if isinstance(ours, float):
        return math.isclose(ours, theirs, abs_tol=1e-4 if 0 < ours < 1 else 0.05)
    return bool(ours == theirs)
