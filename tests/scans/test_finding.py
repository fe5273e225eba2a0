import shutil
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from erf_lightning import Scan, ScanError, read_scan
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.reader import read_source
from erf_lightning.scans.find import find_scans
from tests.support import save_dicom, save_images, save_nifti


def names(*paths, **options):
    return [source.name for source in find_scans(paths, **options)]


def test_scans_are_found_through_folders_and_zips(chest):
    save_dicom(chest, "in/a/deep", "a")
    save_nifti(chest, "in/b.nii.gz")
    shutil.make_archive("in/c", "zip", save_images(chest.voxels, "c/scan").parent)
    shutil.make_archive("in/d", "zip", save_nifti(chest, "d/x.nii.gz").parent)
    Path("in/loop").symlink_to(Path("in").absolute())
    assert names("in", "in/b.nii.gz") == ["in/a/deep", "in/b.nii.gz", "in/c.zip/scan", "in/d.zip/x.nii.gz"]
    np.testing.assert_array_equal(read_scan("in/d.zip").voxels, chest.voxels)


def test_the_lung_reconstruction_is_chosen_and_can_be_overridden(chest):
    soft = replace(chest, voxels=chest.voxels + 1)
    save_dicom(soft, "study/2", SeriesNumber=2, SeriesInstanceUID="1.2", ConvolutionKernel="B30f")
    save_dicom(chest, "study/3", SeriesNumber=3, SeriesInstanceUID="1.3", ConvolutionKernel="B70f")
    save_dicom(
        soft, "study/4", SeriesNumber=4, SeriesInstanceUID="1.4", ConvolutionKernel="B70f", BodyPartExamined="HEAD"
    )
    assert read_scan("study").digest() == chest.digest()
    assert "Chose series 3" in read_scan("study").notes[0]
    assert read_scan("study", series=2).digest() == read_scan("study", series="b30").digest() == soft.digest()
    with pytest.raises(ScanError, match="no series of its study matches"):
        read_scan("study", series=9)


def test_a_series_spread_over_folders_is_one_scan_and_its_copies_are_two(chest):
    images = dicom_slices(chest, "p", "s")
    write_dicom(images[:20], Path("cd/0"))
    write_dicom(images[20:], Path("cd/1"))
    assert read_scan("cd").digest() == chest.digest()
    shutil.copytree(save_dicom(chest, "twice/a"), "twice/b")
    assert names("twice") == ["twice/a", "twice/b"]


def test_acquisition_numbers_that_step_along_one_scan_do_not_split_it(chest):
    images = dicom_slices(chest, "p", "s")
    for index, image in enumerate(images):
        image.AcquisitionNumber = index // 4
    write_dicom(images, Path("scan"))
    assert read_scan("scan").digest() == chest.digest()


def test_different_slices_at_one_position_are_refused(chest):
    write_dicom(
        dicom_slices(chest, "p", "s") + dicom_slices(replace(chest, voxels=chest.voxels + 1), "p", "s"), Path("scan")
    )
    with pytest.raises(ScanError, match="share their position"):
        read_scan("scan")


def test_slices_of_two_spacings_keep_their_true_positions(chest):
    thin = Scan(chest.voxels, (2.0, *chest.spacing[1:]))
    images = dicom_slices(thin, "p", "s")
    kept = [*range(24), *range(25, 36, 2)]
    write_dicom([images[index] for index in kept], Path("scan"))
    scan = read_scan("scan")
    np.testing.assert_array_equal(scan.voxels[kept], chest.voxels[kept])
    np.testing.assert_allclose(scan.voxels[24], (chest.voxels[23] + chest.voxels[25]) / 2, atol=0.5)


def test_a_scan_above_the_limit_is_refused_from_its_header(chest):
    data = bytearray(save_nifti(chest, "scan.nii").read_bytes())
    struct.pack_into("<3h", data, 42, 2000, 2000, 1001)
    Path("scan.nii").write_bytes(data)
    save_dicom(chest, "dicom", Rows=20000, Columns=20000)
    for path in ("scan.nii", "dicom"):
        with pytest.raises(ScanError, match="4 billion"):
            read_scan(path)


def test_a_stack_that_runs_base_first_is_reversed(chest):
    scan = read_scan(save_images(chest.voxels[::-1], "up"))
    np.testing.assert_array_equal(scan.voxels, read_scan(save_images(chest.voxels, "down")).voxels)
    assert "reversed" in scan.notes[-1]


def test_image_stacks_in_one_folder_stay_apart_and_gaps_are_refused(chest):
    for name in ("p1_{}.png", "p2_{}.png"):
        save_images(chest.voxels, "both", name)
    assert [source.slices for source in find_scans(["both"])] == [36, 36]
    for file in sorted(save_images(chest.voxels, "gap").iterdir())[10:15]:
        file.unlink()
    with pytest.raises(ScanError, match=r"5 slices are missing between 0009.png and 0015.png"):
        read_scan("gap")


def test_files_that_change_between_finding_and_reading_are_not_trusted(chest):
    (source,) = find_scans([save_nifti(chest, "scan.nii")])
    save_nifti(replace(chest, voxels=chest.voxels[1:]), "scan.nii")
    with pytest.raises(ScanError, match="changed"):
        read_source(source)


def test_an_archive_that_is_not_read_is_still_reported(chest):
    save_nifti(chest, "in/a.nii")
    Path("in/b.rar").write_bytes(b"Rar!")
    assert [(source.name, bool(source.problem)) for source in find_scans(["in"])] == [
        ("in/a.nii", False),
        ("in/b.rar", True),
    ]


def test_a_missing_permission_is_not_remembered(chest, monkeypatch):
    def denied(*_, **__):
        raise PermissionError

    save_dicom(chest, "scan")
    with monkeypatch.context() as patch:
        patch.setattr("erf_lightning.scans.files.Folder.open", denied)
        assert "permissions" in find_scans(["scan"], memory=Path("memory.json"))[0].problem
    assert find_scans(["scan"], memory=Path("memory.json"))[0].slices == 36


def test_a_zip_with_a_zip_inside_says_so():
    with zipfile.ZipFile("outer.zip", "w") as archive:
        archive.writestr("inner.zip", b"PK")
    with pytest.raises(ScanError, match="zip inside a zip"):
        read_scan("outer.zip")
