"""Several findings: each is the usual experiment on its own column, over one cache and one split."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..disk import file_stems
from ..evaluation.metrics import REVIEW, Outcomes
from ..loading.cached import CachedCohort
from ..loading.folds import too_few
from ..options.training import Config
from ..runs import RunFolder
from ..screening.answer import answer_for
from ..screening.checkpoint import Checkpoint
from ..screening.joint import joined
from ..screening.panel import Panel
from ..screening.policy import Result
from .assessment import Assessment, conclude
from .fitting import Unlabelled, fit
from .resuming import in_scan_order
from .testing import test
from .validation import validate


@dataclass(frozen=True)
class JointAssessment:
    cohort: CachedCohort
    folds: np.ndarray
    parts: dict[str, Assessment]  # of the findings that any scan is labelled for
    by_finding: dict[str, list[Result]]  # for each of the cohort's scans

    @cached_property
    def results(self) -> list[Result]:
        rows = zip(*self.by_finding.values(), strict=True)
        return [joined(dict(zip(self.by_finding, row, strict=True))) for row in rows]

    @cached_property
    def outcomes(self) -> Outcomes:
        """Of any finding against none, on the scans of which that is known."""
        cells = np.column_stack([self.cohort.cells(name) for name in self.by_finding])
        chances = np.array([result.suspicion for result in self.results])
        decisions = np.array([{"cleared": 0, "flagged": 1}.get(result.kind, REVIEW) for result in self.results])
        labels = (cells == 1).any(1).astype(int)
        outcomes = Outcomes(labels, self.cohort.patients, self.folds, np.c_[1 - chances, chances], decisions, {})
        return outcomes.where((labels == 1) | (cells == 0).all(1))


def fit_findings(cohort: CachedCohort, config: Config, folds: np.ndarray, folder: RunFolder) -> Panel:
    parts = {
        name: fit(cohort.of_finding(name), config.of_finding(name), folds[known], own)
        for name, known, own in _each_finding(cohort, config, folds, folder)
    }
    return _save(cohort, config, folds, folder, parts)


def validate_findings(
    cohort: CachedCohort, config: Config, folds: np.ndarray, folder: RunFolder
) -> tuple[JointAssessment, Panel]:
    assessments, parts, results = {}, {}, {}
    for name, known, own in _each_finding(cohort, config, folds, folder):
        others = Unlabelled(cohort.where(~known), folds[~known])
        assessment, parts[name] = validate(cohort.of_finding(name), config.of_finding(name), folds[known], own, others)
        assessments[name], results[name] = assessment, _merged(known, assessment.results, assessment.unlabelled)
    return JointAssessment(cohort, folds, assessments, results), _save(cohort, config, folds, folder, parts)


def test_findings(panel: Panel, cohort: CachedCohort) -> JointAssessment:
    """A finding that the table lacks has no figures, and still has its say in each decision."""
    assessments, results = {}, {}
    for name, part in panel.parts.items():
        if (known := cohort.cells(name) >= 0).any():
            assessments[name] = test(part, cohort.of_finding(name))
        rows = np.flatnonzero(~known).tolist()
        others = [conclude(cohort, part.policy, row, answer_for(part.classifier, cohort.inputs(row))) for row in rows]
        results[name] = _merged(known, assessments[name].results if known.any() else [], others)
    return JointAssessment(cohort, np.zeros(len(cohort.entries), int), assessments, results)


def _each_finding(
    cohort: CachedCohort, config: Config, folds: np.ndarray, folder: RunFolder
) -> Iterator[tuple[str, np.ndarray, RunFolder]]:
    """Those that can be learnt, each with the scans that are labelled for it."""
    for number, (name, stem) in enumerate(file_stems(config.findings).items(), 1):
        reason = too_few(cohort, name, folds)
        print(f"Finding {number} of {len(config.findings)}: {name}{'. ' if reason else ''}{reason}", file=sys.stderr)
        if not reason:
            yield name, cohort.cells(name) >= 0, folder.of_finding(name, stem)


def _merged(known: np.ndarray, labelled: list[Result], others: list[Result]) -> list[Result]:
    return in_scan_order(known.astype(int), [others, labelled])


def _save(
    cohort: CachedCohort, config: Config, folds: np.ndarray, folder: RunFolder, parts: dict[str, Checkpoint]
) -> Panel:
    untrained = {name: too_few(cohort, name, folds) for name in config.findings if name not in parts}
    panel = Panel.of_findings(parts, config.networks.load().states(), untrained)
    panel.save(folder.out / "best.ckpt")
    return panel
