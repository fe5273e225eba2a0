import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from erf_lightning.cli.main import erf
from erf_lightning.disk import read_json, write_json
from tests.support import run, save_nifti

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    """A page that fails its test on any request beyond the file, any console error and any dialog."""
    faults = []
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        assert shutil.which("chromium"), "install Chromium to run the browser tests"
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page(
            viewport={"width": 1280, "height": 800}
        )
        page.on(
            "request",
            lambda request: (
                request.url.endswith("report.html") or request.url.startswith("data:") or faults.append(request.url)
            ),
        )
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        yield page
    assert not faults


def test_the_reports_first_screen_says_what_matters(page, cv_run):
    page.goto((cv_run / "report.html").as_uri())
    for words in ("How good it is", "What it misses", "What a radiologist reads", "What to distrust"):
        assert page.get_by_text(words).bounding_box()["y"] < 800
    assert (
        page.eval_on_selector_all("figure img", "images => images.map(image => image.naturalWidth > 0)") == [True] * 3
    )
    assert {"Flow of cases", "Confusion matrix", "By scanner", "By lesion", "Audit", "Methods"} <= set(
        page.locator("h2").all_inner_texts()
    )
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 480


def test_a_worklist_of_a_thousand_scans_shows_urgent_ones_first(page, ckpt, cohort, chest):
    hostile = "<img src=x onerror=alert(1)>.nii"
    save_nifti(chest, hostile)
    Path("bad.nii").write_bytes(b"")
    words = "predict", "--ckpt", ckpt, cohort / "scans", hostile, "bad.nii", "--workers", 0
    run(erf, *words)
    pictures = sorted(Path("worklist/.erf/rows").glob("*.jpg"))
    for number in range(999 - len(pictures)):  # rows of scans that have left the inbox
        picture = pictures[number % len(pictures)]
        own = dict.fromkeys(["scan", "short", "place", "first_file", "pixels", "study"], f"gone-{number}")
        row = read_json(picture.with_suffix(".json")) | own
        write_json(picture.with_name(f"{number}.json"), row)
        shutil.copy(picture, picture.with_name(f"{number}.jpg"))
    run(erf, *words)
    page.goto(Path("worklist/report.html").absolute().as_uri())
    kinds = page.eval_on_selector_all(".card", "cards => cards.map(c => [c.matches('.left'), c.classList[1]])")
    assert len(kinds) == 1000
    order = ["flagged", "review", "unscored", "cleared"]
    assert kinds == sorted(kinds, key=lambda pair: (pair[0], order.index(pair[1])))
    assert page.get_by_text(hostile, exact=True).count() == 1
    assert page.locator(".card").first.locator(".sides span").count() == 8
