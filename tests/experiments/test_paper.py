"""The paper's commands and configs, on phantoms in the real layouts."""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from erf_lightning.cli.configs import SHIPPED, parse
from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.models.encoders import SWIN_TINY
from erf_lightning.models.hub import hub_file
from erf_lightning.options.training import Config
from tests.support import BIN, ROOT, SMALL_NETWORK, TINY, json_of, rows_of, run, write_paper_data

SMALL = [*TINY, "--encoder", SMALL_NETWORK, "--backbone", SMALL_NETWORK]


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    write_paper_data(folder / "short", patients=4, slices=14)
    return ["--data", folder / "short", "--cache", folder / "cache", "--min_slices", 10]


@pytest.mark.slow
def test_the_papers_four_commands_in_a_row():
    write_paper_data(Path("data"))
    small = [*TINY, "--encoder", SMALL_NETWORK, "--slices", 4]
    assert "21 scans are in cache/ccii.zarr" in run(erf_cache, "build", "--dataset", "ccii", *small).out
    shutil.rmtree("data/ccii")  # training reads the store alone
    assert run(erf, "fit", "--config", "task3.yaml", *small).status == 0
    make = [
        "make",
        "-f",
        ROOT / "Makefile",
        "-o",
        "install",
        f"BIN={BIN}",
        "cv",
        "FOLDS=5",
        f"ARGS={' '.join(map(str, small))} --backbone {SMALL_NETWORK}",
    ]
    assert "label follows the source" in subprocess.run(make, capture_output=True, text=True, check=True).stdout
    (metrics,) = map(json_of, Path("runs").glob("cv-*/metrics.json"))
    assert (len(metrics["folds"]), metrics["scans"], metrics["classes"]) == (5, 14, ["Normal", "adenocarcinoma"])
    ran = run(erf, "test", "--ckpt", "best.ckpt")
    assert ran.status == 0
    assert all(word in ran.out for word in ("3 scans", "Accuracy", "Recall", "AUROC", "Recall_mis"))


def test_without_data_each_command_says_where_to_get_it():
    assert "download.cncb.ac.cn" in run(erf_cache, "build", "--dataset", "ccii").err
    for command in ("fit", "cv"):
        assert "cancerimagingarchive.net" in run(erf, command, "--config", "task3.yaml").err
    assert "`erf fit`" in run(erf, "test", "--ckpt", "best.ckpt").err


def test_medclip_builds_from_a_named_file_and_never_falls_back(paper):
    words = ["build", "--dataset", "lung-pet-ct-dx", *paper, "--workers", 0]
    ran = run(erf_cache, *words)
    assert (ran.status, "--encoder_weights" in ran.err) == (1, True)
    state = {
        key.replace("swin.", "vision_model.model.", 1): value for key, value in load_file(hub_file(SWIN_TINY)).items()
    }
    torch.save(state | {"vision_model.projection_head.weight": torch.eye(512, 768)}, "pytorch_model.bin")
    assert run(erf_cache, *words, "--encoder_weights", "pytorch_model.bin").status == 0


@pytest.mark.parametrize(("slices", "batch"), [(64, 1), (32, 4), (16, 8), (8, 16), (4, 16)])
def test_task_configs_hold_the_papers_settings(slices, batch):
    for task in ("task1", "task2", "task3"):
        config = parse(Config, ["--config", task, "--slices", str(slices)]).resolved()
        model = config.model
        assert (model.batch_size, model.lr, model.layers, model.heads, model.discrepancy_weight) == (
            batch,
            1e-3,
            6,
            6,
            1,
        )
        assert (config.trainer["max_epochs"], config.encoder, config.frozen, config.score) == (
            400,
            "medclip",
            False,
            "huq",
        )


@pytest.mark.parametrize("name", sorted(path.name for path in SHIPPED.glob("*.yaml")))
@pytest.mark.slow
def test_every_shipped_config_runs(name, paper):
    comparison, phantoms = name.startswith(("table", "compare")), "demo" in name
    words = ["--patients", 6, "--workers", 0] if phantoms else paper
    words = [*words, *SMALL, "--frozen", "true", "--folds", 2, "--out", "out"]
    if comparison:
        words += ["--full_epochs", 1, "--trainer.limit_train_batches", 1]
        words += ["--budgets", "[4]"] if phantoms else ["--tasks", "[task3]"]
    ran = run(erf, "compare" if comparison else "cv", "--config", name, *words)
    assert ran.status == 0, ran.err
    rows = rows_of("out/results.csv" if comparison else "out/predictions.csv")
    assert rows
    if name == "table1.yaml":
        assert {row["sampler"]: row["published"] for row in rows}.items() >= {"css": "0.9188", "full": "0.9247"}.items()
