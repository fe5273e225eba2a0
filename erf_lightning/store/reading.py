"""A store's contents by scan name, for your own code."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..cohorts.cohort import Case
from ..errors import ErfError, some
from ..sampling.table import Output, follows_sampler
from ..scans.names import relative_to
from .listing import saved_groups, saved_listing, saved_samples
from .store import Store
from .upkeep import stores_in


@dataclass(frozen=True)
class StoredScan:
    """Each array is read when it is asked for, and is None if the latest build had no such stage."""

    _case: Case
    _store: Store
    _arrays: dict[str, tuple[str, str]]  # by stage: its group, and its name there

    @property
    def label(self) -> str | None:
        return self._case.label or None

    @property
    def patient(self) -> str | None:
        return None if self._case.assumed else self._case.patient

    @property
    def embeddings(self) -> np.ndarray | None:
        """float32 (slices, width), head first."""
        return output.array if (output := self._read("embeddings")) else None

    @property
    def picks(self) -> np.ndarray | None:
        """Indices of the key slices. None where the sampler blends slices."""
        output = self._read("sample")
        return np.array(output.indices) if output and output.indices else None

    @property
    def features(self) -> np.ndarray | None:
        """float32 (picks, rows, columns, width) for the evidence model, and otherwise (picks, width)."""
        if output := self._read("patches"):
            return output.array[..., 1:].astype(np.float32)
        return output.array if (output := self._read("features")) else None

    @property
    def chest(self) -> np.ndarray | None:
        """float32 (picks, rows, columns): the share of each patch that lies in the chest."""
        return output.array[..., 0].astype(np.float32) if (output := self._read("patches")) else None

    def _read(self, stage: str) -> Output | None:
        return self._store.read(*self._arrays[stage]) if stage in self._arrays else None


class StoredScans(Mapping[str, StoredScan]):
    """By the names in predictions.csv. The part of a name below the folder of scans will do too."""

    def __init__(self, scans: dict[str, StoredScan], root: str) -> None:
        self._scans, shorten = scans, relative_to([root])
        self._by_any_name = {shorten(name): scan for name, scan in scans.items()} | scans

    def __getitem__(self, name: str) -> StoredScan:
        return self._by_any_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scans)

    def __len__(self) -> int:
        return len(self._scans)


def read_store(path: str | os.PathLike[str] = "cache") -> StoredScans:
    """The scans that a store's latest build finished. `path` is the store, or a folder that holds just one."""
    path = Path(path)
    stores = [Store.open(path.parent, path.stem)] if path.suffix == ".zarr" else stores_in(path)
    if len(stores) > 1:
        raise ErfError(f"{path} holds several stores: {some(store.path.name for store in stores)}. Name one.")
    if not stores or not (cohort := saved_listing(store := stores[0])):
        raise ErfError(f"{path} holds no store. `erf-cache build` makes one.")
    groups, samples, scans = (
        {group.rpartition("-")[0]: group for group in saved_groups(store)},
        saved_samples(store),
        {},
    )
    for case in cohort.cases:
        if record := store.record(case.source.fingerprint):
            sample = samples.get(record.key, record.key)
            arrays = {
                stage: (group, sample if follows_sampler(stage) else record.key) for stage, group in groups.items()
            }
            if all(store.has(*array) for array in arrays.values()):
                scans[case.source.name] = StoredScan(case, store, arrays)
    return StoredScans(scans, cohort.root)
