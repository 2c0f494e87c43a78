"""The inside of a superkernel: which ones a file holds, their charts, and their commands."""

import os
import re
import subprocess
from pathlib import Path

import traces
from browser import MOST_BYTES, assert_shows, drawn, in_both_browsers, rows
from page_inputs import Superkernel, summary_of, write_steps
from playwright.sync_api import expect

CHINESE = "融合注意力计算与归一化算子的很长很长的名字"


def test_every_superkernel_of_the_demo_has_its_chart(show, record):
    page = show(record("--steps", 4, "--buffer", "ring", superkernels=64))
    menu = page.get_by_label("Superkernel", exact=True)
    options = menu.locator("option")
    expect(options).to_have_count(64)
    expect(options.filter(has_text="left out")).to_have_count(0)
    menu.select_option(index=63)
    expect(page.locator("#chosen")).to_contain_text(
        f"sk_{options.last.text_content().split(':')[0]}_"
    )
    expect(page.locator(".launch")).to_have_count(2)
    assert drawn(page).locator("#cores .cell").count() > 0


def test_a_full_file_holds_what_regressed_first_and_says_what_it_left_out(report, record, tmp_path):
    flags = ["--steps", 4, "--clean", "--buffer", "ring"]
    base = record(*flags, superkernels=1_400)
    new = record(*flags, "--slower", "MlaPrologV3=60", superkernels=1_400)
    page = report(new, "--base", base)
    assert (tmp_path / "report.html").stat().st_size > 0.95 * MOST_BYTES
    expect(page.locator("footer")).to_contain_text(re.compile(r"the inside of [\d,]+ of 1,400"))

    page.get_by_label("Search the comparison").fill("regressed")
    tag = page.locator("#verdict .tags .regressed").inner_text()
    page.locator("#comparison").get_by_role("button", name="Show more").click()
    expect(page.locator('[aria-label="Verdicts"] tbody tr')).to_have_count(int(tag.split()[0]))
    page.locator('[aria-label="Verdicts"] td.wide a').last.click()
    expect(page.locator("#chosen")).to_contain_text(f"sk_{rows(page, 'Verdicts')[-1][2]}_")
    expect(page.locator(".launch")).to_have_count(2)

    menu = page.get_by_label("Superkernel", exact=True)
    menu.select_option(menu.locator("option", has_text="left out").first.get_attribute("value"))
    expect(page.locator("#inside .left-out")).to_contain_text("skprof view ")


@in_both_browsers
def test_two_launches_zoom_and_pan_together_and_each_node_has_its_growth(show, skprof, demo):
    page, slow = show(demo), summary_of(skprof, demo)["slowest"][0]
    page.locator("#run table a").first.click()
    expect(page.locator(".launch.marked")).to_have_attribute("data-launch", slow["launch"])
    usual, chosen = (
        summary_of(skprof, demo, "--launch", launch.get_attribute("data-launch"))["launch"]["nodes"]
        for launch in page.locator(".launch").all()
    )
    by_id = ({node["id"]: node["duration_ns"] for node in nodes} for nodes in (usual, chosen))
    before, after = by_id
    for row in rows(page, "Nodes"):
        assert_shows(row[6], after[int(row[0])] - before[int(row[0])])

    charts = page.locator(".launch .chart")
    box = charts.first.bounding_box()

    def axes():
        return [chart.locator(".axis text").all_text_contents() for chart in charts.all()]

    def drag(from_x, to_x):
        page.mouse.move(box["x"] + from_x, box["y"] + 90)
        page.mouse.down()
        page.mouse.move(box["x"] + to_x, box["y"] + 90, steps=2)
        page.mouse.up()

    def length(axis):
        return float(axis[1].split()[0]) - float(axis[0].split()[0])

    whole = axes()
    assert whole[0] != whole[1]
    drag(100, 200)
    zoomed = axes()
    assert zoomed[0] == zoomed[1] != whole[0]
    drag(500, 100)
    panned = axes()
    assert panned[0] == panned[1] and length(panned[0]) == length(zoomed[0])
    assert float(panned[0][0].split()[0]) > float(zoomed[0][0].split()[0])
    expect(page).to_have_url(re.compile("zoom="))
    charts.last.press("ArrowLeft")
    assert axes()[0] != panned[0]
    charts.last.press("0")
    assert axes() == whole
    charts.last.press("ArrowDown")
    expect(page.locator("#tip")).to_contain_text(
        re.compile("against the typical launch.*imbalance", re.S)
    )


def test_the_heat_map_has_the_costliest_nodes_by_name(show, tmp_path):
    nodes = [
        (f"Op{node}x", 90_000 if node == 93 else 1_000 + node % 7 * 100) for node in range(100)
    ]
    page = show(write_steps(tmp_path / "wide.json", [Superkernel(1, nodes)], steps=3, cores=2))
    shown = page.locator("#cores .row-name").all_text_contents()
    costs = {f"{node} {name}": ns for node, (name, ns) in enumerate(nodes)}
    assert len(shown) == 64 and "93 Op93x" in shown
    assert min(costs[it] for it in shown) >= max(ns for it, ns in costs.items() if it not in shown)
    expect(page.locator("#cores")).to_contain_text("64 costliest of its 100 nodes")


def test_the_export_command_works_in_the_reports_folder(show, skprof, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(demo.parent)
    launch = show(demo.name).locator(".launch").last
    programs = f"{Path(skprof.program).parent}:{os.environ['PATH']}"
    command = launch.locator(".command code").text_content()
    assert launch.get_attribute("data-launch") in command
    subprocess.run(
        command, shell=True, check=True, cwd=tmp_path, env=os.environ | {"PATH": programs}
    )
    exported = demo.parent / "launch.pftrace"
    assert exported.stat().st_size > 0
    exported.unlink()


def edges(locator):
    return locator.evaluate_all(
        "all => all.map(it => it.getBoundingClientRect()).map(it => [it.left, it.right])"
    )


def test_labels_keep_to_their_room_and_names_stay_whole(show, tmp_path):
    nodes = [(CHINESE, 10_000), ("operator+", 50_000)]
    page = show(write_steps(tmp_path / "names.json", [Superkernel(1, nodes)], steps=2, cores=48))
    expect(page.locator('[aria-label="Families"] .operator')).to_have_text([CHINESE, "operator+"])
    (_, name_end), *_ = edges(page.locator(".launch .node-name"))
    (_, bar_end), *_ = edges(page.locator(".launch .node"))
    assert name_end <= bar_end
    (cells_start, _), *_ = edges(page.locator("#cores .cell"))
    assert all(end <= cells_start for _, end in edges(page.locator("#cores .row-name")))


CONTRAST = """cell => {
    const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colour) => {
        paint.fillStyle = colour;
        paint.fillRect(0, 0, 1, 1);
        const bytes = [...paint.getImageData(0, 0, 1, 1).data];
        const [r, g, b] = bytes.map(it => ((it / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const style = getComputedStyle(cell);
    return ["hot", "cold"].map(heat => {
        const ratio = luminance(style.color) / luminance(style.getPropertyValue(`--heat-${heat}`));
        return Math.max(ratio, 1 / ratio);
    });
}"""


def test_core_numbers_stand_apart_and_the_slow_ranks_cell_can_be_read(show, three_ranks):
    page = show(three_ranks)
    page.locator("#shares").get_by_role("link", name="MlaPrologV3").click()
    expect(page.locator("#chosen")).to_contain_text("MlaPrologV3")
    numbers = edges(drawn(page).locator("#cores .core-number"))
    assert len(numbers) >= 24
    assert all(left[1] + 4 <= right[0] for left, right in zip(numbers, numbers[1:], strict=False))
    cell = page.locator("#ranks td.warmth", has_text="(+").first
    assert "--heat-hot" in cell.get_attribute("style")
    for theme in ["Dark", "Light"]:
        page.get_by_role("button", name=theme).click()
        assert min(cell.evaluate(CONTRAST)) >= 4.5


def test_a_superkernel_without_a_complete_launch_says_so(show, tmp_path):
    superkernels = [Superkernel(1, [("Add", 20_000)]), Superkernel(2, [("Cast", 9_000)])]
    path = write_steps(tmp_path / "trace.json", superkernels, steps=4, cores=2)
    traces.write(path, [it for it in traces.read(path) if (it.sk, it.block) != (2, 1)])
    page = show(path)
    # The first launch of the second superkernel.
    page.goto(f"{page.url.partition('#')[0]}#launch=r0.sk2@30000")
    inside = drawn(page).locator("#inside")
    expect(inside).to_contain_text("None of its launches is complete")
    expect(inside).not_to_contain_text("Its chart")
