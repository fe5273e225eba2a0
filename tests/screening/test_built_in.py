"""Prediction with no checkpoint."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from erf_lightning import Screener
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.models import BUILT_IN_DETECTOR
from tests.anatomy.test_chest import filled
from tests.support import rows_of, run, save_nifti


@pytest.fixture(autouse=True)
def _inbox(_in_scratch_folder):
    save_nifti(make_phantom(4).scan, "in/a.nii")
    save_nifti(make_phantom(4, "ground-glass", radius=30).scan, "in/b.nii")


def test_scans_are_ranked_by_opacity_and_nobody_is_flagged_or_cleared():
    Path("in/c.nii").write_text("no scan")
    ran = run(erf, "predict", "in", "--workers", 0)
    assert (ran.status, "0 flagged, 2 for review, 1 not scored, 0 cleared" in ran.out) == (3, True)
    rows = rows_of("worklist/predictions.csv")
    assert [row["scan"] for row in rows] == ["in/b.nii", "in/a.nii", "in/c.nii"]
    assert not [name for name in rows[0] if name.startswith("p_")]
    result = Screener.load().predict("in/b.nii")
    assert float(rows[0]["opacity"]) == pytest.approx(result.opacity)
    assert (result.decision, result.probabilities, len(result.evidence)) == ("review", {}, 8)
    assert 0 < float(rows[1]["opacity"]) < result.opacity < 1


def test_a_white_lung_comes_first_though_the_detector_cannot_see_it():
    scan = make_phantom(4).scan
    save_nifti(replace(scan, voxels=filled(scan.voxels, 30, np.s_[..., : scan.shape[2] // 2 - 6])), "in/white.nii")
    assert "in/white.nii: review" in run(erf, "predict", "in", "--workers", 0).out.splitlines()[1]
    first = rows_of("worklist/predictions.csv")[0]
    assert (first["scan"], "One side holds little air" in first["reason"]) == ("in/white.nii", True)


def test_a_model_takes_over_the_detectors_worklist_and_a_forgotten_checkpoint_loses_no_decision(ckpt):
    assert run(erf, "predict", "in", "--workers", 0).status == 0
    Path("in/b.nii").unlink()
    assert "1 read in this run" in run(erf, "predict", "--ckpt", ckpt, "in", "--workers", 0).out
    assert "From the built-in detector, at 0." in rows_of("worklist/predictions.csv")[1]["reason"]
    decided = Path("worklist/predictions.csv").read_text()
    ran = run(erf, "predict", "in", "--workers", 0)
    assert (ran.status, "--ckpt" in ran.err, "p_disease" in decided) == (1, True, True)
    assert Path("worklist/predictions.csv").read_text() == decided


def test_the_weights_take_under_200_kb():
    assert BUILT_IN_DETECTOR.stat().st_size < 200_000
