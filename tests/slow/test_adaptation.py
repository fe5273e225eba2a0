"""`erf cv --ckpt`, and a test at a site that spells its classes otherwise."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from erf_lightning import Screener
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from tests.experiments.test_experiments import TRAINED
from tests.reports.test_evaluation import check_figures
from tests.support import json_of, rows_of, run, save_nifti

pytestmark = pytest.mark.slow
QUICK = "--folds", 2, "--max_miss", 0.2, "--workers", 0


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its scanner is noisier, and it has two words for healthy."""
    folder = tmp_path_factory.mktemp("site")
    for seed in range(600, 628):
        scan = make_phantom(seed, ["none", "nodule"][seed % 2], radius=13).scan
        voxels = scan.voxels + np.random.default_rng(seed).normal(0, 60, scan.shape).astype(np.int16)
        save_nifti(replace(scan, voxels=voxels), folder / f"in/{['well', 'ill', 'scar', 'ill'][seed % 4]}/{seed}.nii")
    return "--source", folder / "in", "--cache", folder / "cache"


def test_a_model_is_tested_and_then_adapted_without_its_own_scans(ckpt, cv_run, site, cohort, options):
    healthy = "--negative", "[well, scar]"
    assert "--negative" in run(erf, "test", "--ckpt", ckpt, *site).err
    assert run(erf, "test", "--ckpt", ckpt, *site, *healthy, "--workers", 0, "--out", "test").status == 0
    tested, page = check_figures(Path("test"))[0], Path("test/report.html").read_text()
    assert tested["merged_labels"] == {"ill": "disease", "scar": "normal", "well": "normal"}
    home = json_of(cv_run / "metrics.json")["miss_rate"]
    assert all(text in page for text in ("best.ckpt (", "of 40 phantoms", "where it was trained", f"<td>{home:.2f}"))

    shutil.copytree(cohort / "scans/phantom-0000a", "known/well/0")
    for number in range(3):
        save_nifti(make_phantom(650 + number).scan, f"known/{['well', 'ill', 'ill'][number]}/{number + 1}.nii")
    words = "cv", "--ckpt", ckpt, *site, "--source", "known", *healthy, *QUICK, "--out", "adapted"
    assert (ran := run(erf, *words)).status == 0, ran.err
    found = check_figures(Path("adapted"))[0]
    assert (found["flow"]["left_out"], list(found["groups"]["site"])) == ({"seen": 1}, ["in", "known"])
    assert (found["classes"], found["adaptation"]["adapted"]["auroc"]) == (["well", "ill"], found["auroc"])
    assert found["adaptation"]["fresh"]["brier"] != found["adaptation"]["adapted"]["brier"]
    assert "Training" not in run(erf, *words).err

    new = Screener.load("adapted/best.ckpt").checkpoint
    assert "well or scar" in new.trained_on
    assert "started from a model of" in new.trained_on
    at_home = run(erf, "test", "--ckpt", "adapted/best.ckpt", *options, "--negative", "normal")
    assert "trained on this scan" in at_home.err


def test_the_old_and_the_fresh_figures_are_those_of_a_test_and_of_a_plain_run(ckpt, site):
    words = *site, "--negative", "[well, scar]", "--learning_curve", "false"
    run(erf, "cv", "--ckpt", ckpt, *words, *QUICK, "--out", "adapted")
    run(erf, "cv", *words, *QUICK, "--out", "fresh")
    run(erf, "test", "--ckpt", ckpt, *words, "--workers", 0, "--out", "old")
    found = json_of("adapted/metrics.json")["adaptation"]
    for name in ("old", "fresh"):
        alone = json_of(f"{name}/metrics.json")
        assert (found[name]["brier"], found[name]["read_rate"]) == (alone["calibration"]["brier"], alone["read_rate"])
    run(erf, "compare", "--runs", "fresh", "adapted", "--out", "both")
    paired = json_of("both/runs.json")
    assert (paired["notes"], paired["interval"]) == ([], pytest.approx(found["over_fresh"]["auroc"]["interval"]))


def test_with_no_step_taken_the_adapted_model_has_the_old_ones_weights_whatever_its_classes(ckpt, site):
    for name, healthy in (("two", "[well, scar]"), ("three", "well")):
        words = "--ckpt", ckpt, *site, "--negative", healthy, *QUICK, "--model.lr", 1e-12, "--out", name
        assert run(erf, "fit", *words).status == 0
        new, old = (Screener.load(path).checkpoint.classifier for path in (f"{name}/best.ckpt", ckpt))
        torch.testing.assert_close(new.change, old.change)
        assert torch.allclose(new.patch_heads.main.weight[:1], old.patch_heads.main.weight) == (name == "two")
    assert "fixes --slices, at 8" in run(erf, "cv", "--ckpt", ckpt, *site, "--slices", 4).err


def test_a_model_is_never_calibrated_on_its_own_training_scans(ckpt, cv_run, options):
    ran = run(erf, "cv", "--ckpt", ckpt, *options, *QUICK, "--learning_curve", "false", "--out", "again")
    assert "cannot be calibrated on them" in ran.err
    assert rows_of("again/predictions.csv") == rows_of(cv_run / "predictions.csv")
    assert "none of its weights" in Path("again/report.html").read_text()


def test_a_trained_backbone_is_adapted_and_says_how_many_patients_it_lacks(options, site):
    assert run(erf, "fit", *options, *TRAINED, "--out", "first").status == 0
    words = "--negative", "[well, scar]", "--trainer.max_epochs", 1, "--learning_curve", "true", "--folds", 2
    ran = run(erf, "cv", "--ckpt", "first/best.ckpt", *site, *words, "--workers", 0, "--out", "second")
    assert f"takes {5 * 19 - 14} more diseased patients" in ran.out
    found = json_of("second/metrics.json")
    assert (found["adaptation"]["old"]["scans"], len(found["learning_curve"]["points"])) == (28, 2)
