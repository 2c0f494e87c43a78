"""The page keeps its place, and its links lead where they say."""

import pytest
from browser import assert_shows, drawn, in_both_browsers, rows
from page_inputs import summary_of
from playwright.sync_api import expect


def assert_at_top(page, selector):
    expect(page.locator(selector)).to_be_in_viewport()
    assert 40 <= drawn(page).locator(selector).bounding_box()["y"] < 200


@in_both_browsers
def test_the_address_holds_the_place_and_the_theme_is_remembered(show, demo):
    page = show(demo)
    menu, chosen = page.get_by_label("Superkernel", exact=True), page.locator("#chosen h3")
    first, names = chosen.inner_text(), []
    for place in [-1, -2]:
        option = menu.locator("option").all()[place]
        scope = option.text_content().partition(":")[0]
        menu.select_option(option.get_attribute("value"))
        expect(chosen).to_contain_text(f"sk_{scope}_")
        names.append((chosen.inner_text(), menu.input_value()))
    # To click it, Firefox's driver would scroll.
    page.get_by_role("button", name="Dark").press("Enter")
    address = page.url

    def assert_on(name, value):
        expect(chosen).to_have_text(name)
        expect(menu).to_have_value(value)
        assert_at_top(page, "#inside")

    page.reload()
    assert_on(*names[1])
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.evaluate("history.back()")
    assert_on(*names[0])
    page.evaluate("history.back()")
    expect(chosen).to_have_text(first)
    page.goto("about:blank")
    page.goto(address)
    assert_on(*names[1])


def test_an_address_that_names_nothing_says_so(report, demo):
    page = report(demo)
    page.evaluate("location.hash = 'at=inside&sk=9999.0&table=none&series=x&zoom=9-1'")
    expect(page.locator("#inside .empty")).to_be_in_viewport()
    expect(page.locator(".launch")).to_have_count(0)
    assert len(rows(page, "Families")) > 1


def test_findings_and_slow_steps_lead_to_their_evidence(show, skprof, demo):
    page, summary = show(demo), summary_of(skprof, demo)
    assert len(summary["findings"]) == 5
    page.locator("#findings").get_by_role("button", name="Show 1 more").click()
    for finding in summary["findings"]:
        page.get_by_role("link", name=finding["title"]).click()
        assert_at_top(page, "#inside")
        if finding["kind"] == "straggler":
            expect(page.locator(".launch").first).to_contain_text(f"core {finding['core']}")
            continue
        [row] = [it for it in summary["superkernels"] if it["id"] == finding["superkernel"]]
        for shown, node in zip(rows(page, "Nodes"), row["nodes"], strict=True):
            assert shown[1].startswith(f"{node['operator']} {node['inputs'][0]}")
            assert_shows(shown[3], node["p50_ns"])
            assert_shows(shown[5], node["wait"]["p50_ns"])
        expect(page.locator("#inside tr.marked")).to_contain_text(finding["operator"])
        if finding["kind"] == "outlier":
            expect(page.locator(".launch.marked")).to_have_attribute(
                "data-launch", finding["launch"]
            )

    slow = summary["slowest_steps"][0]
    page.locator("#late li").first.get_by_role("link", name="Show the launch").click()
    expect(page.locator(".launch.marked")).to_have_attribute("data-launch", slow["cause"]["launch"])
    chart = page.locator("#late .chart")
    for key in ["ArrowRight", "ArrowRight", "Enter"]:
        chart.press(key)
    assert f"step={slow['step'] + 1}" in page.url
    assert_at_top(page, "#step")


def test_a_straggler_opens_on_its_rank_and_any_rank_can_be_chosen(show, skprof, three_ranks):
    page, summary = show(three_ranks), summary_of(skprof, three_ranks)
    [finding] = [it for it in summary["findings"] if it["kind"] == "straggler"]
    menu = page.get_by_label("Rank of the launches")

    def assert_on(rank):
        expect(menu).to_have_value(str(rank))
        expect(page.locator("#cores h3")).to_contain_text(f"on rank {rank}")
        for launch in page.locator(".launch").all():
            assert launch.get_attribute("data-launch").startswith(f"r{rank}.")
            expect(launch).to_contain_text(f"Rank {rank}, ")
            expect(launch.locator(f'[data-core="{finding["core"]}"]')).to_have_count(1)

    page.locator("#findings").get_by_role("button", name="more").click()
    page.get_by_role("link", name=finding["title"]).click()
    assert_at_top(page, "#inside")
    assert_on(finding["rank"])
    other = (finding["rank"] + 1) % 3
    menu.select_option(str(other))
    assert_on(other)

    shown = rows(page, "Typical launch time by rank and family")
    for row, rank in zip(shown, summary["ranks"], strict=True):
        typical = sorted(it["typical_ns"] for it in rank["families"])
        cells = sorted(row[2:], key=lambda text: float(text.split()[0]))
        for text, ns in zip(cells, typical, strict=True):
            assert_shows(text, ns)
    assert len(rows(page, "Collectives")) == len(summary["collectives"]["rows"]) > 0


@pytest.fixture
def outlier(skprof, demo):
    return summary_of(skprof, demo)["slowest"][0]["launch"]


def test_an_outliers_label_opens_that_launch_by_pointer_and_by_keyboard(show, demo, outlier):
    page = show(demo)
    chart, label = page.locator("#run .chart"), page.locator("#run .chart a")
    expect(label).to_contain_text(outlier)

    def by_arrow_keys():
        chart.press("ArrowRight")
        expect(page.locator("#tip")).to_contain_text(outlier)
        chart.press("Enter")

    for choose in [label.click, lambda: label.press("Enter"), by_arrow_keys]:
        expect(page.locator("#run .chosen")).to_have_count(0)
        choose()
        assert_at_top(page, "#inside")
        expect(page.locator(".launch.marked")).to_have_attribute("data-launch", outlier)
        expect(page.locator("#run .chosen")).to_have_attribute("data-launch", outlier)
        expect(page.locator("#run tr.marked")).to_contain_text(outlier)
        page.evaluate("history.back()")
        expect(chart).to_be_in_viewport()
