"""Fixtures that all checks share. Start them with checks/run."""

import os
import subprocess
from collections.abc import Generator
from typing import Any

import pytest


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, Any]:
    """A check that did not run has checked nothing, so a skip is a failure."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
    return report
