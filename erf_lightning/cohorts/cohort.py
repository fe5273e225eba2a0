"""A cohort: labelled scans, each with its patient, and what was left out on the way."""

import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ..errors import ErfError
from ..scans.source import Source
from .table import normalised

HEALTHY_NAMES = {"normal", "healthy", "negative", "control"}
DECISIONS = {"review", "not scored"}


@dataclass(frozen=True, slots=True)
class Case:
    source: Source
    patient: str
    label: str
    columns: dict[str, str] = field(default_factory=dict)  # cells of its row in the table
    assumed: bool = False  # nothing names its patient, so `patient` is a stand-in of its own


class Exclusion(NamedTuple):
    name: str
    reason: str
    kind: Literal["scan", "row", "short"] = "scan"  # a row of the table, or a scan under the slice minimum


@dataclass(frozen=True)
class Cohort:
    cases: list[Case]
    excluded: list[Exclusion] = field(default_factory=list)
    root: str = ""  # the folder as it was given, with which the scans' names begin

    def without_short(self, least: int) -> "Cohort":
        """A volume file's length is not known before it is read, so it stays."""
        short = [case for case in self.cases if 0 < case.source.slices < least]
        reasons = [Exclusion(case.source.name, f"it has fewer than {least} slices.", "short") for case in short]
        cases = [case for case in self.cases if not 0 < case.source.slices < least]
        return replace(self, cases=cases, excluded=self.excluded + reasons)

    def plain(self) -> dict[str, Any]:
        cases = [[case.source.plain(), case.patient, case.label, case.columns, case.assumed] for case in self.cases]
        return {"cases": cases, "excluded": self.excluded, "root": self.root}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Cohort":
        cases = [Case(Source.from_plain(source), *rest) for source, *rest in values["cases"]]
        return cls(cases, [Exclusion(*item) for item in values["excluded"]], values.get("root", ""))


def class_counts(cases: Iterable[Case]) -> str:
    """For example: covid 12 scans of 9 patients, normal 7 scans of 7 patients."""
    pairs = [(case.label, case.patient) for case in cases]
    scans, patients = Counter(label for label, _ in pairs), Counter(label for label, _ in set(pairs))
    return ", ".join(f"{label} {scans[label]} scans of {patients[label]} patients" for label in sorted(scans))


def order_classes(labels: Iterable[str], negative: str | None) -> list[str]:
    """The class names, the healthy one first. All of ERF relies on its being class 0."""
    names = sorted(set(labels))
    listed = ", ".join(names[:12]) or "none"
    if len(names) < 2:
        raise ErfError(f"training needs two classes or more, and the usable scans have: {listed}. See `erf check`.")
    if taken := [name for name in names if name.casefold() in DECISIONS]:
        raise ErfError(f"a class cannot be called {taken[0]}, which is one of ERF's decisions. Rename it.")
    wanted = HEALTHY_NAMES if negative is None else {normalised(negative)}
    healthy = [name for name in names if normalised(name) in wanted]
    if len(healthy) != 1:
        raise ErfError(f"name the healthy class with --negative. The classes are: {listed}.")
    return healthy + [name for name in names if name != healthy[0]]


def report_exclusions(excluded: list[Exclusion]) -> None:
    short = [item for item in excluded if item.kind == "short"]
    for name, reason, kind in excluded:
        if kind != "short":
            print(f"left out: {name}: {reason}", file=sys.stderr)
    if short:
        print(f"left out: {len(short)} scans with too few slices. --min_slices lowers the limit.", file=sys.stderr)
