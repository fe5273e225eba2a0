import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from erf_lightning.evaluation.audit import audit
from erf_lightning.evaluation.calibration import fit_calibration, softmax
from erf_lightning.evaluation.metrics import REVIEW, Outcomes, auroc, figures, recall_mis
from erf_lightning.evaluation.resampling import assign_folds
from erf_lightning.evaluation.shares import Share


@given(st.integers(0, 999))
def test_weighted_auroc_with_ties_equals_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    positive, scores, weights = np.arange(40) % 3 == 0, rng.integers(6, size=40), rng.integers(1, 4, size=40)
    assert auroc(positive, scores)(weights) == pytest.approx(roc_auc_score(positive, scores, sample_weight=weights))


def test_recall_mis_by_hand():
    wrong, scores = np.isin(np.arange(30), [0, 14, 15, 29]), np.arange(30.0)
    assert recall_mis(wrong, scores) == 0.5
    assert np.isnan(recall_mis(np.zeros(30, bool), scores))


def test_rates_weigh_patients_equally():
    labels, patients = np.array([1, 1, 1, 1, 0, 0]), np.array([0, 0, 0, 1, 2, 3])
    disease = np.array([0.1, 0.9, 0.9, 0.9, 0.2, 0.4])
    outcomes = Outcomes(
        labels, patients, labels * 0, np.c_[1 - disease, disease], np.array([0, 1, 1, 1, 0, REVIEW]), {}
    )
    expected = {
        "accuracy": 5 / 6,
        "recall": 0.75,
        "auroc": 0.75,
        "miss_rate": 1 / 6,
        "cleared_rate": 0.5,
        "false_flag_rate": 0,
        "review_rate": 1 / 6,
        "read_rate": 4 / 6,
    }
    found, expected = figures(outcomes, intervals=False), expected | {"scans": 6, "patients": 4}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_no_miss_among_ten_patients_is_not_reported_as_certain():
    labels = np.arange(20) % 2
    bounds = figures(Outcomes(labels, np.arange(20), labels * 0, np.eye(2)[labels], labels, {}))["intervals"]
    assert bounds["miss_rate"] == pytest.approx([0, 0.3085], abs=1e-4)  # Clopper and Pearson's, for 0 of 10


def test_copies_of_a_patients_scan_do_not_narrow_the_interval():
    hits = np.arange(50) % 2 == 0
    assert Share(hits.repeat(9)).interval(np.arange(50).repeat(9)) == pytest.approx([0.36, 0.64], abs=0.025)


@given(st.integers(2, 6), st.integers(0, 999))
def test_folds_are_stratified_and_keep_patients_whole(count, seed):
    patients = np.random.default_rng(seed).integers(60, size=150)
    labels = patients % 3
    folds = assign_folds(labels, patients, count, seed)
    assert len(set(zip(patients, folds, strict=True))) == len(set(patients))
    for label in range(3):
        assert np.ptp([len(set(patients[(labels == label) & (folds == fold)])) for fold in range(count)]) <= 1


def test_calibration_finds_the_true_scale_and_never_reverses_a_model():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3))
    labels = (softmax(2 * logits).cumsum(1) < rng.random((5000, 1))).sum(1)
    assert fit_calibration(logits, labels).scale == pytest.approx(2, rel=0.07)
    assert 0 < fit_calibration(-logits, labels).scale < 0.01


def test_audit_reports_a_shortcut_and_not_noise():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    facts = {
        "scanner": ["A" if label or rng.random() < 0.2 else "B" for label in labels],
        "slice count": rng.integers(50, 300, (200, 1)).tolist(),
        "kernel": ["B70"] * 200,
    }
    findings = audit(facts, labels, np.arange(200))
    assert (findings["shortcuts"], findings["constant"]) == (["scanner"], ["kernel"])
