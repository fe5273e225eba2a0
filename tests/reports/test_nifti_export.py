"""`--export nifti`, as SimpleITK reads it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import affine_transform
from scipy.spatial.transform import Rotation

from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.reader import read_source
from erf_lightning.reports.exports.nifti import export_nifti
from erf_lightning.scans.find import find_scans
from erf_lightning.screening.exporting import Scored
from erf_lightning.screening.policy import Result
from tests.forms import from_phantom, save, save_volume, slices
from tests.support import rows_of, run

SICK, WELL = (make_phantom(904, kind, radius=13).scan for kind in ("nodule", "none"))
UPRIGHT, LESION = from_phantom(SICK), SICK.voxels != WELL.voxels


def sampled(scan, steps):
    """The same patient in the same place, on a grid with other steps."""
    middle = (np.array(scan.hu.shape) - 1) / 2
    matrix = (steps @ np.linalg.inv(scan.steps)).T
    hu = affine_transform(scan.hu, matrix, middle - matrix @ middle, order=1, mode="nearest")
    return replace(scan, hu=hu, origin=scan.origin + middle @ (scan.steps - steps), steps=steps)


def turned(degrees):
    return UPRIGHT.steps @ Rotation.from_euler("x", degrees, degrees=True).as_matrix()


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        (turned(6), "dicom"),
        (turned(15), "dicom"),
        (np.vstack([UPRIGHT.steps[0], turned(15)[1:]]), "dicom"),  # a tilted gantry
        (np.vstack([UPRIGHT.steps[0], turned(0.6)[1:]]), "dicom"),
        (turned(15), "scan.nii.gz"),
    ],
)
def test_prone_feet_first_and_tilted_the_peak_lies_in_the_lesion(ckpt, steps, name):
    stored = sampled(UPRIGHT, steps).every(-1, -1, -1)
    if name == "dicom":
        save(slices(stored, PatientPosition="FFP"), Path(name))
    else:
        save_volume(stored, Path(name))
    assert run(erf, "predict", name, "--ckpt", ckpt, "--export", "nifti", "--workers", 0).status == 0
    (path,) = Path("worklist/nifti").iterdir()
    values = sitk.GetArrayFromImage(image := sitk.ReadImage(path))
    peak = image.TransformIndexToPhysicalPoint([int(i) for i in np.unravel_index(values.argmax(), values.shape)[::-1]])
    assert LESION[*((peak - UPRIGHT.origin) @ np.linalg.inv(UPRIGHT.steps)).round().astype(int)]
    assert (values.min(), 0 < values.max() <= 1) == (0, True)


@settings(max_examples=16)
@given(
    st.permutations(range(3)),
    st.tuples(*[st.sampled_from([2, -2])] * 3),
    st.sampled_from(["dicom", "scan.nii", "scan.nrrd"]),
)
def test_the_map_has_the_sources_own_grid_voxel_for_voxel(tmp_path_factory, order, strides, name):
    stored, path = UPRIGHT.every(*strides).transpose(*order), tmp_path_factory.mktemp("grid") / name
    if name == "dicom":
        save(slices(stored), path)
    else:
        save_volume(stored, path)
    (source,) = find_scans([path])
    scan, keys = read_source(source), [9, 20]
    result = Result("review", key_slices=keys, opacity=1, evidence=np.float32(scan.voxels[keys] > -500) * 50)
    Path("map.nii.gz").write_bytes(export_nifti(Scored(source, scan, result)).content)
    made = sitk.ReadImage("map.nii.gz")
    read = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if name == "dicom" else path)
    for measure in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(made, measure)() == pytest.approx(getattr(read, measure)(), abs=1e-3)
    marked = sitk.GetArrayFromImage(made) > 0.5
    assert marked.sum() == (scan.voxels[keys] > -500).sum()
    assert sitk.GetArrayFromImage(read)[marked].min() > -500


def test_under_a_tilted_gantry_the_image_that_is_named_and_selected_shows_the_lesion(ckpt):
    steps = np.vstack([UPRIGHT.steps[0], turned(25)[1:]])
    save(images := slices(sampled(UPRIGHT, steps)), Path("in"))
    assert run(erf, "predict", "in", "--ckpt", ckpt, "--export", "dicom", "--workers", 0).status == 0
    (row,) = rows_of("worklist/predictions.csv")
    named, marked = map(int, re.findall(r"image (\d+)", row["reason"]))
    shown = sampled(replace(UPRIGHT, hu=LESION.astype(float)), steps).hu.sum(axis=(1, 2))
    assert shown[named - 1] > shown.max() / 2 > shown[marked - 1]
    assert images[named - 1].SOPInstanceUID.encode() in next(Path("worklist").glob("dicom/*/key*")).read_bytes()
