"""The worklist as a radiologist uses it, in Chromium."""

import re
import shutil
import subprocess
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

from benchmarks.worklist import multiply_rows
from erf_lightning import read_scan
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey
from tests.support import rows_of, run, save_dicom, save_nifti

pytestmark = pytest.mark.slow
HOSTILE = "<img src=x onerror=alert(1)><!--<script>.nii"


@pytest.fixture(scope="module")
def inbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inbox")
    for number in range(4):
        save_dicom(make_phantom(900 + number).scan, folder / f"well/w{number + 8}", f"p{number}", AccessionNumber="W")
    images = dicom_slices(make_phantom(904, "nodule", size=192, radius=13).scan, "p", "s")
    for number, image in enumerate(images[::-1], 100):
        image.InstanceNumber, image.AccessionNumber = number, "ACC-17"
    write_dicom(images, folder / "Müller")
    save_nifti(make_phantom(911).scan, folder / HOSTILE)
    (folder / "bad.nii").write_bytes(b"")
    return folder


@pytest.fixture(params=["built-in", "trained"])
def model(request, ckpt):
    return ["--ckpt", ckpt] if request.param == "trained" else []


def show(page, *words):
    run(erf, "predict", *words, "--workers", 0)
    page.goto(Path("worklist/report.html").absolute().as_uri())
    return rows_of("worklist/predictions.csv")


def names(page):
    return page.locator("tbody tr:visible td:nth-child(3)").all_inner_texts()


def pixels(locator):
    return np.array(Image.open(BytesIO(locator.screenshot())).convert("RGB")).astype(int)


def printed(page):
    """The text of each sheet of paper, and the number of pictures on it."""
    page.pdf(path="page.pdf", format="A4")
    texts = subprocess.check_output(["pdftotext", "page.pdf", "-"], text=True).split("\f")[:-1]
    listed = subprocess.check_output(["pdfimages", "-list", "page.pdf"], text=True)
    return [(text, len(re.findall(rf"^ *{n} .* jpeg ", listed, re.M))) for n, text in enumerate(texts, 1)]


def test_the_list_is_compact_plain_and_most_urgent_first(page, inbox, model):
    rows = show(page, inbox, *model)
    assert names(page) == [Path(row["scan"]).relative_to(inbox).as_posix() for row in rows]
    text = page.inner_text("body")
    assert re.search(r"Made \d{4}-\d\d-\d\d \d\d:\d\d", text)
    assert "Most urgent first" in text
    trained = r"best.ckpt \(\w{8}\), trained on \d+ scans of 40 phantoms"
    assert re.search(trained if model else "the built-in detector, trained on", text)
    assert page.locator("tbody tr").last.bounding_box()["y"] < 800
    statuses = set(page.locator("tbody .badge").all_inner_texts())
    assert statuses >= ({"Flagged: disease", "Cleared"} if model else {"For review"}) | {"Not scored"}
    page.set_viewport_size({"width": 480, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 480


def test_search_filter_and_sort(page, inbox, model):
    show(page, inbox, *model)
    urgent = names(page)
    page.keyboard.press("/")
    page.keyboard.type("MULLER")
    assert names(page) == ["Müller"]
    page.fill("#search", "acc-17 lung")
    assert (names(page), "showing 1 of 7" in page.inner_text("#state")) == (["Müller"], True)
    page.get_by_role("button", name="Not scored").click()
    expect(page.get_by_text("No scan matches")).to_be_visible()
    page.fill("#search", "")
    assert names(page) == ["bad.nii"]
    page.get_by_role("button", name="All").click()
    page.get_by_role("button", name="Scan").click()
    assert names(page) == [HOSTILE, "bad.nii", "Müller", "well/w8", "well/w9", "well/w10", "well/w11"]
    page.locator("th:nth-child(5) button").click()
    scores = page.locator("tbody td:nth-child(5)").all_inner_texts()
    numbers = [float(score.strip("<>%")) for score in scores[:-1]]
    assert (numbers, scores[-1]) == (sorted(numbers, reverse=True), "")
    page.get_by_role("button", name="Urgency").click()
    assert (names(page), page.inner_text("#order")) == (urgent, "Most urgent first")


def test_a_scan_opens_large_on_its_strongest_slice_by_keyboard_alone(page, inbox, model):
    row = next(row for row in show(page, inbox, *model) if row["accession"] == "ACC-17")
    for key in ["ArrowDown"] * (names(page).index("Müller") + 1) + ["Enter", "Enter", " "]:
        page.keyboard.press(key)
    strongest, images = re.search(r"on image (\d+)", row["reason"])[1], row["key_images"].split()
    place = images.index(strongest)
    assert page.inner_text("#caption") == f"Image {strongest} · {float(row['key_positions'].split()[place]):.1f} mm"
    assert "Accession ACC-17 · Series 1" in page.inner_text("#summary")
    assert page.locator("#lens img").first.evaluate("image => image.naturalWidth") == 4 * 192

    frame, scan = page.locator("#frame"), read_scan(row["scan"])
    assert frame.bounding_box()["height"] > 600
    assert (pixels(frame)[60:, 40:-40] @ [1, 0, -1]).max() > 20  # orange
    page.keyboard.press("o")
    shown, index = pixels(frame), int(row["key_slices"].split()[place])
    assert (shown[60:, 40:-40] @ [1, 0, -1]).max() == 0
    small = np.array(Image.fromarray(shown[..., 0].astype(np.uint8)).resize((192, 192))).astype(int)
    errors = [np.abs(small - to_grey(plane, LUNG_WINDOW)).mean() for plane in scan.voxels]
    assert np.argmin(errors) == index
    coronal, line = (page.locator(name).bounding_box() for name in ("#viewer .coronal img", ".level[aria-current]"))
    assert (line["y"] - coronal["y"]) / coronal["height"] == pytest.approx((index + 0.5) / len(scan), abs=0.01)

    page.keyboard.press("z")
    assert page.locator("#lens").bounding_box()["width"] > 2 * frame.bounding_box()["width"]
    page.keyboard.press("ArrowLeft" if place else "ArrowRight")
    assert f"Image {images[place - 1 if place else 1]} " in page.inner_text("#caption")
    page.locator("#viewer .sheet button").last.click()
    assert f"Image {images[-1]} " in page.inner_text("#caption")
    page.keyboard.press("ArrowDown")
    following = names(page)[names(page).index("Müller") + 1]
    assert following in page.inner_text("#summary")
    page.keyboard.press("Escape")
    expect(page.locator("tr:focus")).to_contain_text(following)


def test_on_paper_each_name_stays_with_its_slices(page, inbox, model):
    rows = show(page, inbox, *model)
    sheets = printed(page)
    assert all(word in sheets[0][0] for word in ("Worklist", "Most urgent first", "ACC-17"))
    for text, pictures in sheets:  # a sheet of slices and a coronal view for each scan
        assert text.count("Image ") == 4 * pictures == 8 * text.count("The model judged")
    (own,) = [text for text, _ in sheets if "Accession ACC-17" in text]
    images = next(row["key_images"] for row in rows if row["accession"] == "ACC-17").split()
    assert all(word in own for word in ["Müller", *(f"Image {number}" for number in images)])
    assert sum(pictures for _, pictures in sheets) == 12
    page.get_by_text("Müller").first.click()
    ((text, pictures),) = printed(page)
    assert ("Müller" in text, "well" in text, pictures) == (True, False, 2)


def test_with_none_flagged_and_a_warning_written_for_researchers(page, inbox, ckpt):
    torch.save(torch.load(ckpt) | {"warnings": ["It can be predicted from: scanner (AUROC 0.91)."]}, "warned.ckpt")
    show(page, inbox / "well", "--ckpt", "warned.ckpt")
    assert not re.search("entropy|AUROC", page.inner_text("body"), re.I)
    assert "predicted from: scanner." in page.inner_text(".warning")
    page.get_by_role("button", name="Flagged 0").click()
    page.locator("h1").click()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert (names(page), page.is_visible("#viewer"), len(printed(page))) == ([], False, 1)
    page.get_by_role("button", name="Cleared").click()
    page.locator("tbody tr:visible").first.click()
    assert re.match("Cleared.*No disease was found", page.inner_text("#summary"), re.S)
    assert page.is_visible("#frame")


@pytest.mark.parametrize(("sampler", "caption"), [("even", "Image"), ("li", "Blend")])
def test_a_model_without_maps_shows_its_slices_and_no_overlay(page, options, inbox, sampler, caption):
    words = "--model.fusion", "pool", "--size", 64, "--sampler", sampler, "--slices", 18, "--folds", 2
    assert run(erf, "fit", *options, *words, "--out", "run").status == 0
    show(page, inbox / "Müller", "--ckpt", "run/best.ckpt")
    page.locator("tbody tr").click()
    assert (page.inner_text("#caption")[:5], page.locator("#viewer .sheet button").count()) == (caption, 16)
    assert (page.is_visible("#overlay"), page.is_visible("#legend")) == (False, True)


def test_a_long_list_loads_later_pictures_from_beside_it(page, inbox, monkeypatch):
    monkeypatch.setattr("erf_lightning.reports.worklist.MOST_EMBEDDED_BYTES", 500_000)
    show(page, inbox)
    multiply_rows(Path("worklist"), 1000)
    show(page, inbox)
    assert len(names(page)) == 1000
    page.fill("#search", "copy-991")
    assert printed(page)[0][1] == 2
    page.keyboard.press("Enter")
    expect(page.locator("#lens img").first).not_to_have_js_property("naturalWidth", 0)

    Path("alone").mkdir()
    page.goto(Path(shutil.copy("worklist/report.html", "alone")).absolute().as_uri())
    page.locator("tbody tr").first.click()
    expect(page.locator("#lens img").first).not_to_have_js_property("naturalWidth", 0)
    page.keyboard.press("Escape")
    page.fill("#search", "copy-991")
    page.keyboard.press("Enter")
    expect(page.locator("#absent")).to_contain_text("report_files")


def test_each_findings_map_can_be_chosen(page, findings_run):
    save_dicom(make_phantom(700, "nodule", radius=13, effusion=True).scan, "inbox/both")
    show(page, "inbox", "--ckpt", findings_run / "best.ckpt")
    expect(page.locator("#about")).to_contain_text("The promise holds for each")
    page.keyboard.press("Enter")
    seen = {}
    for _ in range(2):
        name = page.locator("#findings [aria-pressed=true] b").inner_text()
        expect(page.locator("#caption")).to_contain_text(name)
        seen[name] = page.locator("#lens .map").get_attribute("src")
        page.keyboard.press("f")
    assert (set(seen), len(set(seen.values()))) == ({"nodule", "effusion"}, 2)
    page.locator("#findings button", has_text="nodule").click()
    assert page.locator("#lens .map").get_attribute("src") == seen["nodule"]
