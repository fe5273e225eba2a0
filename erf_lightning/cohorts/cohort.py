"""A cohort: labelled scans, each with its patient, and what was left out on the way."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ..scans.source import Source
from .answers import classes_of

Step = Literal["label", "short", "read", "chest", "seen"]  # at which a scan was left out


@dataclass(frozen=True, slots=True)
class Case:
    source: Source
    patient: str
    label: str  # empty in a cache that was built before the labels
    columns: dict[str, str] = field(default_factory=dict)  # cells of its row in the table
    assumed: bool = False  # nothing names its patient, so `patient` is a stand-in of its own
    site: str = ""  # its folder, where the cohort has several
    given: str = ""  # its label in the table, where that counts as another class
    findings: dict[str, bool] = field(default_factory=dict)  # those that are known; `label` then lists them


class Exclusion(NamedTuple):
    name: str
    reason: str
    kind: Literal["scan", "row", "short"] = "scan"  # a row of the table, or a scan under the slice minimum
    step: Step = "label"


@dataclass(frozen=True)
class Cohort:
    cases: list[Case]
    excluded: list[Exclusion] = field(default_factory=list)
    root: str = ""  # the folder as it was given, with which the scans' names begin

    def without_short(self, least: int) -> "Cohort":
        """A volume file's length is not known before it is read, so it stays."""
        short = [case for case in self.cases if 0 < case.source.slices < least]
        reason = f"it has fewer than {least} slices."
        reasons = [Exclusion(case.source.name, reason, "short", "short") for case in short]
        cases = [case for case in self.cases if not 0 < case.source.slices < least]
        return replace(self, cases=cases, excluded=self.excluded + reasons)

    def plain(self) -> dict[str, Any]:
        cases = [[c.source.plain(), c.patient, c.label, c.columns, c.assumed, c.findings] for c in self.cases]
        return {"cases": cases, "excluded": self.excluded, "root": self.root}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Cohort":
        names = "patient", "label", "columns", "assumed", "findings"  # version 1 ends sooner
        cases = [
            Case(Source.from_plain(source), **dict(zip(names, rest, strict=False))) for source, *rest in values["cases"]
        ]
        return cls(cases, [Exclusion(*item) for item in values["excluded"]], values.get("root", ""))


def class_counts(cases: Iterable[Case]) -> str:
    """For example: covid 12 scans of 9 patients, normal 7 scans of 7 patients."""
    pairs = [(label, case.patient) for case in cases for label in _labels(case)]
    scans, patients = Counter(label for label, _ in pairs), Counter(label for label, _ in set(pairs))
    return ", ".join(
        f"{label} {scans[label]} scans of {patients[label]} patients" for label in sorted(scans, key=_order)
    )


def _labels(case: Case) -> list[str]:
    return [classes_of(name)[present] for name, present in case.findings.items()] or [case.label or "unlabelled"]


def _order(label: str) -> tuple[str, str]:
    return label.removeprefix("no "), label


def report_exclusions(excluded: list[Exclusion]) -> None:
    short = [item for item in excluded if item.kind == "short"]
    for name, reason, kind, _ in excluded:
        if kind != "short":
            print(f"left out: {name}: {reason}", file=sys.stderr)
    if short:
        print(f"left out: {len(short)} scans with too few slices. --min_slices lowers the limit.", file=sys.stderr)
