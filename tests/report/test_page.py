import re

import pandas as pd
import pytest

from metahash_bench.report.build import write_report

SCRIPT = "<script>document.title='ran'</script>"
IMAGE = '"><img src=x.png onerror="document.title=\'ran\'">'


def test_the_page_is_self_contained_and_names_stay_text(browser, make, tmp_path):
    frame = make.grid(
        [f"meta {SCRIPT}", IMAGE, r"$\frac{$ {{ 7 * 7 }}"], ratios=(10, 100), seeds=3, dataset=IMAGE
    )
    frame.loc[frame.label == IMAGE, "database_codes"] = "learned"
    frame.loc[len(frame) - 1, ["status", "reason"]] = ["failed", IMAGE]
    path = write_report(
        frame,
        tmp_path / "report",
        title=SCRIPT,
        details=lambda run_id: make.details(run_id, (IMAGE, SCRIPT)),
        images=make.images,
    )
    alone = path.replace(tmp_path / "alone.html")
    page, requests, messages = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(alone.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert messages == []  # where a request that the page's own policy blocked would show
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 7 + 8 * 11
    assert min(widths) == 96
    assert page.locator("script, [onerror]").count() == 0
    assert page.title() == page.inner_text("h1") == SCRIPT
    names = page.locator(".scores tbody th").all_inner_texts()
    assert names == [f"meta {SCRIPT}", f"{IMAGE} †", r"$\frac{$ {{ 7 * 7 }}"]
    assert page.locator(".win").count() == 2
    assert page.inner_text(".partial") == "(2/3)"
    assert IMAGE in page.inner_text(".problems")
    assert page.locator(".tile span").first.inner_text() == IMAGE
    assert page.locator(".tile .tail").count() == 3
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    name = page.locator(".scores tbody th").first
    before = name.bounding_box()["x"]
    assert page.locator(".scroll").first.evaluate("box => (box.scrollLeft = 80, box.scrollLeft)") == 80
    assert name.bounding_box()["x"] == before


def test_examples_without_images_show_labels(make, tmp_path):
    def details(run_id):
        return {"examples": make.details(run_id)["examples"]}

    html = write_report(
        make.grid("a"), tmp_path, title="", details=details, images=lambda run: None
    ).read_text()
    assert "✗ class 3" in html
    assert "image/jpeg" not in html


@pytest.mark.parametrize(("statuses", "text"), [([], "No runs yet."), (["missing"], "No run has finished.")])
def test_a_report_without_scores(make, tmp_path, statuses, text):
    frame = pd.DataFrame([make.row("a", status=status) for status in statuses])
    assert (
        text in write_report(frame, tmp_path, title="", details=pytest.fail, images=pytest.fail).read_text()
    )
    assert len(pd.read_csv(tmp_path / "leaderboard.csv")) == len(statuses)


def test_no_control_character_reaches_the_page(make, tmp_path):
    name = "a\x00b\x1b[2J\x7f\x85\udc80"
    page = write_report(
        make.grid([name[:-1]], dataset=name[:-1]),
        tmp_path,
        title=name,
        details=lambda run: make.details("run", (name, name)),
        images=make.images,
    )
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", page.read_text())
