"""What the page shows is what `summary --json` says, from a file and from the server."""

import re

import traces
from browser import assert_shows, drawn, in_both_browsers, rows
from page_inputs import Superkernel, summary_of, write_steps
from playwright.sync_api import expect

TIMES = ["total", "p50", "p90", "p99", "max"]
HOSTILE = "</script><!--<img src=x onerror=alert(1)>\"'&amp;/*DATA*/"


def shown_name(family):
    return family["name"].replace("+", " ").replace("*", " ×")


def assert_has_the_summarys_numbers(page, summary):
    expect(page.locator("#completeness")).to_have_text("Complete")
    expect(page.locator("#totals")).to_contain_text(f"{summary['launches']:,} launches")
    expect(page.locator("#findings h3")).to_have_text([it["title"] for it in summary["findings"]])
    for row, family in zip(rows(page, "Families"), summary["families"], strict=True):
        assert row[0] == shown_name(family)
        assert (row[1], row[3]) == (f"{family['share']:.1%}", f"{family['launches']:,}")
        for text, key in zip([row[2], *row[4:8]], TIMES, strict=True):
            assert_shows(text, family[f"{key}_ns"])
    for row, slow in zip(rows(page, "Slowest launches"), summary["slowest"], strict=True):
        assert row[0] == slow["launch"]
        assert_shows(row[1], slow["excess_ns"])


@in_both_browsers
def test_the_first_screen_says_why_a_token_was_late_and_what_to_change(show, skprof, demo):
    page, summary = show(demo), summary_of(skprof, demo)
    assert_has_the_summarys_numbers(page, summary)
    [model], slow = summary["models"], summary["slowest_steps"][0]
    headline, cause = page.locator("#late h2"), page.locator("#cause")
    expect(headline).to_contain_text(f"Step {slow['step']} was ")
    assert_shows(headline.inner_text().partition(" was ")[2], slow["excess_ns"])
    expect(cause).to_contain_text(f"{slow['cause']['node']['operator']} grew by")
    figures = page.locator("#late dd").all_inner_texts()
    for text, key in zip(figures[:4], TIMES[1:], strict=True):
        assert_shows(text, model["period"][f"{key}_ns"])
    expect(page.locator("#late .period")).to_have_count(model["steps"])
    expect(page.locator("#late .period.late")).to_have_count(1)
    compute = page.locator("#budget-bar .legend span").first.inner_text()
    assert_shows(compute.removeprefix("compute "), model["budget"]["compute_ns"] / model["steps"])
    advice = page.locator("#findings .advice").first
    before, _, after = summary["findings"][0]["advice"].replace("`", "").partition("INPUT")
    expect(advice).to_have_text(re.compile(f"Try: {re.escape(before)}.*a run'{re.escape(after)}"))
    for part in [
        headline,
        page.locator("#late .chart"),
        page.locator("#budget-bar"),
        cause,
        advice,
    ]:
        assert 0 < sum(part.bounding_box()[key] for key in ("y", "height")) <= 720

    parts = sorted(model["account"]["parts"], key=lambda it: -it["total_ns"])
    for row, part in zip(
        rows(page, f"Parts of a step of model {model['model']}"), parts, strict=True
    ):
        assert_shows(row[2], part["total_ns"] / model["account"]["steps"])
    assert not re.search(r"\d us\b", page.locator("body").text_content().partition('{"')[0])


def test_a_filter_is_named_and_chooses_what_is_counted(show, skprof, demo):
    filters = ["--step", "2-9", "--name", "matmul"]
    page = show(demo, *filters)
    expect(page.locator("#filter")).to_have_text("Only --step 2-9 --name matmul")
    expect(page.locator("#late .period")).to_have_count(8)
    assert_has_the_summarys_numbers(page, summary_of(skprof, demo, *filters))


def test_the_profilers_tasks_have_a_budget_shapes_and_counters(show, skprof, profile):
    page, summary = show(profile.folder), summary_of(skprof, profile.folder)
    expect(page.locator("h1")).to_have_text("2 ranks")
    for row, family in zip(rows(page, "Families"), summary["families"], strict=True):
        assert (row[0], row[1]) == (family["name"], f"{family['share']:.1%}")
    page.locator("#shares").get_by_role("link", name="GroupedMatmul").click()
    expect(page.locator("#inside")).to_contain_text("INT8[128,6144]")
    expect(page.locator("#inside")).to_contain_text("aic_mac")
    page.locator("#shares").get_by_role("button", name="Steps").click()
    [model], [shown] = summary["models"], rows(page, "Steps")
    for text, part in zip(shown[5:8], ["compute", "communication", "unseen"], strict=True):
        assert_shows(text, model["budget"][f"{part}_ns"] / model["whole_steps"])


def test_tables_sort_and_find_what_is_shown_and_ids(show, skprof, demo):
    page, summary = show(demo), summary_of(skprof, demo)
    names = [shown_name(it) for it in sorted(summary["families"], key=lambda it: it["p50_ns"])]
    head = page.locator("#shares").get_by_role("button", name="p50")
    for expected in [names[::-1], names]:
        head.press("Enter")
        assert [row[0] for row in rows(page, "Families")] == expected

    search, family = page.get_by_label("Search the table"), summary["families"][0]
    assert "+" in family["name"]
    for text in [shown_name(family), family["name"].upper(), family["id"]]:
        search.fill(text)
        assert [row[0] for row in rows(page, "Families")] == [shown_name(family)]
    page.get_by_role("button", name="Host ranges").press("Enter")
    assert rows(page, "Host ranges") == [["Nothing matches."]]
    page.get_by_role("button", name="Superkernels").press("Enter")
    ids = [str(it["id"]) for it in summary["superkernels"]]
    begins_another = next(it for it in ids[::-1] if any(o != it and o.startswith(it) for o in ids))
    search.fill(begins_another)
    found = [row[0] for row in rows(page, "Superkernels")]
    assert [it for it in found if it.startswith(begins_another)] == [begins_another]


def test_a_long_table_comes_in_pages_and_is_searched_whole(show, tmp_path):
    many = [Superkernel(number, [(f"Op{number}x", 9_000 - number)]) for number in range(1, 1_201)]
    page = show(write_steps(tmp_path / "many.json", many, steps=1, cores=1))
    assert len(rows(page, "Families")) == 100
    expect(page.locator("#shares")).to_contain_text("100 of 1,200 rows")
    page.locator("#shares").get_by_role("button", name="Show more").click()
    expect(page.locator("#shares")).to_contain_text("600 of 1,200 rows")
    page.get_by_label("Search the table").fill("op1200x")
    expect(page.locator("#shares tbody td.wide")).to_have_text(["Op1200x"])


def test_overflow_is_stated_and_drawn(report, overflow):
    page = report(overflow.folder)
    expect(page.locator("#completeness")).to_contain_text(re.compile("Not complete.*SK_ON=128"))
    assert page.locator("#run .chart path.gap").get_attribute("d")
    assert page.locator("#late .period.partial").count() > 0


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


def test_names_are_text_in_a_single_launch(show, tmp_path):
    only = Superkernel(7, [(HOSTILE, 10_000)], name=HOSTILE)
    page = show(write_steps(tmp_path / "one.json", [only], steps=1, cores=1))
    assert rows(page, "Families")[0][0] == HOSTILE
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".launch")).to_have_count(1)
    expect(page.locator("#run")).to_contain_text("more than one launch")


def test_an_empty_recording_says_why_and_follows_the_systems_theme(show, tmp_path):
    (tmp_path / "none.json").write_text("[{}]")
    page = show(tmp_path / "none.json")
    expect(page.locator("#completeness")).to_contain_text("No events.")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.get_by_role("button", name="Light").click()
    expect(drawn(page).locator("body")).to_have_css("background-color", light)
