"""What only the page of `skprof view` has. tests/view.rs has the server's own checks."""

import json
import os
import re
import shutil

import pytest
from browser import drawn, in_both_browsers, open_file
from playwright.sync_api import expect

SNAPSHOTS = ["snapshot-20261230-235959-000000-application", "snapshot-20261231-054015-123456-hang"]


@pytest.fixture
def lax_tab(browser):
    """A tab in which requests may fail, which a browser tells its console of."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(120_000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    yield page
    page.context.close()
    assert errors == []


def capture_of(run):
    return run.folder / "sk_capture_device_0.skcap"


def expect_launches(page, skprof, *args):
    launches = json.loads(skprof("summary", *args, "--json").stdout)["launches"]
    expect(page.locator("#totals")).to_have_text(re.compile(f"^{launches:,} launch"))
    drawn(page)


def expect_form(page):
    """It takes the focus a moment after it has opened."""
    expect(page.locator("#filters input").first).to_be_focused()


def set_filters(page, **texts):
    page.locator("#filters summary").click()
    expect_form(page)
    for name, text in texts.items():
        page.locator(f'#filters input[name="{name}"]').fill(text)
    page.keyboard.press("Enter")


def save(page, what, how, folder):
    page.locator("#save summary").click()
    page.locator("#save").get_by_label(what).check()
    with page.expect_download() as download:
        page.locator("#save").get_by_role("button", name=how).click()
    path = folder / download.value.suggested_filename
    download.value.save_as(path)
    page.locator("#save summary").click()
    return path


@in_both_browsers
def test_filters_change_in_the_page_and_stay_in_its_address(view, skprof, skewed):
    page = view(skewed.folder, "--rank", 1)
    expect_launches(page, skprof, skewed.folder, "--rank", 1)
    set_filters(page, rank="", step="2-3", name="matmul")
    filtered = [skewed.folder, "--step", "2-3", "--name", "matmul"]
    expect_launches(page, skprof, *filtered)
    page.reload()
    expect_launches(page, skprof, *filtered)
    expect(page.locator("#filters summary")).to_have_text("Filters: step 2-3; name matmul")
    page.evaluate("history.back()")
    expect_launches(page, skprof, skewed.folder, "--rank", 1)


def test_a_filter_on_another_rank_keeps_the_step(view, skewed):
    page = view(skewed.folder)
    page.goto(f"{page.url.partition('#')[0]}#rank=0&step=2")
    set_filters(drawn(page), rank="1")
    expect(page.locator("#filter")).to_contain_text("--rank 1")
    expect(page.locator("#lanes")).to_contain_text("Step 2")
    expect(page.get_by_role("alert").filter(has_text="there is no")).to_have_count(0)


def test_the_timeline_keeps_the_focus_when_a_rank_appears(view, skewed, tmp_path):
    first, second = sorted(skewed.folder.rglob("*.skcap"))
    (tmp_path / "live").mkdir()
    (tmp_path / "live/first").write_bytes(first.read_bytes())
    page = view(tmp_path / "live")
    page.get_by_label("Timeline", exact=True).focus()
    (tmp_path / "second").write_bytes(second.read_bytes())
    (tmp_path / "second").rename(tmp_path / "live/second")
    expect(page.locator("h1")).to_contain_text("2 ranks")
    expect(page.get_by_label("Timeline", exact=True)).to_be_focused()


def test_a_bad_filter_is_explained_and_can_be_mended_by_keyboard(serve, lax_tab, skprof, decode):
    page = lax_tab
    page.goto(serve(decode.folder))
    set_filters(drawn(page), step="x")
    expect(page.locator("#trouble")).to_contain_text("give numbers or ranges")
    expect_launches(page, skprof, decode.folder)
    page.keyboard.press("Enter")
    expect_form(page)
    for key in ["Tab", "ControlOrMeta+a", "2", "Enter"]:
        page.keyboard.press(key)
    expect_launches(page, skprof, decode.folder, "--step", 2)
    expect(page.locator("#trouble")).to_be_hidden()


def test_the_run_and_the_base_are_chosen_among_the_variants(view, skprof, decode, skewed):
    page = view(f"one={decode.folder}", f"two={skewed.folder}")
    expect(page.locator("#sweep")).to_contain_text("two")
    expect(page.locator("#verdict")).to_have_count(0)
    page.get_by_label("Base", exact=True).select_option("1")
    expect(page.locator("#verdict")).to_contain_text(str(skewed.folder))
    page.get_by_label("Run", exact=True).select_option("1")
    expect(page.locator("#verdict")).to_contain_text(str(decode.folder))
    expect_launches(page, skprof, skewed.folder)


def test_a_row_of_the_sweep_leads_to_its_verdict(view, decode, skewed):
    # So many push the verdict off the screen.
    others = [f"v{number}={decode.folder}" for number in range(14)]
    page = view(f"one={decode.folder}", f"one={decode.folder}", *others, f"last={skewed.folder}")
    expect(page.locator("#sweep").get_by_role("button", name="Compare").first).to_be_visible()
    page.evaluate("scrollTo(0, 100)")
    held = []
    page.route("**/api/warnings*", lambda route: held.append(route))
    page.locator("#sweep tr", has_text="last").get_by_role("button", name="Compare").click()
    # A real comparison takes longer than the page waits before it notes a scroll.
    page.wait_for_timeout(600)
    page.unroute_all()
    expect(page.locator("#verdict")).to_contain_text(str(decode.folder))
    expect(page.locator("#verdict")).to_contain_text("The sweep above has repeats")
    expect(page.locator("h1")).to_contain_text("2 ranks")
    expect(page.locator("#verdict")).to_be_focused()
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=0.5)
    page.go_back()
    expect(page.locator("#verdict")).to_have_count(0)


def test_a_launchs_report_opens_on_that_launch(view, skewed, tmp_path):
    page = view(skewed.folder)
    launch = page.locator("#inside [data-launch]").first.get_attribute("data-launch")
    report = save(page, f"Launch {launch}", "As a report", tmp_path)
    inside = open_file(page, report).locator("#inside")
    expect(inside).to_contain_text(f"--launch {launch}")
    expect(inside).to_be_in_viewport()
    expect(inside).to_contain_text("of what the filters leave")
    assert f"launch={launch}" in page.url


def test_the_selection_is_saved_for_perfetto_and_as_a_report(view, skprof, skewed, tmp_path):
    def exported(*flags):
        skprof("export", skewed.folder, *flags, "--format", "perfetto", "-o", tmp_path / "own")
        return (tmp_path / "own").read_bytes()

    launch = json.loads(skprof("summary", skewed.folder, "--json").stdout)["slowest"][0]["launch"]
    page = view(skewed.folder)
    home = page.url.partition("#")[0]
    page.goto(f"{home}#launch={launch}")
    saved = save(drawn(page), f"Launch {launch}", "For Perfetto", tmp_path)
    assert saved.name == f"skprof-{launch}.pftrace"
    assert saved.read_bytes() == exported("--launch", launch)

    page.goto(f"{home}#rank=1&step=2")
    saved = save(drawn(page), "step 2 of rank 1", "For Perfetto", tmp_path)
    assert saved.read_bytes() == exported("--rank", 1, "--step", 2)
    report = save(page, "step 2 of rank 1", "As a report", tmp_path)
    assert report.name == "skprof-step-2-rank-1.html"
    assert home.split("/")[-2] not in report.read_text()
    expect_launches(open_file(page, report), skprof, skewed.folder, "--rank", 1, "--step", 2)


def test_the_first_read_shows_its_progress(serve, tab, skprof, decode, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    tab.goto(serve(pipe))
    expect(tab.locator("#first-read progress")).to_be_visible()
    pipe.write_bytes(capture_of(decode).read_bytes())
    expect_launches(tab, skprof, capture_of(decode))
    expect(tab.locator("#first-read")).to_have_count(0)
    tab.goto("about:blank")


def test_a_capture_appears_and_grows_and_the_place_stays(serve, tab, skprof, tmp_path):
    # It is long enough to have several chunks. A hidden folder is not searched.
    recorded = tmp_path / ".recorded"
    skprof("demo", "--record-only", "--superkernels", 16, "--steps", 60, "-o", recorded)
    tab.goto(serve(tmp_path))
    expect(tab.locator("#first-read")).to_contain_text("Waiting for a recording")
    growing = tmp_path / "sk_capture_device_0.skcap"
    whole = (recorded / growing.name).read_bytes()
    cut = len(whole) * 3 // 4
    growing.write_bytes(whole[:cut])
    expect_launches(tab, skprof, tmp_path)
    totals = tab.locator("#totals").inner_text()

    tab.locator("#links a").last.click()
    place = drawn(tab).url
    with growing.open("ab") as file:
        file.write(whole[cut:])
    expect_launches(tab, skprof, tmp_path)
    assert tab.locator("#totals").inner_text() != totals
    assert tab.url == place
    expect(tab.locator("main section").last).to_be_in_viewport()
    tab.goto("about:blank")


def test_a_new_snapshot_takes_the_page_unless_the_reader_has_begun(
    view, skprof, decode, overflow, tmp_path
):
    def add(name, run):
        (tmp_path / ".staged").mkdir()
        shutil.copy(capture_of(run), tmp_path / ".staged")
        return (tmp_path / ".staged").rename(tmp_path / name)

    add(SNAPSHOTS[0], decode)
    page = view(tmp_path)
    second = add(SNAPSHOTS[1], overflow)
    expect_launches(page, skprof, second)

    page.locator("#links a").last.click()
    third = add(SNAPSHOTS[1].replace("054015", "064015"), decode)
    expect(page.locator("#newest")).to_be_visible()
    expect_launches(page, skprof, second)
    page.locator("#newest").click()
    expect_launches(page, skprof, third)
