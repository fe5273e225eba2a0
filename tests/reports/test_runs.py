"""`erf compare --runs`, on tables written by hand."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from erf_lightning.cli.main import erf
from erf_lightning.reports.spreadsheet import write_csv
from tests.support import json_of, run

ROWS = np.arange(120)
SICK, NOISE = ROWS % 2, np.random.default_rng(0).normal(size=120)
WEAK, STRONG = expit(0.5 * SICK + NOISE), expit(1.5 * SICK + NOISE)


def save(name, disease, rows=ROWS, sick=SICK, folds=ROWS % 5, folder="scans", pixels="x", classes=("-", "+")):
    cells = [
        {"scan": f"{folder}/{row}", "decision": "review" if disease[row] > 0.2 else classes[0]}
        | {f"p_{classes[0]}": 1 - float(disease[row]), f"p_{classes[1]}": float(disease[row])}
        | {"label": classes[sick[row]], "patient": f"p{row}", "fold": int(folds[row])}
        | ({"pixels": f"{pixels}{row}"} if pixels else {})
        for row in rows
    ]
    write_csv(Path(name, "predictions.csv"), list(cells[0]), [*cells, {"scan": "broken", "decision": "not scored"}])


def compare():
    ran = run(erf, "compare", "--runs", "a", "b", "--out", "out")
    return json_of("out/runs.json") if ran.status == 0 else ran.err


def test_the_difference_is_paired_and_is_the_second_less_the_first():
    save("a", WEAK)
    save("b", STRONG, ROWS[::-1], folds=(ROWS + 1) % 5, folder="/elsewhere")
    found, aurocs = compare(), [roc_auc_score(SICK, scores) for scores in (WEAK, STRONG)]
    assert (found["auroc"], found["auroc_difference"]) == (pytest.approx(aurocs), pytest.approx(aurocs[1] - aurocs[0]))

    def gap(rows):
        pairs = np.ix_(rows[SICK[rows] == 1], rows[SICK[rows] == 0])
        return (STRONG[pairs[0]] > STRONG[pairs[1]]).mean() - (WEAK[pairs[0]] > WEAK[pairs[1]]).mean()

    expected = bootstrap([ROWS], gap, n_resamples=2000, method="percentile", random_state=0).confidence_interval
    assert found["interval"] == pytest.approx(list(expected), abs=0.01)
    assert (found["notes"], found["measures"]["auroc"]["verdict"]) == ([], "better")
    assert found["measures"]["miss_rate"]["values"][0] == pytest.approx((WEAK[SICK == 1] <= 0.2).mean())


def test_it_says_when_the_scans_labels_or_folds_differ():
    save("a", WEAK, ROWS[:100], pixels="")
    save("b", STRONG, ROWS[10:], np.where(ROWS == 50, 1, SICK), ROWS // 24, classes=("normal", "covid"))
    found, common = compare(), np.setdiff1d(ROWS[10:100], 50)
    assert (found["scans"], found["auroc"][0]) == (89, pytest.approx(roc_auc_score(SICK[common], WEAK[common])))
    said = ("10 of the first alone, and 20", "labels differ: 1 scans", "in name", "folds differ", "by name alone")
    assert all(text in " ".join(found["notes"]) and text in Path("out/tables.md").read_text() for text in said)


def test_other_scans_under_the_same_names_are_not_paired_and_a_missing_run_is_named():
    save("a", WEAK)
    assert "b holds no predictions.csv" in compare()
    save("b", WEAK, pixels="y")
    assert "no scan in common" in compare()
    assert "no other option" in run(erf, "compare", "--runs", "a", "b", "--folds", 3).err
