"""The table of stages, as the store, a checkpoint and a worklist follow it."""

import re
from pathlib import Path

import numpy as np

from erf_lightning import Screener
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.loading.load import load_data
from erf_lightning.options.data import DataOptions
from erf_lightning.sampling import table
from erf_lightning.sampling.stages import StagedScan
from tests.experiments.test_verdicts import lenient
from tests.support import ROOT, rows_of, run, save_nifti


def build():
    for number in range(4):
        if not (path := Path(f"in/{'ab'[number % 2]}/{number}.nii")).exists():
            save_nifti(make_phantom(number, size=48, slices=14).scan, path)
    options = DataOptions(source="in", workers=0, size=32, slices=4)
    return load_data(options, options.networks).entries


def revise(monkeypatch, name):
    monkeypatch.setitem(table.STAGES, name, table.STAGES[name]._replace(revision=table.STAGES[name].revision + 1))


def test_a_revised_stage_is_computed_again_with_those_that_rest_on_it_and_no_other(monkeypatch):
    store = build()[0].store
    before = set(store.groups())
    revise(monkeypatch, "embeddings")  # which this recipe does not use
    build()
    assert set(store.groups()) == before
    revise(monkeypatch, "lungs")
    build()
    assert {group.name.partition("-")[0] for group in set(store.groups()) - before} == {"lungs", "sample", "patches"}


def test_a_model_whose_stage_was_revised_still_scores_clears_nobody_and_says_what_to_run(ckpt, monkeypatch):
    scan = save_nifti(make_phantom(900).scan, "in/a.nii")
    words = "predict", "--ckpt", lenient(ckpt), "in", "--workers", 0
    before = Screener.load("lenient.ckpt").predict(scan)
    assert "1 cleared" in run(erf, *words).out
    revise(monkeypatch, "patches")
    after = Screener.load("lenient.ckpt").predict(scan)
    assert (before.decision, after.decision, after.probabilities) == ("normal", "review", before.probabilities)
    assert all(text in after.reason for text in ("stage patches", "`erf cv` with this --ckpt"))
    monkeypatch.setattr(
        "erf_lightning.screening.worklist.ScreenerPlan.screener", lambda model: Screener.load(model.path)
    )
    assert "clears nobody" in run(erf, *words).out
    assert rows_of("worklist/predictions.csv")[0]["decision"] == "review"


def test_a_run_is_not_resumed_across_a_revision(cv_run, options, monkeypatch):
    revise(monkeypatch, "sample")
    ran = run(erf, "cv", *options, "--folds", 2, "--max_miss", 0.2, "--out", cv_run)
    assert "differs in sample_revision" in ran.err


def test_the_docs_own_stage_is_one_function_and_one_line(monkeypatch):
    monkeypatch.setitem(table.STAGES, "brightness", None)  # so that it is taken out again
    (code,) = re.findall(r"```python\n(def brightness.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    exec(code, vars(table) | {"StagedScan": StagedScan})
    entry = build()[0]
    np.testing.assert_array_equal(entry.read("brightness").array, entry.read("sample").array.mean(axis=(1, 2)))
