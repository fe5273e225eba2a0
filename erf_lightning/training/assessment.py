"""Results on labelled scans, with the figures, the audit and the warnings that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..evaluation.audit import audit
from ..evaluation.metrics import REVIEW, Outcomes, summarise
from ..evaluation.referral import Rule
from ..screening.policy import Policy, Reading, Result
from .study import Study


@dataclass(frozen=True)
class Assessment:
    study: Study
    results: list[Result]  # one for each of the study's scans
    folds: np.ndarray

    @cached_property
    def outcomes(self) -> Outcomes:
        results, numbers = self.results, {name: i for i, name in enumerate(self.study.classes)} | {"review": REVIEW}
        scores = {name: np.array([result.scores[name] for result in results]) for name in results[0].scores}
        return Outcomes(
            self.study.labels,
            self.study.patients,
            self.folds,
            np.array([list(result.probabilities.values()) for result in results]),
            np.array([numbers[result.decision] for result in results]),
            {"default": np.array([result.uncertainty for result in results])} | scores,
        )

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return summarise(self.outcomes) | {"audit": audit_study(self.study)}

    @property
    def above_chance(self) -> bool:
        bounds = self.metrics["intervals"]["auroc"]
        return bounds is None or bounds[0] > 0.5  # with one class only, nothing speaks against the model


def conclude(study: Study, policy: Policy, row: int, reading: Reading) -> Result:
    record = study.entries[row].record
    return policy.conclude(reading, policy.admit(study.verdict(row), record["shape"][0]), record["notes"])


def audit_study(study: Study) -> dict[str, Any]:
    return audit(study.facts(), study.labels, study.patients) | {"duplicates": study.duplicates()}


def warnings_for(rule: Rule, findings: dict[str, Any]) -> list[str]:
    """What a reader must know before any figure. The checkpoint carries these."""
    chance = " It is also no better than chance." * bool(rule.lacking and not rule.above_chance)
    unusable = [f"This model is not usable, and clears nobody: {rule.fault}.{chance}"] if rule.fault else []
    return unusable + shortcut_warnings(findings)


def shortcut_warnings(findings: dict[str, Any]) -> list[str]:
    found = [f"{name} (AUROC {findings['probes'][name]['auroc']:.2f})" for name in findings["shortcuts"]]
    if not found:
        return []
    source = " The label follows the source: the classes come from different places." * (
        "source" in findings["shortcuts"]
    )
    return [
        f"The audit found a shortcut. With no view of the disease, the label can be predicted from: {', '.join(found)}."
        f"{source} The model may have learnt that instead, and fail on other scans."
    ]
