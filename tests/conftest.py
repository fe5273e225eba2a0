import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from erf_lightning.cli.main import erf
from erf_lightning.cohorts.demo import write_demo
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.workers import Workers

from .forms import from_phantom, write_forms
from .support import rows_of, run

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
if "PYTEST_XDIST_WORKER" in os.environ:  # the test processes already share out the cores
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _medclip_out_of_reach(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr("erf_lightning.models.weights.MEDCLIP_URL", (tmp_path / "absent.zip").as_uri())


@pytest.fixture(scope="session")
def real():
    if not os.environ.get("ERF_REAL_DATA"):
        pytest.skip("ERF_REAL_DATA does not name a folder of real scans")
    return Path(os.environ["ERF_REAL_DATA"])


@pytest.fixture(scope="session")
def chest():
    return make_phantom(3, "nodule", size=128, slices=36, radius=12).scan


@pytest.fixture(scope="session")
def forms(chest, tmp_path_factory):
    write_forms(from_phantom(chest), folder := tmp_path_factory.mktemp("forms"))
    return folder


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Phantoms whose nodules are plain to see."""
    folder = tmp_path_factory.mktemp("cohort") / "phantoms"
    write_demo(folder, 40, Workers(0), lesions=["none", "nodule"], radius=13)
    return folder


@pytest.fixture(scope="session")
def options(cohort):
    return [
        "--source",
        cohort / "scans",
        "--labels",
        cohort / "labels.csv",
        "--cache",
        cohort.parent / "cache",
        "--workers",
        0,
    ]


@pytest.fixture(scope="session")
def cv_run(options, tmp_path_factory):
    out = tmp_path_factory.mktemp("cv")
    assert run(erf, "cv", *options, "--folds", 2, "--max_miss", 0.2, "--by", "lesion", "--out", out).status == 0
    return out


@pytest.fixture(scope="session")
def ckpt(cv_run):
    return cv_run / "best.ckpt"


@pytest.fixture(scope="session")
def findings(tmp_path_factory):
    """Phantoms with two findings, some blank cells, a rare third finding, and the options that name them."""
    folder = tmp_path_factory.mktemp("findings") / "phantoms"
    write_demo(folder, 60, Workers(0), radius=13, findings=True)
    lines = ["scan,patient,Nodule,effusion,rare"]
    for place, row in enumerate(rows_of(folder / "labels.csv")):
        wet = "" if place % 9 == 4 else ["no", "YES"][int(row["effusion"])]
        lines.append(f"{row['scan']},{row['patient']},{row['nodule']},{wet},{place < 2}")
    (folder / "labels.csv").write_text("\n".join(lines))
    words = ["--source", folder / "scans", "--labels", folder / "labels.csv", "--cache", folder.parent / "cache"]
    return [*words, "--workers", 0, "--folds", 2, "--max_miss", 0.2, "--learning_curve", "false", "--slices", 4]


@pytest.fixture(scope="session")
def findings_run(findings, tmp_path_factory):
    out = tmp_path_factory.mktemp("findings-cv")
    ran = run(erf, "cv", *findings, "--label_column", "[nodule, rare, effusion]", "--out", out)
    assert ran.status == 0, ran.err
    return out
