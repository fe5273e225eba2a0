"""A store, a checkpoint and a worklist that version 0.1.0 wrote, by its own code from this repository's history."""

import os
import shutil
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest

from erf_lightning import Screener
from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.loading.load import load_data
from erf_lightning.options.data import DataOptions
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.table import STAGES
from tests.support import ROOT, json_of, rows_of, run, save_dicom

RELEASE = "e0b060c"
SCRIPT = """
from erf_lightning.cli.main import erf
common = ["--workers", "0"]
assert not erf(["fit", "--source", "in", "--labels", "labels.csv", "--size", "96", "--folds", "3", *common])
even = ["--sampler", "even", "--cache", "even/stores", "--out", "even"]
assert not erf(["fit", "--source", "in", "--labels", "labels.csv", "--size", "96", "--folds", "3", *even, *common])
assert not erf(["predict", "--ckpt", "even/best.ckpt", "in", *common])
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Scan 0 has blank slices, which that version took for `ok`, as it took each scan for a patient."""
    code, folder = tmp_path_factory.mktemp("code"), tmp_path_factory.mktemp("released") / "work"
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "erf_lightning"], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the repository lacks commit {RELEASE}")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(code, filter="data")
    for number in range(12):
        scan = make_phantom(number, size=96, slices=40).scan
        if number == 0:
            scan.voxels[22:26] = -1000
        save_dicom(scan, folder / f"in/{number}", f"DICOM-ID-{number}")
    rows = (f"{n},m{n // 2},{['normal', 'sick'][n // 2 % 2]},Secret {n}\n" for n in range(12))
    (folder / "labels.csv").write_text("scan,MRN,label,name\n" + "".join(rows))
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=folder, env=os.environ | {"PYTHONPATH": str(code)}, check=True)
    shutil.copytree(folder, folder.with_name("kept"))
    return folder


@pytest.fixture(autouse=True)
def _as_it_was_written(written, monkeypatch, _in_scratch_folder):
    """At the same path, by which the store and the rows know their files."""
    shutil.rmtree(written)
    shutil.copytree(written.with_name("kept"), written)
    monkeypatch.chdir(written)


def holds(folder, word):
    return any(word.encode() in path.read_bytes() for path in Path(folder).rglob("*.json"))


@pytest.mark.parametrize("files", ["there", "gone"])
def test_a_store_is_judged_and_listed_again_without_computing_an_unchanged_stage(monkeypatch, files):
    assert holds("cache", "Secret")
    for name in ("slices", "lungs"):
        monkeypatch.setitem(STAGES, name, STAGES[name]._replace(compute=lambda scan: pytest.fail("computed again")))
    if files == "gone":
        shutil.rmtree("in")
    options = DataOptions(source="in", labels="labels.csv" if files == "there" else None, workers=0, size=96)
    entries = load_data(options, options.networks).entries
    assert [entry.record.verdict.status for entry in entries] == ["incomplete"] + ["ok"] * 11
    assert not holds("cache", "Secret")
    assert [entry.case.patient for entry in entries] == [f"m{number // 2}" for number in range(12)]


def test_a_column_that_looks_like_the_patients_joins_them_before_it_is_removed():
    (listing,) = Path("cache").glob("*/cohort.json")
    listing.write_text(listing.read_text().replace('"MRN"', '"Record ID"'))
    shutil.rmtree("in")
    assert run(erf_cache, "verify").status == 0
    assert not holds("cache", "Record ID")
    assert "normal 6 scans of 3 patients" in run(erf_cache, "build", "--source", "in", "--size", 96).out


@pytest.mark.parametrize("command", ["verify", "prune"])
def test_upkeep_removes_the_unused_columns_and_no_array(command):
    arrays = set(Path("cache").rglob("c.*"))
    assert run(erf_cache, command).status == 0
    assert (holds("cache", "Secret"), set(Path("cache").rglob("c.*"))) == (False, arrays)


def test_a_checkpoint_whose_sampler_is_unchanged_needs_no_new_feature(monkeypatch):
    monkeypatch.setattr(Networks, "run", lambda *args: pytest.fail("a stage was computed again"))
    ran = run(erf, "test", "--ckpt", "even/best.ckpt", "--cache", "even/stores", "--workers", 0, "--out", "test")
    assert (ran.status, "revised" in ran.out + ran.err) == (0, False)


def test_a_checkpoint_whose_sampler_was_revised_scores_and_says_what_to_run():
    result = Screener.load("best.ckpt").predict("in/3")
    assert (result.decision, list(result.probabilities), result.evidence) == ("review", ["normal", "sick"], None)
    assert all(text in result.reason for text in ("sampler", "`erf cv` with this --ckpt"))


@pytest.mark.slow
def test_a_checkpoint_is_calibrated_again_on_new_patients():
    for seed in range(100, 124):
        scan = make_phantom(seed, ["none", "ground-glass"][seed % 2], size=96, slices=40, radius=45).scan
        save_dicom(scan, f"new/{['normal', 'sick'][seed % 2]}/{seed}", f"id-{seed}")
    words = "--source", "new", "--max_miss", 0.2, "--folds", 2, "--workers", 0, "--out", "again"
    assert run(erf, "cv", "--ckpt", "best.ckpt", *words).status == 0
    rule, found = Screener.load("again/best.ckpt").checkpoint.policy.rule, json_of("again/metrics.json")["adaptation"]
    assert (rule.outdated, rule.lacking, rule.clear_below > 0, found["old"]["cleared_rate"]) == ("", 0, True, 0)


@pytest.mark.parametrize("files", ["there", "gone"])
def test_a_checkpoint_is_tested_on_the_scans_that_it_held_out(files):
    if files == "gone":
        shutil.rmtree("in")
    assert run(erf, "test", "--ckpt", "best.ckpt", "--workers", 0, "--out", "test").status == 0
    held_out = {scan["scan"] for scan in json_of("split.json")["scans"] if scan["fold"] == 1}
    assert {row["scan"] for row in rows_of("test/predictions.csv")} == held_out
    assert not holds("cache", "Secret")


@pytest.mark.parametrize("inbox", ["in", "moved"])
def test_a_worklist_keeps_every_row_and_probability_and_gets_todays_verdicts(inbox):
    before = {Path(row["scan"]).name: row for row in rows_of("worklist/predictions.csv")}
    assert holds("worklist", "DICOM-ID")
    pictures = {path.read_bytes() for path in Path("worklist/.erf/rows").glob("*.jpg")}
    shutil.rmtree("in/11")
    Path("in").rename(inbox)
    assert run(erf, "predict", "--ckpt", "even/best.ckpt", inbox, "--workers", 0).status == 0
    rows = rows_of("worklist/predictions.csv")
    after = {Path(row["scan"]).name: row for row in rows}
    assert len(rows) == 12
    assert [float(after[name]["p_sick"]) for name in before] == pytest.approx(
        [float(row["p_sick"]) for row in before.values()], abs=1e-4
    )
    assert ("blank" in before["0"]["reason"], "blank" in after["0"]["reason"]) == (False, True)
    assert (after["11"]["in_inbox"], "earlier ERF" in after["11"]["reason"]) == ("false", True)
    assert not holds("worklist", "DICOM-ID")
    assert pictures & {path.read_bytes() for path in Path("worklist/report_files").iterdir()}  # of the scan that left
