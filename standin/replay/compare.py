#!/usr/bin/env python3
"""Replays noted compiler calls under `skprof record`, and compares the metadata with the truth.

    LD_LIBRARY_PATH=$(examples/server/build) standin/replay/compare.py SKPROF FILE...

Beside its `calls`, a file has `superkernels`: the model, id, name and nodes that CANN's own
recorder gave. A node may also have its `stream`, and the kernels that it `needs` to follow.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent

Json = dict[str, Any]


def record(skprof: str, file: Path) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        replay = [sys.executable, str(HERE / "replay.py"), str(file)]
        subprocess.run([skprof, "record", "-o", folder, "--", *replay], check=True)
        (path,) = Path(folder).glob("*/sk_meta.json")
        meta: Json = json.loads(path.read_text())
        return meta


def predecessors(graph: Json) -> dict[int, set[int]]:
    """For each task's sequence, those of all the tasks that the program needs it to follow."""
    before: dict[int, set[int]] = {}
    latest_on_stream: dict[int, int] = {}
    for task in graph["tasks"]:
        candidates = (latest_on_stream.get(task["stream_id"]), task.get("waits_for"))
        direct = {sequence for sequence in candidates if sequence is not None}
        before[task["sequence"]] = direct.union(*(before[it] for it in direct))
        latest_on_stream[task["stream_id"]] = task["sequence"]
    return before


def needed_names(model: Json) -> dict[tuple[int, int], set[str]]:
    """For each superkernel and node id, the names of the kernels that the node must follow."""
    node_names = {
        (superkernel["id"], node["id"]): node["name"]
        for superkernel in model["superkernels"]
        for node in superkernel["nodes"]
    }
    kernels = [task for task in model["graph"]["tasks"] if task["type"] == "kernel"]
    nodes = {
        task["sequence"]: (task["fused"]["superkernel"], task["fused"]["node"])
        for task in kernels
        if "fused" in task
    }
    names = {task["sequence"]: task["name"] for task in kernels if "name" in task}
    names |= {sequence: node_names[node] for sequence, node in nodes.items()}
    before = predecessors(model["graph"])
    return {
        node: {names[it] for it in before[sequence] if it in names}
        for sequence, node in nodes.items()
    }


def compare(truth: Json, meta: Json) -> tuple[Counter[str], list[str]]:
    """What was compared, and each difference."""
    counts: Counter[str] = Counter()
    differences = []

    def expect(what: str, where: object, wanted: object, got: object, count: int = 1) -> None:
        counts[what] += count
        if wanted != got:
            differences.append(f"{where}: {what}: wanted {wanted}, got {got}")

    needs = {model["id"]: needed_names(model) for model in meta["models"]}
    found = {
        (model["id"], superkernel["id"]): superkernel
        for model in meta["models"]
        for superkernel in model["superkernels"]
    }
    wanted = {(it["model"], it["id"]): it for it in truth["superkernels"]}
    expect("superkernels", "all models", sorted(wanted), sorted(found), len(wanted))
    for key in sorted(wanted.keys() & found.keys()):
        model_id, scope_id = key
        expect("superkernel names", key, wanted[key]["name"], found[key]["name"])
        true_nodes, nodes = wanted[key]["nodes"], found[key]["nodes"]
        labels = [[(it["id"], it["name"]) for it in some] for some in (true_nodes, nodes)]
        expect("node names", key, labels[0], labels[1], len(true_nodes))
        for true_node, node in zip(true_nodes, nodes, strict=False):
            if "stream" in true_node:
                expect("streams", key, true_node["stream"], node.get("stream_id"))
            if "needs" in true_node:
                needed = set(true_node["needs"])
                got = needs[model_id].get((scope_id, node["id"]))
                expect("orderings", (*key, node["id"]), needed, got, len(needed))
    return counts, differences


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks the preload against noted compiler calls.")
    parser.add_argument("skprof", help="the command")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    status = 0
    for file in options.files:
        content = file.read_bytes()
        truth = json.loads(gzip.decompress(content) if file.suffix == ".gz" else content)
        counts, differences = compare(truth, record(options.skprof, file))
        compared = ", ".join(f"{count} {what}" for what, count in counts.items())
        print(f"{file.name}: {compared}; {len(differences)} differ", *differences, sep="\n")
        status |= bool(differences)
    return status


if __name__ == "__main__":
    sys.exit(main())
