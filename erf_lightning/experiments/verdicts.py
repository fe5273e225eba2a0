"""What a reader must know before any figure, in words. Each sentence stands alone, since checkpoints carry them."""

from typing import Any, NamedTuple

from ..evaluation.referral import against_chance
from ..screening.policy import Policy
from ..wording import decimal, percent

LEAST_TESTED = 5  # patients, diseased and healthy alike, for a test to pass
MOST_UNLIKE = 0.5  # of the scans; of those like the training ones, 0.01 are taken for unlike
MANY_UNLIKE = 0.1
FAILS = "This model does not carry over to these scans, and is not usable on them:"
UNTESTED = "This test cannot show that the model is usable:"


class Objections(NamedTuple):
    failures: list[str]  # any one makes the model not usable
    cautions: list[str]


def training_warnings(policy: Policy, audit: dict[str, Any]) -> list[str]:
    return policy.warnings + shortcut_warnings(audit, "training")


def shortcut_warnings(audit: dict[str, Any], side: str) -> list[str]:
    found = ", ".join(f"{name} (AUROC {decimal(audit['probes'][name]['auroc'])})" for name in audit["shortcuts"])
    if not found:
        return []
    text = (
        f"The audit found a shortcut in the {side} scans. With no view of the disease, their label can be predicted "
        f"from: {found}."
    )
    if "source" in audit["shortcuts"]:
        text += " The label follows the source: the classes come from different places."
    seen = {audit["probes"][name]["visible"] for name in audit["shortcuts"]}
    if seen == {"no"}:
        text += " This model is not shown that, but scans that differ there may also differ where it looks."
    else:
        text += f" This model can see that{'' if 'yes' in seen else ' indirectly, in noise and sharpness'}."
    if side == "training":
        return [f"{text} It may have learnt such differences instead, and fail on other scans."]
    return [f"{text} The figures of this test may owe something to that."]


def chance_of(metrics: dict[str, Any]) -> str:
    counts = metrics["counts"]
    return against_chance(metrics["intervals"]["auroc"], min(counts["diseased_patients"], counts["healthy_patients"]))


def missed(metrics: dict[str, Any]) -> str:
    counts = metrics["counts"]
    return f"{counts['missed_patients']} of {counts['diseased_patients']} diseased patients had a scan cleared"


def fold_warnings(metrics: dict[str, Any], policy: Policy) -> list[str]:
    idle = metrics["idle_folds"]
    if not idle or policy.fault:
        return []
    return [
        f"In {idle} of the folds, the training side was too small or too weak to clear anybody. "
        "The saved model, made from all patients, does clear scans, so it will miss more than these figures show."
    ]


def objections_of_test(metrics: dict[str, Any], policy: Policy) -> Objections:
    counts, promise, scans = metrics["counts"], policy.rule.max_miss, metrics["scans"]
    failures, cautions = [], []
    if metrics["miss_rate"] is not None and metrics["intervals"]["miss_rate"][0] > promise:
        failures.append(f"{FAILS} {_broken_promise(metrics, promise)}")
    unlike = f"{counts['unlike_scans']} of the {scans} scans are unlike its training scans, and go to review."
    if counts["unlike_scans"] > MOST_UNLIKE * scans:
        failures.append(f"{FAILS} {unlike}")
    elif counts["unlike_scans"] > max(MANY_UNLIKE * scans, 2):
        cautions.append(f"{unlike} At its own hospital that would be 1 in 100.")

    sick, well, chance = counts["diseased_patients"], counts["healthy_patients"], chance_of(metrics)
    if chance == "no better":
        failures.append(f"{FAILS} it is no better than chance here (AUROC {decimal(metrics['auroc'])}).")
    elif chance != "better" or min(sick, well) < LEAST_TESTED:
        failures.append(f"{UNTESTED} {sick} diseased and {well} healthy patients are too few to tell. Add more.")
    if (metrics["miss_rate"] or 0) > 2 * promise >= 2 * metrics["intervals"]["miss_rate"][0]:
        failures.append(f"{UNTESTED} {_broken_promise(metrics, promise)} It takes more patients to be sure.")
    return Objections(failures, cautions)


def _broken_promise(metrics: dict[str, Any], promise: float) -> str:
    low, high = map(percent, metrics["intervals"]["miss_rate"])
    rate = f"{percent(metrics['miss_rate'])} ({low} to {high})"
    return f"{missed(metrics)}, a miss rate of {rate} against a promise of {100 * promise:g}%."
