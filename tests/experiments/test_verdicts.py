"""What a model may clear, and what a test may say of it."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from erf_lightning import Screener, read_scan
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from tests.support import json_of, rows_of, run, save_images, save_nifti


def person(seed):
    return make_phantom(seed, ["none", "nodule"][seed % 2], size=96, slices=30, radius=16)


def folder_of(seed):
    return f"in/{['normal', 'disease'][seed % 2]}/{seed}"


def lenient(path, **rule):
    """A copy of the checkpoint that calls every scan normal, and clears whatever its checks let through."""
    saved = torch.load(path)
    saved["policy"]["calibration"] = [1e-3, [3, -3]]
    saved["policy"]["rule"] |= {"clear_below": 1, "uncertain_above": 9, "novel_above": 1e9, "lacking": 0} | rule
    saved["policy"]["rule"]["above_chance"] = True
    torch.save(saved, "lenient.ckpt")
    return "lenient.ckpt"


def fit_leniently():
    assert run(erf, "fit", "--source", "in", "--workers", 0, "--size", 64, "--trainer.max_epochs", 1).status == 0
    return Screener.load(lenient("best.ckpt"))


def test_a_model_of_whole_chests_clears_nothing_else(ckpt):
    screener, scan = Screener.load(lenient(ckpt)), person(900).scan
    assert screener.predict(scan).decision == "normal"
    blank = scan.voxels.copy()
    blank[12:15] = -1000
    for voxels in (blank, scan.voxels[..., :48], scan.voxels[14:15]):
        result = screener.predict(replace(scan, voxels=voxels))
        assert (result.decision, "incomplete" in result.reason, len(result.probabilities)) == ("review", True, 2)
    assert "not on excerpts" in screener.predict(save_images(scan.voxels[12:16], "excerpt")).reason


def test_a_model_of_clipped_scans_clears_none_and_scores_nothing_that_is_no_chest():
    for seed in range(10):
        scan = person(seed).scan
        save_nifti(replace(scan, voxels=scan.voxels[: 14 + seed % 5]), f"{folder_of(seed)}.nii")
    screener, scan = fit_leniently(), person(901).scan
    assert "not usable" in screener.warnings[0]
    cut = screener.predict(replace(scan, voxels=scan.voxels[:16]))
    assert (cut.decision, "cut off at the bottom" in cut.reason) == ("review", True)
    assert screener.predict(scan).decision == "review"
    assert screener.predict(replace(scan, voxels=scan.voxels[-1:].repeat(16, 0))).decision == "not scored"


def test_a_model_of_excerpts_clears_only_their_like_and_says_that_it_saw_a_part():
    for seed in range(10):
        save_images(person(seed).scan.voxels[12:16], folder_of(seed))
    screener, scan = fit_leniently(), person(900).scan
    excerpt = screener.predict(save_images(scan.voxels[12:16], "excerpt"))
    assert (excerpt.decision, "Only part of the chest was seen: an excerpt of 4" in excerpt.reason) == ("normal", True)
    others = [scan, replace(scan, voxels=scan.voxels[12:16]), save_images(scan.voxels, "whole")]
    for other in [*others, save_images(scan.voxels[:19], "long")]:
        result = screener.predict(other)
        assert (result.decision, ". The model " in result.reason, len(result.probabilities)) == ("review", True, 2)
    assert screener.predict(save_images(scan.voxels[-1:].repeat(4, 0), "belly")).decision == "not scored"


def test_a_minority_of_clipped_stacks_makes_no_model_of_excerpts():
    for seed in range(20):
        save_images(person(seed).scan.voxels[: 17 if seed < 8 else None], folder_of(seed))
    screener, voxels = fit_leniently(), person(900).scan.voxels
    assert screener.predict(save_images(voxels, "whole")).decision == "normal"
    assert screener.predict(save_images(voxels[:17], "cut")).decision == "review"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    for seed in range(800, 824):
        lesion = ["none", "nodule"][seed % 2]
        save_nifti(make_phantom(seed, lesion, radius=13).scan, folder / f"{folder_of(seed)}.nii")
    return folder


def erf_test(ckpt, folder, cache="cache"):
    ran = run(erf, "test", "--ckpt", ckpt, "--source", folder, "--cache", cache, "--workers", 0, "--out", "out")
    assert ran.status == 0, ran.err
    return json_of("out/metrics.json"), Path("out/report.html").read_text()


def test_a_model_that_carries_over_is_usable_and_its_page_counts(ckpt, outside):
    saved = torch.load(ckpt)
    saved["policy"]["rule"]["novel_above"] *= 2
    torch.save(saved, "model.ckpt")
    metrics, page = erf_test("model.ckpt", outside / "in", outside / "cache")
    rows = rows_of("out/predictions.csv")
    missed = sum(row["label"] == "disease" and row["decision"] == "normal" for row in rows)
    right = sum(row["label"] == "disease" and float(row["p_disease"]) > 0.5 for row in rows)
    assert (metrics["usable"], metrics["warnings"]) == (True, [])
    assert metrics["read_rate"] == sum(row["decision"] != "normal" for row in rows) / 24
    assert f"{missed} of 12 diseased patients had a scan cleared" in page
    assert f"{right} of 12 disease scans" in page
    assert all(text in page for text in ("assumed one scan each", "Choosing them by chance gives 0.62"))
    assert str(outside) not in page


@pytest.mark.parametrize(
    ("rule", "cause"),
    [({}, "12 of 12 diseased patients had a scan cleared"), ({"novel_above": 0}, "24 of the 24 scans are unlike")],
)
def test_a_broken_promise_and_unfamiliar_scans_are_failures_that_lead_the_page(ckpt, outside, rule, cause):
    old = {"erf_checkpoint": 1, "warnings": ["The audit found a shortcut. With no view of the disease, and so on."]}
    saved = torch.load(lenient(ckpt, **rule)) | old
    torch.save({key: value for key, value in saved.items() if key != "sketches"}, "model.ckpt")
    metrics, page = erf_test("model.ckpt", outside / "in", outside / "cache")
    assert metrics["usable"] is False
    assert all(text in metrics["warnings"][0] for text in ("does not carry over", cause))
    assert page.index(cause) < page.index("a shortcut in the training scans") < page.index('class="tiles"')


@pytest.mark.parametrize("seeds", [(800, 801, 802, 803), range(801, 824, 2)], ids=["four", "one class"])
def test_too_few_scans_are_called_too_few(ckpt, outside, seeds):
    for seed in seeds:
        Path(folder_of(seed)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(outside / f"{folder_of(seed)}.nii", f"{folder_of(seed)}.nii")
    Path("labels.csv").write_text(
        "scan,label\n" + "".join(f"{seed},{folder_of(seed).split('/')[1]}\n" for seed in seeds)
    )
    run(erf, "test", "--ckpt", ckpt, "--source", "in", "--labels", "labels.csv", "--workers", 0, "--out", "out")
    metrics = json_of("out/metrics.json")
    assert (metrics["usable"], "too few to tell" in " ".join(metrics["warnings"])) == (False, True)
    assert "no better than chance" not in Path("out/report.html").read_text()


def test_a_near_copy_of_a_training_scan_is_refused_with_its_patients_other_scans(ckpt, cohort):
    scan = read_scan(cohort / "scans/phantom-0000a")
    save_images(np.stack([cv2.resize(plane, (128, 128)) for plane in scan.voxels[1:]]), "in/normal/known/copy")
    save_nifti(person(900).scan, "in/normal/known/later.nii")
    for seed in (901, 902, 903):
        save_nifti(person(seed).scan, f"{folder_of(seed)}.nii")
    metrics, _ = erf_test(ckpt, "in")
    assert [(item["name"], item["reason"][25:]) for item in metrics["excluded"]] == [
        ("in/normal/known/copy", "a near copy of this scan."),
        ("in/normal/known/later.nii", "another scan of this patient."),
    ]


def test_near_copies_share_a_fold():
    for seed in range(12):
        scan = person(seed).scan
        save_nifti(scan, f"{folder_of(seed)}.nii")
        save_nifti(replace(scan, voxels=scan.voxels[1:] + 2), f"{folder_of(seed)}-again.nii")
    assert run(erf, "fit", "--source", "in", "--workers", 0, "--size", 32, "--trainer.max_epochs", 1).status == 0
    assert len({(s["scan"].replace("-again", ""), s["fold"]) for s in json_of("split.json")["scans"]}) == 12
