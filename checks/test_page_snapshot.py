"""A snapshot opens on its reason.

The flight recorder saved those in `snapshots/`, from a simulated server on the stand-in runtime.
"""

from pathlib import Path

import pytest
from page_inputs import summary_of
from playwright.sync_api import expect

SNAPSHOTS = Path(__file__).parent / "snapshots"


@pytest.mark.parametrize(
    ("kind", "title", "detail"),
    [
        ("slow_step", "Slow step on rank 0: step 21 of model 50_1 took 120 µs", "a gap of 80.0 µs"),
        ("hang", "Hang, noticed on rank 0: no record came for 2", "in step 7 of model 50_1"),
        ("exception", "Exception 507035 (Vector exception) on rank 0", "blames core 26"),
    ],
    ids=["slow_step", "hang", "exception"],
)
def test_a_snapshot_opens_on_its_reason(show, skprof, kind, title, detail):
    page, snapshot = show(SNAPSHOTS / kind), summary_of(skprof, SNAPSHOTS / kind)["snapshot"]
    assert snapshot["reason"]["kind"] == kind
    panel = page.locator("section").first
    expect(panel).to_have_id("opening")
    expect(panel).to_be_in_viewport(ratio=1)
    expect(panel.locator("h2")).to_contain_text(title)
    expect(panel.locator("ul")).to_contain_text(detail)
    expect(panel).to_contain_text(f"Snapshot {snapshot['id']}")
    assert ("failure" in (panel.get_attribute("class") or "")) == (kind != "slow_step")
    if kind != "exception":
        panel.get_by_role("link", name="Show the step").click()
        assert f"step={21 if kind == 'slow_step' else 7}" in page.url
        expect(page.locator("#step")).to_be_in_viewport()
