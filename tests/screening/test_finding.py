"""The sentence that says why, on evidence placed by hand in a phantom whose lungs' ends are known."""

from dataclasses import replace

import numpy as np
import pytest

from erf_lightning import Screener
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.evaluation.referral import Rule
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.recipe import RECIPES
from erf_lightning.sampling.stages import StagedScan
from erf_lightning.scans.scan import LUNG_WINDOW, Scan, SourceImage, to_grey
from erf_lightning.screening.finding import with_finding
from erf_lightning.screening.policy import Result

SCAN = replace(
    make_phantom(3, size=128, slices=36).scan,
    source_images=[SourceImage(f"{n}.png", number=n) for n in range(100, 136)],
)
KEYS = [6, 16, 26]
FLAGGED = Result("sick", "", {"well": 0.1, "sick": 0.9}, key_slices=KEYS, influence=[0.2, 0.5, 0.3])
RANKED = replace(FLAGGED, decision="review", probabilities={}, opacity=0.8)


def sentence(result, spots, scan=SCAN, whole=True):
    """Each spot is a key slice's place, a column and log odds."""
    evidence = np.full((3, *scan.shape[1:]), -9, np.float32)
    for key, column, value in spots:
        evidence[key, 60:68, column : column + 8] = value
    stages = StagedScan.of(scan, Networks(RECIPES["fast"]))
    return with_finding(replace(result, evidence=evidence if spots else None), stages, whole).reason


@pytest.mark.parametrize(
    ("result", "spots", "expected"),
    [
        (RANKED, [(2, 32, 3)], "Opacity in the right lower lung, strongest on image 126."),
        (RANKED, [(0, 88, 3), (2, 32, 0)], "Opacity in the left upper lung, strongest on image 106."),
        (RANKED, [(1, 88, 3), (2, 32, 2.8)], "Opacity in both lungs, strongest in the left mid lung, on image 116."),
        (RANKED, [(1, 63, 3)], "Opacity near the midline of the mid chest, strongest on image 116."),
        (replace(RANKED, opacity=0.05), [(0, 32, 0)], "Weak signs of opacity, most of all in the right upper lung"),
        (FLAGGED, [(2, 32, 3)], "Signs of disease in the right lower lung, strongest on image 126."),
        (FLAGGED, [], "Signs of disease, strongest on image 116."),
        (replace(FLAGGED, key_slices=[]), [], "Signs of disease; this model cannot say where."),
        (replace(RANKED, airless=True, reason="No air."), [(2, 32, 3)], "No air. Opacity in the right lower lung"),
    ],
)
def test_the_sentence_gives_side_zone_and_image(result, spots, expected):
    assert sentence(result, spots).startswith(expected)


def test_a_cleared_scan_has_no_finding():
    assert sentence(replace(FLAGGED, decision="well", probabilities={"well": 0.99, "sick": 0.01}), [(2, 32, 3)]) == ""


def test_the_midline_is_the_bodys_and_not_the_pictures():
    shifted = replace(SCAN, voxels=np.pad(SCAN.voxels, ((0, 0), (0, 0), (0, 100)), constant_values=-1000))
    assert "the left lower lung" in sentence(RANKED, [(2, 88, 3)], shifted)


def test_no_side_is_given_for_an_image_stack_and_no_zone_for_part_of_a_chest():
    stack = Scan(np.stack([to_grey(plane, LUNG_WINDOW) for plane in SCAN.voxels]))
    assert "in the lower lung on the picture's left, strongest on slice 26." in sentence(RANKED, [(2, 32, 3)], stack)
    assert "in the right lung," in sentence(RANKED, [(2, 32, 3)], whole=False)


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_built_in_detector_names_the_side_of_a_phantoms_lesion(mirrored):
    sick, well = (make_phantom(4, lesion, radius=30).scan for lesion in ("ground-glass", "none"))
    columns = np.s_[..., :: -1 if mirrored else 1]
    right = np.nonzero((sick.voxels != well.voxels)[columns])[2].mean() < sick.shape[2] / 2
    result = Screener.load().predict(replace(sick, voxels=sick.voxels[columns].copy()))
    assert f"the {'right' if right else 'left'} " in result.reason


@pytest.mark.parametrize(
    ("disease", "uncertainty", "distance", "expected"),
    [
        (0.12, 0, 0, "It looks healthy (chance of disease 12%), and only a scan under 4% is cleared."),
        (0.0442, 0, 0, "It looks healthy (chance of disease 4.4%), and only a scan under 4.2% is cleared."),
        (0.6, 2, 0, "It looks diseased (chance of disease 60%), but the model is more uncertain than on 95% of"),
        (0.01, 0, 2, "It looks healthy (chance of disease 1%), but is unlike the training scans: stranger than 99%"),
    ],
)
def test_a_review_says_how_the_scan_looks_and_which_threshold_it_failed(disease, uncertainty, distance, expected):
    reason = Rule(0.05, 0.042, 1, 1, 0, True).decide(np.array([1 - disease, disease]), uncertainty, distance)[1]
    assert reason.startswith(expected)
