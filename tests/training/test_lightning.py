"""What a Lightning user expects to work."""

import re
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from lightning import Callback
from torch.utils.data import DataLoader

from erf_lightning.cli.main import erf
from erf_lightning.training import ErfModule, ScanDataModule
from erf_lightning.training.callbacks import WholeCheckpoints
from erf_lightning.training.datamodule import Split
from erf_lightning.training.train import one_thread_each, train, train_helpers
from tests.experiments.test_experiments import TRAINED
from tests.support import ROOT, json_of, rows_of, run

EARLY = """
trainer:
  callbacks:
    - class_path: lightning.pytorch.callbacks.EarlyStopping
      init_args: {monitor: val_loss, patience: 1, min_delta: 100}
    - class_path: ModelCheckpoint
      init_args: {monitor: val_loss, filename: mine}
  logger:
    class_path: lightning.pytorch.loggers.CSVLogger
    init_args: {name: tables}
"""
SEEN = []


class Counting(Callback):
    def __init__(self, name: str = "epoch"):
        self.name = name

    def on_train_epoch_start(self, trainer, module):
        SEEN.append((self.name, trainer.current_epoch))


class Noting(WholeCheckpoints):
    def save_checkpoint(self, checkpoint, path, storage_options=None):
        SEEN.append(Path(path).name)
        super().save_checkpoint(checkpoint, path)


@pytest.fixture(autouse=True)
def _nothing_seen():
    SEEN.clear()


def weights(out):
    return torch.load(f"{out}/best.ckpt")["classifier"]


def test_early_stopping_and_a_logger_from_yaml_and_a_stopped_run_stays_stopped(options):
    Path("early.yaml").write_text(EARLY)
    for epochs in (6, 8):
        ran = run(
            erf, "fit", *options, *TRAINED, "--config", "early.yaml", "--trainer.max_epochs", epochs, "--out", "out"
        )
        assert ran.status == 0, ran.err
        assert [point["epoch"] for point in json_of("out/curve.json")] == [1, 2]
    (table,) = Path("out/logs/final/tables").glob("*/metrics.csv")
    logged = [float(row["val_loss"]) for row in rows_of(table) if row["val_loss"]]
    assert logged == pytest.approx([point["val_loss"] for point in json_of("out/curve.json")])
    assert len(list(Path("out/logs").rglob("mine.ckpt"))) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["early.yaml", "out"]


def test_callbacks_and_plugins_from_flags_are_used_and_the_state_is_not_saved_every_epoch(options):
    flags = ["--trainer.callbacks+=tests.training.test_lightning.Counting", "--trainer.callbacks.name", "mine"]
    flags += ["--trainer.plugins=tests.training.test_lightning.Noting", "--trainer.logger", "CSVLogger"]
    words = "fit", *options, *TRAINED, "--trainer.max_epochs", 3, *flags, "--out", "out"
    assert run(erf, *words).status == 0
    assert [item for item in SEEN if item[0] == "mine"] == [("mine", 0), ("mine", 1), ("mine", 2)]
    assert SEEN.count("final.last.ckpt") == 1
    printed = run(erf, *words, "--print_config").out
    assert yaml.safe_load(printed)["trainer"]["callbacks"][0]["init_args"] == {"name": "mine"}
    Path("same.yaml").write_text(printed)
    assert run(erf, "fit", "--config", "same.yaml").status == 0


@pytest.mark.parametrize("command", [["fit"], ["cv", "--folds", 2]])
@pytest.mark.slow
def test_three_epochs_extended_to_five_equal_five_at_once(options, command):
    words = [*command, *options, *TRAINED, "--model.dropout", 0.1, "--model.augment", "[RandomHorizontalFlip]"]
    words += ["--trainer.callbacks+=tests.training.test_lightning.Counting", "--trainer.max_epochs"]
    assert run(erf, *words, 5, "--out", "whole").status == run(erf, *words, 3, "--out", "grown").status == 0
    SEEN.clear()
    assert run(erf, *words, 5, "--out", "grown").status == 0
    assert {epoch for _, epoch in SEEN} == {3, 4}
    torch.testing.assert_close(weights("grown"), weights("whole"), atol=0, rtol=0)
    for name in ("curve.json", "predictions.csv") if "cv" in command else ("curve.json",):
        assert Path("grown", name).read_bytes() == Path("whole", name).read_bytes()
    assert "differs in trainer" in run(erf, *words, 4, "--out", "grown").err


def test_the_epoch_with_the_lowest_validation_loss_is_kept_and_augmentation_changes_training(options):
    assert run(erf, "fit", *options, *TRAINED, "--trainer.max_epochs", 4, "--out", "four").status == 0
    curve = json_of("four/curve.json")
    best = min(curve, key=lambda point: point["val_loss"])["epoch"]
    assert run(erf, "fit", *options, *TRAINED, "--trainer.max_epochs", best, "--out", "best").status == 0
    torch.testing.assert_close(weights("four"), weights("best"), atol=0, rtol=0)
    turned = "[{class_path: torchvision.transforms.v2.RandomRotation, init_args: {degrees: 30}}]"
    assert run(erf, "fit", *options, *TRAINED, "--model.augment", turned, "--out", "turned").status == 0
    assert json_of("turned/curve.json")[0]["train_loss"] != curve[0]["train_loss"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--trainer.callbacks+=EarlyStopping --trainer.callbacks.monitor=val_loss", "--frozen false"),
        ("--trainer.callbacks+=NoSuchThing", "NoSuchThing"),
        ("--frozen false --trainer.callbacks+=EarlyStopping --trainer.callbacks.monitor=val_acc", "logs only"),
        ("--frozen false --size 32 --model.augment [{class_path: RandomCrop, init_args: {size: 64}}]", "of 32 pixels"),
        ("--model.augment [RandomHorizontalFlip]", "--frozen false"),
        ("--frozen false --model.augment [Spin]", "Spin cannot be made"),
    ],
)
def test_what_cannot_work_is_refused_before_any_scan_is_read(words, cause):
    ran = run(erf, "fit", "--dataset", "demo", *re.split(r"(?<![:,]) ", words))
    assert (ran.status, cause in ran.err, Path("data").exists()) == (1, True, False)


def test_a_run_that_has_moved_keeps_its_best_epoch(options):
    words = "fit", *options, *TRAINED, "--trainer.max_epochs"
    assert run(erf, *words, 3, "--out", "whole").status == run(erf, *words, 2, "--out", "first").status == 0
    shutil.move("first", "moved")
    before, state = weights("moved"), torch.load(last := "moved/.erf/work/final.last.ckpt")
    (best,) = (values for name, values in state["callbacks"].items() if name.startswith("BestEpoch"))
    best["best_model_score"] = best["kth_value"] = torch.tensor(0.0)  # which no later epoch can beat
    torch.save(state, last)
    assert run(erf, *words, 3, "--out", "moved").status == 0
    assert json_of("moved/curve.json") == json_of("whole/curve.json")
    torch.testing.assert_close(weights("moved"), before, atol=0, rtol=0)


def test_a_limit_on_steps_does_not_shorten_the_warm_up(options):
    assert run(erf, "fit", *options, *TRAINED, "--trainer.max_epochs", 2, "--out", "epochs").status == 0
    steps = torch.load("epochs/.erf/work/final.last.ckpt")["global_step"]
    limits = "--trainer.max_epochs", 400, "--trainer.max_steps", steps
    assert run(erf, "fit", *options, *TRAINED, *limits, "--out", "steps").status == 0
    assert json_of("steps/curve.json") == json_of("epochs/curve.json")


def test_inner_folds_bear_callbacks_that_need_a_logger_and_write_nothing(options):
    flags = ["--trainer.callbacks+=LearningRateMonitor", "--trainer.callbacks+=StochasticWeightAveraging"]
    flags += [
        "--trainer.callbacks.swa_lrs=0.01",
        "--trainer.profiler=SimpleProfiler",
        "--trainer.profiler.filename=perf",
    ]
    assert run(erf, "fit", *options, *flags, "--trainer.max_epochs", 3, "--out", "out").status == 0
    assert [path.parts[:3] for path in Path().rglob("fit-perf.txt")] == [("out", "logs", "final")]


def test_a_slurm_job_of_several_tasks_trains_as_one_process_and_logs_to_csv(options, monkeypatch):
    for name, value in {"NTASKS": "8", "JOB_NAME": "erf", "JOB_ID": "1", "PROCID": "0", "LOCALID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert run(erf, "fit", *options, "--trainer.max_epochs", 2).status == 0
    assert [row["epoch"] for row in rows_of("logs/final/version_0/metrics.csv")] == ["0", "1"]


def test_spawned_loader_workers_give_the_same_batches(cohort):
    from lightning import Trainer

    folders = {
        "source": str(cohort / "scans"),
        "labels": str(cohort / "labels.csv"),
        "cache": str(cohort.parent / "cache"),
    }
    data = ScanDataModule(**folders, frozen=False, size=32, slices=4, workers=0)
    data.trainer = Trainer(logger=False)  # as during a fit, when the DataModule cannot be pickled
    loader = data.train_dataloader()
    parts = {"sampler": loader.sampler, "collate_fn": loader.collate_fn}
    spawned = DataLoader(loader.dataset, loader.batch_size, num_workers=1, multiprocessing_context="spawn", **parts)
    assert len(loader) == 2
    torch.testing.assert_close(list(loader), list(spawned), atol=0, rtol=0)


@pytest.mark.slow
def test_the_page_for_notebooks(cohort, options):
    Path("scans").symlink_to(cohort / "scans")
    Path("labels.csv").symlink_to(cohort / "labels.csv")
    Path("cache").symlink_to(cohort.parent / "cache")
    assert run(erf, "fit", *options, "--out", "run").status == 0
    assert run(erf, "test", "--ckpt", "run/best.ckpt", *options[4:], "--out", "test").status == 0
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/lightning.md").read_text(), re.DOTALL):
        exec(block, names)
    assert isinstance(names["saved"], ErfModule)
    calibrated = [float(row["p_disease"]) for row in rows_of("test/predictions.csv")]
    assert torch.cat(names["probabilities"])[:, 1].argsort().tolist() == torch.tensor(calibrated).argsort().tolist()
    assert 0 <= names["scores"][0]["test_accuracy"] <= 1
    assert [point["epoch"] for point in names["model"].curve] == [1, 2]


@pytest.mark.parametrize("fusion", ["evidence", "pool", "attention"])
def test_small_models_train_without_a_trainer_as_they_do_with_one(cohort, fusion):
    options = {"source": str(cohort / "scans"), "labels": str(cohort / "labels.csv"), "workers": 0, "size": 64}
    data = ScanDataModule(
        **options,
        cache=str(cohort.parent / "cache"),
        model={"fusion": fusion, "batch_size": 8},
        trainer={"max_epochs": 3},
    )
    splits = [Split(data.split.cohort, data.split.train[first::2]) for first in (0, 1)]
    for helper, split in zip(train_helpers(splits, data.config), splits, strict=True):
        with one_thread_each():
            expected = train(split, data.config).classifier
        torch.testing.assert_close(helper.state_dict(), expected.state_dict(), rtol=0, atol=0)
