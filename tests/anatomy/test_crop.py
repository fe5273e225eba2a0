"""What the evidence model is shown."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import binary_fill_holes

from erf_lightning import Scan
from erf_lightning.anatomy.crop import LUNG_GREY, SOLID_GREY, cropper
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.scans.scan import to_grey

SHAPE, MIDDLE = (192, 256), 14


@pytest.fixture(scope="module")
def scan():
    return make_phantom(4, size=192, slices=36).scan


def as_images(scan, window):
    return Scan(np.stack([to_grey(plane, window) for plane in scan.voxels]))


@pytest.mark.parametrize("window", [(-600, 1500), (-500, 1400), (-300, 2000)])
def test_every_window_gives_the_picture_that_hounsfield_units_give(scan, window):
    expected, crop = (cropper(each, SHAPE)(MIDDLE) for each in (scan, as_images(scan, window)))
    for each in (expected, crop):
        assert np.percentile(each.image[each.lung > 0], 20) == pytest.approx(LUNG_GREY, abs=3)
        assert np.median(each.image[each.chest > each.lung]) == SOLID_GREY
    assert crop.box == pytest.approx(expected.box, abs=0.025)


def test_the_box_holds_all_lung_and_tells_where_the_crop_lies(scan):
    crop, plane = cropper(scan, SHAPE)(MIDDLE), scan.voxels[MIDDLE]
    top, bottom, left, right = np.round(np.multiply(crop.box, 192)).astype(int)
    lung = (plane < -400) & binary_fill_holes(plane > -400)
    assert lung[top:bottom, left:right].sum() == lung.sum()
    rows, columns = (
        np.linspace(a, b - 1, n).round().astype(int) for a, b, n in [(top, bottom, 192), (left, right, 256)]
    )
    assert ((plane[np.ix_(rows, columns)] < -400) == (crop.image < 140)).mean() > 0.98


@pytest.mark.parametrize("hounsfield", [True, False])
def test_a_stamp_or_another_grey_outside_the_body_changes_no_pixel(scan, hounsfield):
    stamped = scan.voxels.copy()
    stamped[:, :20] = -900
    stamped[:, 4:14, 4:40] = 2000
    pair = [scan, replace(scan, voxels=stamped)]
    before, after = (cropper(s if hounsfield else as_images(s, (-600, 1500)), SHAPE)(MIDDLE) for s in pair)
    np.testing.assert_array_equal(after.image, before.image)


def test_lung_without_air_stays_in_view(scan):
    solid = scan.voxels.copy()
    lung = (solid < -400) & binary_fill_holes(solid[MIDDLE] > -400)
    solid[lung & (np.arange(192) < 96)] = 30
    whole, crop = cropper(scan, SHAPE)(MIDDLE), cropper(replace(scan, voxels=solid), SHAPE)(MIDDLE)
    assert (crop.lung[:, :100].any(), crop.box) == (False, pytest.approx(whole.box, abs=0.025))


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 999), st.booleans())
def test_any_picture_has_a_crop_with_some_chest(rows, columns, seed, flat):
    voxels = np.random.default_rng(seed).integers(256, size=(1, 1, 1) if flat else (1, rows, columns), dtype=np.uint8)
    crop = cropper(Scan(np.broadcast_to(voxels, (1, rows, columns)).copy()), (32, 48))(0)
    top, bottom, left, right = crop.box
    assert (crop.image.shape, crop.chest.any()) == ((32, 48), True)
    assert 0 <= top < bottom <= 1
    assert 0 <= left < right <= 1
