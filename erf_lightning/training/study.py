"""The scans of one experiment, as arrays: their labels, and which of them must stay together."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..cohorts.cohort import Exclusion, class_counts, order_classes
from ..cohorts.table import fold
from ..disk import digest
from ..errors import ErfError
from ..evaluation.resampling import assign_folds
from ..grouping import grouped
from ..sampling.recipe import Recipe
from ..sampling.stages import Value
from ..scans.chest import Verdict
from ..store.build import Entry
from ..store.data import load_data, report_exclusions
from .config import Config

SITE_COLUMNS = {"source", "site", "hospital", "centre", "center", "institution"}


@dataclass(frozen=True)
class Study:
    entries: list[Entry]
    excluded: list[Exclusion]
    classes: list[str]
    partial: list[int] | None  # where most scans are not whole chests: the fewest and most slices of those

    @classmethod
    def load(cls, config: Config) -> "Study":
        negative = None if config.negative is None else str(config.negative)
        data = load_data(config, config.make_recipe(), config.weights, lambda found: order_classes(found, negative))
        parts = [e.record["shape"][0] for e in data.entries if e.record["status"] != "ok"]
        partial = [min(parts), max(parts)] if len(parts) > len(data.entries) / 2 else None
        usable = [e for e in data.entries if partial or e.record["status"] != "unsuitable"]
        unsuitable = [
            Exclusion(e.case.source.name, e.record["reason"])
            for e in data.entries
            if not partial and e.record["status"] == "unsuitable"
        ]
        report_exclusions(unsuitable)
        return cls(usable, data.excluded + unsuitable, order_classes((e.case.label for e in usable), negative), partial)

    @property
    def recipe(self) -> Recipe:
        return self.entries[0].recipe

    @cached_property
    def labels(self) -> np.ndarray:
        numbers = {fold(name): number for number, name in enumerate(self.classes)}
        return np.array([numbers[fold(entry.case.label)] for entry in self.entries])

    @cached_property
    def patients(self) -> np.ndarray:
        """A number for each scan's patient. Patients who share a scan, by its pixels, count as one."""
        names = [f"{entry.store.name}/{entry.case.patient}" for entry in self.entries]
        nodes, ends = np.unique([names, self.digests], return_inverse=True)
        links = coo_array((np.ones(len(names)), ends.reshape(2, -1)), shape=(len(nodes),) * 2)
        groups = connected_components(links, directed=False)[1][ends.reshape(2, -1)[0]]
        # Numbered in the cohort's order, so that folds depend on neither names nor where the store is.
        _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[numbers]

    @cached_property
    def digests(self) -> list[str]:
        return [entry.record["digest"] for entry in self.entries]

    @cached_property
    def _features(self) -> list[Value]:
        return [entry.inputs() for entry in self.entries]

    def inputs(self, row: int) -> Value:
        """Features are small, and are held in memory. Images are read each time."""
        return self._features[row] if self.recipe.frozen else self.entries[row].inputs()

    def verdict(self, row: int) -> Verdict:
        return Verdict(self.entries[row].record["status"], self.entries[row].record["reason"])

    def cohort_identity(self) -> str:
        return digest([entry.record["key"] for entry in self.entries], self.labels.tolist(), self.patients.tolist())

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

    def check_columns(self, names: list[str]) -> None:
        known = {fold(name): name for entry in self.entries for name in entry.case.columns}
        for name in names:
            if fold(name) not in known:
                raise ErfError(
                    f"--by names {name}, and the label table's columns are: {', '.join(known.values()) or 'none'}."
                )
            if re.search(r"(patient|first|last|full|sur).?name|^name$|birth|^dob$", fold(name)):
                raise ErfError(f"--by {name} would put names or birth dates on the report. Choose another column.")

    def duplicates(self) -> list[list[str]]:
        same = grouped(self.entries, lambda entry: entry.record["digest"])
        return [[entry.case.source.name for entry in group] for group in same if len(group) > 1]

    def facts(self) -> dict[str, list[Any]]:
        """What the audit's probes see of each scan: nothing of the lungs."""
        rows = [_facts(entry) for entry in self.entries]
        return {name: [row[name] for row in rows] for name in rows[0]}


def _facts(entry: Entry) -> dict[str, Any]:
    record = entry.record
    sites = [value for name, value in entry.case.columns.items() if fold(name) in SITE_COLUMNS]
    try:
        day = date.fromisoformat(record.get("date", "")).toordinal()
    except ValueError:
        day = 0
    return {
        "slice count": record["shape"][:1],
        "image size": [*record["shape"][1:], record["shape"][1] / record["shape"][2]],
        "spacing": record["spacing"] or [0, 0, 0],
        "scanner": record.get("scanner", ""),
        "kernel": record.get("kernel", ""),
        "date": [day],
        "source": "/".join([entry.store.name, *sites]),
        "file format": record["format"],
        "blacked-out background": record["background"],
        "image outside the lungs": record["outside"],
    }
