"""The new environment borrows this one's libraries, since torch alone is gigabytes."""

import ast
import re
import subprocess
import sys
import sysconfig
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.support import ROOT, rows_of

pytestmark = pytest.mark.slow


def call(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installation_runs_from_an_empty_folder_and_then_offline(origin, monkeypatch):
    if origin == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    call(sys.executable, "-m", "venv", "env")
    programs = Path("env/bin").absolute()
    call(
        programs / "pip",
        "install",
        "--no-deps",
        f"git+{ROOT.as_uri()}" if origin == "git" else next(Path().glob("*.whl")),
    )
    (packages,) = Path("env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert call(programs / "python", "-c", "import erf_lightning; print(erf_lightning.__file__)").startswith(
        str(packages.absolute())
    )
    assert (packages / "erf_lightning/py.typed").exists()
    call(programs / "erf", "cv", "--config", "demo.yaml", "--patients", 10, "--folds", 2, "--out", "run")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    call(programs / "erf-cache", "build", "--dataset", "demo", "--patients", 10, "--slices", 2)
    call(programs / "erf", "predict", "data/demo-10/scans/phantom-0000a", "--out", "ranked")
    assert rows_of("ranked/predictions.csv")[0]["opacity"]
    monkeypatch.setenv("HF_HOME", str(Path("empty").absolute()))
    call(programs / "erf", "predict", "--ckpt", "run/best.ckpt", "data/demo-10/scans")
    assert len(rows_of("worklist/predictions.csv")) >= 10


def test_every_library_that_is_imported_is_declared():
    declared = {
        re.split(r"[\[><=]", line)[0]
        for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    }
    owners = packages_distributions()
    for file in (ROOT / "erf_lightning").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
                name = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
                assert (
                    name in sys.stdlib_module_names
                    or {owner.lower().replace("_", "-") for owner in owners[name]} & declared
                ), name
