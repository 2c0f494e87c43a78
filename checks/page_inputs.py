"""Simulated inputs for the checks of the page."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, NamedTuple

import pytest
import traces

Skprof = Callable[..., CompletedProcess[str]]
FIRST_VECTOR_CORE = 25


def summary_of(skprof: Skprof, *args: object) -> Any:
    """What `summary --json` prints."""
    return json.loads(skprof("summary", *args, "--json").stdout)


@pytest.fixture(scope="session")
def record(skprof: Skprof, tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    """Records a small decode, with more flags of `skprof demo`."""

    def run(*flags: object, superkernels: int = 16) -> Path:
        folder = tmp_path_factory.mktemp("demo") / "it's a run"
        skprof("demo", "-o", folder, "--record-only", "--superkernels", superkernels, *flags)
        return folder

    return run


@pytest.fixture(scope="session")
def demo(record: Callable[..., Path]) -> Path:
    """One rank with all the planted problems."""
    return record()


@pytest.fixture(scope="session")
def three_ranks(record: Callable[..., Path]) -> Path:
    """Three ranks, with a slow one and a straggling core."""
    return record("--ranks", 3, "--steps", 8, "--buffer", "ring")


class Superkernel(NamedTuple):
    """Nodes that run in turn on all cores, each as its name and its nanoseconds."""

    id: int
    nodes: Sequence[tuple[str, int]]
    name: str = "scope"
    steps: int | None = None


def write_steps(path: Path, superkernels: Sequence[Superkernel], steps: int, cores: int) -> Path:
    """A trace in which each step runs the superkernels in turn. One may end after fewer steps."""

    def launch(it: Superkernel, start: int) -> Iterator[traces.Record]:
        for block in range(cores):
            core, now = FIRST_VECTOR_CORE + block, start + 100
            for node, (name, ns) in enumerate(it.nodes):
                yield traces.Record("AIV", core, now, ns, it.id, node, name, block, cores)
                now += ns
            length = now + 100 - start
            yield traces.Record("AIV", core, start, length, it.id, None, it.name, block, cores)

    records: list[traces.Record] = []
    now = 1_000
    for step in range(steps):
        for it in superkernels:
            if it.steps is None or step < it.steps:
                records += launch(it, now)
                now += sum(ns for _, ns in it.nodes) + 10_000
        now += 100_000
    return traces.write(path, records)
