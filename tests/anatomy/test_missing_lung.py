"""No scan that lacks some of its lungs passes as whole, wherever the lack lies."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erf_lightning import Scan
from erf_lightning.anatomy.chest import judge_chest
from erf_lightning.anatomy.profile import lung_profile
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey
from tests.anatomy.test_chest import filled, status

FINE = make_phantom(5, size=96, slices=160).scan  # 2 mm apart, so the profile looks at every other slice


def verdict(scan):
    return judge_chest(scan, lung_profile(scan))


def overwritten(scan, where, value):
    voxels = scan.voxels.copy()
    voxels[where] = value
    return replace(scan, voxels=voxels)


@given(st.integers(30, 105), st.integers(1, 25), st.sampled_from([-1024, -1000, 0, 40]))
def test_blank_slices_anywhere_in_the_lungs_are_found_and_named(first, count, value):
    found = verdict(overwritten(FINE, np.s_[first : first + count], value))
    assert found.status == "incomplete"
    assert (
        f"slice {first} is blank" if count == 1 else f"slices {first} to {first + count - 1} are blank"
    ) in found.reason


@pytest.mark.parametrize("value", [0, -1024])
@pytest.mark.parametrize(
    "where",
    [
        np.s_[:60],
        np.s_[80:],
        np.s_[:, 55:],
        np.s_[:, :, 60:],
        np.s_[:, :, :48],
        np.s_[:, 45:52],
        np.s_[71, 48:],
        np.s_[::2],
    ],
    ids=["head", "feet", "back", "left", "right", "band", "half a slice", "every other"],
)
def test_zeros_over_part_of_the_lungs_make_it_incomplete_in_any_axis_order(where, value):
    assert verdict(overwritten(FINE, where, value)).status == "incomplete"


def test_noise_repeats_and_slices_from_elsewhere_do_not_stand_in_for_lung():
    noise = np.random.default_rng(0).integers(-1000, 400, FINE.voxels[:4].shape)
    for slices in (noise, FINE.voxels[59].reshape(1, 96, 96).repeat(15, 0), FINE.voxels[-6:]):
        assert verdict(overwritten(FINE, np.s_[60 : 60 + len(slices)], slices)).status == "incomplete"


def test_blank_slices_in_an_image_stack_make_it_no_excerpt(chest):
    grey = np.stack([to_grey(plane, LUNG_WINDOW) for plane in chest.voxels[12:18]])
    assert verdict(Scan(grey)).extent == "excerpt"
    assert verdict(overwritten(Scan(grey), 2, 0)).extent == "cut"


@pytest.mark.parametrize("value", [0, -1024])
def test_padding_beyond_the_lungs_changes_nothing(chest, value):
    padded = np.pad(chest.voxels, ((9, 9), (12, 12), (12, 12)), constant_values=value)
    assert verdict(replace(chest, voxels=padded))[:2] == ("ok", "")
    assert verdict(replace(chest, voxels=chest.voxels.repeat(4, 0), spacing=(2.1, *chest.spacing[1:])))[:2] == (
        "ok",
        "",
    )


@pytest.mark.parametrize("part", [np.s_[..., :64], np.s_[..., 64:], np.s_[..., :92], np.s_[:, 56:]])
def test_a_field_of_view_that_leaves_out_lung_is_incomplete(chest, part):
    found = verdict(replace(chest, voxels=chest.voxels[part]))
    assert (found.status, "field of view" in found.reason) == ("incomplete", True)


def test_a_patient_on_their_side_is_whole(chest):
    assert status(chest, np.rot90(chest.voxels, axes=(1, 2))) == "ok"


def test_a_clipped_apex_is_incomplete():
    first = int(np.flatnonzero(lung_profile(FINE).lung > 0.25 * lung_profile(FINE).lung.max())[0]) * 2
    assert status(FINE, FINE.voxels[first:]) == "incomplete"


def test_lungs_that_turn_solid_are_whole_but_carry_a_doubt():
    found = verdict(replace(FINE, voxels=filled(FINE.voxels, 20, np.s_[85:])))
    assert (found.status, "abruptly below slice 84" in found.reason) == ("ok", True)


@pytest.mark.parametrize(
    "factors", [(60, 60, 60), (1, 2.5, 2.5), (4, 1, 1), (0.1, 0.1, 0.1), (0.5, 0.5, 0.5), (0.2, 1, 1)]
)
def test_a_size_that_no_body_has_is_laid_to_the_header(chest, factors):
    found = verdict(replace(chest, spacing=tuple(np.multiply(chest.spacing, factors))))
    assert (found.status != "ok", "voxel size" in found.reason) == (True, True)


@pytest.mark.parametrize("pixel_mm", [1, 2])
def test_a_hollow_object_of_any_width_is_no_chest(pixel_mm):
    z, y, x = np.ogrid[-40:40, -96:96, -96:96]
    radius = np.sqrt((2 * z) ** 2 + (1.3 * y) ** 2 + (1.1 * x) ** 2)
    voxels = np.select([radius < 66, radius < 88], [-900, 40], -1000).astype(np.int16)
    assert verdict(Scan(voxels, (2 * pixel_mm, pixel_mm, pixel_mm))).status == "unsuitable"


@given(st.integers(0, 9999), st.sampled_from([14, 20, 30, 44, 90]), st.sampled_from(["none", "nodule", "ground-glass"]))
def test_a_whole_phantom_passes_without_a_doubt(patient, slices, lesion):
    assert verdict(make_phantom(patient, lesion, size=64, slices=slices).scan)[:2] == ("ok", "")
