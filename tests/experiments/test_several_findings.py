import json
from pathlib import Path
from types import SimpleNamespace

import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from erf_lightning import Result, Screener
from erf_lightning.cli.main import erf
from erf_lightning.cohorts.demo import write_demo
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.loading.folds import folds_of
from erf_lightning.options.training import Config
from erf_lightning.screening.joint import joined
from erf_lightning.workers import Workers
from tests.support import json_of, rows_of, run, save_dicom

NAMES = ["nodule", "effusion"]


def test_a_findings_figures_are_those_of_its_column_alone_on_the_same_split(findings, findings_run):
    words = "--label_column", "effusion", "--split", findings_run / "split.json", "--out", "alone"
    assert run(erf, "cv", *findings, *words).status == 0
    alone, among = json_of("alone/metrics.json"), json_of(findings_run / "metrics.json")["findings"]["effusion"]
    assert {key for key in among if among[key] != alone[key]} == {"excluded"}  # which gives its reasons otherwise
    assert run(erf, "compare", "--runs", findings_run, "alone", "--out", "both").status == 0
    paired = json_of("both/runs.json")["findings"]["effusion"]
    assert (paired["auroc_difference"], paired["auroc"][0], paired["notes"]) == (0, among["auroc"], [])


def test_a_blank_is_unknown_and_its_scan_is_still_scored(findings, findings_run):
    rows, metrics = rows_of(findings_run / "predictions.csv"), json_of(findings_run / "metrics.json")
    table = rows_of(findings[3])
    assert [row["label_effusion"] for row in rows] == [{"YES": "1", "no": "0", "": ""}[r["effusion"]] for r in table]
    for name in NAMES:
        known = [row for row in rows if row[f"label_{name}"]]
        expected = roc_auc_score(*([float(row[f"{kind}_{name}"]) for row in known] for kind in ("label", "p")))
        assert metrics["findings"][name]["auroc"] == pytest.approx(expected)
        assert (expected > 0.8, metrics["findings"][name]["scans"]) == (True, len(known))
        assert all(0 <= float(row[f"p_{name}"]) <= 1 for row in rows)
        assert len(list((findings_run / "figures").glob(f"*-{name}-roc.*"))) == 2
    cleared = [all(row[f"decision_{name}"] == "cleared" for name in NAMES) for row in rows]
    assert [row["decision"] == "cleared" for row in rows] == cleared
    assert metrics["decisions"]["cleared"] == sum(cleared) > 0


def test_a_finding_with_too_few_patients_is_named_wherever_the_model_goes(findings_run):
    words = "does not look for rare. Too few patients for rare: 2 known to have it"
    assert list(json_of(findings_run / "metrics.json")["findings"]) == NAMES
    assert words in (findings_run / "report.html").read_text()
    assert words in Screener.load(findings_run / "best.ckpt").warnings[0]


def test_each_finding_has_its_own_probability_map_and_exports(findings_run):
    plain, both = make_phantom(700).scan, make_phantom(700, "nodule", radius=13, effusion=True).scan
    nodule, fluid = (make_phantom(700, **own).scan for own in ({"lesion": "nodule", "radius": 13}, {"effusion": True}))
    screener = Screener.load(findings_run / "best.ckpt")
    for scan, expected in ((plain, []), (nodule, ["nodule"]), (fluid, ["effusion"]), (both, NAMES)):
        assert [name for name, chance in screener.predict(scan).probabilities.items() if chance > 0.5] == expected
    result = screener.predict(both)
    for name, alone in (("nodule", nodule), ("effusion", fluid)):
        evidence, lesion = result.findings[name].evidence, (alone.voxels != plain.voxels)[result.key_slices]
        key, *place = np.unravel_index(evidence.argmax(), evidence.shape)
        assert np.abs(np.argwhere(lesion[key]) - place).max(1).min() <= 6
        assert f"of {name}" in result.reason

    save_dicom(both, "inbox/both")
    words = "predict", "inbox", "--ckpt", findings_run / "best.ckpt", "--workers", 0, "--export", "nifti", "--export"
    assert run(erf, *words, "dicom").status == 0
    (row,) = rows_of("worklist/predictions.csv")
    assert {name: float(row[f"p_{name}"]) for name in NAMES} == pytest.approx(result.probabilities, abs=1e-6)
    first, second = (nibabel.load(path).get_fdata() for path in sorted(Path("worklist/nifti").glob("*/*.nii.gz")))
    assert first.argmax() != second.argmax()
    images = [pydicom.dcmread(path) for path in Path("worklist/dicom").glob("*/evidence*")]
    assert {image.SeriesDescription.split()[1] for image in images} == {"nodule,", "effusion,"}
    assert (len({image.SOPInstanceUID for image in images}), len({i.SeriesInstanceUID for i in images})) == (8, 2)
    assert "0 read in this run" in run(erf, *words, "dicom").out
    assert len(list(Path("worklist/report_files").glob("*map*"))) == 2


def test_another_hospital_may_lack_a_column(findings_run):
    write_demo(Path("there"), 10, Workers(0), first=5000, radius=13, findings=True)
    words = "test", "--ckpt", findings_run / "best.ckpt", "--source", "there/scans", "--labels", "there/labels.csv"
    assert run(erf, *words, "--workers", 0, "--out", "all").status == 0
    assert run(erf, *words, "--workers", 0, "--label_column", "Effusion", "--out", "one").status == 0
    every, one = json_of("all/metrics.json"), json_of("one/metrics.json")
    assert (list(every["findings"]), list(one["findings"]), one["usable"]) == (NAMES, ["effusion"], False)
    assert one["decisions"] == every["decisions"]
    assert "No scan is labelled for nodule, so it is untested." in one["warnings"]
    assert "and not mass" in run(erf, *words, "--label_column", "[mass]").err


@pytest.mark.slow
def test_fit_holds_out_one_fold_for_all_and_cv_adapts_each(findings):
    words = "--dataset", "demo-findings", "--patients", 16, "--workers", 0
    assert run(erf, "fit", *words, "--folds", 3).status == 0
    assert run(erf, "test", "--ckpt", "best.ckpt", "--workers", 0, "--out", "held").status == 0
    held = {scan["scan"]: scan["label"] for scan in json_of("split.json")["scans"] if scan["fold"] == 1}
    assert {row["scan"]: row["label"] for row in rows_of("held/predictions.csv")} == held
    write_demo(Path("there"), 14, Workers(0), first=5000, findings=True)
    Path("labels.csv").write_text(Path("there/labels.csv").read_text().replace("effusion", "fluid"))
    words = "--source", "there/scans", "--labels", "labels.csv", "--label_column", "[fluid, nodule]", *findings[6:-2]
    assert run(erf, "cv", "--ckpt", "best.ckpt", *words, "--out", "adapted").status == 0
    adapted = json_of("adapted/metrics.json")["findings"]
    assert {name: "adaptation" in own for name, own in adapted.items()} == {"fluid": False, "nodule": True}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--label_column", "[rare]"], "no finding can be learnt. Too few patients for rare"),
        (["--label_column", "[nodule]", "--negative", 0], "Leave --negative out"),
        (["--label_column", "[nodule]", "--balance", "true"], "choose by one label"),
        (["--label_column", "nodule", "--split", "absent.json"], "absent.json"),
    ],
)
def test_what_cannot_be_done_is_refused(findings, words, message):
    assert message in run(erf, "cv", *findings, *words).err


def test_a_split_that_parts_a_patient_or_lacks_a_scan_is_refused(findings, findings_run):
    split = json_of(findings_run / "split.json")
    second_visit = next(scan for scan in split["scans"] if scan["scan"].endswith("b"))
    second_visit["fold"] = 3 - second_visit["fold"]
    for changed, message in ((split, "one patient in different folds"), ({"scans": [], "patients": {}}, "no fold to")):
        Path("split.json").write_text(json.dumps(changed))
        assert message in run(erf, "cv", *findings, "--label_column", "nodule", "--split", "split.json").err


@given(st.integers(0, 2**16), st.integers(2, 5))
def test_one_split_keeps_patients_whole_and_spreads_the_rarest_finding(seed, count):
    rng = np.random.default_rng(seed)
    patients = np.r_[np.arange(80), rng.integers(80, size=20)]
    cells = {"common": (rng.permutation(80) < 35)[patients] * 1, "rare": (rng.permutation(80) < 7)[patients] * 1}
    cells["common"][rng.random(100) < 0.1] = -1
    cohort = SimpleNamespace(patients=patients, cells=cells.get)
    folds = folds_of(cohort, Config(label_column=list(cells), folds=count, seed=seed))
    assert len(set(zip(patients, folds, strict=True))) == 80
    assert np.ptp(np.bincount(folds[:80][cells["rare"][:80] == 1], minlength=count)) <= 1


@given(st.lists(st.tuples(st.sampled_from(["cleared", "review", "flagged"]), st.floats(0, 1)), min_size=1, max_size=6))
def test_a_scan_is_cleared_only_if_it_is_cleared_of_every_finding(parts):
    results = {}
    for number, (kind, chance) in enumerate(parts):
        name = f"f{number}"
        decision = {"cleared": f"no {name}", "review": "review", "flagged": name}[kind]
        results[name] = Result(decision, f"About {name}. The scan is short.", {f"no {name}": 1 - chance, name: chance})
    result, kinds = joined(results), {kind for kind, _ in parts}
    assert result.kind == next(kind for kind in ("flagged", "review", "cleared") if kind in kinds)
    assert result.reason.count("The scan is short.") == 1
    assert all(name in result.reason for name, own in results.items() if own.kind != "cleared")


def test_a_thin_finding_stops_neither_a_comparison_nor_goes_unnoticed_by_the_check(findings):
    words = *findings[:10], "--slices", 4, "--trainer.max_epochs", 1, "--label_column", "[rare, nodule]", "--out", "out"
    assert "Too few patients for rare" in run(erf, "compare", *words).out
    assert [row["task"] for row in rows_of("out/results.csv")] == ["scans: nodule"]
    words = findings[1] / "phantom-0000a", *findings[2:4], "--label_column", "[rare]", "--workers", 0
    assert "Label more for rare: 1 patients have it and 0 do not" in run(erf, "check", *words).out
