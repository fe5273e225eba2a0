import cv2
import numpy as np
import pytest
from scipy import ndimage

from erf_lightning import Scan
from erf_lightning.anatomy.likeness import BITS, near_copies, sketch
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.scans.scan import to_grey

COPIES = {
    "another kernel": lambda voxels: ndimage.gaussian_filter(voxels, (0, 0.8, 0.8)),
    "first slice gone": lambda voxels: voxels[1:],
    "middle slice gone": lambda voxels: np.delete(voxels, len(voxels) // 2, 0),
    "resized": lambda voxels: np.stack([cv2.resize(plane, (100, 100), None, 0, 0, cv2.INTER_AREA) for plane in voxels]),
    "another window": lambda voxels: np.stack([to_grey(plane, (-500, 1400)) for plane in voxels]),
}


@pytest.mark.parametrize("part", [np.s_[:], np.s_[14:18]], ids=["whole", "excerpt"])
@pytest.mark.parametrize("change", COPIES)
def test_a_near_copy_is_recognised(chest, change, part):
    voxels = chest.voxels[part]
    assert near_copies([sketch(Scan(voxels)), "", sketch(Scan(COPIES[change](voxels)))]) == [(0, 2)]


def test_phantoms_stay_apart_though_their_outlines_are_alike():
    scans = [make_phantom(patient, size=64, slices=14).scan for patient in range(120)]
    for part in (np.s_[:], np.s_[5:8]):
        sketches = [sketch(Scan(scan.voxels[part])) for scan in scans]
        assert (all(sketches), near_copies(sketches)) == (True, [])


def test_scans_without_lung_are_not_all_taken_for_one():
    assert sketch(Scan(np.zeros((5, 64, 64), np.int16))) == sketch(Scan(np.full((5, 64, 64), 200, np.uint8))) == ""


def test_sorting_finds_the_pairs_that_comparing_all_would():
    rng = np.random.default_rng(0)
    bits = rng.random((3000, BITS)) < 0.5
    bits[-100:] = bits[:100] ^ (rng.random((100, BITS)) < 0.22)
    assert near_copies([np.packbits(row).tobytes().hex() for row in bits]) == [(i, 2900 + i) for i in range(100)]
