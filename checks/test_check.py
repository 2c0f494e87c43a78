"""`skprof check --profiled`, with a script that runs the stand-in profiler."""

import sys

import pytest
from hosts import SERVERS, enter_standins

GATE_TRIPPED = 3
AGREEMENT = "launches agree with the profiler's rows, which are longer by"


@pytest.fixture
def check(skprof, standins, monkeypatch, tmp_path):
    """Gives what the check says of the profiler, which is its only possible problem."""
    enter_standins(monkeypatch, standins, tmp_path)

    def run(*flags, status):
        script = [sys.executable, SERVERS / "profiled.py", "out", *flags]
        done = skprof("check", "--for", "2s", "--profiled", "out", "--", *script, status=status)
        others, _, of_profiler = done.stdout.partition("Against CANN's profiler\n")
        assert "problem" not in others
        return of_profiler.splitlines()[0]

    return run


def test_a_profile_that_takes_long_to_parse_is_awaited(check):
    said = check("--parsing", 5, status=0)
    assert said.startswith(f"ok       rank 0: 40 of 40 {AGREEMENT} 2.0")


def test_rows_at_the_right_times_but_of_other_lengths_are_a_problem(check):
    said = check("--overhead-ns", 30_000, status=GATE_TRIPPED)
    assert said.startswith(f"problem  rank 0: 0 of 40 {AGREEMENT} 30.0")
