"""Slices are named as a viewer names them. The expected values come from the files' own headers."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from pydicom import dcmread

from erf_lightning import read_scan
from erf_lightning.anatomy.chest import judge_chest
from erf_lightning.anatomy.profile import lung_profile
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from erf_lightning.reports.spreadsheet import write_predictions
from erf_lightning.scans.numbering import image_names, positions
from erf_lightning.screening.policy import Result
from tests.forms import FORMS, encode, from_phantom, multiframe, slices
from tests.support import rows_of, save_images


def numbered(chest, numbers):
    images = dicom_slices(chest, "p", "s")
    for image, number in zip(images, numbers, strict=True):
        image.InstanceNumber, image.SliceLocation = number, 999
    return images


@pytest.mark.parametrize("numbers", [range(1, 37), range(36, 0, -1), range(100, 136), range(36)])
def test_numbers_and_positions_are_the_headers(chest, numbers):
    write_dicom((images := numbered(chest, numbers))[::-1], Path("in"))
    scan = read_scan("in")
    assert image_names(scan) == [str(number) for number in numbers]
    assert positions(scan) == pytest.approx([float(image.ImagePositionPatient[2]) for image in images], abs=0.006)


@pytest.mark.parametrize("numbers", [[1] * 36, [None] * 36, [None, *range(2, 37)]])
def test_files_are_named_where_numbers_cannot_tell_the_images_apart(chest, numbers):
    write_dicom(numbered(chest, numbers), Path("in"))
    assert image_names(read_scan("in")) == [f"{number:04}.dcm" for number in range(1, 37)]


@pytest.mark.parametrize("name", ["localizer", "one_missing", "gantry_tilt"])
def test_a_repaired_scan_names_the_nearest_source_image(forms, name):
    scan, middles, heights = read_scan(forms / name), {}, {}
    for image in map(dcmread, (forms / name).iterdir()):
        if "LOCALIZER" not in image.ImageType:
            down = np.array(image.ImageOrientationPatient[3:], float) * image.PixelSpacing[0] * (image.Rows - 1) / 2
            heights[str(image.InstanceNumber)] = float(image.ImagePositionPatient[2])
            middles[str(image.InstanceNumber)] = heights[str(image.InstanceNumber)] + down[2]
    for index, (image, position) in enumerate(zip(image_names(scan), positions(scan), strict=True)):
        height = (scan.affine @ [index, 63.5, 63.5, 1])[2]
        assert abs(middles[image] - height) <= min(abs(other - height) for other in middles.values()) + 0.01
        assert position == pytest.approx(heights[image], abs=0.006)


@pytest.mark.parametrize("name", ["enhanced", "enhanced_per_frame"])
def test_enhanced_ct_counts_its_frames_from_one(forms, name):
    scan, groups = read_scan(path := forms / name / FORMS[name][1]), dcmread(path).PerFrameFunctionalGroupsSequence
    heights = [float(groups[int(n) - 1].PlanePositionSequence[0].ImagePositionPatient[2]) for n in image_names(scan)]
    assert heights == sorted(set(heights), reverse=True)
    assert positions(scan) == pytest.approx(heights, abs=0.006)


def test_several_multi_frame_files_give_the_image_and_the_frame(chest):
    images = slices(from_phantom(chest))
    Path("in").mkdir()
    for name, part in (("a", images[:20]), ("b", images[20:])):
        Path("in", name).write_bytes(encode(multiframe(part, set())))
    assert image_names(read_scan("in"))[18:22] == ["1:19", "1:20", "21:1", "21:2"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_volume_counts_its_slices_in_the_files_own_order(chest, order, direction):
    stored = from_phantom(chest).every(direction, 1, 1).transpose(*order)
    affine = np.vstack([np.c_[stored.steps[::-1].T, stored.origin] * [[-1], [-1], [1]], [0, 0, 0, 1]])
    nibabel.Nifti1Image(stored.hu.T, affine).to_filename("scan.nii")
    scan = read_scan("scan.nii")
    assert image_names(scan) == [str(number) for number in range(1, 37)][::direction]
    assert positions(scan) == pytest.approx(30 - chest.spacing[0] * np.arange(36), abs=0.006)


def test_an_image_stack_has_names_and_no_positions_and_a_coronal_series_the_reverse(chest, forms):
    stack, coronal = read_scan(save_images(chest.voxels, "in")), read_scan(forms / "coronal_beside", series=300)
    assert (image_names(stack)[5], positions(stack)) == ("0005.png", [])
    assert (image_names(coronal), len(positions(coronal))) == ([], len(coronal))


def test_a_fault_is_placed_by_the_viewers_numbers(chest):
    images = numbered(chest, range(100, 136))
    for image in images[16:19]:
        image.PixelData = bytes(len(image.PixelData))
    write_dicom(images, Path("in"))
    scan = read_scan("in")
    assert "images 116 to 118 are blank" in judge_chest(scan, lung_profile(scan)).reason


def test_the_table_keeps_lists_that_programs_can_split_and_spreadsheets_do_not_add_up():
    result = Result("review", key_slices=[0, 2]).numbered(["IM 1.png", "", "=2.png"], [-52.1, 0, -1060.25])
    write_predictions(Path("rows.csv"), [], [("scan", result, {})], [])
    (row,) = rows_of("rows.csv")
    assert (row["key_images"], row["key_positions"]) == ('"IM 1.png" =2.png', " -52.1 -1060.25")
