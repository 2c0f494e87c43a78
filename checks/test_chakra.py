"""Chakra's own converter and reader give back every node. Both can succeed with none, so count."""

import csv
import json
import subprocess
from collections import Counter

import pytest


@pytest.fixture(scope="module")
def expected(skprof, decode):
    """The rows of the launches, and of their nodes."""

    def rows(table):
        done = skprof("export", decode.folder, "--format", "csv", "--table", table, "-o", "-")
        return list(csv.DictReader(done.stdout.splitlines()))

    return rows("launches"), rows("nodes")


def read_et(path):
    """The nodes by id, as Chakra's reader prints them."""
    out = path.with_suffix(".txt")
    words = ["chakra_jsonizer", "--input_filename", path, "--output_filename", out]
    subprocess.run(words, check=True, cwd=path.parent)
    _metadata, *nodes = json.loads("[" + out.read_text().replace("\n}{", "\n},{") + "]")
    for node in nodes:
        node |= {it.pop("name"): it.popitem()[1] for it in node["attr"]}
    return {int(node["id"]): node for node in nodes}


def test_the_converter_keeps_every_node_of_the_json(skprof, decode, expected, tmp_path):
    launches, kernels = expected
    skprof("export", decode.folder, "--format", "chakra-json", "-o", tmp_path / "in.json")
    words = ["chakra_converter", "PyTorch", "--input", "in.json", "--output", "out.et"]
    subprocess.run(words, check=True, cwd=tmp_path, capture_output=True)
    nodes = read_et(tmp_path / "out.et")
    assert len(nodes) == 2 + len(launches) + len(kernels)

    def parent(node):
        return nodes[int(node["ctrlDeps"][0])]

    found = [it for it in nodes.values() if not it["is_cpu_op"]]
    assert [(it["name"], int(it.get("durationMicros", 0))) for it in found] == [
        (it["operator"], int(it["duration_ns"]) // 1000) for it in kernels
    ]
    for node, row in zip(found, kernels, strict=True):
        assert parent(node)["name"].startswith(f"sk_{row['sk_id']}_")
        assert parent(parent(node))["name"].endswith("|thread]")
        assert parent(parent(parent(node)))["name"].endswith("|process]")
        shapes = json.loads(node["inputs"]["shapes"]) + json.loads(node["outputs"]["shapes"])
        assert shapes == [
            json.loads(f"[{part.split(']')[0]}]") for part in row["shapes"].split("[")[1:]
        ]
        assert node["inputs"]["types"].startswith("['Tensor(")


def test_the_reader_gives_back_every_node_of_the_protobuf(skprof, decode, expected, tmp_path):
    launches, kernels = expected
    skprof("export", decode.folder, "--format", "chakra", "-o", tmp_path / "out.et")
    nodes = read_et(tmp_path / "out.et")

    def key(it):
        return it["launch"], it.get("node_id"), it["start_ns"], it["duration_ns"]

    assert Counter(map(key, nodes.values())) == Counter(map(key, launches + kernels))
    for number, node in nodes.items():
        assert node["type"] == "COMP_NODE"
        before = [int(it) for it in node.get("dataDeps", [])]
        assert all(it in nodes and it < number for it in before)
        assert before or number == min(nodes)
        if "node_id" in node:
            assert nodes[int(node["ctrlDeps"][0])]["launch"] == node["launch"]


def test_each_rank_gets_a_trace(skprof, skewed, tmp_path):
    skprof("export", skewed.folder, "--format", "chakra", "--step", "1", "-o", tmp_path / "et")
    for rank in (0, 1):
        nodes = read_et(tmp_path / "et" / f"trace.{rank}.et")
        assert {it["launch"].split(".")[0] for it in nodes.values()} == {f"r{rank}"}
