"""The manual's examples on simulated data work as they stand, and print what it shows."""

import os
import subprocess
from pathlib import Path

import pytest
from manual import DOCS, examples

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
# Their examples need a live server, or build and test the project.
OTHER_PAGES = {
    "flight-recorder.md",
    "install.md",
    "integration.md",
    "performance.md",
    "post-mortem.md",
    "preload.md",
    "recording.md",
    "servers.md",
    "verification.md",
    "view.md",
}
# The one example of a page that needs a server, the profiler's files or Java, by a word in it.
NEEDS_MORE = {
    "commands.md": "serve.py",
    "diff.md": "off.csv",
    "exports.md": "pyspark",
    "steps.md": "profile/",
}


def test_no_page_with_examples_is_forgotten():
    pages = {path.name for path in DOCS.glob("*.md") if any(examples(path.name))}
    assert pages == {*PAGES, *OTHER_PAGES}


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
    runnable = list(examples(page))
    if word := NEEDS_MORE.get(page):
        [excused] = (it for it in runnable if word in it.script)
        runnable.remove(excused)
    for script, shown in runnable:
        lines = printed(script)
        assert [line for line in shown if line not in lines] == [], "\n".join([script, *lines])
