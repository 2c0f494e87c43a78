"""With a base or a sweep, the page opens on the verdict and says as much as the command."""

import json
import re

import pytest
from browser import assert_shows, open_file, rows
from page_inputs import Superkernel, write_steps
from playwright.sync_api import expect

HASH = "5f" * 32


@pytest.fixture(scope="module")
def runs(record):
    flags = ["--ranks", 2, "--clean", "--steps", 6, "--buffer", "ring"]
    return record(*flags), record(*flags, "--slower", "MlaPrologV3=60")


def test_the_verdict_leads_and_its_rows_say_as_much_as_diff(show, skprof, runs):
    base, new = runs
    page, diff = show(new, "--base", base), json.loads(skprof("diff", base, new, "--json").stdout)
    regressed = [row for row in diff["rows"] if row["verdict"] == "regressed"]
    expect(page.locator("section").first).to_have_id("verdict")
    headline = page.locator("#verdict h2")
    expect(headline).to_have_text("The step regressed")
    expect(headline).to_be_in_viewport()
    expect(page.locator("#base")).to_have_attribute("title", str(base))
    expect(page.locator("#verdict .tags")).to_contain_text(f"{len(regressed)} regressed")
    expect(page.locator("header .good")).to_have_count(0)
    assert not re.search(r"\d us\b|Nothing stands out", page.locator("main").text_content())

    step = diff["steps"][0]
    times = [step["step_time"], step["worst_rank"], step["period"]]
    for row, change in zip(rows(page, "Compared steps"), times, strict=True):
        assert_shows(row[2], change["base"]["p50_ns"])
        assert_shows(row[8], change["new"]["p90_ns"])
        assert change["verdict"] in row[6]
    for row, change in zip(rows(page, "Verdicts"), diff["rows"], strict=True):
        assert row[:3] == [str(change["rank"]), change["model"], str(change["new_ids"][0])]
        assert change["name"].partition("_start_")[0] in row[3]
        assert_shows(row[4], change["base"]["p50_ns"])
        assert_shows(row[5], change["new"]["p50_ns"])
        assert change["verdict"] in row[8]
    last = regressed[-1]
    cause = f"node {last['cause']['node']} MlaPrologV3"
    assert rows(page, "Verdicts")[len(regressed) - 1][9].startswith(f"{cause} grew by")
    assert rows(page, "What explains the changes")[0][0:3:2] == [cause, str(len(regressed))]

    line = page.locator('[aria-label="Verdicts"] tbody tr').nth(len(regressed) - 1)
    line.get_by_role("link", name="Nodes").click()
    expect(page.locator("#compared-nodes h3")).to_contain_text(
        f"{last['new_ids'][0]} on rank {last['rank']}"
    )
    nodes = sorted(last["nodes"], key=lambda it: it["id"])
    for row, node in zip(rows(page, "Compared nodes"), nodes, strict=True):
        assert row[:2] == [str(node["id"]), node["operator"]]
        assert_shows(row[-1], node["wait"]["change_ns"])
    line.locator("td.wide a").click()
    expect(page.locator("#inside tr.marked")).to_contain_text("MlaPrologV3")
    inside = f"^r{last['rank']}.sk{last['new_ids'][0]}@"
    expect(page.locator(".launch").first).to_have_attribute("data-launch", re.compile(inside))


def test_a_hidden_node_a_lack_of_evidence_and_what_did_not_match_are_explained(show, tmp_path):
    def write(name, first_ns, second_ns, *more):
        steady = Superkernel(1, [("Norm", first_ns), ("MatMul", second_ns)])
        rare = Superkernel(2, [("Cast", 5_000)], steps=2)
        return write_steps(tmp_path / name, [steady, rare, *more], steps=8, cores=1)

    kernel = f"static_kernel_Gelu_{HASH}_77_d0"
    only_new = Superkernel(3, [(kernel, 4_000)], name=f"sk_3_mlp_start_{kernel}_end_{kernel}")
    base, new = write("base.json", 10_000, 200_000), write("new.json", 13_000, 197_000, only_new)
    page = show(new, "--base", base)
    [hidden] = rows(page, "Nodes that changed where the whole launch did not")
    assert hidden[:2] == ["node 0 Norm", "+3.00 µs +30.0%"]
    expect(page.locator("#verdict").get_by_role("link", name="node 0 Norm")).to_be_in_viewport()
    why = {row[2]: (row[8], row[9]) for row in rows(page, "Verdicts")}
    assert why["1"] == ("neutral 8/8 launches", "but node 0 Norm grew by 3.00 µs. Nodes")
    assert why["2"][0] == "insufficient evidence 2/2 launches"
    assert why["2"][1] == "it ran 2 and 2 times, which is too few. Nodes"
    assert [row[3] for row in rows(page, "Not matched")] == ["sk_3_mlp Gelu"]
    page.get_by_label("Search the comparison").fill("insufficient evidence")
    assert [row[2] for row in rows(page, "Verdicts")] == ["2"]


def test_a_sweep_gets_its_table(tab, skprof, runs, tmp_path):
    fast, slow = runs
    variants = [f"base={slow}", f"same={slow}", f"<b>tuned={fast}"]
    done = skprof("sweep", *variants, "--json", "--report", tmp_path / "sweep.html")
    page, sweep = open_file(tab, tmp_path / "sweep.html"), json.loads(done.stdout)
    expect(page.locator("section").first).to_have_id("sweep")
    expect(page.locator("#sweep h2")).to_have_text(
        re.compile(r"<b>tuned has a step time [\d.]+% shorter than base")
    )
    for row, variant in zip(rows(page, "Variants"), sweep["variants"], strict=True):
        assert row[0] == variant["label"]
        assert_shows(row[5], variant["p50_ns"])
        if variant["label"] != "base":
            assert variant["verdict"] in row[1]
            assert_shows(row[2], variant["change_ns"])
    expect(page.locator("#sweep")).to_contain_text("No label is repeated")
    expect(page.locator("#verdict h2")).to_have_text("The step got faster")


def test_a_sweeps_page_replaces_no_variants_input(skprof, tmp_path):
    def write(ns):
        return write_steps(tmp_path / f"{ns}.json", [Superkernel(1, [("Add", ns)])], 8, cores=1)

    base, best, worst = map(write, [20_000, 10_000, 30_000])
    before = worst.read_bytes()
    done = skprof("sweep", f"a={base}", f"b={best}", f"c={worst}", "--report", worst, status=1)
    assert "also an input" in done.stderr and worst.read_bytes() == before
