"""What `--export dicom` writes. tests/slow/test_pacs.py gives it to a validator and a PACS."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from pydicom import dcmread, uid

from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey
from tests.forms import encode, from_phantom, multiframe, save, slices
from tests.support import rows_of, run, save_images, save_nifti

PHANTOM = make_phantom(4, "ground-glass", size=128, slices=30, radius=30).scan
SOURCE = from_phantom(PHANTOM)


def export(inbox="in", out="out", *more):
    ran = run(erf, "predict", inbox, "--out", out, "--export", "dicom", "--workers", 0, *more)
    files = [dcmread(path) for path in sorted(Path(out, "dicom").glob("*/*"))]
    return ran, rows_of(f"{out}/predictions.csv"), files


def uids(files):
    return {name for file in files for name in (file.SOPInstanceUID, file.SeriesInstanceUID)}


def test_the_selection_and_the_captures_are_of_the_key_images_in_the_sources_study():
    images = slices(SOURCE.every(-1, 1, 1), AccessionNumber="A-77", BurnedInAnnotation="YES")  # numbered from the feet
    save(images, Path("in"))
    _, (row,), (*captures, selection) = export()
    keys = [images[int(number) - 1] for number in row["key_images"].split()]
    assert (len(keys), row["series"], row["accession"]) == (8, "6", "A-77")
    heights = [float(image.ImagePositionPatient[2]) for image in keys]
    assert list(map(float, row["key_positions"].split())) == pytest.approx(heights, abs=0.006)
    selected = [item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for item in selection.ContentSequence[1:]]
    captured = [capture.SourceImageSequence[0].ReferencedSOPInstanceUID for capture in captures]
    assert selected == captured == [image.SOPInstanceUID for image in keys]
    assert selection.SOPClassUID == uid.KeyObjectSelectionDocumentStorage
    assert selection.ConceptNameCodeSequence[0].CodeMeaning == "For Research"
    assert row["reason"] in selection.ContentSequence[0].TextValue
    for file in [*captures, selection]:
        for name in ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate", "AccessionNumber"):
            assert file[name].value == images[0][name].value
        assert "model built-in (research only)" in file.SeriesDescription
    assert ("trained on" in captures[0].ImageComments, captures[0].BurnedInAnnotation) == (True, "YES")

    indices, inside = list(map(int, row["key_slices"].split())), np.s_[:, 12:-12, 12:-12]
    pixels = np.stack([capture.pixel_array for capture in captures])[inside].astype(int)
    orange = pixels[..., 0] - pixels[..., 2]
    grey = np.stack([to_grey(PHANTOM.voxels[index], LUNG_WINDOW) for index in indices])[inside]
    assert np.abs(pixels[..., 0] - grey)[orange == 0].max() <= 1
    lesion = (PHANTOM.voxels != make_phantom(4, size=128, slices=30).scan.voxels)[indices][inside]
    assert lesion.flat[orange.argmax()]


def test_uids_follow_the_result_and_not_the_folder(ckpt):
    save(slices(SOURCE), Path("in"))
    first = uids(export()[2])
    assert "0 read in this run" in export()[0].out
    next(Path("out/dicom").glob("*/*")).unlink()
    assert uids(export()[2]) == first
    Path("in").rename("moved")
    assert (len(files := export("moved")[2]), uids(files), len(first)) == (9, first, 11)
    save(slices(SOURCE, PatientID="corrected"), Path("moved"))
    assert not uids(export("moved")[2]) & first
    files = export("moved", "out", "--ckpt", ckpt)[2]
    assert (len(files), uids(files) & first) == (9, set())


def test_frames_of_enhanced_ct_are_named():
    Path("in").write_bytes(encode(multiframe(slices(SOURCE), set())))
    _, (row,), (*captures, selection) = export()
    (item,), frames = selection.ContentSequence[1:], list(map(int, row["key_images"].split()))
    assert item.ReferencedSOPSequence[0].ReferencedFrameNumber == frames
    assert [capture.SourceImageSequence[0].ReferencedFrameNumber for capture in captures] == frames


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    "tags",
    [
        {"SpecificCharacterSet": "ISO_IR 144", "PatientName": "Пример^Имя"},
        {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": "Rei^Namae=例^名前"},
        {"PatientSex": "MALE", "PatientBirthDate": "1970.01.01", "StudyTime": "12:00:00", "PatientName": "One"},
        dict.fromkeys(["PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyID", "StudyDate"]),
    ],
)
def test_identity_is_copied_as_it_stands_and_is_written_nowhere_else(tags):
    save(slices(SOURCE, **tags), Path("in"), uid.ImplicitVRLittleEndian)
    files = export("in", "out", "--export", "nifti")[2]
    assert len(files) == 9
    for name, value in tags.items():
        assert all((file[name].value or None) == value for file in files)
    written = [path for path in Path("out").rglob("*") if path.is_file() and path.suffix != ".dcm"]
    others = b"".join(path.read_bytes() for path in written)
    assert not any(word in others for word in (b"EXAMPLE1", b"19700101", b"Rei^", b"Example^"))


def test_a_scan_that_cannot_be_exported_says_why_and_keeps_its_row():
    save_nifti(PHANTOM, "in/volume.nii")
    save_images(PHANTOM.voxels, "in/stack")
    save(slices(SOURCE.transpose(1, 0, 2)), Path("in/coronal"))
    save(slices(SOURCE, StudyInstanceUID=None), Path("in/bare"))
    Path("in/broken.nii").write_bytes(b"")
    ran, rows, files = export("in", "out", "--export", "nifti")
    notes = {Path(row["scan"]).name: row["notes"] for row in rows if row["decision"] == "review"}
    assert (len(rows), files, "0 of 5 scans" in ran.out, "could not be read" in ran.out) == (5, [], True, True)
    reasons = {"volume.nii": "not DICOM", "stack": "no position", "coronal": "not axial", "bare": "lack the UID"}
    assert all(reason in notes[name] and reason in ran.out for name, reason in reasons.items())
    assert len(list(Path("out/nifti").iterdir())) == 3


def test_an_export_never_outlives_the_result_that_it_shows():
    Path("in").mkdir()
    save(slices(SOURCE)[:20], Path("in/copying"))
    before = export()[1][0]["scored_at"]
    assert run(erf, "predict", "in", "--out", "out", "--export", "nifti", "--workers", 0).status == 0
    assert (len(list(Path("out").glob("*/copying-*"))), rows_of("out/predictions.csv")[0]["scored_at"]) == (2, before)
    save(slices(SOURCE), Path("in/copying"))
    assert run(erf, "predict", "in", "--out", "out", "--workers", 0).status == 0
    assert (list(Path("out").glob("*/copying-*")), len(list(Path("out/report_files").iterdir()))) == ([], 3)


def test_results_inside_the_inbox_are_not_taken_for_scans_and_nor_are_those_back_from_a_pacs():
    Path("in").mkdir()
    save(slices(SOURCE), Path("in/scan"))
    first = export("in", "in/out", "--export", "nifti")[1]
    assert export("in", "in/out", "--export", "nifti")[1] == first
    shutil.copytree(next(Path("in/out/dicom").iterdir()), "in/scan", dirs_exist_ok=True)
    assert [row["key_images"] for row in export("in", "in/out")[1]] == [first[0]["key_images"]]
    save_nifti(PHANTOM, "in/out/nifti/mine.nii")
    assert len(export("in", "in/out")[1]) == 2


def test_an_export_that_met_a_passing_fault_is_tried_again(monkeypatch):
    save(slices(SOURCE), Path("in"))
    with monkeypatch.context() as patch:
        patch.setattr("erf_lightning.reports.exports.dicom.dcmread", Mock(side_effect=OSError(5, "Input/output error")))
        assert "Input/output error" in export()[1][0]["notes"]
    assert len(export()[2]) == 9


def test_a_users_own_folder_is_never_written_into():
    save(slices(SOURCE), Path("dicom"))
    ran = run(erf, "predict", "dicom", "--out", ".", "--export", "dicom", "--workers", 0)
    assert (ran.status, "ERF did not write it" in ran.err, len(list(Path("dicom").iterdir()))) == (1, True, 30)
    assert run(erf, "predict", "dicom", "--out", ".", "--workers", 0).status == 0
