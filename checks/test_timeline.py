"""Perfetto's trace processor reads back every bar of the timeline exports.

It exits with 0 after dropping or mis-pairing slices, so each check compares them all.
"""

import csv
import json
import os
import random
import re
import subprocess
from collections import Counter, defaultdict
from decimal import Decimal

import profiler_files
import pytest
import traces
from traces import Record

KINDS = {"AIC": "Cube", "AIV": "Vector"}
EPOCH = 1_766_662_434_123_456_789

# A JSON trace has threads and processes where a protobuf one has tracks and their parents.
SLICES = """
    select coalesce(thread.name, track.name) as track, s.id, s.name, s.ts, s.dur, s.depth,
        coalesce(process.name, grandparent.name || ', ' || parent.name) as place, {args}
    from slice s join track on track.id = s.track_id
    left join track parent on parent.id = track.parent_id
    left join track grandparent on grandparent.id = parent.parent_id
    left join thread_track on thread_track.id = track.id
    left join thread using (utid) left join process using (upid)
    order by s.ts, s.id
"""
ARGS = "full_name model sk_id node_id block blocks shapes launch lost_records step aic_mac_ratio"


class Timeline:
    def __init__(self, path):
        self.path, self.origin = path, 0
        if path.suffix == ".json":
            self.origin = int(json.loads(path.read_text())[0]["args"]["origin_ns"])
        assert not self.query("name", "select * from stats where value > 0 and severity != 'info'")
        prefix = "args" if path.suffix == ".json" else "debug"
        args = ", ".join(
            f"extract_arg(s.arg_set_id, '{prefix}.{it}') as {it}" for it in ARGS.split()
        )
        self.slices = self.query(
            f"track id name ts dur depth place {ARGS}", SLICES.format(args=args)
        )
        for it in self.slices:
            it["ts"] += self.origin

    def query(self, columns, source):
        """Rows as dictionaries. They travel as JSON in hex, since the shell escapes nothing."""
        members = ", ".join(f"'{name}', {name}" for name in columns.split())
        sql = f"select hex(json_object({members})) from ({source})"
        words = [os.environ["TRACE_PROCESSOR"], "query", self.path, sql]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        rows = done.stdout.strip().splitlines()[1:]
        return [json.loads(bytes.fromhex(row.strip('"'))) for row in rows]

    def on(self, row):
        """The bars of a row, with its extra lanes."""
        return [it for it in self.slices if it["track"].split(" (")[0] == row]

    def records(self):
        """The cores' bars as the records that they show, each with its depth."""

        def record(it):
            kind, core = it["track"].split()[:2]
            ids = (it[key] for key in ["sk_id", "node_id", "full_name", "block", "blocks", "model"])
            kind = {"Cube": "AIC", "Vector": "AIV"}[kind]
            return Record(kind, int(core), it["ts"], it["dur"], *ids), it["depth"]

        return [record(it) for it in self.slices if it["block"] is not None]


@pytest.fixture(params=["perfetto", "json"])
def export(request, skprof, tmp_path):
    def run(*args):
        path = tmp_path / f"out.{request.param}"
        done = skprof("export", *args, "--format", request.param, "-o", path)
        timeline = Timeline(path)
        timeline.messages = done.stderr
        return timeline

    run.format = request.param
    return run


def nested(records):
    return Counter((it, int(it.node is not None)) for it in records)


def rows(skprof, table, *args):
    done = skprof("export", *args, "--format", "csv", "--table", table, "-o", "-")
    return list(csv.DictReader(done.stdout.splitlines()))


@pytest.mark.parametrize("origin", [1, 3_999_999_999_000_000, EPOCH])
def test_ties_zero_lengths_and_19_digit_times_are_exact(export, tmp_path, origin):
    records = list(traces.tight(origin, origin))
    found = export(traces.write(tmp_path / "in.json", records)).records()
    assert Counter(it for it, _ in found) == Counter(records)
    # JSON has no way to keep a bar of no length inside a parent that ends there.
    sure = [(it, depth) for it, depth in found if export.format == "perfetto" or it.dur]
    assert Counter(sure) == nested(it for it, _ in sure)


def test_records_that_cross_or_have_no_parent_are_kept_and_strays_counted(export, tmp_path):
    rng = random.Random(1)
    records = []
    for _ in range(1500):
        sk, node = rng.randrange(4), rng.choice([None, 0, 1])
        times = rng.randrange(1, 3000), rng.choice([0, 1, 5, 40, 400])
        records.append(Record("AIC", rng.randrange(2), *times, sk, node, f"k{sk}_{node}"))
    timeline = export(traces.write(tmp_path / "in.json", records))
    drawn = Counter(it for it, _ in timeline.records())
    strays = Counter(records) - drawn
    assert drawn + strays == Counter(records)
    assert all(it.node is not None for it in strays)
    assert f"outside their launch were left out: {strays.total()}\n" in timeline.messages
    assert "extra lanes" in timeline.messages


def test_envelopes_that_cross_get_a_lane_each(export, tmp_path):
    records = [
        Record("AIC", 0, 100, 10, 1, 0, "a", 0, 2),
        Record("AIC", 0, 110, 30, 1, 1, "b", 0, 2),
        Record("AIC", 0, 100, 40, 1, None, "sk", 0, 2),
        Record("AIC", 1, 100, 20, 1, 0, "a", 1, 2),
        Record("AIC", 1, 120, 10, 1, 1, "b", 1, 2),
        Record("AIC", 1, 100, 30, 1, None, "sk", 1, 2),
    ]
    timeline = export(traces.write(tmp_path / "in.json", records), "--lanes", "merged")
    bars = {(it["track"], it["name"], it["ts"], it["dur"], it["depth"]) for it in timeline.slices}
    assert bars == {
        ("Superkernels", "sk", 100, 40, 0),
        ("Cube", "a", 100, 20, 0),
        ("Cube (2)", "b", 110, 30, 0),
    }


def test_names_stay_text(export, tmp_path):
    name = 'a"\\\n\t</script>层\U0001f600'
    records = [Record("AIV", 30, 5, 1, 1, 0, name), Record("AIV", 30, 5, 2, 1, None, name)]
    timeline = export(traces.write(tmp_path / "in.json", records))
    assert Counter(timeline.records()) == nested(records)
    assert {it["name"] for it in timeline.slices} == {name}


def test_a_recording_without_events_loads(export, tmp_path):
    (tmp_path / "in.json").write_text("[{}]")
    assert export(tmp_path / "in.json").slices == []


def test_a_recorded_decode_is_read_back_whole(export, skprof, decode):
    records = traces.read(decode.trace)
    timeline = export(decode.folder)
    assert Counter(timeline.records()) == nested(records)
    assert all("->" in it["shapes"] for it in timeline.on("Cube"))
    assert not any("static_kernel" in it["name"] for it in timeline.slices)

    launches = timeline.on("Superkernels")
    assert Counter((it["launch"], it["ts"], it["dur"]) for it in launches) == Counter(
        (it["launch"], int(it["start_ns"]), int(it["duration_ns"]))
        for it in rows(skprof, "launches", decode.folder)
    )
    groups = defaultdict(list)
    for it in records:
        if it.node is not None:
            launch = max(x["ts"] for x in launches if x["sk_id"] == it.sk and x["ts"] <= it.start)
            groups[KINDS[it.kind], launch, it.node].append(it)
    envelopes = Counter(
        (kind, node, min(it.start for it in its), max(it.start + it.dur for it in its))
        for (kind, _, node), its in groups.items()
    )
    assert envelopes == Counter(
        (kind, it["node_id"], it["ts"], it["ts"] + it["dur"])
        for kind in KINDS.values()
        for it in timeline.on(kind)
    )


def test_busy_counters_count_the_cores_in_a_node(export, decode):
    nodes = [it for it in traces.read(decode.trace) if it.node is not None]
    timeline = export(decode.folder, "--step", "2")
    for kind, word in KINDS.items():
        samples = timeline.query(
            "ts value",
            "select c.ts, c.value from counter c join counter_track t on t.id = c.track_id"
            f" where t.name like 'Busy {word} cores%' order by c.ts",
        )
        assert len(samples) > 20
        assert samples[-1]["value"] == 0
        spans = [(it.start, it.start + it.dur) for it in nodes if it.kind == kind]
        for sample in samples:
            ts = sample["ts"] + timeline.origin
            assert sample["value"] == sum(start <= ts < end for start, end in spans)


def test_each_announced_graph_launch_points_at_its_step(export, skprof, decode):
    timeline = export(decode.folder)
    by_id = {it["id"]: it for it in timeline.slices}
    arrows = timeline.query("slice_out slice_in", "flow")
    firsts = {}
    for it in rows(skprof, "launches", decode.folder):
        firsts.setdefault(it["step"], it["launch"])
    arrows.sort(key=lambda it: by_id[it["slice_out"]]["ts"])
    assert [by_id[it["slice_in"]]["launch"] for it in arrows] == list(firsts.values())
    for arrow in arrows:
        tail, head = by_id[arrow["slice_out"]], by_id[arrow["slice_in"]]
        assert tail["name"] == f"launch graph {head['model']}"
        assert tail["place"].endswith("host threads")
        assert tail["ts"] < head["ts"]


def test_full_slots_are_drawn_and_their_loss_is_not_called_zero(export, overflow):
    timeline = export(overflow.folder, "--step", "42-")
    full = Counter((it.kind, it.core) for it in traces.read(overflow.trace))
    full = {f"{KINDS[kind]} {core} gaps" for (kind, core), n in full.items() if n == 1638}
    gaps = [it for it in timeline.slices if it["name"] == "gap: slot full"]
    assert {it["track"] for it in gaps} == full | {"Gaps"}
    assert {it["lost_records"] for it in gaps} == {"unknown"}
    assert any(it["name"].startswith("(partial)") for it in timeline.on("Superkernels"))


def test_the_slowest_launch_is_cut_out_with_its_context(export, skprof, decode):
    slowest = json.loads(skprof("summary", decode.folder, "--json").stdout)["slowest"][0]
    timeline = export(decode.folder, "--slowest", "1")
    (chosen,) = timeline.on("Chosen launches")
    assert (chosen["name"], chosen["dur"]) == (slowest["launch"], slowest["duration_ns"])
    start, end = chosen["ts"] - 100_000, chosen["ts"] + chosen["dur"] + 100_000
    assert [it["launch"] for it in timeline.on("Superkernels")] == [
        it["launch"]
        for it in rows(skprof, "launches", decode.folder)
        if int(it["start_ns"]) < end and start < int(it["start_ns"]) + int(it["duration_ns"])
    ]
    alone = export(decode.folder, "--launch", slowest["launch"], "--context", "0")
    assert [it["launch"] for it in alone.on("Superkernels")] == [slowest["launch"]]


def first_starts(timeline):
    starts = {}
    for it in timeline.on("Superkernels"):
        starts.setdefault(it["place"], it["ts"])
    return starts


def test_anchors_show_the_true_skew_of_counters_that_are_seconds_apart(export, skewed):
    first, second = first_starts(export(skewed.folder, "--clock", "device")).values()
    assert abs(second - first) > 11_500_000_000
    timeline = export(skewed.folder)
    bound = Decimal(timeline.messages.split("within ")[1].split()[0]) * 1000
    first, second = first_starts(timeline).values()
    assert abs(second - first - 1_600_000) <= bound + 20_000 < 200_000


def test_ranks_without_anchors_start_from_their_own_origins(export, tmp_path):
    paths = [
        traces.write(tmp_path / f"rank{rank}.json", traces.tight(1, origin, launches=3))
        for rank, origin in enumerate([5_000, 11_560_005_000])
    ]
    timeline = export(*paths)
    starts = first_starts(timeline)
    assert starts == {f"rank {rank} (own origin), device 0": 0 for rank in (0, 1)}
    assert "cannot be compared" in timeline.messages


@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend950PR_9599"])
def test_a_record_takes_at_most_12_bytes(skprof, tmp_path, soc):
    options = ["--soc", soc, "--ranks", 2, "--steps", 4, "--buffer", "ring", "--record-only"]
    skprof("demo", *options, "-o", tmp_path / "run")
    skprof("export", tmp_path / "run", "--format", "perfetto", "-o", tmp_path / "out")
    records = json.loads(skprof("summary", tmp_path / "run", "--json").stdout)["records"]
    assert (tmp_path / "out").stat().st_size <= 12 * records


def test_host_ranges_and_counters_are_on_their_named_thread(export, decode):
    timeline = export(decode.folder)
    ranges = [it for it in timeline.slices if it["name"] in ("prefill", "decode")]
    assert [it["name"] for it in ranges] == ["prefill"] + 5 * ["decode"]
    assert all(it["track"].startswith("simulated server") for it in ranges)
    first = timeline.on("Superkernels")[0]
    assert ranges[0]["ts"] < first["ts"] < ranges[0]["ts"] + ranges[0]["dur"]
    source = "select * from counter join counter_track t on t.id = track_id where name like 'tok%'"
    assert [it["value"] for it in timeline.query("value", source)] == list(range(0, 96, 16))


def test_the_profilers_tasks_lie_on_their_streams(export, profile):
    def drawn(bar):
        rank = int(re.search(r"rank (\d)", bar["place"])[1])
        sizes = ";".join(re.findall(r"\[(.*?)\]", (bar["shapes"] or "").split("->")[0]))
        what = bar["name"], bar["full_name"], sizes, bar["aic_mac_ratio"]
        return rank, bar["track"], bar["ts"], bar["dur"], bar["depth"], bar["step"], *what

    def expected(rank, it):
        track = f"Stream {it.stream}" if it.stream else "Collectives"
        mac = dict(zip(profiler_files.METRICS, it.metrics, strict=False)).get("aic_mac_ratio")
        what = it.operator, it.name, it.shapes, mac or None
        return rank, track, it.start, it.dur, 0, it.step, *what

    assert Counter(map(drawn, export(profile.folder).slices)) == Counter(
        expected(rank, it) for rank, tasks in enumerate(profile.ranks) for it in tasks
    )


def test_tasks_that_cross_or_have_no_length_are_all_kept(export, tmp_path):
    rng = random.Random(2)
    times = [(EPOCH + rng.randrange(200), rng.choice([0, 0, 1, 30])) for _ in range(300)]
    tasks = [profiler_files.Task(1, "a", "A", "AI_CORE", *it, 2, 0, "1") for it in times]
    timeline = export(profiler_files.write_csv(tmp_path / "in.csv", tasks))
    assert Counter((it["ts"], it["dur"]) for it in timeline.on("Stream 2")) == Counter(times)
