"""Real processes, really killed. ERF_KILLS sets how many times each command is."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import torch

from erf_lightning.cohorts.phantom import make_phantom
from tests.slow.processes import all_gone, contents, finish, start, wait_for
from tests.support import BIN, rows_of, save_nifti

pytestmark = pytest.mark.slow
KILLS = int(os.environ.get("ERF_KILLS", "2"))


@pytest.fixture
def build(cohort):
    return [
        "erf-cache",
        "build",
        "--source",
        cohort / "scans",
        "--labels",
        cohort / "labels.csv",
        "--size",
        64,
        "--slices",
        4,
    ]


def outcome(command, folder):
    if command == "build":
        return contents(Path(folder, "cache"))
    files = {
        path.name: path.read_bytes() for path in Path(folder, "out").glob("[!.]*") if path.suffix not in (".ckpt", "")
    }
    files = {name: re.sub(rb"\d{4}-\d\d-\d\d[T ][\d:]+", b"", data) for name, data in files.items()}  # scored_at
    for path in Path(folder, "out").glob("*.ckpt"):
        saved = torch.load(path)
        files |= {"policy": saved["policy"], "weights": [tensor.tolist() for tensor in saved["classifier"].values()]}
    return files


@pytest.mark.parametrize("command", ["build", "cv", "predict"])
def test_a_killed_command_finishes_with_the_same_results(command, build, cohort, ckpt):
    words = {
        "build": build,
        "cv": ["erf", "cv", *build[2:], "--folds", 3, "--trainer.max_epochs", 20, "--out", "out"],
        "predict": ["erf", "predict", "--ckpt", ckpt, cohort / "scans", "--out", "out"],
    }[command]
    began = time.monotonic()
    finish(words, "whole")
    duration, rng, kills, attempt = time.monotonic() - began, random.Random(0), 0, 0
    while kills < KILLS:
        folder = f"killed-{(attempt := attempt + 1)}"
        for _ in range(min(3, KILLS - kills)):
            process = start(words, folder)
            time.sleep(duration * rng.uniform(0.2, 0.9))
            if process.poll() is not None:
                break
            workers = process.children(recursive=True)
            process.kill()
            process.wait()
            assert all_gone(workers)
            kills += 1
        finish(words, folder)
        assert outcome(command, folder) == outcome(command, "whole")


def test_a_build_with_little_left_to_do_gives_the_same_last_digits(build):
    finish(build)
    before = contents("cache")
    for chunk in sorted(Path("cache").glob("*/patches-*/*/c.*"))[:3]:
        chunk.unlink()
    finish(build)
    assert contents("cache") == before


def test_two_builds_share_one_store(build):
    finish(build, "alone")
    assert [process.wait(300) for process in [start(build, "both"), start(build, "both")]] == [0, 0]
    assert contents("both/cache") == contents("alone/cache")


def test_ctrl_c_stops_and_leaves_no_process(build):
    process = start(build)
    wait_for(lambda: any(Path("cache").glob("*/sources/[!.]*.json")))
    workers = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(30) == 130
    assert all_gone(workers)
    assert "Stopped. The same command goes on from here." in Path("log").read_text()
    assert "Traceback" not in Path("log").read_text()


def test_a_scan_that_kills_its_worker_is_named_and_stops_no_other(ckpt):
    Path("fatal.py").write_text(
        "import os\ndef pick(scan, budget):\n    return os.abort() if len(scan) == 21 else scan.take([5, 9])\n"
    )
    saved = torch.load(ckpt)
    torch.save(saved | {"recipe": saved["recipe"] | {"sampler": "fatal:pick"}}, "model.ckpt")
    for count in range(18, 26):
        save_nifti(make_phantom(count, size=64, slices=count).scan, f"in/{count}.nii")
    assert (
        start(["erf", "predict", "--ckpt", "model.ckpt", "in", "--sampler", "fatal:pick", "--workers", 2]).wait(300)
        == 3
    )
    rows = rows_of("worklist/predictions.csv")
    assert len(rows) == 8
    assert [(row["scan"], "died" in row["reason"]) for row in rows if not row["p_disease"]] == [("in/21.nii", True)]


@pytest.mark.parametrize(("mount", "message"), [("size=1m", "Free some space"), ("ro", "Read-only file system")])
def test_a_full_or_read_only_disk_gives_a_clear_error(build, mount, message):
    if not psutil.LINUX or subprocess.run("unshare -rm true", shell=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    Path("cache").mkdir()
    script = f'mount -t tmpfs -o {mount} none cache && "$@"'
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "-", BIN / build[0], *map(str, build[1:])],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
