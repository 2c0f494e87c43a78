"""Fixtures that all checks share. Start them with checks/run."""

import itertools
import os
import subprocess
from collections.abc import Generator
from pathlib import Path
from typing import Any

import profiler_files
import pytest

pytest_plugins = ["browser", "page_inputs", "viewing"]


class Command:
    """The skprof command under test."""

    def __init__(self, program: str) -> None:
        self.program = program

    def __call__(self, *args: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        """Runs it, and fails the check unless it exits with `status`."""
        words = [self.program, *map(str, args)]
        done = subprocess.run(words, capture_output=True, text=True, timeout=600, check=False)
        assert done.returncode == status, f"{words} exited with {done.returncode}:\n{done.stderr}"
        return done


@pytest.fixture(scope="session")
def skprof() -> Command:
    """Runs the command: `skprof("summary", folder, "--json").stdout`."""
    return Command(os.environ["SKPROF"])


@pytest.fixture(scope="session")
def standins() -> str:
    """The folder of CANN's stand-in libraries, for LD_LIBRARY_PATH."""
    if given := os.environ.get("STANDINS"):
        return given
    build = Path(__file__).parent.parent / "examples/server/build"
    return subprocess.run([build], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


class Run:
    """A simulated decode, recorded by `skprof demo`."""

    def __init__(self, skprof: Command, parent: Path, options: str) -> None:
        self.folder = parent / "run"
        self.trace = self.folder / "sk_prof_device_0.json"
        skprof("demo", "--record-only", "--superkernels", 16, *options.split(), "-o", self.folder)


@pytest.fixture(scope="session")
def decode(skprof: Command, tmp_path_factory: pytest.TempPathFactory) -> Run:
    """One device with a planted outlier."""
    return Run(skprof, tmp_path_factory.mktemp("decode"), "--steps 6")


@pytest.fixture(scope="session")
def overflow(skprof: Command, tmp_path_factory: pytest.TempPathFactory) -> Run:
    """One device whose busy cores fill their slots."""
    return Run(skprof, tmp_path_factory.mktemp("overflow"), "--steps 48 --slot-kib 64")


@pytest.fixture(scope="session")
def skewed(skprof: Command, tmp_path_factory: pytest.TempPathFactory) -> Run:
    """Two ranks whose counters are 11.56 s apart, and whose true skew is 1.6 ms."""
    return Run(skprof, tmp_path_factory.mktemp("skewed"), "--steps 3 --ranks 2 --skew-us 1600")


class Profile:
    """Two ranks of a simulated decode, 1.6 ms apart: one as a CSV and one as a database."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        origins = [profiler_files.EPOCH, profiler_files.EPOCH + 1_600_000]
        decodes = (profiler_files.decode(layers=3, origin=origin) for origin in origins)
        self.ranks = [list(itertools.islice(tasks, 6 * 36)) for tasks in decodes]
        profiler_files.write_csv(folder / "rank0.csv", self.ranks[0])
        profiler_files.write_database(folder / "rank1.db", self.ranks[1])


@pytest.fixture(scope="session")
def profile(tmp_path_factory: pytest.TempPathFactory) -> Profile:
    """The profiler's files."""
    return Profile(tmp_path_factory.mktemp("profile"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, Any]:
    """A check that did not run has checked nothing, so a skip is a failure."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
    return report
