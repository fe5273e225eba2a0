import pytest

pytestmark = pytest.mark.slow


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
