"""The timeline, used as a reader would: what it draws is what the summary and the inputs say."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import traces
from browser import assert_shows, drawn, in_both_browsers
from page_inputs import Superkernel, summary_of, write_steps
from playwright.sync_api import expect

LANES = ".lanes-scroller"
# The room for names, left of the axis.
GUTTER = 112
DAY_NS = 86_400 * 10**9


def address(page):
    return {key: it[0] for key, it in parse_qs(urlsplit(drawn(page).url).fragment).items()}


def view_of(page):
    place = address(page)
    return int(place["t.from"]), int(place["t.to"])


def press(page, *keys):
    """Returns the words for what is chosen afterwards."""
    for key in keys:
        page.locator(LANES).press(key)
        drawn(page)
    return page.locator(".lanes-chosen > span").inner_text()


def down_to(page, words):
    """Goes down the rows to the first bar that is described so."""
    for _ in range(12):
        if words in (chosen := press(page, "ArrowDown")):
            return chosen
    raise AssertionError(f"no row has {words}")


def point_at(page, share, y):
    """Puts the pointer at a share of the axis, so far down the lanes."""
    page.locator(".lanes-frame").scroll_into_view_if_needed()
    box = page.locator(f"{LANES} canvas").bounding_box()
    place = (box["x"] + GUTTER + share * (box["width"] - GUTTER), box["y"] + y)
    page.mouse.move(*place)
    return place


def legend(page):
    return drawn(page).locator("#lanes > .legend span").all_inner_texts()


@in_both_browsers
def test_the_keyboard_goes_from_the_slow_step_down_to_a_core(show, skprof, three_ranks):
    slow = summary_of(skprof, three_ranks)["slowest_steps"][0]
    [detail] = summary_of(skprof, three_ranks, "--step", slow["step"])["step"]
    page, cause = show(three_ranks), slow["cause"]
    expect(page.locator("#lanes h3")).to_contain_text(f"Step {slow['step']} of rank {slow['rank']}")
    facts = page.locator(".lanes-facts").inner_text()
    assert_shows(facts.removeprefix("Period "), detail["period_ns"])
    assert_shows(facts.partition("typically ")[2].replace(")", " "), detail["typical_period_ns"])
    assert f"{cause['node']['operator']} grew by" in facts
    assert {"superkernel", "gap", "host range", "critical path", "what grew"} <= set(legend(page))
    expect(page.locator("#lanes")).to_contain_text("Ranks are ")

    launch = press(page, "ArrowDown").split(" · ")
    assert launch[1] == f"Superkernel {cause['superkernel']}, rank {slow['rank']}"
    assert_shows(launch[2].replace(",", ""), cause["duration_ns"])
    press(page, "z")
    down_to(page, "In the typical step")
    assert down_to(page, "cores, rank").startswith(cause["node"]["operator"])
    core = re.search(r"Node (\d+) of superkernel \d+, on \w+ core (\d+)", down_to(page, " core "))
    press(page, "Enter")
    place = address(page)
    assert (place["launch"], place["node"], place["core"]) == (cause["launch"], *core.groups())
    expect(page.locator("#inside")).to_contain_text(cause["launch"])


def test_a_bar_of_the_critical_path_opens_its_launch(show, skprof, demo):
    cause = summary_of(skprof, demo)["slowest_steps"][0]["cause"]
    page = show(demo)
    press(page, "ArrowDown", "z")
    chosen = down_to(page, "On the critical path")
    assert chosen.startswith(cause["node"]["operator"])
    assert f"in superkernel {cause['superkernel']}," in chosen
    press(page, "Enter")
    place = address(page)
    assert (place["launch"], int(place["node"])) == (cause["launch"], cause["node"]["node"])


def test_the_address_holds_the_zoom_the_step_and_the_open_lane(show, three_ranks):
    page = show(three_ranks)
    picture = "canvas => canvas.toDataURL()"
    canvas = page.locator(f"{LANES} canvas")
    first, title = canvas.evaluate(picture), page.locator("#lanes h3").inner_text()
    press(page, "+", "ArrowRight", "PageDown")
    moved, view = canvas.evaluate(picture), view_of(page)
    assert moved != first and address(page)["t.open"] == "1"
    press(page, "Home")
    assert view_of(page)[1] - view_of(page)[0] > 4 * (view[1] - view[0])
    page.go_back()
    assert view_of(page) == view
    page.reload()
    press(drawn(page), "-", "+")
    assert all(abs(a - b) <= 2 for a, b in zip(view_of(page), view, strict=True))

    page.get_by_label("Steps worth a look").select_option(index=2)
    expect(page.locator("#lanes h3")).not_to_have_text(title)
    assert "t.from" not in address(page)
    page.go_back()
    expect(page.locator("#lanes h3")).to_have_text(title)


def test_the_wheel_scrolls_the_page_and_with_ctrl_zooms_about_the_pointer(show, demo):
    page = show(demo)
    point_at(page, 0.25, 8)
    page.mouse.wheel(0, 1200)
    expect(page.locator(LANES)).not_to_be_in_viewport()
    assert "t.from" not in address(page)

    press(page, "+")
    start, end = view_of(page)
    point_at(page, 0.25, 8)
    expect(page.locator("#tip")).to_contain_text("step ")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -150)
    page.keyboard.up("Control")
    page.wait_for_url(lambda url: f"t.from={start}" not in url)
    left, right = view_of(page)
    length = end - start
    assert abs(right - left - length / 2) < 3
    assert abs(left + (right - left) / 4 - (start + length / 4)) < length / 500

    point_at(page, 0.5, 8)
    page.mouse.down()
    point_at(page, 0.75, 8)
    page.mouse.up()
    assert abs(view_of(page)[0] - (left - (right - left) / 4)) < length / 500


def test_lost_records_are_not_idle_time(show, overflow):
    page = show(overflow.folder)
    page.get_by_role("button", name="Whole run").click()
    assert "records lost" in legend(page)
    point_at(page, 0.93, 2)
    expect(page.locator("#tip")).to_contain_text("records lost: a slot was full")


def test_the_profilers_tasks_lie_on_their_streams(show, profile):
    page = show(profile.folder)
    assert "unfused kernel" in legend(page) and "idle" in legend(page)
    assert re.search(r", stream \d+, rank ", press(page, "ArrowDown"))
    assert "superkernel" not in down_to(page, "On the critical path")


def test_names_stay_text_and_both_themes_are_drawn(show, tmp_path):
    name = "注意力</script><img src=x onerror=alert(1)>"
    path = write_steps(tmp_path / "trace.json", [Superkernel(1, [(name, 900_000)])], 5, 2)
    page = show(path)
    assert press(page, "ArrowDown").startswith(name)
    point_at(page, 0.5, 28)
    expect(page.locator("#tip")).to_contain_text(name)
    colours = """canvas => {
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -600, -28);
        const { data } = copy.getImageData(0, 0, 1, 1);
        return data[3] === 255 ? data[0] + data[1] + data[2] : null;
    }"""
    light = page.locator(f"{LANES} canvas").evaluate(colours)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert drawn(page).locator(f"{LANES} canvas").evaluate(colours) < 384 < light


def test_a_nanosecond_shows_after_a_month(view, tmp_path):
    def launch(start):
        yield traces.Record("AIV", 25, start + 40, 7, 1, 0, "Tiny", 0, 1)
        yield traces.Record("AIV", 25, start, 100, 1, None, "scope", 0, 1)

    starts = [0, 1000, 30 * DAY_NS + 1]
    path = traces.write(tmp_path / "trace.json", [it for ns in starts for it in launch(ns + 1000)])
    page = drawn(view(path))
    page.goto(page.url.partition("#")[0] + f"#t.of=..&t.from={starts[2]}&t.to={starts[2] + 100}")
    assert down_to(drawn(page), "on Vector core 25").endswith("7 ns")
    press(page, "Escape")
    for share, words in [(0.39, "in none of its nodes"), (0.41, "Node 0"), (0.48, "in none of")]:
        point_at(page, share, page.locator(LANES).bounding_box()["height"] - 10)
        expect(page.locator("#tip")).to_contain_text(words)


def test_of_many_ranks_the_one_at_fault_comes_first_and_only_the_seen_are_asked_for(
    view, tab, tmp_path
):
    for rank in range(100):
        path = write_steps(tmp_path / f"rank{rank}.json", [Superkernel(2, [("Add", 20_000)])], 8, 1)
        if rank == 70:
            records = traces.read(path)
            late = (it._replace(start=it.start + 900_000) for it in records if it.start > 600_000)
            traces.write(path, [*(it for it in records if it.start <= 600_000), *late])
    asked = set()

    def note(request):
        if "/lanes-view?" in request.url:
            asked.update(json.loads(parse_qs(urlsplit(request.url).query)["q"][0])["ranks"])

    tab.on("request", note)
    page = drawn(view(tmp_path))
    expect(page.locator("#lanes h3")).to_contain_text("of rank 70")
    assert 70 in asked and all(60 < rank < 90 for rank in asked)
    page.locator(LANES).evaluate("lanes => lanes.scrollTo(0, 0)")
    point_at(drawn(drawn(page)), 0.5, 8)
    expect(page.locator("#tip")).to_contain_text("rank 0")
    assert not any(20 < rank < 60 for rank in asked)


def test_the_coarse_picture_stays_until_detail_comes_and_stale_views_are_not_asked_for(view, demo):
    page = drawn(view(demo))
    press(page, "Home")
    held, whole = [], page.url
    page.route("**/api/lanes-view*", lambda route: held.append(route))
    for _ in range(9):
        page.locator(LANES).press("+")
    page.wait_for_url(lambda url: url != whole)
    page.locator(LANES).press("ArrowDown")
    expect(page.locator(".lanes-chosen")).to_contain_text("rank 0")
    assert len(held) == 1
    page.unroute_all()
    assert down_to(drawn(page), " core ")


def test_a_file_says_what_it_lacks_and_the_server_has_it(report, view, demo):
    def go_to_it(page):
        page.get_by_label("Go to step").fill(str(step))
        page.get_by_label("Go to step").press("Enter")
        return drawn(page).locator("#lanes")

    page = report(demo)
    offered = page.get_by_label("Steps worth a look").inner_text()
    step = next(it for it in range(1, 24) if f"Step {it}:" not in offered)
    expect(go_to_it(page).locator(".left-out").first).to_contain_text("skprof view")
    served = go_to_it(drawn(view(demo)))
    expect(served.locator("h3")).to_contain_text(f"Step {step} ")
    expect(served.locator(".left-out")).to_have_count(0)
