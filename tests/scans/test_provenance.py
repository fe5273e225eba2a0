"""Where a scan lies in the patient, and which image each slice came from."""

from pathlib import Path

import numpy as np
import pytest
from pydicom import dcmread
from scipy.ndimage import map_coordinates

from erf_lightning import read_scan
from erf_lightning.cohorts.demo import dicom_slices, write_dicom
from tests.forms import FORMS, from_phantom
from tests.support import save_images

PLACED = [name for name, (expect, _, _) in FORMS.items() if expect.startswith("same") and name != "nifti_skewed"]


@pytest.mark.parametrize("name", [*PLACED, "gantry_tilt", "one_missing", "oblong_pixels", "nifti_skewed"])
def test_each_voxel_lies_where_the_original_has_its_value(forms, chest, name):
    scan, original = read_scan(forms / name / FORMS[name][1]), from_phantom(chest)
    points = np.random.default_rng(0).integers(scan.shape, size=(4000, 3))
    places = np.c_[points, np.ones(len(points))] @ scan.affine[:3].T
    there = map_coordinates(
        original.hu, ((places - original.origin) @ np.linalg.inv(original.steps)).T, order=1, mode="nearest"
    )
    error = np.abs(there.astype(int) - scan.voxels[*points.T])
    assert error.mean() < (0.1 if name in PLACED else 20)


@pytest.mark.parametrize("numbers", [range(1, 37), range(36, 0, -1), range(100, 136)])
@pytest.mark.parametrize("missing", [None, 1, 20])
def test_each_slice_names_the_dicom_image_nearest_it(chest, numbers, missing):
    images = dicom_slices(chest, "p", "s")
    for image, number in zip(images, numbers, strict=True):
        image.InstanceNumber = number
    write_dicom([image for index, image in enumerate(images) if index != missing][::-1], Path("in"))
    scan = read_scan("in")
    assert len(scan.source_images) == len(chest)
    for index, source in enumerate(scan.source_images):
        header = dcmread(Path("in", source.file))
        assert (source.number, source.uid) == (header.InstanceNumber, header.SOPInstanceUID)
        apart = np.abs((scan.affine @ [index, 0, 0, 1])[:3] - header.ImagePositionPatient).sum()
        assert apart == pytest.approx(chest.spacing[0] if index == missing else 0, abs=0.01)


def test_a_frame_of_enhanced_ct_is_named_and_a_coronal_series_names_no_image(forms):
    scan = read_scan(forms / "enhanced" / FORMS["enhanced"][1])
    groups = dcmread(next((forms / "enhanced").rglob(scan.source_images[0].file))).PerFrameFunctionalGroupsSequence
    heights = [groups[image.frame].PlanePositionSequence[0].ImagePositionPatient[2] for image in scan.source_images]
    np.testing.assert_allclose(heights, scan.affine[2, 3] + scan.affine[2, 0] * np.arange(len(scan)), atol=0.01)
    assert read_scan(forms / "coronal_beside", series=300).source_images == []


@pytest.mark.parametrize("order", [1, -1])
def test_an_image_stack_names_its_files_head_first(chest, order):
    scan = read_scan(save_images(chest.voxels[::order], "in"))
    assert [image.file for image in scan.source_images] == [f"{index:04}.png" for index in range(36)][::order]
    assert scan.affine is None
