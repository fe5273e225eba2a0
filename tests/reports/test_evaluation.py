"""The report's figures, against scikit-learn's and scipy's on the run's own predictions.csv."""

import re
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from tests.support import json_of, rows_of


def check_figures(run):
    """Also called on real cohorts."""
    found, rows = json_of(run / "metrics.json"), [row for row in rows_of(run / "predictions.csv") if row["label"]]
    classes = found["classes"]
    labels = np.array([classes.index(row["label"]) for row in rows])
    chances = np.array([[float(row[f"p_{name}"]) for name in classes] for row in rows])
    sick, disease, called = labels > 0, chances[:, 1:].sum(1), chances.argmax(1) > 0

    def four(called):
        measures = {"sensitivity": (sk.recall_score, 1), "specificity": (sk.recall_score, 0)}
        measures |= {"ppv": (sk.precision_score, 1), "npv": (sk.precision_score, 0)}
        values = {name: f(sick, called, pos_label=side, zero_division=np.nan) for name, (f, side) in measures.items()}
        return pytest.approx({name: None if np.isnan(value) else value for name, value in values.items()})

    names = "sensitivity", "specificity", "ppv", "npv"
    assert {name: found[name] for name in names} == four(called)
    calls = {"not cleared": [row["decision"] != classes[0] for row in rows], "most probable class": called}
    false_alarms, hits, _ = sk.roc_curve(sick, disease, drop_intermediate=False)
    points = {point["name"]: point for point in found["operating_points"]}
    for name, point in points.items():
        positive = calls[name] if name in calls else disease >= point["threshold"]
        assert {key: point[key] for key in names} == four(positive)
    assert points["sensitivity 95%"]["specificity"] == pytest.approx(1 - false_alarms[hits >= 0.95].min())
    assert points["specificity 90%"]["sensitivity"] == pytest.approx(hits[false_alarms <= 0.1 + 1e-9].max())
    youden = points["Youden's index"]
    assert youden["sensitivity"] + youden["specificity"] - 1 == pytest.approx((hits - false_alarms).max())
    for label, name in enumerate(classes):
        expected = sk.roc_auc_score(labels == label, chances[:, label])
        assert found["auroc_by_class"][name]["auroc"] == pytest.approx(expected, abs=1e-4)

    calibration = found["calibration"]
    assert calibration["brier"] == pytest.approx(sk.brier_score_loss(sick, disease.clip(max=1)), abs=1e-6)
    if found["auroc"] < 1:
        fit = LogisticRegression(C=1e12, tol=1e-10).fit(np.log(disease / chances[:, 0])[:, None], sick)
        expected = pytest.approx((fit.coef_[0, 0], fit.intercept_[0]), abs=1e-3)
        assert (calibration["slope"], calibration["intercept"]) == expected

    flow = found["flow"]
    assert flow["found"] - sum(flow["left_out"].values()) == sum(flow["classes"].values()) == len(rows)
    went = Counter({classes[0]: "cleared", "review": "review"}.get(row["decision"], "flagged") for row in rows)
    assert all(sum(counts.values()) == went[kind] for kind, counts in flow["decisions"].items())
    return found, labels, chances


def test_every_figure_is_scikit_learns(cv_run):
    found, labels, chances = check_figures(cv_run)
    folds = np.array([row["fold"] for row in rows_of(cv_run / "predictions.csv")])
    pairs = [labels[folds == fold].sum() * (1 - labels[folds == fold]).sum() for fold in "12"]
    within = np.average([sk.roc_auc_score(labels[folds == f], chances[folds == f, 1]) for f in "12"], weights=pairs)
    points = found["learning_curve"]["points"]
    assert (points[-1]["patients"], points[-1]["auroc"]) == (20, pytest.approx(within))
    assert 6 <= points[-2]["patients"] <= 12


def test_the_page_opens_with_a_verdict_and_counts_its_errors(cv_run):
    page, rows = (cv_run / "report.html").read_text(), rows_of(cv_run / "predictions.csv")
    wrong = sum((float(row["p_disease"]) > 0.5) != (row["label"] == "disease") for row in rows)
    assert page.index("Usable on scans like these") < page.index('class="tiles"') < page.index("Worst errors")
    assert (f" of {wrong}</b> scans whose most probable" if wrong else "made no error") in page
    methods = " ".join(re.search('<p id="methods">(.*?)</p>', page, re.S)[1].split())
    assert all(text in methods for text in ("of 40 phantoms", "2-fold", "miss rate of 20%", "without augmentation"))


def test_every_figure_is_a_file(cv_run):
    names = {path.stem for path in (cv_run / "figures").iterdir()}
    assert names >= {"roc", "calibration", "risk-coverage", "learning-curve", "flow"}
    for name in names:
        assert "<svg" in (cv_run / f"figures/{name}.svg").read_text()
        with Image.open(cv_run / f"figures/{name}.png") as image:
            assert (round(image.info["dpi"][0]), image.width > 1000) == (300, True)
