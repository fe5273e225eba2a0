"""What is written holds no more, and is open to no more people, than it must."""

import os
from pathlib import Path

import pytest

from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.experiments import fitting
from tests.support import run, save_nifti

SOURCE = ["--source", "above/in", "--labels", "labels.csv", "--workers", 0, "--size", 32, "--slices", 2]
CV = ["cv", *SOURCE, "--folds", 2, "--trainer.max_epochs", 1, "--out", "run"]


@pytest.fixture(autouse=True)
def _cohort(_in_scratch_folder):
    before = os.umask(0o022)
    for number in range(8):
        save_nifti(make_phantom(number, size=48, slices=14).scan, f"above/in/{number}.nii")
    rows = (f"{n},p{n},{['normal', 'sick'][n % 2]},Secret {n},1951-02-0{n + 1},north,sex-{n % 3}\n" for n in range(8))
    Path("labels.csv").write_text("scan,patient,label,name,birth date,site,sex\n" + "".join(rows))
    yield
    assert os.umask(before) == 0o022


def written(*folders):
    return [path for folder in folders for path in [Path(folder), *Path(folder).rglob("*")]]


def test_the_cache_keeps_only_the_columns_in_use():
    def held():
        data = b"".join(path.read_bytes() for path in written("cache") if path.is_file())
        return [word for word in ("Secret", "1951-02", "north", "sex-1") if word.encode() in data]

    assert run(erf_cache, "build", *SOURCE).status == 0
    assert held() == ["north"]
    assert "names or birth dates" in run(erf, *CV, "--by", "name").err
    assert run(erf_cache, "build", *SOURCE, "--by", "sex").status == 0
    assert held() == ["north", "sex-1"]


@pytest.mark.parametrize(
    ("path", "mode", "open_to"),
    [
        ("above/in", 0o755, 0o044),
        ("above/in", 0o750, 0o040),
        ("above/in/3.nii", 0o600, 0),
        ("above", 0o700, 0),
    ],
)
def test_results_are_as_readable_as_the_scans_and_no_more(ckpt, path, mode, open_to):
    os.chmod(path, mode)
    assert run(erf, *CV).status == 0
    assert run(erf, "predict", "--ckpt", ckpt, "above/in", "--export", "nifti", "--workers", 0).status == 0
    assert run(erf, "pick", "above/in/3.nii", "--figure", "figures/picks.png").status == 0
    assert {path.stat().st_mode & 0o044 for path in written("cache", "run", "worklist", "figures")} == {open_to}


def test_earlier_results_are_closed_when_the_scans_or_the_labels_are():
    assert run(erf, *CV).status == 0
    os.chmod("labels.csv", 0o600)
    assert run(erf, *CV).status == 0
    assert {path.stat().st_mode & 0o077 for path in written(*Path("cache").iterdir(), *Path("run").iterdir())} == {0}


def test_a_worklist_stays_closed_while_it_lists_a_private_scan_that_has_left(ckpt):
    words = "predict", "--ckpt", ckpt, "above/in", "--workers", 0
    os.chmod("above/in/3.nii", 0o600)
    assert "because above/in/3.nii is not open to all" in run(erf, *words).err
    os.remove("above/in/3.nii")
    run(erf, *words)
    assert {path.stat().st_mode & 0o077 for path in written("worklist")} == {0}


def test_prune_leaves_alone_what_a_running_command_needs(monkeypatch):
    train_and_calibrate, answers = fitting.train_and_calibrate, []

    def meanwhile(*args):
        if not answers:
            run(erf_cache, "build", *SOURCE, "--size", 48)
            answers.append(run(erf_cache, "prune"))
        return train_and_calibrate(*args)

    monkeypatch.setattr(fitting, "train_and_calibrate", meanwhile)
    assert run(erf, *CV).status == 0
    assert (answers[0].status, "in use" in answers[0].err) == (1, True)
    assert run(erf_cache, "prune").status == 0
    assert "size=32" not in run(erf_cache, "info").out
