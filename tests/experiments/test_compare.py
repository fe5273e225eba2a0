import re
import sys
from pathlib import Path

import pytest

from erf_lightning import ErfError, Screener
from erf_lightning.cli.main import erf
from erf_lightning.training.train import train
from tests.support import ROOT, SMALL_NETWORK, TINY, rows_of, run


@pytest.mark.slow
def test_comparison_calls_a_tie_a_tie_and_repeats_no_finished_variant(options, monkeypatch):
    Path("same.py").write_text("from erf_lightning.sampling.samplers.lesion import lesion\n")
    words = ["compare", *options, "--folds", 2, "--scores", "[entropy, huq, ensemble, mc-dropout]", "--out", "out"]
    words += ["--model.batch_size", 4, "--trainer.max_epochs", 3]
    assert run(erf, *words, "--samplers", "[lesion]").status == 0
    ran = run(erf, *words, "--samplers", "[lesion, 'same:lesion', sss]")
    assert ran.err.count("done before") == 1
    rows = rows_of("out/results.csv")
    assert [row["verdict"] for row in rows] == ["", "tie", "worse"]
    assert (rows[1]["low"], rows[1]["high"]) == ("0", "0")
    assert all(float(row["extra_ms"]) > 0 for row in rows_of("out/uncertainty.csv"))
    assert Path("out/accuracy_time.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(
        "erf_lightning.experiments.compare.run_variant", lambda *args: pytest.fail("a variant ran again")
    )
    assert run(erf, *words, "--samplers", "[lesion, 'same:lesion', sss]").out == ran.out


def test_the_docs_own_sampler_works_and_a_checkpoint_alone_never_imports_it(options, cohort):
    (code,) = re.findall(r"```python\n(# my_samplers.py.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    assert len(code.splitlines()) <= 15
    Path("my_samplers.py").write_text(code)
    scan, name = cohort / "scans/phantom-0000a", "my_samplers:busiest"
    picks = run(erf, "pick", scan, "--sampler", name, "--json").objects[0]["picks"]
    assert run(erf, "fit", *options, "--trainer.max_epochs", 1, "--sampler", name).status == 0
    del sys.modules["my_samplers"]
    with pytest.raises(ErfError, match=f"--sampler {name}"):
        Screener.load("best.ckpt")
    assert "my_samplers" not in sys.modules
    assert Screener.load("best.ckpt", sampler=name).predict(scan).key_slices == picks


@pytest.mark.parametrize("sampler", ["full", "pi"])
def test_samplers_without_key_slices_train_and_predict(sampler):
    words = ["--dataset", "demo", "--patients", 6, "--folds", 3, *TINY, "--trainer.limit_train_batches", 1]
    assert run(erf, "fit", *words, "--sampler", sampler).status == 0
    assert run(erf, "predict", "--ckpt", "best.ckpt", "data/demo-6/scans/phantom-0000a", "--workers", 0).status == 0
    assert 0 <= float(rows_of("worklist/predictions.csv")[0]["p_disease"]) <= 1


@pytest.mark.parametrize("out", [[], ["--out", "out"]])
@pytest.mark.slow
def test_adding_a_task_repeats_no_other_and_changing_one_is_refused(options, out):
    for name, slices in (("a", 2), ("b", 3)):
        Path(f"{name}.yaml").write_text(f"slices: {slices}\n")
    words = ["compare", *options, "--folds", 2, "--size", 32, "--trainer.max_epochs", 1, *out, "--tasks"]
    assert run(erf, *words, "[a.yaml]").status == 0
    ran = run(erf, *words, "[a.yaml, b.yaml]")
    assert (ran.status, ran.err.count("done before")) == (0, 1)
    if out:
        assert run(erf, *words, "[b.yaml]").err.count("done before") == 1
        Path("a.yaml").write_text("slices: 2\nseed: 1\n")
        assert "differs in a" in run(erf, *words, "[a.yaml, b.yaml]").err


def test_pooled_samplers_are_compared_without_the_measures_that_lesion_picks_by(monkeypatch):
    widths = set()

    def spy(split, *rest):
        widths.add((split.cohort.entries[0].inputs().array.shape[1], split.cohort.inputs(0).array.shape[1]))
        return train(split, *rest)

    monkeypatch.setattr("erf_lightning.experiments.variants.train", spy)
    words = "--dataset", "demo", "--patients", 6, "--folds", 2, *TINY, "--model.fusion", "pool"
    assert run(erf, "compare", *words).status == 0
    assert widths == {(2 * 192 + 16, 2 * 192)}  # a mean and a peak for each of the backbone's channels


@pytest.mark.slow
def test_backbones_and_fusions_are_compared_in_every_combination():
    words = ["compare", "--dataset", "demo", "--patients", 8, "--folds", 2, *TINY, "--out", "out", "--backbones"]
    assert run(erf, *words, f"[{SMALL_NETWORK}]", "--fusions", "[attention, pool]").status == 0
    ran = run(erf, *words, f"[{SMALL_NETWORK}, resnet18.a1_in1k]", "--fusions", "[attention, pool]")
    assert (ran.status, ran.err.count("done before")) == (0, 2)
    rows = rows_of("out/results.csv")
    expected = [(name, fusion) for name in (SMALL_NETWORK, "resnet18.a1_in1k") for fusion in ("attention", "pool")]
    assert [(row["backbone"], row["fusion"]) for row in rows] == expected
    for row in rows[1:]:
        assert (row["against"], float(row["seconds"]) > 0) == (f"{SMALL_NETWORK}, attention, lesion at 8", True)
        assert float(row["auroc_difference"]) == pytest.approx(float(row["auroc"]) - float(rows[0]["auroc"]), abs=1e-6)
