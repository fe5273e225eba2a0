from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from erf_lightning import Scan
from erf_lightning.anatomy.chest import judge_chest
from erf_lightning.anatomy.profile import lung_profile


def status(scan, voxels):
    scan = replace(scan, voxels=np.ascontiguousarray(voxels))
    return judge_chest(scan, lung_profile(scan)).status


def filled(voxels, hu, where=np.s_[:]):
    """With the air inside the body, or the part of it in `where`, replaced."""
    inside = np.stack([ndimage.binary_fill_holes(plane > -400) for plane in voxels]) & (voxels <= -400)
    result = voxels.copy()
    result[where][inside[where]] = hu
    return result


def test_whole_chests_are_ok_however_sick(chest):
    voxels = chest.voxels
    assert status(chest, voxels) == "ok"
    assert status(chest, np.concatenate([voxels[:1].repeat(20, 0), voxels, voxels[-1:].repeat(60, 0)])) == "ok"
    assert status(chest, filled(voxels, 30, np.s_[:, :, :60])) == "ok"  # a missing lung
    assert status(chest, filled(voxels, 10, np.s_[:, 56:])) == "ok"  # big effusions
    assert status(chest, filled(voxels, -100)) == "ok"  # white lungs


@pytest.mark.parametrize("part", [np.s_[:18], np.s_[14:], np.s_[12:16], np.s_[18:19]])
def test_cut_lungs_are_incomplete(chest, part):
    assert status(chest, chest.voxels[part]) == "incomplete"


def test_other_things_are_unsuitable(chest):
    belly = chest.voxels[-1:].repeat(30, 0)
    assert status(chest, belly[:1]) == "unsuitable"
    assert status(chest, belly) == "unsuitable"
    assert status(chest, np.concatenate([chest.voxels[24:], belly])) == "unsuitable"
    assert status(chest, chest.voxels[:, :, 30:45]) == "unsuitable"
    z, y, x = np.ogrid[-90:90:3, -128:128:2, -128:128:2]
    radius = np.sqrt(z**2 + (y / 1.1) ** 2 + (x / 0.85) ** 2)
    head = np.select(
        [(abs(x) < 22) & (abs(y + 55) < 14) & (z > 10) & (z < 50), radius < 82, radius < 90], [-1000, 35, 900], -1000
    )
    assert status(Scan(head.astype(np.int16), (3, 2, 2)), head.astype(np.int16)) == "unsuitable"


@pytest.mark.parametrize(
    ("where", "airless"),
    [
        (np.s_[:0], False),
        (np.s_[:], True),
        (np.s_[:, :, :60], True),
        (np.s_[:, :, 68:], True),
        (np.s_[:14, :, :60], True),
    ],
)
def test_a_white_lung_or_upper_lobe_keeps_a_whole_chest_from_being_cleared(chest, where, airless):
    scan = replace(chest, voxels=filled(chest.voxels, 30, where))
    verdict = judge_chest(scan, lung_profile(scan))
    assert (verdict.status, verdict.airless, bool(verdict.reason)) == ("ok", airless, airless)
