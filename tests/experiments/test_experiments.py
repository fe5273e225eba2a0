import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from erf_lightning import Screener
from erf_lightning.cli.configs import parse
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.experiments.fitting import run_fold
from erf_lightning.loading.load import load_for_training
from erf_lightning.options.training import Config
from erf_lightning.training.callbacks import SaveForResuming
from tests.support import SMALL_NETWORK, TINY, json_of, rows_of, run, save_images

TRAINED = [*TINY, "--frozen", "false", "--backbone", "test_resnet", "--pretrained", "false"]
TRAINED += ["--slices", 4, "--model.fusion", "transformer"]


def cohort_of(*words):
    config = parse(Config, list(map(str, words))).resolved()
    return load_for_training(config), config


def test_cv_learns_keeps_patients_apart_and_finds_no_shortcut(cv_run):
    metrics, scans = json_of(cv_run / "metrics.json"), json_of(cv_run / "split.json")["scans"]
    assert metrics["auroc"] > 0.9
    assert (metrics["usable"], metrics["audit"]["shortcuts"]) == (True, [])
    assert {"default", "entropy", "huq"} <= metrics["error_auroc"].keys()
    assert list(metrics["groups"]) == ["scanner", "lesion"]
    assert len({(scan["patient"], scan["fold"]) for scan in scans}) == 40 < len(scans)


def test_a_folds_test_labels_change_none_of_its_predictions(options):
    cohort, config = cohort_of(*options, "--max_miss", 0.2, "--trainer.max_epochs", 10)
    folds, other = cohort.folds(2, 0), {"normal": "disease", "disease": "normal"}
    entries = [
        replace(e, case=replace(e.case, label=other[e.case.label])) if f == 0 else e
        for e, f in zip(cohort.entries, folds, strict=True)
    ]
    assert run_fold(cohort, config, folds, Path("a"), Path("logs"), 0) == run_fold(
        replace(cohort, entries=entries), config, folds, Path("b"), Path("logs"), 0
    )


@pytest.mark.parametrize(
    "recipe", [[], [*TRAINED, "--sampler", "css", "--encoder", SMALL_NETWORK], [*TINY, "--sampler", "si"]]
)
def test_a_scan_gets_the_same_probabilities_from_the_store_and_from_its_files(options, recipe):
    assert run(erf, "fit", *options, *recipe).status == 0
    assert run(erf, "test", "--ckpt", "best.ckpt", *options[4:], "--out", "test").status == 0
    tested = {row["scan"]: row for row in rows_of("test/predictions.csv")}
    assert tested.keys() == {scan["scan"] for scan in json_of("split.json")["scans"] if scan["fold"] == 1}
    run(erf, "predict", "--ckpt", "best.ckpt", *tested, "--workers", 0)
    for row in rows_of("worklist/predictions.csv"):
        del row["scored_at"], row["in_inbox"], row["reason"]  # only a worklist's says where the evidence lies
        assert row.items() <= tested.pop(row["scan"]).items()
    assert not tested


def test_outside_test_refuses_training_scans_and_keeps_the_thresholds(ckpt, options, cohort):
    ran = run(erf, "test", "--ckpt", ckpt, *options)
    assert (ran.status, "trained on this scan" in ran.err) == (1, True)
    for seed in range(4):
        save_images(
            make_phantom(700 + seed, ["none", "nodule"][seed % 2]).scan.voxels,
            f"in/{['Normal', 'Disease'][seed % 2]}/{seed}",
        )
    shutil.copytree(cohort / "scans/phantom-0000a", "in/Normal/copy")
    assert run(erf, "test", "--ckpt", ckpt, "--source", "in", "--workers", 0, "--out", "out").status == 0
    metrics = json_of("out/metrics.json")
    assert (metrics["scans"], [item["name"] for item in metrics["excluded"]]) == (4, ["in/Normal/copy"])
    assert metrics["rule"] == json_of(ckpt.parent / "metrics.json")["rule"]


@pytest.mark.parametrize("count", [10, 80])
def test_ten_patients_or_meaningless_labels_give_a_model_that_is_not_usable(count):
    for seed in range(count):
        save_images(make_phantom(seed, size=48, slices=14).scan.voxels, f"in/{['normal', 'sick'][seed % 2]}/{seed}")
    ran = run(erf, "cv", "--source", "in", *TINY, "--trainer.max_epochs", 10, "--folds", 2, "--out", "out")
    assert "not usable" in ran.out
    assert "not usable" in Path("out/report.html").read_text()
    assert json_of("out/metrics.json")["cleared_rate"] == 0
    assert "not usable" in Screener.load("out/best.ckpt").warnings[0]


def test_audit_catches_a_blacked_out_background_and_partial_stacks_are_accepted():
    from erf_lightning.anatomy.lungs import lung_masks

    for seed in range(24):
        voxels = make_phantom(seed, size=96, slices=20).scan.voxels[7:11]
        save_images(
            np.where(lung_masks(voxels) | seed % 3, voxels, -2000).astype(np.int16),
            f"in/{['normal', 'a', 'b'][seed % 3]}/{seed}",
        )
    shutil.copytree("in/a/1", "in/a/copy")
    ran = run(erf, "cv", "--source", "in", *TINY, "--folds", 2, "--out", "out")
    assert "blacked-out background" in ran.out
    assert json_of("out/metrics.json")["audit"]["duplicates"] == [["in/a/1", "in/a/copy"]]
    rows = {row["scan"]: row for row in rows_of("out/predictions.csv")}
    assert rows["in/a/1"]["fold"] == rows["in/a/copy"]["fold"]
    ran = run(erf, "predict", "--ckpt", "out/best.ckpt", "in/b/2", "--workers", 0)
    assert (ran.status, "shortcut" in ran.out, "incomplete" in ran.out) == (0, True, False)
    assert {"p_normal", "p_a", "p_b"} <= rows_of("worklist/predictions.csv")[0].keys()


@pytest.mark.slow
def test_an_interrupted_fit_resumes_to_the_same_weights(options, monkeypatch):
    words = ["fit", *options, *TRAINED, "--trainer.max_epochs", 3, "--model.dropout", 0.1]
    run(erf, *words, "--out", "whole")
    epochs, save = [], SaveForResuming.on_train_epoch_end

    def stop_once(self, trainer, module):
        save(self, trainer, module)
        epochs.append(trainer.current_epoch)
        if epochs == [0, 1]:
            raise RuntimeError("power cut")

    monkeypatch.setattr("erf_lightning.training.callbacks.SAVE_SECONDS", 0)
    monkeypatch.setattr(SaveForResuming, "on_train_epoch_end", stop_once)
    with pytest.raises(RuntimeError, match="power cut"):
        run(erf, *words, "--out", "broken")
    assert run(erf, *words, "--out", "broken").status == 0
    assert epochs == [0, 1, 2]
    assert json_of("broken/curve.json") == json_of("whole/curve.json")
    torch.testing.assert_close(
        *(torch.load(f"{out}/best.ckpt")["classifier"] for out in ("broken", "whole")), atol=0, rtol=0
    )


def test_out_never_overwrites_another_run(cv_run, options, cohort):
    before = (cv_run / "metrics.json").read_bytes()
    same = ["cv", *options, "--folds", 2, "--max_miss", 0.2, "--by", "lesion", "--out", cv_run]
    Path("other.csv").write_text((cohort / "labels.csv").read_text().replace("normal", "disease", 1))
    for words in (
        [*same, "--seed", 1],
        [*same, "--labels", "other.csv"],
        ["predict", "--ckpt", cv_run / "best.ckpt", cohort, "--out", cv_run],
    ):
        assert "Give another --out" in run(erf, *words).err
    assert "Training" not in run(erf, *same).err
    assert (cv_run / "metrics.json").read_bytes() == before
