"""Browsers for the checks of the page, and ways to read what it shows."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, Playwright, expect, sync_playwright

UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
MOST_BYTES = 5_000_000
# No check may depend on the machine's speed, so this only ends one that hangs.
PATIENCE_MS = 120_000

Show = Callable[..., Page]
in_both_browsers = pytest.mark.parametrize("engine", ["chromium", "firefox"])


def program(*names: str) -> str:
    """The first of these that is installed."""
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"install {names[0]}"
    return found


@pytest.fixture(scope="session")
def playwright() -> Iterator[Playwright]:
    """Drives both browsers."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="session")
def chromium(playwright: Playwright) -> Browser:
    """The system's Chromium."""
    return playwright.chromium.launch(executable_path=program("chromium", "chromium-browser"))


@pytest.fixture(scope="session")
def firefox(playwright: Playwright) -> Browser:
    """The system's Firefox, driven by WebDriver BiDi."""
    path = program("firefox-esr", "firefox")
    return playwright.firefox.launch(channel="moz-firefox", executable_path=path)


@pytest.fixture
def engine() -> str:
    """The browser's name. `in_both_browsers` replaces it."""
    return "chromium"


@pytest.fixture
def browser(engine: str, request: pytest.FixtureRequest) -> Browser:
    """A browser is started only if a check needs it."""
    started: Browser = request.getfixturevalue(engine)
    return started


@pytest.fixture
def tab(browser: Browser) -> Iterator[Page]:
    """An empty tab. A console message, a dialog or a request beyond its page fails the check."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(PATIENCE_MS)
    trouble: list[str] = []
    homes = ["data:", "blob:"]

    def check_request(url: str, is_navigation: bool) -> None:
        if is_navigation and url.startswith(("file:", "http://127.0.0.1:")):
            homes.append(url.partition("#")[0])
        elif not url.startswith(tuple(homes)):
            trouble.append(url)

    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(f"{error.message}\n{error.stack}"))
    page.on("dialog", lambda dialog: trouble.append(f"a dialog: {dialog.message}"))
    page.on("dialog", lambda dialog: dialog.dismiss())
    page.on("request", lambda it: check_request(it.url, it.is_navigation_request()))
    yield page
    page.context.close()
    assert trouble == []


def drawn(page: Page) -> Page:
    """Waits until the page has drawn all that it asked for."""
    page.wait_for_selector("main[data-drawn]", state="attached")
    expect(page.locator('main [aria-busy="true"]')).to_have_count(0)
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page


def open_file(page: Page, path: Path) -> Page:
    """Opens a report, which must be small and fit the window's width."""
    assert path.stat().st_size <= MOST_BYTES
    page.goto(path.as_uri())
    assert drawn(page).evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page


@pytest.fixture
def report(tab: Page, skprof: Callable[..., object], tmp_path: Path) -> Show:
    """Writes a report with some arguments, and opens it."""

    def show(*args: object) -> Page:
        skprof("report", *args, "-o", tmp_path / "report.html")
        return open_file(tab, tmp_path / "report.html")

    return show


@pytest.fixture(params=["report", "view"])
def show(request: pytest.FixtureRequest, tab: Page) -> Show:
    """Runs a check twice: on a report file, and on the same page from `skprof view`."""
    opener: Show = request.getfixturevalue(request.param)
    return lambda *args: drawn(opener(*args))


def rows(page: Page, table: str) -> list[list[str]]:
    """The texts of a table's cells, with single spaces between their lines."""
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    lines = drawn(page).locator(f'table[aria-label="{table}"] tbody tr')
    return [[" ".join(text.split()) for text in line] for line in lines.evaluate_all(cells)]


def assert_shows(text: str, ns: float) -> None:
    """The text begins with `ns`, rounded to the digits that it has."""
    number, unit = text.replace("−", "-").split()[:2]
    half = 0.5 * 10 ** -len(number.partition(".")[2])
    assert abs(float(number) - ns / UNITS[unit]) <= half + 1e-9, f"{text} for {ns} ns"
