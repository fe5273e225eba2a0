"""What a scan's record says of its chest, and of which scans it is like."""

from typing import Any

import numpy as np

from ..anatomy.chest import REVISION, judge_chest
from ..anatomy.likeness import sketch
from ..anatomy.profile import Profile
from ..disk import read_json
from ..errors import ScanError
from ..sampling.window import placement
from ..scans.scan import Scan
from ..scans.source import Source
from .store import Store


def judged(scan: Scan, profile: Profile) -> dict[str, Any]:
    return judge_chest(scan, profile)._asdict() | {"sketch": sketch(scan), "revision": REVISION}


def judged_again(store: Store, source: Source, record: dict[str, Any]) -> dict[str, Any]:
    """For a record from earlier rules whose files are gone: by today's rules, from the slices in the store."""
    held = [group for group in store.groups() if store.has(group.name, record["key"])]
    slices = {g.name: read_json(g / "zarr.json")["attributes"] for g in held if g.name.startswith("slices")}
    lungs = [group.name for group in held if group.name.startswith("lungs")]
    if not slices or not lungs:
        raise ScanError("its files are gone, and the store lacks its slices. Put the files back.")
    # The lowest window shows the lungs best.
    images = store.read(min(slices, key=lambda g: (slices[g]["window"][0], -slices[g]["size"])), record["key"]).array
    shape, spacing = record["shape"], record["spacing"]
    top, left, rows, columns = placement(shape, spacing, images.shape[1])
    scan = Scan(
        np.ascontiguousarray(images[:, top : top + rows, left : left + columns]),
        (spacing[0], spacing[1] * shape[1] / rows, spacing[2] * shape[2] / columns) if spacing else None,
    )
    record = record | judged(scan, Profile.from_array(store.read(lungs[0], record["key"]).array))
    store.write_record(source.fingerprint, record)
    return record
