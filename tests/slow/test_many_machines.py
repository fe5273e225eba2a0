from pathlib import Path

import pytest

from tests.slow.processes import contents, finish, start, wait_for
from tests.support import TINY, json_of, rows_of

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    file, local = tmp_path / "scheduler.json", ["--host", "127.0.0.1", "--no-dashboard"]
    processes = [
        start(
            ["dask", "scheduler", *local, "--port", 0, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file],
            "dask",
        )
    ]
    try:
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json_of(file)["address"]
        for _ in range(2):
            processes.append(
                start(
                    [
                        "dask",
                        "worker",
                        address,
                        *local,
                        "--dashboard-address",
                        "127.0.0.1:0",
                        "--nthreads",
                        1,
                        "--no-nanny",
                    ],
                    "dask",
                )
            )
        wait_for(lambda: Path("dask/log").read_text().count("Registered to") == 2)
        yield address, processes[1]
    finally:
        for process in processes:
            if process.poll() is None:
                process.kill()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cluster, cohort, ckpt):
    address, worker = cluster
    build = ["erf-cache", "build", "--source", cohort / "scans", "--labels", cohort / "labels.csv"]
    predict = ["erf", "predict", "--ckpt", ckpt, cohort / "scans"]
    process = start([*build, "--scheduler", address], "spread")
    wait_for(lambda: len(list(Path("spread").glob("cache/*/sources/*"))) > 5)
    worker.kill()
    assert process.wait(300) == 0
    finish([*predict, "--scheduler", address], "spread")
    finish(build, "local")
    finish(predict, "local")
    assert contents("spread/cache") == contents("local/cache")
    spread, local = (rows_of(f"{folder}/worklist/predictions.csv") for folder in ("spread", "local"))
    assert [row | {"scored_at": ""} for row in spread] == [row | {"scored_at": ""} for row in local]


@pytest.mark.parametrize("frozen", ["true", "false"])
def test_ddp_trains_in_two_processes_and_counts_each_test_scan_once(options, frozen):
    model = ["--frozen", "false", "--backbone", "resnet18.a1_in1k", "--slices", 2] if frozen == "false" else []
    command = ["cv", "--folds", 2] if model else ["fit"]
    small = ["--dataset", "demo", "--patients", 6, "--folds", 2] if not model else options
    finish(
        ["erf", *command, *small, *TINY, *model, "--trainer.devices", 2, "--trainer.strategy", "ddp", "--out", "out"]
    )
    scans = json_of("out/split.json")["scans"]
    if not model:
        finish(["erf", "test", "--ckpt", "out/best.ckpt", "--out", "out/test"])
        scans = [scan for scan in scans if scan["fold"] == 1]
    rows = rows_of("out/predictions.csv" if model else "out/test/predictions.csv")
    assert sorted(row["scan"] for row in rows) == sorted(scan["scan"] for scan in scans)


def test_mixed_precision_trains_and_leaves_float32_weights():
    import torch

    model = ["--recipe", "paper", "--sampler", "even", "--slices", 2, "--backbone", "resnet18.a1_in1k"]
    finish(["erf", "fit", "--dataset", "demo", "--patients", 6, *TINY, *model, "--trainer.precision", "bf16-mixed"])
    assert {tensor.dtype for tensor in torch.load("best.ckpt")["classifier"].values()} == {torch.float32, torch.int64}
    assert json_of("curve.json")[0]["train_loss"] > 0
