"""Archives, depth and memory."""

import gzip
import os
import struct
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from erf_lightning import ScanError, read_scan
from erf_lightning.cli.main import erf
from erf_lightning.scans.find import find_scans
from tests.support import run, save_dicom, save_nifti


def test_a_zip_with_backslashes_keeps_its_folders(chest):
    with zipfile.ZipFile("in.zip", "w") as archive:
        for name in "ab":
            archive.writestr(f"scans\\{name}\\", b"")
            archive.write(save_nifti(chest, "ct.nii"), f"scans\\{name}\\ct.nii")
        archive.writestr("__MACOSX\\scans\\._ct.nii", b"junk")
    assert [source.name for source in find_scans(["in.zip"])] == ["in.zip/scans/a/ct.nii", "in.zip/scans/b/ct.nii"]
    assert [row["status"] for row in run(erf, "check", "in.zip", "--json", "--workers", 0).objects] == ["ok", "ok"]


def test_a_zip_in_deflate64_is_not_called_damaged(chest):
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.write(save_nifti(chest, "ct.nii"))
    data = bytearray(Path("in.zip").read_bytes())
    data[8] = data[data.rfind(b"PK\1\2") + 10] = 9
    Path("in.zip").write_bytes(data)
    with pytest.raises(ScanError, match="Unpack it first"):
        read_scan("in.zip")


@pytest.mark.parametrize("form", ["dicom.zip", "nifti.zip", "a.nii.gz"])
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_without_unpacking(chest, form):
    if form == "dicom.zip":
        start = (save_dicom(chest, "scan") / "0001.dcm").read_bytes()
    else:
        start = bytearray(save_nifti(chest, "a.nii").read_bytes()[:352])
        struct.pack_into("<3h", start, 42, 1024, 1024, 100)
    if form.endswith("gz"):
        Path(form).write_bytes(gzip.compress(start + bytes(200 << 20), 1))
    else:
        with zipfile.ZipFile(form, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("1.dcm" if form == "dicom.zip" else "a.nii", start + bytes(200 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(ScanError, match="100 times its size"):
            read_scan(form)
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


def test_a_scan_under_a_thousand_folders_is_found_and_joined(chest):
    levels = ["d" + "/d" * depth for depth in range(1100)]
    for level in levels:
        os.mkdir(level)
    scan = save_nifti(chest, f"{levels[-1]}/a.nii")
    Path("labels.csv").write_text("scan,label\na,normal\n")
    try:
        (row,) = run(erf, "check", "d", "--labels", "labels.csv", "--json", "--workers", 0).objects
    finally:  # shutil.rmtree recurses
        scan.unlink()
        os.removedirs(levels[-1])
    assert (row["status"], row["label"]) == ("ok", "normal")


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("ITK ERROR: Failed to allocate memory for image.")])
@pytest.mark.parametrize("where", ["erf_lightning.scans.volumes.rescale", "erf_lightning.cli.check.lung_profile"])
def test_running_out_of_memory_is_called_that(chest, monkeypatch, where, error):
    def fail(*args):
        raise error

    monkeypatch.setattr(where, fail)
    (row,) = run(erf, "check", save_nifti(chest, "a.nii"), "--json", "--workers", 0).objects
    assert ("out of memory" in row["reason"], "damaged" in row["reason"]) == (True, False)
