"""Describe, verify and prune the stores in a cache folder."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from ..disk import DRAFT, read_json, remove
from .leases import alone
from .listing import saved_groups, saved_listing, saved_samples, upgrade
from .record import stand_in_key
from .store import DamageError, Store

DRAFT_SECONDS = 3600  # a younger draft may belong to a build that is still running


def stores_in(cache: Path) -> list[Store]:
    return [Store.open(cache, path.stem) for path in sorted(cache.glob("*.zarr"))]


def size_of(path: Path) -> int:
    return sum(os.path.getsize(os.path.join(folder, name)) for folder, _, names in os.walk(path) for name in names)


def describe(store: Store) -> Iterator[str]:
    cohort = saved_listing(store)
    origin = (
        f" from {os.path.commonpath([case.source.path for case in cohort.cases])}" if cohort and cohort.cases else ""
    )
    yield (
        f"{store.path.name}: {len(cohort.cases) if cohort else 0} scans listed{origin}, "
        f"{size_of(store.path) / 1e6:.1f} MB"
    )
    for group in store.groups():
        settings = (read_json(group / "zarr.json") or {}).get("attributes", {})
        shown = " ".join(f"{name}={value}" for name, value in settings.items() if value and value is not True)
        count = sum(1 for _ in store.arrays(group))
        yield f"  {group.name:24}{count:7} scans{size_of(group) / 1e6:10.1f} MB  {shown}".rstrip()


def verify(store: Store) -> int:
    """Read every array, and remove the damaged ones so that the next build makes them again."""
    upgrade(store)
    damaged = 0
    for group in store.groups():
        for key in tqdm(list(store.arrays(group)), group.name, disable=None, leave=False):
            try:
                store.read(group.name, key)
            except DamageError:
                damaged += 1
    return damaged


def unused(store: Store) -> list[Path]:
    """What the store's latest build did not use: other settings, files since changed, and stray drafts."""
    cohort = saved_listing(store)
    if cohort is None:
        return []
    groups = saved_groups(store)
    fingerprints = [case.source.fingerprint for case in cohort.cases]
    keys = {record.key for record in map(store.record, fingerprints) if record}
    keys |= {*map(stand_in_key, keys), *saved_samples(store).values()}
    records = set(map(store.record_path, fingerprints))
    found = [path for path in store.path.glob("sources/[!.]*") if path not in records]
    if not all(os.path.exists(case.source.parts[0][0].path) for case in cohort.cases):  # they may be all that is left
        groups = groups + [group.name for group in store.groups() if group.name.startswith("slices")]
    for group in store.groups():
        found += [group / key for key in store.arrays(group) if key not in keys] if group.name in groups else [group]
    drafts = [*store.path.glob(f"{DRAFT}*"), *store.path.glob(f"*/{DRAFT}*")]
    drafts += store.path.parent.glob(f".{store.name}.*.use")  # the leases of commands that were killed
    return found + [path for path in drafts if time.time() - path.stat().st_mtime > DRAFT_SECONDS]


def prune(store: Store) -> int:
    """Returns the bytes freed."""
    with alone(store):
        before = size_of(store.path)
        upgrade(store)
        for path in unused(store):
            remove(path)
        return max(0, before - size_of(store.path))
