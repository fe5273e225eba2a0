"""Results on labelled scans, with the figures, the audit and the warnings that follow from them."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from ..cohorts.columns import SITE_COLUMNS
from ..cohorts.table import normalised
from ..evaluation.audit import against_model, audit
from ..evaluation.metrics import REVIEW, Outcomes, aurocs, recalls, summarise
from ..evaluation.reliability import reliability
from ..loading.cached import CachedCohort
from ..screening.policy import Answer, Policy, Result
from ..store.build import Entry


@dataclass(frozen=True)
class Assessment:
    cohort: CachedCohort
    results: list[Result]  # one for each of the cohort's scans
    folds: np.ndarray
    maps: dict[int, np.ndarray]  # the patches' scores of the scans that went worst, by row
    unlabelled: list[Result] = field(default_factory=list)  # for the scans whose cell for a finding is blank

    @classmethod
    def of(cls, cohort: CachedCohort, policies: list[Policy], answers: list[Answer], folds: np.ndarray) -> "Assessment":
        """With a policy for each fold, and an answer for each scan."""
        results = [conclude(cohort, policies[folds[row]], row, answer) for row, answer in enumerate(answers)]
        maps = {row: np.array(answer.maps, "f4") for row, answer in enumerate(answers) if answer.maps is not None}
        return cls(cohort, results, folds, maps)

    @cached_property
    def outcomes(self) -> Outcomes:
        results, numbers = self.results, {name: i for i, name in enumerate(self.cohort.classes)} | {"review": REVIEW}
        scores = {name: np.array([result.scores[name] for result in results]) for name in results[0].scores}
        return Outcomes(
            self.cohort.labels,
            self.cohort.patients,
            self.folds,
            np.array([list(result.probabilities.values()) for result in results]),
            np.array([numbers[result.decision] for result in results]),
            {"default": np.array([result.uncertainty for result in results])} | scores,
        )

    @cached_property
    def metrics(self) -> dict[str, Any]:
        values = summarise(self.outcomes)
        values["counts"]["assumed_scans"] = sum(entry.case.assumed for entry in self.cohort.entries)
        classes, found = self.cohort.classes, audit_cohort(self.cohort)
        if values["auroc"] is not None:
            for name in found["shortcuts"]:
                facts = [_facts(entry)[name] for entry in self.cohort.entries]
                found["probes"][name] |= against_model(facts, self.outcomes)
        return values | {
            "recall_by_class": dict(zip(classes, recalls(self.outcomes), strict=True)),
            "auroc_by_class": dict(zip(classes, aurocs(self.outcomes), strict=True)),
            "calibration": reliability(self.outcomes),
            "audit": found,
        }

    def unlike(self, policy: Policy) -> int:
        """How many scans the model took for unlike its training scans, by their kind or by their features."""
        strange = [
            bool(policy.scope.objection(entry.record.verdict.extent, entry.record.slices))
            for entry in self.cohort.entries
        ]
        return int((strange | ~(self.outcomes.scores["distance"] <= policy.rule.novel_above)).sum())


def conclude(cohort: CachedCohort, policy: Policy, row: int, answer: Answer) -> Result:
    record = cohort.entries[row].record
    return policy.conclude(answer, record.verdict, record.slices, record.notes).numbered(*record.numbering)


def audit_cohort(cohort: CachedCohort) -> dict[str, Any]:
    rows = [_facts(entry) for entry in cohort.entries]
    facts = {name: [row[name] for row in rows] for name in rows[0]}
    found = audit(facts, cohort.labels, cohort.patients)
    for name in found["shortcuts"]:
        found["probes"][name]["visible"] = _visibility(name, cohort.recipe.patches)
    return found | {"duplicates": cohort.duplicates()}


def _visibility(fact: str, chest_alone: bool) -> str:
    """Whether a model can see it: yes, no, or indirectly, by the noise and sharpness that go with it."""
    if fact == "image outside the lungs":
        return "no" if chest_alone else "yes"
    return {"blacked-out background": "yes", "slice count": "no", "date": "no"}.get(fact, "indirectly")


def _facts(entry: Entry) -> dict[str, Any]:
    """What the audit's probes see of a scan: nothing of the lungs."""
    record, acquisition = entry.record, entry.record.acquisition
    slices, rows, columns = record.shape
    sites = [value for name, value in entry.case.columns.items() if normalised(name) in SITE_COLUMNS]
    try:
        day = date.fromisoformat(acquisition.date).toordinal()
    except ValueError:
        day = 0
    return {
        "slice count": [slices],
        "image size": [rows, columns, rows / columns],
        "spacing": record.spacing or [0, 0, 0],
        "scanner": acquisition.scanner,
        "kernel": acquisition.kernel,
        "date": [day],
        "source": "/".join([entry.store.name, *sites]),
        "file format": acquisition.format,
        "blacked-out background": record.surroundings.background,
        "image outside the lungs": record.surroundings.outside,
    }
