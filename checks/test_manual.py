"""The manual's examples on simulated data work as they stand, and print what it shows."""

import os
import subprocess
from pathlib import Path

import pytest
from manual import examples

DEMO = "skprof demo --record-only"
# Each page, with what its text says that the reader has.
PAGES = {
    "cache.md": f"{DEMO} --superkernels 16 -o run",
    "clocks.md": f"{DEMO} --ranks 2 -o run",
    "commands.md": "",
    "diff.md": "",
    "exports.md": "",
    "report.md": "",
    "steps.md": f"{DEMO} -o INPUT",
    "summary.md": "",
    "sweep.md": "",
    "tuning.md": "",
}
# These need a server, the profiler's files or Java.
NEEDS_MORE = ["serve.py", "off.csv", "profile/", "pyspark"]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page(page, skprof, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(skprof.program).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "120")

    def printed(script):
        shell = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(
            shell, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False
        )
        assert done.returncode == 0, f"{script}\n{done.stderr}"
        return (done.stdout + done.stderr).splitlines()

    printed(PAGES[page])
    runnable = [it for it in examples(page) if not any(word in it.script for word in NEEDS_MORE)]
    assert runnable
    for script, shown in runnable:
        lines = printed(script)
        assert [line for line in shown if line not in lines] == [], "\n".join([script, *lines])
