"""Chromium opens the report from a file, and what it shows is what `summary --json` says."""

import json
import re
import shlex
import shutil

import pytest
import traces
from playwright.sync_api import expect, sync_playwright

UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
TIMES = ["total", "p50", "p90", "p99", "max"]
HOSTILE = "</script><!--<img src=x onerror=alert(1)>\"'&amp;/*DATA*/"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def report(browser, skprof, tmp_path):
    """Opens a report. Any console message, dialog or request for another file fails the check."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    path, trouble = tmp_path / "report.html", []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("dialog", lambda dialog: (trouble.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda it: it.url.startswith(path.as_uri()) or trouble.append(it.url))

    def show(*args):
        skprof("report", *args, "-o", path)
        assert path.stat().st_size <= 5_000_000
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield show
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def record(skprof, tmp_path_factory):
    def record(*flags):
        folder = tmp_path_factory.mktemp("demo") / "it's a run"
        skprof("demo", "-o", folder, "--record-only", "--superkernels", 16, *flags)
        return folder

    return record


@pytest.fixture(scope="module")
def demo(record):
    return record()


def summary_of(skprof, *args):
    return json.loads(skprof("summary", *args, "--json").stdout)


def rows(page, table):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator(f'table[aria-label="{table}"] tbody tr').evaluate_all(cells)


def assert_shows(text, ns):
    """The text is `ns`, rounded to the digits that it has."""
    number, unit = text.replace("−", "-").split()[:2]
    half = 0.5 * 10 ** -len(number.partition(".")[2])
    assert abs(float(number) - ns / UNITS[unit]) <= half + 1e-9, f"{text} for {ns} ns"


def write_trace(path, name, launches):
    def event(text, ts, dur, **args):
        args = {"modelId": name, "skId": 7, **args}
        return dict(ph="X", name=f"[0/1]{text}", pid="AIV", tid=25, ts=ts, dur=dur, args=args)

    events = []
    for at in range(launches):
        events += [event(name, 1000 * at + 5, 10, nodeId=0), event(f" {name}", 1000 * at + 1, 15)]
    path.write_text(json.dumps([*events, {}]))
    return path


@pytest.mark.parametrize("filters", [[], ["--step", "2-9", "--name", "matmul"]])
def test_the_numbers_are_the_summarys(report, skprof, demo, filters):
    page, summary = report(demo, *filters), summary_of(skprof, demo, *filters)
    expect(page.locator("#completeness")).to_contain_text("Complete.")
    expect(page.locator(".tiles")).to_contain_text(f"Launches{summary['launches']:,}")
    expect(page.locator(".findings h3")).to_have_text([it["title"] for it in summary["findings"]])
    for row, family in zip(rows(page, "Families"), summary["families"], strict=True):
        assert row[0] == family["name"].replace("+", "")
        assert (row[1], row[3]) == (f"{family['share']:.1%}", f"{family['launches']:,}")
        for text, key in zip([row[2], *row[4:8]], TIMES, strict=True):
            assert_shows(text, family[f"{key}_ns"])
    for row, slow in zip(rows(page, "Slowest launches"), summary["slowest"], strict=True):
        assert row[0] == slow["launch"]
        assert_shows(row[1], slow["excess_ns"])


def test_the_profilers_tasks_have_a_budget_shapes_and_counters(report, skprof, profile):
    page, summary = report(profile.folder), summary_of(skprof, profile.folder)
    expect(page.locator("#completeness")).to_contain_text("Complete.")
    for row, family in zip(rows(page, "Families"), summary["families"], strict=True):
        assert (row[0], row[1]) == (family["name"], f"{family['share']:.1%}")
    page.locator("#shares").get_by_role("button", name="GroupedMatmul").click()
    expect(page.locator("#superkernel")).to_contain_text("INT8[128,6144]")
    expect(page.locator("#superkernel")).to_contain_text("aic_mac")
    page.locator("#shares").get_by_role("button", name="Steps").click()
    [model], [shown] = summary["models"], rows(page, "Steps")
    for text, part in zip(shown[5:8], ["compute", "communication", "unseen"], strict=True):
        assert_shows(text, model["budget"][f"{part}_ns"] / model["whole_steps"])


def test_times_have_one_spelling(report, demo):
    text = report(demo, "--base", demo).locator("body").inner_text()
    assert " µs" in text
    assert not re.search(r"\d us\b", text)


def test_tables_sort_and_search_by_keyboard(report, skprof, demo):
    page, families = report(demo), summary_of(skprof, demo)["families"]
    names = [it["name"].replace("+", "") for it in sorted(families, key=lambda it: it["p50_ns"])]
    head = page.locator("#shares").get_by_role("button", name="p50")
    for expected in [names[::-1], names]:
        head.press("Enter")
        assert [row[0] for row in rows(page, "Families")] == expected
    page.get_by_label("Search the table").press_sequentially("ALL_red")
    assert [row[0] for row in rows(page, "Families")] == [it for it in names if "all_red" in it]
    page.get_by_role("button", name="Host ranges").press("Enter")
    assert rows(page, "Host ranges") == [["Nothing matches."]]


def test_findings_lead_to_their_evidence(report, skprof, demo):
    page, summary = report(demo), summary_of(skprof, demo)
    assert len(summary["findings"]) == 5
    for finding in summary["findings"]:
        page.get_by_label(f"Show evidence: {finding['title']}").click()
        expect(page.locator("#chosen")).to_be_in_viewport()
        if finding["kind"] == "straggler":
            expect(page.locator(".launch").first).to_contain_text(f"core {finding['core']}")
            continue
        [row] = [it for it in summary["superkernels"] if it["id"] == finding["superkernel"]]
        for shown, node in zip(rows(page, "Nodes"), row["nodes"], strict=True):
            assert shown[1].startswith(node["operator"] + node["inputs"][0])
            assert_shows(shown[3], node["p50_ns"])
            assert_shows(shown[5], node["wait"]["p50_ns"])
        expect(page.locator("#superkernel tr.marked")).to_contain_text(finding["operator"])
        if finding["kind"] == "outlier":
            expect(page.locator(".launch").last).to_have_attribute("data-launch", finding["launch"])


def test_a_launch_zooms_explains_itself_and_can_be_exported(report, skprof, demo, tmp_path):
    page = report(demo)
    page.locator("#shares tbody button").first.click()
    launch = page.locator(".launch").first
    chart, labels = launch.locator(".chart"), launch.locator("svg > text")
    whole = labels.all_text_contents()
    launch.locator(".block").first.hover()
    expect(page.locator("#tip")).to_have_text(re.compile(r"core \d+\n[\d.]+ .s from"))
    chart.press("+")
    assert labels.all_text_contents() != whole
    chart.press("0")
    assert labels.all_text_contents() == whole
    chart.drag_to(chart, source_position={"x": 90, "y": 90}, target_position={"x": 150, "y": 90})
    assert labels.all_text_contents() != whole
    chart.press("ArrowDown")
    expect(page.locator("#tip")).to_contain_text("imbalance")
    assert page.locator("#superkernel .cell").count() > 0

    command = shlex.split(launch.locator(".command code").text_content())
    skprof(*command[1:-1], tmp_path / command[-1])
    assert (tmp_path / command[-1]).stat().st_size > 0


def test_ranks_and_a_base_get_their_sections(report, skprof, record):
    base = record("--ranks", 3, "--clean", "--steps", 6)
    new = record("--ranks", 3, "--clean", "--steps", 6, "--slower", "MlaPrologV3=20")
    page, summary = report(new, "--base", base), summary_of(skprof, new)
    shown = rows(page, "Typical launch time by rank and family")
    for row, rank in zip(shown, summary["ranks"], strict=True):
        typical = {it["family"]: it["typical_ns"] for it in rank["families"]}
        for text, family in zip(row[2:], summary["families"], strict=True):
            assert_shows(text, typical[family["id"]])
    assert len(rows(page, "Collectives")) == len(summary["collectives"]["rows"]) > 0
    diff = json.loads(skprof("diff", base, new, "--json").stdout)
    expect(page.locator("section").first).to_have_id("diff")
    expect(page.locator("#diff .bar code")).to_contain_text(base.name)
    step = diff["steps"][0]
    times = [step["step_time"], step["worst_rank"], step["period"]]
    for row, change in zip(rows(page, "Compared steps"), times, strict=True):
        assert_shows(row[2], change["base"]["p50_ns"])
        assert_shows(row[9], change["new"]["p90_ns"])
        assert change["verdict"] in row[6]
    for row, change in zip(rows(page, "Verdicts"), diff["rows"], strict=True):
        assert_shows(row[3], change["base"]["p50_ns"])
        assert_shows(row[4], change["new"]["p50_ns"])
        assert change["verdict"] in row[7]
    assert rows(page, "Verdicts")[0][8].startswith("MlaPrologV3+")
    assert_shows(
        rows(page, "Compared nodes")[0][-1], diff["rows"][0]["nodes"][0]["wait"]["change_ns"]
    )


def test_overflow_is_stated_and_drawn(report, record):
    page = report(record("--slot-kib", 64, "--steps", 60))
    expect(page.locator("#completeness")).to_contain_text(re.compile("Not complete.*SK_ON=128"))
    assert page.locator("#run .chart path.gap").get_attribute("d")


def test_the_largest_slot_that_a_rank_needs_is_advised(report, tmp_path):
    launches_in_64_kib = 819
    for rank, launches in enumerate([1_000, 6_000, 3_000]):
        numbers = {25: range(launches_in_64_kib), 26: range(0, launches, 100)}
        records = (
            traces.Record("AIV", core, 50_000 * (number + 1), 20_000, core, node, "Add")
            for core in numbers
            for number in numbers[core]
            for node in (0, None)
        )
        traces.write(tmp_path / f"rank{rank}.json", records)
    banner = report(*tmp_path.glob("rank*.json")).locator("#completeness").text_content()
    assert re.findall(r"SK_ON=(\d+)", banner) == ["512"]


def test_names_are_text_in_a_single_launch(report, tmp_path):
    page = report(write_trace(tmp_path / "one.json", HOSTILE, 1))
    assert rows(page, "Families")[0][0] == HOSTILE
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".launch")).to_have_count(1)
    expect(page.locator("#run")).to_contain_text("more than one launch")


def test_an_empty_recording_says_why_in_either_theme(report, tmp_path):
    page = report(write_trace(tmp_path / "none.json", "", 0))
    expect(page.locator("#completeness")).to_contain_text("No events.")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.get_by_role("button", name="Light").click()
    expect(page.locator("body")).to_have_css("background-color", light)
