"""Bring a store up to date with a cohort and a recipe."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import xxhash

from ..anatomy.chest import REVISION, Verdict
from ..anatomy.surroundings import surroundings
from ..cohorts.cohort import Case, Cohort, Exclusion
from ..disk import digest
from ..errors import ScanError
from ..reader import read_source
from ..sampling.networks import Weights, shared_networks
from ..sampling.recipe import Recipe
from ..sampling.stages import Stages
from ..sampling.table import STAGES, Output, ancestry, last_stage, stages_of
from ..scans.source import Source
from ..workers import Workers
from .records import judged, judged_again
from .store import DamageError, Store, group_name


@dataclass(frozen=True, slots=True)
class Entry:
    """A case that the store holds whole."""

    case: Case
    store: Store
    recipe: Recipe
    record: dict[str, Any]
    sample_key: str

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.record["status"], self.record["reason"], self.record["extent"])

    @property
    def slices(self) -> int:
        return self.record["shape"][0]

    def read(self, stage: str) -> Output:
        return self.store.read(
            group_name(stage, self.recipe), self.sample_key if _follows_sampler(stage) else self.record["key"]
        )

    def inputs(self) -> Output:
        return self.read(last_stage(self.recipe))


@dataclass(frozen=True)
class _Shelf:
    """One scan's place in each stage's group."""

    store: Store
    groups: dict[str, str]
    keys: dict[str, str]

    def get(self, stage: str) -> Output | None:
        if stage in self.groups and (self.store.path / self.groups[stage] / self.keys[stage]).exists():
            with suppress(DamageError):
                return self.store.read(self.groups[stage], self.keys[stage])
        return None

    def put(self, stage: str, output: Output) -> None:
        self.store.write(self.groups[stage], self.keys[stage], output)


def _follows_sampler(stage: str) -> bool:
    return "sample" in ancestry(stage)


def build(
    cohort: Cohort, store: Store, recipe: Recipe, weights: Weights, workers: Workers
) -> tuple[list[Entry], list[Exclusion]]:
    """The cases that are now whole, in the cohort's order, and each scan that failed with its reason."""
    store.create(recipe)
    groups = [group_name(stage, recipe) for stage in stages_of(recipe)]
    done: dict[str, tuple[dict[str, Any], str] | ScanError] = {}
    todo = []
    for source in (case.source for case in cohort.cases):
        record = _current(store.record(source.fingerprint))
        if source.problem:
            done[source.fingerprint] = ScanError(source.problem)
        elif record and not recipe.own_sampler and all(store.has(group, record["key"]) for group in groups):
            done[source.fingerprint] = record, record["key"]
        else:
            todo.append(source)
    job = partial(build_scan, store, recipe, weights)
    done |= {
        source.fingerprint: result for source, result in workers.run(job, todo, "Caching scans", len(cohort.cases))
    }
    entries, failures = [], []
    for case in cohort.cases:
        if isinstance(result := done[case.source.fingerprint], ScanError):
            failures.append(Exclusion(case.source.name, str(result)))
        else:
            entries.append(Entry(case, store, recipe, *result))
    return entries, failures


def _current(record: dict[str, Any] | None) -> dict[str, Any] | None:
    return record if record and record.get("revision") == REVISION else None


def build_scan(store: Store, recipe: Recipe, weights: Weights, source: Source) -> tuple[dict[str, Any], str]:
    """Compute the stages that are missing, reading the files only if one needs them."""
    groups = {stage: group_name(stage, recipe) for stage in stages_of(recipe)}
    read = cache(lambda: read_source(source))
    record = store.record(source.fingerprint)
    if record and not _current(record):
        record = None if source.unchanged() else judged_again(store, source, record)
    if record is None:
        pixels = read().digest()
        record = {"digest": pixels, "key": digest(pixels, read().spacing), "shape": read().voxels.shape}
    shelf = _Shelf(store, groups, dict.fromkeys(groups, record["key"]))
    stages = Stages(read, record["shape"][0], shared_networks(recipe, weights), shelf)
    try:
        if recipe.own_sampler:  # its code can change unseen, so it always runs, and its result names what follows
            chosen = STAGES["sample"].compute(stages)
            key = digest(xxhash.xxh3_128_hexdigest(chosen.array.tobytes()), chosen.attributes)
            shelf.keys.update((stage, key) for stage in groups if _follows_sampler(stage))
        for stage, group in groups.items():
            if not store.has(group, shelf.keys[stage]):
                stages.output(stage)
        if "status" not in record:
            scan = read()
            record |= judged(scan, stages.profile) | scan.acquisition._asdict() | surroundings(scan)
            store.write_record(source.fingerprint, record := record | {"spacing": scan.spacing, "notes": scan.notes})
    finally:
        read.cache_clear()  # do not leave the voxels to the cycle collector
    return record, shelf.keys["sample"]
