"""The plugins, in stand-ins of vLLM-Ascend and SGLang, from `skprof record` to the summary."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import skprof as package
from hosts import SERVERS, HostEvents, enter_standins

both_servers = pytest.mark.parametrize("server", ["vllm", "sglang"])
ALONE = [{"rank": 0}]


@pytest.fixture(autouse=True)
def servers(standins, monkeypatch, tmp_path):
    """A copy of the stand-ins, which a check may change."""
    copy = shutil.copytree(SERVERS, tmp_path / "servers", ignore=shutil.ignore_patterns("*.pyc"))
    enter_standins(monkeypatch, standins, tmp_path, copy)
    return copy


def prefill(*prompts):
    return ["step", prompts, 0]


def decode(requests, drafts=0):
    return ["step", [], requests, drafts]


def command(server, script, workers=ALONE, start_method="fork"):
    words = [server, start_method, json.dumps(workers), json.dumps(script)]
    return [sys.executable, "servers/launch.py", *words]


def record(skprof, words, *flags):
    """Also checks that the server does and prints what it does without skprof."""
    done = skprof("record", "-o", "run", *flags, "--", *words)
    alone = subprocess.run(words, capture_output=True, text=True, check=True)
    assert (done.stdout, alone.stderr) == (alone.stdout, "")
    return done


def summary(skprof, *flags):
    return json.loads(skprof("summary", "run", "--by", "phase", "--json", *flags).stdout)


def phases(skprof, *flags):
    """The batches, tokens and whole steps of each phase and batch size."""
    return {
        (it["phase"], it["batch_size"]): (
            it["host"] and it["host"]["count"],
            it["tokens"],
            sum(model["whole_steps"] for model in it["models"]),
        )
        for it in summary(skprof, *flags)["phases"]
        if it["phase"] != "sample"
    }


def complaints(done):
    return [line for line in done.stderr.splitlines() if "the server runs on" in line]


@both_servers
@pytest.mark.parametrize(("start_method", "torch_npu"), [("spawn", "26.1"), ("fork", "26.0")])
def test_the_summary_splits_steps_by_phase_and_batch_size(
    skprof, monkeypatch, server, start_method, torch_npu
):
    monkeypatch.setenv("STANDIN_TORCH_NPU", torch_npu)
    mixed = ["step", [50], 1]
    script = [prefill(100), *[decode(1)] * 3, mixed, *[decode(3)] * 4, prefill(20, 30)]
    script += [decode(4), decode(4), ["idle"]]
    done = record(skprof, command(server, script, [{"rank": 0}, {"rank": 1}], start_method))
    assert complaints(done) == []
    assert phases(skprof, "--rank", 1) == {
        ("decode", 1): (3, 3, 3),
        ("decode", 3): (4, 12, 4),
        ("decode", 4): (2, 8, 2),
        ("idle", 0): (1, None, 1),
        ("mixed", 2): (1, 51, 0),
        ("prefill", 1): (1, 100, 0),
        ("prefill", 2): (1, 50, 0),
    }
    rows = summary(skprof)["phases"]
    [one], [three], [four] = (it["models"] for it in rows if it["phase"] == "decode")
    assert one["model"] != three["model"] == four["model"]
    assert (three["whole_steps"], one["p50_ns"] < three["p50_ns"]) == (8, True)
    lines = [line.split() for line in skprof("summary", "run", "--by", "phase").stdout.splitlines()]
    assert ["prefill", "1", "2", "100"] in [line[:4] for line in lines]

    # Each replay is announced once, whether or not the preload sees it.
    timeline = HostEvents(skprof, "run", "--rank", 0)
    seen, told = (len(timeline.spans(it)) for it in ("aclmdlRIExecuteAsync", "NPUGraph.replay"))
    assert (seen, told) == ((0, 10) if torch_npu == "26.0" else (10, 0))
    assert timeline.count_arrows() == 10
    assert (len(timeline.spans("decode")), len(timeline.spans("prefill"))) == (9, 2)
    assert timeline.values("batch size")[:6] == [1, 1, 1, 1, 2, 3]
    assert timeline.values("tokens")[:6] == [100, 1, 1, 1, 51, 3]


@pytest.mark.parametrize(("server", "tokens"), [("vllm", 8), ("sglang", 2)])
def test_a_step_that_verifies_drafts_is_a_decode(skprof, server, tokens):
    record(skprof, command(server, [decode(2, drafts=3), prefill(4, 4)]))
    assert phases(skprof) == {("decode", 2): (1, tokens, 1), ("prefill", 2): (1, 8, 0)}


def test_a_decode_that_is_run_as_an_extend_is_a_decode(skprof):
    record(skprof, command("sglang", [["decode_as_extend", 3], decode(1)]))
    assert phases(skprof) == {("decode", 3): (1, 3, 0), ("decode", 1): (1, 1, 1)}


def test_sampling_is_a_phase_and_a_notebook_shows_phases_without_a_graph(skprof):
    record(skprof, command("vllm", [prefill(100), decode(2), decode(2), ["idle"]]))
    samples = [it for it in summary(skprof)["phases"] if it["phase"] == "sample"]
    assert [(it["batch_size"], it["host"]["count"]) for it in samples] == [(1, 1), (2, 2)]

    shown = repr(package.open("run").summary(by="phase"))
    rows = [line.split() for line in shown.splitlines()]
    assert ["prefill", "1", "1", "100"] in [row[:4] for row in rows]
    assert ["idle", "0", "1"] in [row[:3] for row in rows]


def test_requests_that_another_server_has_prefilled_are_no_step(skprof):
    record(skprof, command("sglang", [["prebuilt", 5], decode(2)]))
    found = phases(skprof)
    assert {key: steps for key, (_, _, steps) in found.items()} == {
        ("idle", 0): 1,
        ("decode", 2): 1,
    }


REPLICAS = [(0, 3), (1, 0), (1, 3)]


@pytest.mark.parametrize(
    ("server", "workers"),
    [
        ("vllm", [{"rank": r, "data_parallel_index": d, "world_size": 4} for d, r in REPLICAS]),
        (
            "vllm",
            [
                {"rank": 4 * d + r, "data_parallel_index": d, "world_size": 8}
                | {"distributed_executor_backend": "external_launcher"}
                for d, r in REPLICAS
            ],
        ),
        ("sglang", [{"rank": r, "dp_rank": d, "tp_size": 2, "pp_size": 2} for d, r in REPLICAS]),
        (
            "sglang",
            [
                {"rank": 4 * d + r, "dp_rank": d, "tp_size": 8, "attn_dp_enabled": True}
                for d, r in REPLICAS
            ],
        ),
    ],
    ids=["vllm", "vllm-torchrun", "sglang", "sglang-dp-attention"],
)
def test_ranks_are_unique_across_replicas_and_set_in_time_for_the_folder(skprof, server, workers):
    skprof("record", "-o", "run/%rank", "--", *command(server, [decode(1)], workers))
    assert sorted(it.name for it in Path("run").iterdir()) == ["3", "4", "7"]
    assert [it["rank"] for it in summary(skprof)["ranks"]] == [3, 4, 7]


@pytest.mark.parametrize("server", ["vllm", "sglang", "sglang-v2"])
def test_each_profile_opens_a_window_with_its_steps(skprof, monkeypatch, server):
    if server == "sglang-v2":
        monkeypatch.setenv("SGLANG_PROFILE_V2", "1")
    script = [["stop_profile"], decode(1), ["start_profile"], ["start_profile"]]
    script += [decode(2), decode(2), ["stop_profile"], decode(1)]
    # This one starts and stops by itself, inside a step.
    script += [["start_profile", 1, 2], decode(1), decode(3), decode(4), decode(1), decode(1)]
    record(skprof, command(server.removesuffix("-v2"), script), "--start", "manual")
    expected = {("decode", 2): (2, 4, 2), ("decode", 3): (1, 3, 1), ("decode", 4): (1, 4, 1)}
    assert phases(skprof) == expected
    assert phases(skprof, "--window", 2) == expected | {("decode", 2): (2, 4, 0)}


@both_servers
def test_a_profile_gets_slots_that_the_warm_up_would_have_filled(skprof, server):
    script = [*[decode(4)] * 40, ["start_profile"], decode(3), decode(3), ["stop_profile"]]
    record(skprof, command(server, script), "--slot-kib", 64, "--start", "manual")
    assert summary(skprof)["complete"]
    assert phases(skprof) == {("decode", 3): (2, 6, 2)}


@pytest.mark.parametrize(("buffer", "hints"), [("once", 1), ("recycle", 0)])
def test_a_profile_only_marks_a_recording_from_the_launch(skprof, buffer, hints):
    script = [["start_profile"], decode(1), ["stop_profile"], decode(2)]
    script += [["start_profile", 1, 1], decode(3), decode(4)]
    done = record(skprof, command("vllm", script), "--buffer", buffer)
    assert done.stderr.count("give --start manual") == hints
    assert phases(skprof, "--window", 1) == {("decode", it): (1, it, 1) for it in (1, 2, 3, 4)}
    timeline = HostEvents(skprof, "run")
    assert [len(timeline.marks(f"window {it}")) for it in ("opens", "closes")] == [2, 1]


def test_vllm_without_a_profiler_refuses_as_it_would_and_a_remedy_is_given(skprof):
    workers = [{"rank": 0, "has_profiler_config": False}]
    script = [["start_profile"], ["start_profile"], decode(1)]
    done = record(skprof, command("vllm", script, workers), "--start", "manual")
    assert done.stdout.count("RuntimeError('there is no profiler') from None") == 2
    assert done.stderr.count("use `skprof trigger`") == 1


@both_servers
def test_the_servers_own_exception_passes_and_its_range_ends(skprof, server):
    done = record(skprof, command(server, [["step", [], 2, 0, "out of memory"], decode(1)]))
    assert "MemoryError('out of memory') from None" in done.stdout
    assert complaints(done) == []
    assert phases(skprof) == {("decode", 1): (1, 1, 1), ("decode", 2): (1, 2, 0)}


@pytest.mark.parametrize(
    ("server", "old", "complaint"),
    [
        ("vllm", "execute_model", "cannot hook NPUWorker.execute_model (AttributeError"),
        ("vllm", "scheduler_output", "it has no parameter scheduler_output"),
        ("vllm", "total_num_scheduled_tokens", "the hook on NPUWorker.execute_model failed"),
        ("vllm", "super_kernel_optimize", "cannot hook NPUGraph.super_kernel_optimize"),
        ("sglang", "run_batch", "cannot hook Scheduler.run_batch"),
        ("sglang", "extend_num_tokens", "the hook on Scheduler.run_batch failed"),
        ("sglang", "launch_world_rank", "the hook on Scheduler.__init__ failed"),
        ("sglang", "scheduler_components", "there is no module sglang.srt.managers.scheduler_comp"),
    ],
)
def test_a_hook_that_is_missing_or_raises_is_said_once_and_the_server_runs(
    skprof, servers, server, old, complaint
):
    for source in servers.rglob("*.py"):
        source.write_text(source.read_text().replace(old, "renamed"))
    for folder in list(servers.rglob(old)):
        folder.rename(folder.with_name("renamed"))
    script = [decode(1), ["step", [], 1, 0, "out of memory"], decode(1), decode(1)]
    done = record(skprof, command(server, script))
    [line] = complaints(done)
    assert complaint in line
    assert done.stdout.startswith("3 replays")
    assert summary(skprof)["models"][0]["whole_steps"] == 3
    if "execute_model" not in line and "run_batch" not in line:
        assert phases(skprof)["decode", 1][0] == 4, "the other hooks go on"


@both_servers
def test_without_skprof_record_a_plugin_touches_nothing(server):
    program = f"""
import sys, launch
finders = list(sys.meta_path)
launch.load_plugins({server!r})
assert "skprof._servers.{server}" in sys.modules, "the entry point is missing"
assert sys.meta_path == finders
from torch_npu.npu.graphs import NPUGraph
assert not hasattr(NPUGraph.replay, "__wrapped__")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
