import shutil
from pathlib import Path

import torch

from erf_lightning.cli.main import erf
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from tests.forms import FORMS
from tests.support import rows_of, run, save_dicom, save_nifti


def predict(ckpt, *scans):
    ran = run(erf, "predict", "--ckpt", ckpt, *scans, "--out", "out", "--workers", 0)
    return ran, {row["scan"]: row for row in rows_of("out/predictions.csv")}


def test_every_form_gets_its_row_and_the_same_forms_the_same_answer(ckpt, forms):
    ran, rows = predict(ckpt, forms)
    by_form = {name: [] for name in FORMS}
    for scan, row in rows.items():
        by_form[Path(scan).relative_to(forms).parts[0].partition("#")[0]].append(row)
    answer = lambda row: [row[key] for key in ("decision", "key_slices", "p_disease", "uncertainty")]  # noqa: E731
    assert ran.status == 3
    for name, (expect, _, _) in FORMS.items():
        assert [row["decision"] == "not scored" for row in by_form[name]] == [expect == "refuse"] * (
            1 + (expect == "two")
        ), name
        if expect.startswith("same"):
            assert answer(by_form[name][0]) == answer(by_form["clean"][0]), name
    before = Path("out/predictions.csv").read_bytes()
    refused = sum(expect == "refuse" for expect, _, _ in FORMS.values())
    assert f"64 scans, {refused} read in this run" in predict(ckpt, forms)[0].out
    assert Path("out/predictions.csv").read_bytes() == before


def test_rows_follow_an_inbox_as_scans_arrive_grow_and_leave(ckpt, chest):
    images = dicom_slices(chest, "p", "s")
    save_nifti(chest, "in/old.nii")
    write_dicom(images[:18], Path("in/copying"))
    assert "incomplete" in predict(ckpt, "in")[1]["in/copying"]["reason"]

    write_dicom(images, Path("in/copying"))
    Path("in/old.nii").unlink()
    ran, rows = predict(ckpt, "in")
    assert (ran.status, sorted(rows)) == (0, ["in/copying", "in/old.nii"])
    assert "1 read in this run" in ran.out
    assert rows["in/copying"]["p_disease"] == rows["in/old.nii"]["p_disease"]

    torch.save(torch.load(ckpt) | {"warnings": ["Look out."]}, "new.ckpt")
    ran, rows = predict("new.ckpt", "in")
    assert "1 read in this run" in ran.out
    assert "Look out." in ran.out
    assert "earlier checkpoint" in rows["in/old.nii"]["reason"]


def test_a_new_study_in_a_reused_folder_loses_no_row_and_a_better_series_repeats_none(ckpt, chest):
    save_dicom(chest, "in/today", "first")
    predict(ckpt, "in")
    shutil.rmtree("in/today")
    save_dicom(chest, "in/today", "second")
    assert len(predict(ckpt, "in")[1]) == 2
    save_dicom(chest, "in/lung", "second", SeriesNumber=2, SeriesInstanceUID="1.2", ConvolutionKernel="LUNG")
    assert sorted(predict(ckpt, "in")[1]) == ["in/lung", "in/today"]


def test_users_text_stays_text_and_no_name_is_shown(ckpt, chest):
    names = ["=HYPERLINK(1)", "<img src=x onerror=alert(1)>", "a;=1+1"]
    for name in names:
        save_dicom(chest, name, PatientName="Secret^Name", PatientBirthDate="19510203")
    assert sorted(predict(ckpt, *names)[1]) == sorted(["'=HYPERLINK(1)", names[1], "a;'=1+1"])
    page = Path("out/report.html").read_text()
    assert "&lt;img src=x" in page
    assert not any(text in page for text in ("<img src=x", "Secret", "19510203"))
