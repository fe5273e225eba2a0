"""`make test-gpu`. Phantoms and random weights, so nothing is downloaded. ERF_DEVICE names another device."""

import os
from pathlib import Path

import pytest

from erf_lightning import Screener
from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.store.store import Store
from tests.support import json_of, rows_of, run

pytestmark = pytest.mark.gpu
DEVICE = os.environ.get("ERF_DEVICE", "cuda")
PHANTOMS = ["--dataset", "demo", "--patients", 12, "--pretrained", "false", "--slices", 4, "--workers", 2]
RECIPES = {
    "fast": [],
    "paper": ["--recipe", "paper", "--encoder", "swin-tiny"],
    "full": ["--sampler", "full", "--size", 64],
}


def succeed(program, *words):
    ran = run(program, *words)
    assert ran.status == 0, ran.err


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_cache_built_there_holds_the_processors_arrays(recipe):
    for cache, device in {"here": "cpu", "there": DEVICE}.items():
        succeed(erf_cache, "build", *PHANTOMS, *RECIPES[recipe], "--device", device, "--cache", cache)
    here, there = (Store(Path(cache, "demo-12.zarr")) for cache in ("here", "there"))
    (group,) = here.path.glob("patches-*" if recipe == "fast" else "embeddings-*")
    keys = list(here.arrays(group))
    assert len(keys) >= 12
    for key in keys:
        near = pytest.approx(here.read(group.name, key).array, rel=0.07 if recipe == "fast" else 1e-3, abs=1e-4)
        assert there.read(group.name, key).array == near  # patches keep five bits, and the last may differ


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_trained_there_answers_alike_on_the_processor(recipe):
    words = "fit", *PHANTOMS, *RECIPES[recipe], "--folds", 3, "--device", DEVICE, "--trainer.max_epochs"
    succeed(erf, *words, 1)
    succeed(erf, *words, 2)  # resumed
    assert recipe == "fast" or [point["epoch"] for point in json_of("curve.json")] == [1, 2]
    succeed(erf, "test", "--ckpt", "best.ckpt", "--device", DEVICE, "--out", "test")
    tested = {row["scan"]: float(row["p_disease"]) for row in rows_of("test/predictions.csv")}
    succeed(erf, "predict", "--ckpt", "best.ckpt", *tested, "--device", DEVICE, "--workers", 2)
    predicted = {row["scan"]: float(row["p_disease"]) for row in rows_of("worklist/predictions.csv")}
    screener = Screener.load("best.ckpt", device="cpu")
    expected = pytest.approx({scan: screener.predict(scan).probabilities["disease"] for scan in tested}, abs=1e-3)
    assert (tested, predicted) == (expected, expected)
