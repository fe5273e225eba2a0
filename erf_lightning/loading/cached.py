"""The scans of one experiment, as arrays: their labels, and which of them must stay together."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from ..cohorts.answers import classes_of
from ..cohorts.cohort import Exclusion, Step, class_counts, report_exclusions
from ..cohorts.patients import copy_sets, patient_numbers
from ..cohorts.table import normalised
from ..disk import digest
from ..errors import ErfError
from ..evaluation.resampling import assign_folds
from ..grouping import grouped
from ..sampling.recipe import Recipe
from ..sampling.table import Output, last_stage
from ..screening.scope import Scope
from ..store.build import Entry

MOST_HELD_BYTES = 4e9  # the patches of about 5,600 scans


@dataclass(frozen=True)
class CachedCohort:
    entries: list[Entry]
    excluded: list[Exclusion]
    roots: list[str]  # the folders with which the scans' names begin
    classes: list[str] = field(default_factory=list)  # the healthy one first; building a cache needs none
    unselected: dict[str, int] = field(default_factory=dict)  # the scans that --classes and --balance left aside
    held: list[Output] | None = None  # the first scans' inputs, where a larger cohort holds them already

    def without(self, reasons: list[str], step: Step) -> "CachedCohort":
        """Leave out each entry that has a reason, and say so on standard error."""
        pairs = list(zip(self.entries, reasons, strict=True))
        left = [Exclusion(entry.case.source.name, reason, step=step) for entry, reason in pairs if reason]
        report_exclusions(left)
        return replace(self, entries=[entry for entry, reason in pairs if not reason], excluded=self.excluded + left)

    def only_chests(self) -> "CachedCohort":
        verdicts = (entry.record.verdict for entry in self.entries)
        return self.without(["" if verdict.scored else verdict.reason for verdict in verdicts], "chest")

    def cells(self, finding: str) -> np.ndarray:
        """For each scan, 1 or 0, or -1 where it is unknown."""
        return np.array([entry.case.findings.get(finding, -1) for entry in self.entries], int)

    def of_finding(self, finding: str) -> "CachedCohort":
        """The cohort that its column alone would give."""
        classes, known = classes_of(finding), self.cells(finding) >= 0
        part, names = self.where(known), [entry.case.source.name for entry in self.where(~known).entries]
        cases = (replace(e.case, label=classes[e.case.findings[finding]], findings={}) for e in part.entries)
        return replace(
            part,
            entries=[replace(entry, case=case) for entry, case in zip(part.entries, cases, strict=True)],
            excluded=self.excluded + [Exclusion(name, f"its cell for {finding} is blank.") for name in names],
            classes=classes,
        )

    def where(self, chosen: np.ndarray) -> "CachedCohort":
        entries, held = (list(compress(each, chosen)) for each in (self.entries, self._held))
        return replace(self, entries=entries, held=held)  # type: ignore[arg-type]

    @property
    def recipe(self) -> Recipe:
        return self.entries[0].recipe

    @cached_property
    def labels(self) -> np.ndarray:
        numbers = {normalised(name): number for number, name in enumerate(self.classes)}
        return np.array([numbers[normalised(entry.case.label)] for entry in self.entries])

    @cached_property
    def copies(self) -> list[int]:
        """A number for each scan, which it shares with its copies and near copies."""
        return copy_sets(self.digests, [entry.record.sketch for entry in self.entries])

    @cached_property
    def patients(self) -> np.ndarray:
        """A number for each scan's patient."""
        return np.array(patient_numbers([entry.patient for entry in self.entries], self.copies))

    @cached_property
    def digests(self) -> list[str]:
        return [entry.record.digest for entry in self.entries]

    @property
    def merged(self) -> dict[str, str]:
        """The table's labels that count as a class of another name."""
        return dict(sorted({entry.case.given: entry.case.label for entry in self.entries if entry.case.given}.items()))

    @property
    def phantoms(self) -> bool:
        return all(entry.record.acquisition.scanner.startswith("Phantom") for entry in self.entries)

    @property
    def on_stand_ins(self) -> bool:
        """Whether any patches were cut from stored slices. They differ from those of the files."""
        return self.recipe.patches and any(entry.stand_in for entry in self.entries)

    @cached_property
    def _held(self) -> list[Output]:
        if self.held is not None:
            return self.held
        held, size = [], 0
        for entry in self.entries if last_stage(self.recipe) != "sample" else []:
            held.append(entry.inputs())
            if (size := size + held[-1].array.nbytes) > MOST_HELD_BYTES:
                break
        return held

    def inputs(self, row: int) -> Output:
        """Features are held in memory as far as they fit. Images, and the rest, are read each time."""
        return self._held[row] if row < len(self._held) else self.entries[row].inputs()

    def scope(self, rows: np.ndarray) -> Scope:
        return Scope.of([(self.entries[row].record.verdict.extent, self.entries[row].record.slices) for row in rows])

    def cohort_identity(self) -> str:
        labels = self.labels.tolist() if self.classes else [entry.case.findings for entry in self.entries]
        return digest([entry.record.key for entry in self.entries], labels, self.patients.tolist())

    def identity(self) -> str:
        """Also covers what a user's own sampler picked."""
        return digest(self.cohort_identity(), [entry.sample_key for entry in self.entries])

    def folds(self, count: int, seed: int) -> np.ndarray:
        sizes = [len(np.unique(self.patients[self.labels == label])) for label in range(len(self.classes))]
        if min(sizes) < 2 or self.patients.max() + 1 < max(count, 4):
            raise ErfError(
                f"{count} folds take {max(count, 4)} patients, and two of each class. There are: "
                f"{class_counts(entry.case for entry in self.entries)}. Add scans, "
                "or a patient column if the ids are all alike."
            )
        return assign_folds(self.labels, self.patients, count, seed)

    def duplicates(self) -> list[list[str]]:
        same = grouped(range(len(self.entries)), self.copies.__getitem__)
        return [[self.entries[row].case.source.name for row in rows] for rows in same if len(rows) > 1]
