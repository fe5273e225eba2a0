"""Choose among a cohort's scans. No draw depends on the run's seed."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..errors import ErfError, some
from ..grouping import grouped
from .answers import label_of
from .cohort import Case, Cohort, Exclusion
from .table import normalised


def only_classes(cohorts: list[Cohort], classes: Collection[str]) -> list[Cohort]:
    wanted = set(map(normalised, classes))
    if absent := wanted - {normalised(case.label) for cohort in cohorts for case in cohort.cases}:
        raise ErfError(
            f"--classes names {', '.join(sorted(absent))}, which no scan has, or none long enough for --min_slices."
        )
    return [replace(c, cases=[case for case in c.cases if normalised(case.label) in wanted]) for c in cohorts]


def only_labelled(cohort: Cohort, findings: Collection[str]) -> Cohort:
    """A known or a saved cohort may have more findings than are wanted, or no labels yet."""

    def narrowed(case: Case) -> Case:
        known = {normalised(name): present for name, present in case.findings.items()}
        own = {name: known[normalised(name)] for name in findings if normalised(name) in known}
        return replace(case, label=label_of(own), findings=own) if findings else case

    cases = list(map(narrowed, cohort.cases))
    lost = [Exclusion(case.source.name, "it has no label.") for case in cases if not case.label]
    if lost and len(lost) == len(cases):
        of = f" for {some(findings)}" if findings else ""
        raise ErfError(f"nothing labels these scans{of}. Give their folder to --source, and a table to --labels.")
    return replace(cohort, cases=[case for case in cases if case.label], excluded=cohort.excluded + lost)


def balanced(cohorts: list[Cohort]) -> list[Cohort]:
    """With as many scans of each class as the smallest has."""
    by_class = grouped((case for cohort in cohorts for case in cohort.cases), lambda case: case.label)
    count, rng = min(map(len, by_class), default=0), np.random.default_rng(0)
    drawn = {id(cases[i]) for cases in by_class for i in rng.permutation(len(cases))[:count]}
    return [replace(c, cases=[case for case in c.cases if id(case) in drawn]) for c in cohorts]


def relabelled(cohorts: list[Cohort], classes: dict[str, str]) -> list[Cohort]:
    """With each label's class in its place."""

    def changed(case: Case) -> Case:
        same = normalised(classes[case.label]) == normalised(case.label)
        return replace(case, label=classes[case.label], given="" if same else case.label)

    return [replace(cohort, cases=list(map(changed, cohort.cases))) for cohort in cohorts]
