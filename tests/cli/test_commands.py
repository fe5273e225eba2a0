import ast
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from PIL import Image

from erf_lightning.cli.main import ERF, ERF_CACHE, erf, erf_cache
from tests.support import BIN, ROOT, run, save_dicom, save_nifti

LAYERS = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    ("program", "command"), [*((erf, name) for name in ERF), *((erf_cache, name) for name in ERF_CACHE)]
)
def test_every_command_has_help(program, command):
    ran = run(program, command, "--help")
    assert (ran.status, ran.out.startswith("usage: erf")) == (0, True)


def test_help_and_check_load_no_torch(chest):
    save_dicom(chest, "scan")
    code = """
import sys
from erf_lightning.cli.main import erf
erf(["check", "scan", "--workers", "0"])
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.startswith(
        "ok"
    )


def test_imports_point_up_the_list_of_packages():
    assert {path.parent.name for path in ROOT.glob("erf_lightning/*/__init__.py")} <= set(LAYERS)
    for place, layer in enumerate(LAYERS):
        for file in (ROOT / "erf_lightning" / layer).rglob("*.py"):
            depth = len(file.relative_to(ROOT).parts) - 1
            nodes = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
            imported = {(node.module or "").partition(".")[0] for node in nodes if node.level == depth}
            assert not imported & set(LAYERS[place:]), file


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("cv", "say which scans"),
        ("cv --source nowhere", "nowhere does not exist"),
        ("cv --config nothing.yaml", "task1.yaml"),
        ("cv --dataset demo --max_miss 5", "--max_miss is a share"),
        ("cv --dataset demo --slices many", "slices"),
        ("cv --dataset demo --sampler best", "--sampler takes"),
        ("cv --dataset demo --trainer.epochs 3", "no argument epochs"),
        ("cv --dataset demo --colour red", "--colour"),
        ("predict --ckpt nothing.ckpt .", "nothing.ckpt"),
        ("check . --labels nothing.csv", "nothing.csv"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(words, cause):
    ran = run(erf, *words.split())
    assert ran.status in (1, 2)
    assert (len(ran.err.splitlines()), cause in ran.err, ran.out) == (1, True, "")


def test_a_printed_config_reads_back_the_same():
    printed = run(erf, "fit", "--config", "task3", "--trainer.max_epochs", 5, "--print_config").out
    Path("mine.yaml").write_text(printed)
    assert "max_epochs: 5" in printed
    assert run(erf, "fit", "--config", "mine.yaml", "--print_config").out == printed


def test_check_shows_each_scan_the_join_and_what_to_fix(chest):
    shutil.copy(save_nifti(chest, "in/a.nii"), "in/b.nii")
    save_nifti(replace(chest, voxels=chest.voxels[:15]), "in/c.nii")
    Path("in/d.nii").write_bytes(b"not a scan")
    Path("labels.csv").write_text("scan,label\na,normal\nb,sick\nc,sick\nz,sick\n")
    words = "check", "in", "--labels", "labels.csv", "--workers", 0
    assert [row["status"] for row in run(erf, *words, "--json").objects] == ["ok", "ok", "incomplete", "unreadable"]
    summary, fixes = run(erf, *words).out.split("Fix first:")
    assert all(text in summary for text in ("sick 2 scans", "row 5 (z)", "Same pixels: in/a.nii, in/b.nii"))
    assert "in/d.nii" in fixes.splitlines()[1]
    assert "one label" in fixes


def test_pick_prints_picks_draws_them_and_says_when_there_are_no_lungs(chest):
    save_nifti(chest, "$chest_{.nii")
    save_nifti(replace(chest, voxels=chest.voxels[-1:].repeat(20, 0)), "belly.nii")
    ran = run(
        erf,
        "pick",
        "$chest_{.nii",
        "belly.nii",
        "missing",
        "--slices",
        5,
        "--json",
        "--figure",
        "picks.png",
        "--workers",
        0,
    )
    assert [(row["slices"], len(row["picks"])) for row in ran.objects] == [(36, 5), (20, 5), (None, 0)]
    assert (ran.status, "belly.nii: no lungs" in ran.err) == (3, True)
    assert Image.open("picks.png").width > 1000
    assert "none to pick" in run(erf, "pick", "belly.nii", "--sampler", "li").err


def test_accents_survive_print_config_in_an_ascii_locale():
    Path("mine.yaml").write_text("source: Thorax-é\n", encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [BIN / "erf", "cv", "--config", "mine.yaml", "--negative", "négatif", "--print_config"]
    printed = yaml.safe_load(subprocess.run(words, capture_output=True, env=ascii_only, check=True).stdout)
    assert (printed["source"], printed["negative"]) == ("Thorax-é", "négatif")
    Path("Thorax-é").mkdir()
    done = subprocess.run([BIN / "erf-cache", "build", "--config", "mine.yaml"], capture_output=True, env=ascii_only)
    assert b"the folder is empty" in done.stderr
