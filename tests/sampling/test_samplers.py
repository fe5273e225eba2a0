from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from erf_lightning import Scan
from erf_lightning.anatomy.airless import Airless
from erf_lightning.anatomy.profile import Profile, lung_sections
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.recipe import RECIPES
from erf_lightning.sampling.samplers import SAMPLERS
from erf_lightning.sampling.samplers.lesion import lesion_picks
from erf_lightning.sampling.stages import StagedScan
from erf_lightning.sampling.window import windowed
from erf_lightning.scans.scan import LUNG_WINDOW, to_grey
from tests.support import SMALL_NETWORK

NOISE = np.random.default_rng(0).integers(256, size=(20, 32, 32), dtype=np.uint8)


def sample(name, scan, budget):
    recipe = RECIPES["fast"].changed(sampler=name, slices=budget, size=32, encoder=SMALL_NETWORK, pretrained=False)
    return StagedScan.of(scan if isinstance(scan, Scan) else Scan(scan), Networks(recipe)).sample


@pytest.mark.parametrize(
    ("name", "budget", "expected"),
    [
        ("even", 4, [2, 7, 12, 17]),
        ("ess", 7, [0, 2, 4, 6, 8, 10, 12]),
        ("sss", 8, [0, 1, 8, 9, 10, 11, 18, 19]),
        ("full", 4, list(range(20))),
    ],
)
def test_whole_slice_samplers_by_hand(name, budget, expected):
    result = sample(name, NOISE, budget)
    assert result.indices.tolist() == expected
    np.testing.assert_array_equal(result.images, NOISE[expected])
    np.testing.assert_allclose(result.depths, np.array(expected) / 19)


def test_interpolating_samplers_follow_their_definitions():
    places = np.linspace(0, 19, 6)
    np.testing.assert_array_equal(sample("pi", NOISE, 4).images, NOISE.reshape(4, 5, 32, 32).max(1))
    linear = np.apply_along_axis(lambda column: np.interp(places, range(20), column), 0, NOISE)
    np.testing.assert_allclose(sample("li", NOISE, 6).images, linear, atol=0.51)
    np.testing.assert_allclose(
        sample("si", NOISE, 6).images, CubicSpline(range(20), NOISE)(places).clip(0, 255), atol=0.51
    )


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("count", [1, 3])
def test_fewer_slices_than_the_budget(name, count):
    result = sample(name, NOISE[:count], 8)
    assert len(result.images) == (8 if name in ("li", "si") else count)
    np.testing.assert_array_equal(result.images[[0, -1]], NOISE[[0, count - 1]])


def as_kind(scan, kind):
    grey = np.stack([to_grey(plane, (-300, 1400) if kind == "other window" else LUNG_WINDOW) for plane in scan.voxels])
    if kind == "lungs only":
        from erf_lightning.anatomy.lungs import lung_masks

        grey *= lung_masks(grey)
    return scan if kind == "hounsfield" else Scan(grey)


@pytest.mark.parametrize("kind", ["hounsfield", "lung window", "other window", "lungs only"])
@pytest.mark.parametrize("slices", [40, 300])
def test_lesion_sampler_finds_a_nodule_and_spans_the_lungs(kind, slices):
    phantom = make_phantom(11, "nodule", slices=slices, radius=7)
    picks = sample("lesion", as_kind(phantom.scan, kind), 8).indices
    lungs = np.flatnonzero((np.abs(phantom.scan.voxels[:, :, 30:-30] + 845) < 50).mean(axis=(1, 2)) > 0.01)
    assert set(picks) & set(phantom.lesion_slices)
    assert lungs[0] <= picks[0] < np.quantile(lungs, 0.4)
    assert np.quantile(lungs, 0.6) < picks[-1] <= lungs[-1]


def test_lesion_sampler_sees_a_mass_against_the_chest_wall():
    scan = make_phantom(2, size=192, slices=60).scan
    wall = np.flatnonzero(np.abs(scan.voxels[24, 96] + 845) < 40)
    z, y, x = np.ogrid[:60, :192, :192]
    edge = wall[wall < 170][-1]
    mass = ((z - 24) * scan.spacing[0]) ** 2 + ((y - 96) ** 2 + (x - edge) ** 2) * scan.spacing[1] ** 2 < 22**2
    picks = sample("lesion", replace(scan, voxels=np.where(mass, 40, scan.voxels).astype(np.int16)), 8).indices
    assert (np.abs(picks - 24) <= 4).sum() >= 4


@given(st.integers(2, 80), st.integers(1, 40), st.integers(1, 4), st.integers(0, 999))
def test_lesion_picks_are_distinct_and_leave_no_third_of_the_lungs_unexamined(count, budget, stride, seed):
    rng, slices = np.random.default_rng(seed), np.union1d(np.arange(0, count, stride), count - 1)
    first, last = np.sort(rng.integers(len(slices), size=2))
    lung, opacity, nodule = rng.random((3, len(slices))) ** 8 * [[9000], [5000], [600]] + 1
    lung[:first] = lung[last + 1 :] = 0
    profile = Profile(slices, lung, opacity * (lung > 0), nodule * (lung > 0), *np.zeros((3, len(slices))))
    picks = lesion_picks(profile, Airless(lung > 0, 0 * lung), budget := min(budget, count - 1))
    assert len(set(picks) & set(range(count))) == budget
    examined = "".join("x" if index in picks else "-" for index in range(slices[first], slices[last] + 1))
    assert budget < 3 or max(map(len, examined.split("x"))) < len(examined) / 3


@pytest.mark.parametrize(("solid", "least"), [(range(3, 18), 3), (range(30, 50), 3), (range(60), 7)])
def test_lesion_sampler_picks_lung_that_holds_no_air(solid, least):
    scan = make_phantom(5, size=160, slices=60).scan
    lungs = np.stack([found.lung for found in lung_sections(scan)])
    where = np.stack([cv2.resize(cv2.dilate(mask, np.ones((5, 5))), (160, 160)) for mask in lungs]) > 0
    where[:, 72:88, 72:88] = False  # the trachea stays open
    where[np.setdiff1d(range(60), solid)] = False
    picks = sample("lesion", replace(scan, voxels=np.where(where, 30, scan.voxels).astype(np.int16)), 8).indices
    assert where[picks].any(axis=(1, 2)).sum() >= least


def test_window_keeps_the_true_shape_and_pads_with_black():
    scan = Scan(np.full((1, 10, 40), -600, np.int16), (1, 2, 1))
    (image,) = windowed(scan, [0], LUNG_WINDOW, 32)
    assert (np.abs(image[8:24] - 127.5) <= 0.5).all()
    assert not image[:8].any()
    assert not image[24:].any()
