"""Bring a store up to date with a cohort and a recipe."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import xxhash

from ..cohorts.cohort import Case, Cohort, Exclusion
from ..disk import digest
from ..errors import ScanError
from ..reader import read_source
from ..sampling.networks import NetworkPlan
from ..sampling.recipe import Recipe
from ..sampling.stages import StagedScan
from ..sampling.table import STAGES, Output, follows_sampler, last_stage, stages_of
from ..scans.source import Source
from ..workers import Workers
from .record import STAND_IN, Record, array_key, stand_in_key
from .remains import judged_again, stored_scan
from .store import DamageError, Store, group_name


@dataclass(frozen=True, slots=True)
class Entry:
    """A case that the store holds whole."""

    case: Case
    store: Store
    recipe: Recipe
    record: Record
    sample_key: str

    @property
    def patient(self) -> str:
        """Two cohorts may give one id to different people. Among one cohort's sites, that has been settled."""
        return self.case.patient if self.case.site else f"{self.store.name}/{self.case.patient}"

    @property
    def stand_in(self) -> bool:
        """Whether its stored slices took the place of files that are gone."""
        return self.sample_key.endswith(STAND_IN)

    def read(self, stage: str) -> Output:
        return self.store.read(
            group_name(stage, self.recipe), self.sample_key if follows_sampler(stage) else self.record.key
        )

    def inputs(self) -> Output:
        return self.read(last_stage(self.recipe))


@dataclass(frozen=True)
class _Shelf:
    """One scan's place in each stage's group."""

    store: Store
    groups: dict[str, str]
    keys: dict[str, str]

    def has(self, stage: str) -> bool:
        return self.store.has(self.groups[stage], self.keys[stage])

    def get(self, stage: str) -> Output | None:
        if stage in self.groups and (self.store.path / self.groups[stage] / self.keys[stage]).exists():
            with suppress(DamageError):
                return self.store.read(self.groups[stage], self.keys[stage])
        return None

    def put(self, stage: str, output: Output) -> None:
        if stage in self.groups:
            self.store.write(self.groups[stage], self.keys[stage], output)


def build(cohort: Cohort, store: Store, networks: NetworkPlan, workers: Workers) -> tuple[list[Entry], list[Exclusion]]:
    """The cases that are now whole, in the cohort's order, and each scan that failed with its reason."""
    store.create(recipe := networks.recipe)
    groups = [group_name(stage, recipe) for stage in stages_of(recipe)]
    done: dict[str, tuple[Record, str] | ScanError] = {}
    todo = []
    for source in (case.source for case in cohort.cases):
        record = store.record(source.fingerprint)
        if source.problem:
            done[source.fingerprint] = ScanError(source.problem)
        elif (
            record
            and record.current
            and not recipe.own_sampler
            and all(store.has(group, record.key) for group in groups)
        ):
            done[source.fingerprint] = record, record.key
        else:
            todo.append(source)
    with networks.shared_with(workers) as plan:
        results = workers.run(partial(build_scan, store, plan), todo, "Caching scans", len(cohort.cases))
        done |= {source.fingerprint: result for source, result in results}
    entries, failures = [], []
    for case in cohort.cases:
        if isinstance(result := done[case.source.fingerprint], ScanError):
            failures.append(Exclusion(case.source.name, str(result), step="read"))
        else:
            entries.append(Entry(case, store, recipe, *result))
    if count := sum(entry.stand_in for entry in entries):
        print(f"note: the files of {count} scans are gone, so their stored 8-bit slices stand in.", file=sys.stderr)
    return entries, failures


def build_scan(store: Store, networks: NetworkPlan, source: Source) -> tuple[Record, str]:
    """Compute the stages that are missing, reading the files only if one needs them. Also gives the sample's key."""
    recipe = networks.recipe
    groups = {stage: group_name(stage, recipe) for stage in stages_of(recipe)}
    read = cache(lambda: read_source(source))
    if record := _current_record(store, source):
        pixels, key, count = record.digest, record.key, record.slices
    else:
        pixels = read().digest()
        key, count = array_key(pixels, read().spacing), len(read())
    shelf = _Shelf(store, groups, dict.fromkeys(groups, key))
    stages = StagedScan(read, count, networks.load(), shelf)
    try:
        for stage in groups:
            if not follows_sampler(stage) and not shelf.has(stage):
                stages.output(stage)
        later = list(filter(follows_sampler, groups))
        stands_in = False
        if record and (recipe.own_sampler or not all(map(shelf.has, later))) and not source.unchanged():
            stages.read, stands_in = cache(partial(stored_scan, store, record)), True
        if recipe.own_sampler:  # its code can change unseen, so it always runs, and its result names what follows
            chosen = STAGES["sample"].compute(stages)
            key = digest(xxhash.xxh3_128_hexdigest(chosen.array.tobytes()), chosen.attributes, key)
        shelf.keys.update(dict.fromkeys(later, key))
        if stands_in and not all(map(shelf.has, later)):  # what stored slices give must never pass for the files' own
            shelf.keys.update(dict.fromkeys(later, stand_in_key(key)))
        for stage in later:
            if not shelf.has(stage):
                stages.output(stage)
        if record is None:
            store.write_record(source.fingerprint, record := Record.of(read(), pixels, stages.profile))
    finally:
        read.cache_clear()  # do not leave the voxels to the cycle collector
    return record, shelf.keys["sample"]


def _current_record(store: Store, source: Source) -> Record | None:
    """None where the files must be read to make one."""
    record = store.record(source.fingerprint)
    if record is None or record.current:
        return record
    if source.unchanged():
        return None
    with suppress(ScanError):  # without its slices too, the verdict that it has must stand
        store.write_record(source.fingerprint, record := judged_again(store, record))
    return record
