"""What can still be done with a scan whose files are gone, from its slices in the store."""

from dataclasses import replace

import numpy as np

from ..anatomy.chest import REVISION, judge_chest
from ..anatomy.likeness import sketch
from ..anatomy.profile import Profile
from ..disk import read_json
from ..errors import ScanError
from ..sampling.window import placement
from ..scans.scan import Scan
from .record import Record
from .store import Store


def stored_scan(store: Store, record: Record) -> Scan:
    """In 8 bits and at the store's size. The lowest window shows the lungs best."""
    settings = {
        group: read_json(store.path / group / "zarr.json")["attributes"] for group in _held(store, record, "slices")
    }
    images = store.read(min(settings, key=lambda g: (settings[g]["window"][0], -settings[g]["size"])), record.key).array
    shape, spacing = record.shape, record.spacing
    top, left, rows, columns = placement(shape, spacing, images.shape[1])
    return Scan(
        np.ascontiguousarray(images[:, top : top + rows, left : left + columns]),
        (spacing[0], spacing[1] * shape[1] / rows, spacing[2] * shape[2] / columns) if spacing else None,
    )


def judged_again(store: Store, record: Record) -> Record:
    """By today's rules."""
    scan, profile = stored_scan(store, record), store.read(_held(store, record, "lungs")[0], record.key).array
    return replace(
        record, verdict=judge_chest(scan, Profile.from_array(profile)), sketch=sketch(scan), revision=REVISION
    )


def _held(store: Store, record: Record, stage: str) -> list[str]:
    groups = [
        group.name for group in store.groups() if group.name.startswith(stage) and store.has(group.name, record.key)
    ]
    if not groups:
        raise ScanError("its files are gone, and the store lacks its slices. Put the files back.")
    return groups
