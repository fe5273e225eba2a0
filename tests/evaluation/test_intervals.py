"""Intervals for shares hold their coverage, by simulation, where events are few."""

import numpy as np
import pytest
from scipy.stats import binomtest

from erf_lightning.evaluation.metrics import REVIEW, Outcomes, figures, summarise

RUNS = 400


def outcomes(labels, patients, wrong, decisions=None, folds=0):
    guesses = np.where(wrong, 0 if labels.all() else 1 - labels.clip(0, 1), labels)
    scores = dict.fromkeys(["default", "entropy"], np.arange(len(labels), dtype=float))
    decisions = guesses if decisions is None else decisions
    return Outcomes(labels, patients, labels * 0 + folds, np.eye(labels.max() + 1)[guesses], decisions, scores)


@pytest.mark.parametrize("together", [True, False], ids=["by patient", "by scan"])
@pytest.mark.parametrize(("count", "most_scans", "rate"), [(10, 1, 0.1), (30, 8, 0.01), (30, 8, 0.05), (100, 30, 0.02)])
def test_every_shares_interval_covers_the_truth(monkeypatch, count, most_scans, rate, together):
    monkeypatch.setattr("erf_lightning.evaluation.resampling.DRAWS", 40)  # the AUROC's, which is not judged here
    rng = np.random.default_rng(0)
    truth = {"miss_rate": rate, "false_flag_rate": rate, "recall": 1 - rate, "accuracy": 1 - rate}
    truth |= {"cleared_rate": 1 - rate}
    covered = dict.fromkeys(truth, 0)
    for _ in range(RUNS):
        patients = np.arange(2 * count).repeat(np.ceil(most_scans * rng.random(2 * count) ** 3).astype(int))
        wrong = (rng.random(2 * count) < rate)[patients] if together else rng.random(len(patients)) < rate
        intervals = figures(outcomes(patients % 2, patients, wrong))["intervals"]
        for name, value in truth.items():
            covered[name] += intervals[name][0] <= value <= intervals[name][1]
    assert min(covered.values()) >= 0.95 * RUNS, covered


def test_one_affected_patient_is_no_surer_than_none():
    patients = np.arange(30).repeat(6)
    none, one_scan, one_patient = (
        figures(outcomes(patients * 0 + 1, patients, np.arange(180) < cleared)) for cleared in (0, 1, 6)
    )
    assert one_patient["intervals"]["miss_rate"] == pytest.approx(binomtest(1, 30).proportion_ci())
    assert 0.11 < none["intervals"]["miss_rate"][1] < one_scan["intervals"]["miss_rate"][1] < 0.17
    assert (one_scan["counts"]["missed_patients"], one_scan["counts"]["diseased_patients"]) == (1, 30)


def test_flagged_scans_are_read_too():
    labels, decisions = np.array([0, 0, 0, 0, 1, 1, 1, 1]), np.array([0, 1, REVIEW, REVIEW, 1, 1, 1, REVIEW])
    found = figures(outcomes(labels, np.arange(8), labels < 0, decisions))
    assert (found["review_rate"], found["read_rate"], found["false_flag_rate"]) == (3 / 8, 7 / 8, 1 / 4)


def test_recall_mis_by_chance_is_the_share_of_a_fold_that_is_looked_at():
    rows = np.arange(70)
    found = summarise(outcomes(rows % 2, rows, rows % 7 == 0, folds=rows >= 60))
    assert found["recall_mis_chance"] == (15 / 60 + 1) / 2
