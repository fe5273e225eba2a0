"""Operating points, calibration, and shortcuts on the model's terms, on made-up scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, roc_auc_score, roc_curve

from erf_lightning.evaluation.audit import against_model
from erf_lightning.evaluation.metrics import Outcomes, auroc_within
from erf_lightning.evaluation.operating import operating_points
from erf_lightning.evaluation.reliability import reliability

RNG = np.random.default_rng(0)
ODDS = RNG.normal(0, 2, 300)
SICK = RNG.random(300) < expit(0.5 * ODDS - 1)


def outcomes(sick, disease):
    sick, disease = np.array(sick, int), np.array(disease, float)
    rows = np.arange(len(sick))
    return Outcomes(sick, rows, rows % 5, np.c_[1 - disease, disease], (disease > 0.2).astype(int), {})


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 10)), min_size=1, max_size=40))
def test_each_point_is_the_best_on_the_roc_curve_that_meets_its_target(pairs):
    sick, scores = np.array(pairs).T
    points = {point["name"]: point for point in operating_points(outcomes(sick, scores / 10), 0.1)}
    if len(set(sick)) == 1:
        assert list(points) == ["not cleared", "most probable class"]
        return
    alarms, hits, _ = roc_curve(sick, scores, drop_intermediate=False)
    assert points["sensitivity 90%"]["specificity"] == pytest.approx(1 - alarms[hits >= 0.9].min())
    assert points["specificity 95%"]["sensitivity"] == pytest.approx(hits[alarms <= 0.05 + 1e-9].max())


def test_intervals_are_exact_and_predictive_values_follow_the_prevalence():
    point = operating_points(outcomes(SICK, expit(ODDS)), 0.02)[1]
    exact = binomtest(point["tp"], point["tp"] + point["fp"]).proportion_ci()
    assert point["intervals"]["ppv"] == pytest.approx([exact.low, exact.high])
    weights = np.where(SICK, 0.02 / SICK.sum(), 0.98 / (~SICK).sum())
    for name, side in (("ppv", 1), ("npv", 0)):
        expected = precision_score(SICK, ODDS > 0, pos_label=side, sample_weight=weights)
        low, high = point["at_prevalence"]["intervals"][name]
        assert low < point["at_prevalence"][name] < high
        assert point["at_prevalence"][name] == pytest.approx(expected)


def test_an_overconfident_model_has_a_slope_under_one_and_a_perfect_split_has_none():
    found = reliability(outcomes(SICK, expit(ODDS)))
    fit = LogisticRegression(C=1e12, tol=1e-10).fit(ODDS[:, None], SICK)
    assert (found["slope"], found["intercept"]) == pytest.approx((fit.coef_[0, 0], fit.intercept_[0]), abs=1e-4)
    assert found["intervals"]["slope"][0] < 0.5 < found["intervals"]["slope"][1] < 1
    assert reliability(outcomes(ODDS > 0, expit(ODDS)))["slope"] is None


def test_auroc_within_strata_counts_only_their_pairs():
    strata = np.arange(300) % 3
    pairs = [(a, b) for a in np.flatnonzero(SICK) for b in np.flatnonzero(~SICK) if strata[a] == strata[b]]
    expected = np.mean([ODDS[a] > ODDS[b] for a, b in pairs])
    assert auroc_within(SICK, ODDS, strata)(np.ones(300)) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["text", "number"])
def test_a_model_that_learnt_only_the_shortcut_is_at_chance_among_like_scans(kind):
    rng = np.random.default_rng(1)
    scanner = SICK ^ (rng.random(300) < 0.15)
    facts = [f"scanner {own}" if kind == "text" else [float(own)] for own in scanner]
    cheat, honest = (expit(3 * signal + rng.normal(size=300)) for signal in (scanner, SICK))
    found = against_model(facts, outcomes(SICK, cheat))
    assert found["alone"]["auroc"] == pytest.approx(roc_auc_score(SICK, scanner), abs=0.06)
    assert found["model_within"]["interval"][0] < 0.55 < 0.75 < roc_auc_score(SICK, cheat)
    assert against_model(facts, outcomes(SICK, honest))["model_within"]["auroc"] > 0.9
