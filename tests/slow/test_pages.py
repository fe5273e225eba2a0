"""The reports of `erf cv` and `erf test`, on screen and on paper."""

import re
import subprocess
from pathlib import Path

import pytest

from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from tests.support import run, save_nifti

pytestmark = pytest.mark.slow
MARGIN_POINTS = 36  # 13 mm, less rounding


@pytest.fixture(scope="module")
def tested(ckpt, tmp_path_factory):
    """With errors, a shortcut, a long name and the widest table."""
    folder, rows = tmp_path_factory.mktemp("tested"), ["scan,label,ward"]
    for seed in range(16):
        lesion = "nodule" if seed % 4 < 2 else "none"
        scan = make_phantom(500 + seed, lesion, slices=44 + 12 * (seed % 2), radius=13).scan
        save_nifti(scan, folder / f"in/{seed}.nii")
        rows.append(f"{seed},{['normal', 'disease'][seed % 2]},{['east', 'Universitaetsklinikum_' * 4][seed // 8]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    words = "--source", folder / "in", "--labels", folder / "labels.csv", "--cache", folder / "cache", "--workers", 0
    assert run(erf, "test", "--ckpt", ckpt, *words, "--by", "ward", "--prevalence", 0.1, "--out", folder).status == 0
    return folder


@pytest.fixture(params=["cv_run", "tested"])
def report(request, page):
    page.goto((request.getfixturevalue(request.param) / "report.html").as_uri())
    return page


def test_the_first_screen_has_the_verdict_and_its_figures(report):
    assert re.match("Usable|Not usable|Not shown", report.inner_text(".verdict"))
    for part in (".verdict", ".tiles"):
        assert sum(report.locator(part).bounding_box()[name] for name in ("y", "height")) < 800
    assert all(report.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth > 0)"))
    headings = {"Flow of cases", "The cohort", "Confusion matrix", "Methods", "Reporting checklists"}
    assert headings <= set(report.locator("h2").all_inner_texts())
    report.set_viewport_size({"width": 480, "height": 800})
    assert report.evaluate("document.documentElement.scrollWidth") <= 480


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_on_paper_no_column_and_no_chart_is_lost(report, paper):
    # A mark in the last cell of every row, and after every picture, must reach the paper.
    count = report.evaluate(
        """[...document.querySelectorAll("tr > :last-child, figure, .strip")].map((part) => part.append(" ¤")).length"""
    )
    report.pdf(path="report.pdf", format=paper)
    subprocess.run(["pdftotext", "-bbox", "report.pdf"], check=True)
    text = Path("report.html").read_text()
    width = float(re.search(r'<page width="([\d.]+)"', text)[1])
    words = re.findall(r'xMax="([\d.]+)" yMax="[\d.]+">([^<]*)<', text)
    assert sum(word.count("¤") for _, word in words) == count > 40
    assert max(float(right) for right, _ in words) <= width - MARGIN_POINTS
    printed = "".join(word for _, word in words)
    assert all(word in printed for heading in report.locator("th").all_inner_texts() for word in heading.split()[-1:])


def test_the_worst_errors_are_named_counted_and_mapped(page, tested):
    page.goto((tested / "report.html").as_uri())
    named = " ".join(page.locator(".mistake .badge").all_inner_texts())
    assert ("Missed" in named, "Falsely" in named) == (True, True)
    assert re.search(rf"These are {page.locator('.mistake').count()} of \d+ scans", page.inner_text("body"))
    orange = """(image) => {
        const context = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
        context.drawImage(image, 0, 0);
        const { data } = context.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
        return data.some((red, at) => at % 4 === 0 && red - data[at + 2] > 60);
    }"""
    assert page.locator(".mistake", has_text="Falsely").locator("img").first.evaluate(orange)
    assert "slice count\tno" in page.inner_text("body")
