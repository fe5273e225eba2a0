import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erf_lightning.evaluation.calibration import fit_calibration
from erf_lightning.evaluation.metrics import REVIEW
from erf_lightning.evaluation.referral import Rule, clearing_threshold, fit_rule, patients_needed
from erf_lightning.evaluation.resampling import patient_shares


def simulate(rng, count, classes, most_scans):
    """Patients with more scans are easier, so weighing scans in place of patients would break the promise."""
    scans = rng.integers(1, most_scans + 1, count)
    patients = np.arange(count).repeat(scans)
    labels = patients % classes
    own = rng.normal(size=(count, classes))[patients] + 0.5 * rng.normal(size=(len(patients), classes))
    return own + np.eye(classes)[labels] * (1 + 0.4 * scans[patients, None]), labels, patients


@pytest.mark.parametrize(("classes", "most_scans", "max_miss"), [(2, 1, 0.05), (2, 6, 0.05), (3, 4, 0.1)])
def test_the_miss_rate_on_new_patients_keeps_the_promise(classes, most_scans, max_miss):
    rng, rates = np.random.default_rng(0), []
    for _ in range(500):
        logits, labels, patients = simulate(rng, 120, classes, most_scans)
        calibrate = fit_calibration(logits, labels)
        threshold = clearing_threshold(calibrate(logits)[:, 1:].sum(1), labels > 0, patients, max_miss)
        logits, labels, patients = simulate(rng, 400, classes, most_scans)
        rates.append(
            np.average(calibrate(logits)[:, 1:].sum(1) < threshold, weights=patient_shares(labels > 0, patients))
        )
    assert max_miss / 2 < np.mean(rates) < max_miss + 2 * np.std(rates) / np.sqrt(len(rates))


def test_threshold_by_hand():
    scores, diseased = np.arange(1, 40) / 100, np.ones(39, bool)
    assert [patients_needed(share) for share in (0.05, 0.1, 0.03)] == [19, 9, 33]
    assert clearing_threshold(scores, diseased, np.arange(39), 0.05) == 0.02  # one of 39 may be missed
    assert clearing_threshold(scores[:19], diseased[:19], np.arange(19), 0.05) == 0.01
    assert clearing_threshold(scores[:18], diseased[:18], np.arange(18), 0.05) == 0


@pytest.mark.parametrize(
    ("count", "skill", "fault"), [(20, 1, "takes 9 more diseased patients"), (200, 0, "no better than chance")]
)
def test_a_small_cohort_or_a_model_at_chance_clears_nobody(count, skill, fault):
    labels = np.arange(count) % 2
    disease = 0.1 + 0.8 * (labels if skill else np.arange(count) // 2 % 2)
    rule = fit_rule(np.c_[1 - disease, disease], disease, disease, labels, np.arange(count), 0.05)
    decision, reason = rule.decide(np.array([1.0, 0.0]), 0, 0)
    assert decision == REVIEW
    assert fault in reason


@given(st.floats(0, 1), st.floats(0, 2), st.floats(0, 2), st.sampled_from(["", "cut off"]))
def test_uncertainty_novelty_and_flaws_can_only_send_a_scan_to_review(disease, uncertainty, distance, flaw):
    rule, probabilities = Rule(0.05, 0.2, 1, 1, 0, True), np.array([1 - disease, disease])
    plain, decision = rule.decide(probabilities, 0, 0)[0], rule.decide(probabilities, uncertainty, distance, flaw)[0]
    assert plain == (0 if disease < 0.2 else 1 if probabilities[1] > probabilities[0] else REVIEW)
    assert decision == (REVIEW if uncertainty > 1 or distance > 1 or (flaw and plain == 0) else plain)
