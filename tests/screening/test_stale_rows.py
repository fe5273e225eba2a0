"""A worklist's rows, as scans leave, move and return."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from erf_lightning.cohorts.phantom import make_phantom
from tests.screening.test_worklist import predict
from tests.support import save_dicom, save_nifti

SCANS = [make_phantom(seed, size=64, slices=20).scan for seed in range(5)]


def test_a_scan_that_has_left_is_set_apart_and_keeps_its_time(ckpt):
    began = datetime.now(UTC).replace(microsecond=0)
    save_nifti(SCANS[0], "in/gone.nii")
    save_nifti(SCANS[1], "in/stays.nii")
    before = predict(ckpt, "in")[1]
    Path("in/gone.nii").unlink()
    ran, rows = predict(ckpt, "in")
    assert [(name, row["in_inbox"]) for name, row in rows.items()] == [
        ("in/stays.nii", "true"),
        ("in/gone.nii", "false"),
    ]
    assert rows["in/gone.nii"]["scored_at"] == before["in/gone.nii"]["scored_at"]
    assert began <= datetime.fromisoformat(rows["in/gone.nii"]["scored_at"]) <= datetime.now(UTC)
    page = Path("out/report.html").read_text()
    assert page.index("stays.nii") < page.index("no longer in the inbox") < page.index("gone.nii")
    assert "1 scans, 0 read in this run" in ran.out


def test_moving_the_inbox_doubles_no_row(ckpt):
    save_nifti(SCANS[0], "in/a.nii")
    save_dicom(SCANS[1], "in/b")
    Path("in/c.nii").write_bytes(b"damaged")
    predict(ckpt, "in")
    Path("in").rename("moved")
    Path("moved/b").rename("moved/renamed")
    assert sorted(predict(ckpt, "moved")[1]) == ["moved/a.nii", "moved/c.nii", "moved/renamed"]


def test_a_name_always_means_its_newest_scan(ckpt):
    save_nifti(SCANS[0], "in/other.nii")
    for number in range(1, 5):
        save_dicom(SCANS[number], "in/A", study=str(number))
        newest = predict(ckpt, "in")[1]["in/A"]["p_disease"]
        shutil.rmtree("in/A")
        rows = predict(ckpt, "in")[1]
        assert (len(rows), rows["in/A"]["p_disease"]) == (1 + number, newest)


def test_a_file_that_takes_the_name_of_one_that_left_does_not_erase_its_row(ckpt):
    first = predict(ckpt, save_nifti(SCANS[0], "in/a.nii").parent)[1]["in/a.nii"]["p_disease"]
    Path("in/a.nii").rename("away.nii")
    save_nifti(SCANS[2], "in/b.nii")
    predict(ckpt, "in")
    save_nifti(SCANS[1], "in/a.nii")
    rows = predict(ckpt, "in")[1]
    assert [row["p_disease"] for name, row in rows.items() if "earlier" in name] == [first]
    assert (len(rows), rows["in/a.nii"]["in_inbox"]) == (3, "true")


def test_a_changed_series_is_obeyed(ckpt):
    save_dicom(SCANS[0], "in/2", SeriesNumber=2, SeriesInstanceUID="1.2", ConvolutionKernel="LUNG")
    save_dicom(SCANS[1], "in/3", SeriesNumber=3, SeriesInstanceUID="1.3")
    assert list(predict(ckpt, "in")[1]) == ["in/2"]
    (row,) = predict(ckpt, "in", "--series", 9)[1].values()
    assert (row["decision"], "--series 9" in row["reason"]) == ("not scored", True)
    assert list(predict(ckpt, "in", "--series", 3)[1]) == ["in/3"]


def test_pages_name_no_folder_above_the_one_given_and_the_state_no_patient(ckpt, tmp_path):
    save_dicom(SCANS[0], "secret/north/a", "MRN-4471", AccessionNumber="ACC-9902")
    save_nifti(SCANS[1], "secret/south/a.nii")
    for folders, names in ((["north"], ["<b>a</b>"]), (["north", "south"], ["<b>north/a</b>", "<b>south/a.nii</b>"])):
        rows = predict(ckpt, *(tmp_path / "secret" / folder for folder in folders))[1]
        page = Path("out/report.html").read_text()
        assert (all(name in page for name in names), "secret" in page) == (True, False)
    assert str(tmp_path / "secret/north/a") in rows
    written = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file()).lower()
    assert (b"mrn-4471" in written, b"acc-9902" in written) == (False, True)
