"""The scans of one experiment, as arrays: their labels, and which of them must stay together."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from ..cohorts.cohort import Exclusion, class_counts, order_classes
from ..cohorts.columns import SITE_COLUMNS
from ..cohorts.patients import copy_sets, patient_numbers
from ..cohorts.table import normalised
from ..disk import digest
from ..errors import ErfError
from ..evaluation.resampling import assign_folds
from ..grouping import grouped
from ..options.training import Config
from ..sampling.recipe import Recipe
from ..sampling.table import Output
from ..screening.scope import Scope
from ..store.build import Entry
from .load import load_data


@dataclass(frozen=True)
class CachedCohort:
    entries: list[Entry]
    excluded: list[Exclusion]
    classes: list[str]
    roots: list[str]  # the folders with which the scans' names begin

    @classmethod
    def load(cls, config: Config) -> "CachedCohort":
        negative = None if config.negative is None else str(config.negative)
        data = load_data(config, config.make_recipe(), config.weights, lambda found: order_classes(found, negative))
        data = data.only_chests()
        classes = order_classes((entry.case.label for entry in data.entries), negative)
        return cls(data.entries, data.excluded, classes, data.roots)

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

    @cached_property
    def _features(self) -> list[Output]:
        return [entry.inputs() for entry in self.entries]

    def inputs(self, row: int) -> Output:
        """Features are small, and are held in memory. Images are read each time."""
        return self._features[row] if self.recipe.frozen else self.entries[row].inputs()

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

    def facts(self) -> dict[str, list[Any]]:
        """What the audit's probes see of each scan: nothing of the lungs."""
        rows = [_facts(entry) for entry in self.entries]
        return {name: [row[name] for row in rows] for name in rows[0]}


def _facts(entry: Entry) -> dict[str, Any]:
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
