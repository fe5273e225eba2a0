"""Results on labelled scans, with the figures, the audit and the warnings that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..evaluation.audit import audit
from ..evaluation.metrics import REVIEW, Outcomes, recalls, summarise
from ..loading.cached import Study
from ..screening.policy import Policy, Reading, Result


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
        values = summarise(self.outcomes)
        values["counts"]["assumed_scans"] = sum(entry.case.assumed for entry in self.study.entries)
        by_class = dict(zip(self.study.classes, recalls(self.outcomes), strict=True))
        return values | {"recall_by_class": by_class, "audit": audit_study(self.study)}

    def unlike(self, policy: Policy) -> int:
        """How many scans the model took for unlike its training scans, by their kind or by their features."""
        strange = [bool(policy.scope.objection(entry.verdict.extent, entry.slices)) for entry in self.study.entries]
        return int((strange | ~(self.outcomes.scores["distance"] <= policy.rule.novel_above)).sum())


def conclude(study: Study, policy: Policy, row: int, reading: Reading) -> Result:
    entry = study.entries[row]
    return policy.conclude(reading, entry.verdict, entry.slices, entry.record["notes"])


def audit_study(study: Study) -> dict[str, Any]:
    return audit(study.facts(), study.labels, study.patients) | {"duplicates": study.duplicates()}
