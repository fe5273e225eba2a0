"""Is this a whole chest?"""

from typing import Literal, NamedTuple

import numpy as np

from .profile import Profile, longest_run, step_mm
from .scan import Scan

Status = Literal["ok", "incomplete", "unsuitable", "unreadable"]

LEAST_FIELD_MM = 140  # in plane
LEAST_LUNG_MM2 = 3000  # in its largest section; a single lung has three times as much
LEAST_BODY_MM = 230  # across the chest; a head is narrower
LEAST_LUNG_MM = 100  # from apex to base
CUT_SHARE = 0.35  # of the largest section, left in the first or last slice
TRACHEA_MM = 50
STERNUM_MM = 90
LEAST_SLICES = 12


class Verdict(NamedTuple):
    status: Status
    reason: str = ""  # for `ok`, a note or nothing


def judge_chest(scan: Scan, profile: Profile) -> Verdict:
    count, step = len(scan.voxels), step_mm(scan)
    if count == 1:
        return Verdict("unsuitable", "it is a single slice. Give the whole series.")
    if scan.spacing and (field := min(np.multiply(scan.voxels.shape, scan.spacing)[1:])) < LEAST_FIELD_MM:
        return Verdict("unsuitable", f"it spans only {field:.0f} mm across the body. Give the axial series.")

    def length(flags: np.ndarray) -> float:
        run = profile.slices[longest_run(flags)]
        return float(run[-1] - run[0] + 1) * step if len(run) else 0

    largest, lung_mm = profile.lung.max(), length(profile.lung > 0)
    aerated = largest >= LEAST_LUNG_MM2
    ends = [name for name, end in (("top", 0), ("bottom", -1)) if profile.lung[end] > CUT_SHARE * largest]
    if aerated and not ends and lung_mm >= LEAST_LUNG_MM and count >= LEAST_SLICES:
        return Verdict("ok")
    # Lungs that hold little air are the sickest of all. The trachea or the sternum still shows a chest.
    trunk = profile.width >= LEAST_BODY_MM
    landmarks = (
        length(trunk & (profile.airway > 0)) >= TRACHEA_MM or length(trunk & (profile.sternum > 0)) >= STERNUM_MM
    )
    if aerated and ends:
        if ends == ["top"] and lung_mm < LEAST_LUNG_MM and lung_mm < count * step / 2:
            return Verdict("unsuitable", "it shows only the bases of the lungs, like a belly scan. Give the chest.")
        return Verdict("incomplete", f"the lungs are cut off at the {' and '.join(ends)}. Give the whole scan.")
    if (aerated or landmarks) and (count < LEAST_SLICES or count * step < 1.5 * LEAST_LUNG_MM):
        return Verdict("incomplete", "it is too short to hold the whole lungs. Give the whole scan.")
    if landmarks:
        return Verdict("ok", "Little aerated lung was found: the lungs may be white, collapsed or under fluid.")
    return Verdict("unsuitable", "no lungs were found in it. Give a chest CT.")
