"""Judge a scan by today's rules when its files are gone, from its slices in the store."""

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


def judged_again(store: Store, record: Record) -> Record:
    held = [group for group in store.groups() if store.has(group.name, record.key)]
    slices = {g.name: read_json(g / "zarr.json")["attributes"] for g in held if g.name.startswith("slices")}
    lungs = [group.name for group in held if group.name.startswith("lungs")]
    if not slices or not lungs:
        raise ScanError("its files are gone, and the store lacks its slices. Put the files back.")
    # The lowest window shows the lungs best.
    images = store.read(min(slices, key=lambda g: (slices[g]["window"][0], -slices[g]["size"])), record.key).array
    shape, spacing = record.shape, record.spacing
    top, left, rows, columns = placement(shape, spacing, images.shape[1])
    scan = Scan(
        np.ascontiguousarray(images[:, top : top + rows, left : left + columns]),
        (spacing[0], spacing[1] * shape[1] / rows, spacing[2] * shape[2] / columns) if spacing else None,
    )
    profile = Profile.from_array(store.read(lungs[0], record.key).array)
    return replace(record, verdict=judge_chest(scan, profile), sketch=sketch(scan), revision=REVISION)
