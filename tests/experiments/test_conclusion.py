"""The verdict in words, from made-up figures."""

from types import SimpleNamespace as Stub

import pytest

from erf_lightning.experiments.conclusion import conclusion

HOME = {"auroc": 0.92, "cleared_rate": 0.4, "idle_folds": 0}
HOME["intervals"] = {"auroc": [0.88, 0.96], "cleared_rate": [0.3, 0.5]}


def verdict(kind, auroc=0.9, cleared=0.4, missed=0.0, idle=0, merged=()):
    values = {"auroc": auroc, "cleared_rate": cleared, "miss_rate": missed}
    metrics = values | {"scans": 40, "folds": [{}] * 5, "idle_folds": idle, "audit": {"shortcuts": []}}
    metrics["intervals"] = {name: [value - 0.08, value + 0.08] for name, value in values.items()}
    metrics["intervals"]["cleared_rate"][1] += 0.3  # few healthy patients
    metrics["counts"] = {"diseased_patients": 20, "healthy_patients": 20, "missed_patients": round(20 * missed)}
    cohort = Stub(phantoms=False, on_stand_ins=False, merged=dict.fromkeys(merged, "covid"), classes=["other", "covid"])
    policy = Stub(fault="", rule=Stub(max_miss=0.05))
    model = Stub(policy=policy, warnings=[], training=Stub(figures=HOME))
    found = conclusion(Stub(metrics=metrics, cohort=cohort, unlike=lambda policy: 0), model, kind)
    return " ".join([*found["verdict"].values(), *found["warnings"]])


@pytest.mark.parametrize(
    ("kind", "figures", "words"),
    [
        ("outside", {}, ["Usable here", "and clear 40%", "its AUROC was 0.92"]),
        ("outside", {"cleared": 0}, ["only in part", "Adapt it"]),
        ("outside", {"auroc": 0.75}, ["only in part", "Adapt it"]),
        ("outside", {"missed": 0.3}, ["does not carry over", "must still be read", "Adapt it"]),
        ("outside", {"auroc": 0.3}, ["does not carry over", "check the labels"]),
        ("outside", {"merged": ["benign", "malignant"]}, ["with the warning below", "all count as covid"]),
        ("cv", {}, ["Usable on scans like these.", "0 of 20", "run erf test"]),
        ("cv", {"idle": 3, "cleared": 0}, ["is untested", "Label more"]),
    ],
)
def test_the_verdict_says_whether_for_what_and_what_to_do(kind, figures, words):
    text = verdict(kind, **figures)
    assert [word for word in words if word not in text] == []
