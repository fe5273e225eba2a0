"""The scans of one experiment, as arrays: their labels, and which of them must stay together."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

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

    def without(self, reasons: list[str], step: Step) -> "CachedCohort":
        """Leave out each entry that has a reason, and say so on standard error."""
        pairs = list(zip(self.entries, reasons, strict=True))
        left = [Exclusion(entry.case.source.name, reason, step=step) for entry, reason in pairs if reason]
        report_exclusions(left)
        return replace(self, entries=[entry for entry, reason in pairs if not reason], excluded=self.excluded + left)

    def only_chests(self) -> "CachedCohort":
        verdicts = (entry.record.verdict for entry in self.entries)
        return self.without(["" if verdict.scored else verdict.reason for verdict in verdicts], "chest")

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
        return digest([entry.record.key for entry in self.entries], self.labels.tolist(), self.patients.tolist())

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
