"""A Python server that loads CANN's stand-ins locally, under `skprof record`."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from test_schema import SCHEMA, closed, passes
from test_timeline import Timeline

ROOT = Path(__file__).parent.parent
SERVER = [sys.executable, ROOT / "examples/server/serve.py", "--workers", "2"]
RECORDS_PER_STEP = 1752


@pytest.fixture(autouse=True)
def cann(standins, monkeypatch, tmp_path):
    monkeypatch.setenv("LD_LIBRARY_PATH", standins)
    monkeypatch.setenv("SKPROF_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def unrecorded_results(*flags):
    return subprocess.run([*SERVER, *flags], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "flags",
    [["--start-method", "spawn"], ["--start-method", "fork"], ["--handle-only"]],
    ids=["spawn", "fork", "handle-only"],
)
def test_both_workers_are_recorded_whole_and_give_the_same_results(skprof, flags):
    done = skprof("record", "-o", "run", "--", *SERVER, *flags)
    assert done.stdout == unrecorded_results(*flags)
    assert done.stderr.count("17 superkernels, 17,520 records; nothing lost") == 2
    summary = json.loads(skprof("summary", "run", "--json").stdout)
    assert (summary["records"], summary["complete"]) == (2 * 10 * RECORDS_PER_STEP, True)
    assert not list(Path("run").glob("*/sk_prof_device_*.json"))


@pytest.mark.parametrize("early_start", ["0", "1"])
def test_every_field_of_the_metadata_is_described(skprof, monkeypatch, early_start):
    monkeypatch.setenv("STANDIN_EARLY_START", early_start)
    skprof("record", "-o", "run", "--", *SERVER, "--threads", "2")
    Path("strict.json").write_text(json.dumps(closed(json.loads(SCHEMA.read_text()))))
    metas = list(Path("run").glob("*/sk_meta.json"))
    assert len(metas) == 2
    assert passes("--schemafile", "strict.json", *metas)


@pytest.mark.parametrize("flags", [[], ["--handle-only"]], ids=["26.1", "26.0"])
def test_perfetto_shows_the_calls_and_arrows_unless_torch_npu_hides_them(skprof, flags):
    skprof("record", "-o", "run", "--", *SERVER, *flags)
    skprof("export", "run", "--format", "perfetto", "-o", "run.pftrace")
    timeline = Timeline(Path("run.pftrace"))
    names = Counter(it["name"] for it in timeline.slices)
    steps = 0 if flags else 2 * 10
    assert names["aclmdlRIExecuteAsync"] == names["aclrtMemcpy"] == steps
    assert names["aclrtSynchronizeStream"] == 2 * steps
    assert len(timeline.query("id", "select id from flow")) == steps


def test_a_live_server_answers_a_trigger_and_ends_on_a_signal(skprof):
    words = ["record", "-o", "run", "--start", "manual", "--", *SERVER, "--forever", "--pause=0.01"]
    with subprocess.Popen([skprof.program, *words], stdout=subprocess.PIPE, text=True) as server:
        try:
            deadline = time.monotonic() + 60
            while len(list(Path("run").glob("*/*.skcap"))) < 2:
                assert time.monotonic() < deadline
                time.sleep(0.05)
            skprof("trigger", "run", "--for", "1s")
        finally:
            server.send_signal(signal.SIGTERM)
        results, _ = server.communicate(timeout=60)
    assert (server.returncode, results.count("worker")) == (0, 2)
    assert skprof("summary", "run").stdout.startswith("2 ranks")


def test_the_printed_environment_records_without_the_launcher(skprof):
    printed = json.loads(skprof("record", "-o", "run", "--print-env=json").stdout)
    subprocess.run(SERVER, env=os.environ | printed, capture_output=True, check=True)
    summary = json.loads(skprof("summary", "run", "--json").stdout)
    assert (summary["records"], summary["complete"]) == (2 * 10 * RECORDS_PER_STEP, True)
