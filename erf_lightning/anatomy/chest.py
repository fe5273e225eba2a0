"""Is this a chest, and is all of it there?"""

from functools import cached_property, partial
from typing import Literal, NamedTuple

import cv2
import numpy as np

from ..scans.examined import step_mm, stride
from ..scans.numbering import slice_words
from ..scans.scan import Scan
from .field import ChestShape, cuts_lung, has_blank_band, inside_chest, sectioner, shape_of
from .gaps import frozen_runs, glance, jumps, runs, wall_jumps
from .lungs import MOST_PIXELS, PIXEL_MM, Section
from .profile import LUNG_END_SHARE, Profile, longest_run

Status = Literal["ok", "incomplete", "unsuitable", "unreadable"]
# How much of a chest a scan holds. A slab is a few slices with geometry, and an excerpt any image stack of a part.
Extent = Literal["whole", "cut", "slab", "excerpt", "none"]

REVISION = 5  # of the rules by which a scan is read and judged; raise it, and cached verdicts are made again
LEAST_FIELD_MM = 100  # in plane
LEAST_LUNG_MM2 = 3000  # in its largest section; a single lung has three times as much
LEAST_TRUNK_MM = 190  # across; a head and most test objects are narrower
LEAST_BODY_MM = 230  # across a chest that is known by its trachea or sternum alone
LEAST_DEPTH_MM = 150  # from its front to its back
MOST_BODY_MM = 650
MOST_LUNG_WIDTH_MM, MOST_LUNG_MM = 450, 600  # across both, and from apex to base
LEAST_LUNG_MM = 100
BASES_MM = 150  # no more lung than this lies above a belly scan
LEAST_BELLY_MM = 60
CUT_SHARE = 0.2  # of the largest section, left in the first or last slice
TRACHEA_MM = 50
STERNUM_MM = 90
LEAST_SLICES = 12
SMOOTH_SLICES = 30  # with fewer, the diaphragm arrives all at once
AIRLESS_SHARE = 0.12  # of the other side's lung, in a section above the heart and the liver
SECTIONS = 7  # that are looked at for a field of view that cuts the lungs
WHOLE = "Give the whole scan."
HEADER = "The voxel size (spacing) in its header is wrong: convert it again from the original."


class Verdict(NamedTuple):
    status: Status
    reason: str = ""  # for `ok`, what keeps it from being cleared, or nothing
    extent: Extent = "none"

    @property
    def scored(self) -> bool:
        return self.status in ("ok", "incomplete")

    @property
    def airless(self) -> bool:
        """Whether a whole chest seems to have lung without air, which a model may take for the chest wall."""
        return self.status == "ok" and bool(self.reason)


def judge_chest(scan: Scan, profile: Profile) -> Verdict:
    chest = _Chest(scan, profile)
    if refusal := chest.wrong_size() or chest.no_chest():
        return refusal
    if chest.damage:
        return Verdict("incomplete", chest.damage, "cut")
    if part := chest.missing_part():
        short = chest.count < LEAST_SLICES or chest.length < LEAST_LUNG_MM
        return Verdict("incomplete", part, "excerpt" if not scan.spacing else "slab" if short else "cut")
    if splice := chest.splice():
        return Verdict("incomplete", splice, "cut")
    return Verdict("ok", chest.doubt(), "whole")


class _Chest:
    """The measures that the rules share. Each rule gives its reason, or nothing."""

    def __init__(self, scan: Scan, profile: Profile) -> None:
        self.scan, self.profile, self.view = scan, profile, glance(scan)
        self.at, self.words = sectioner(scan, self.view), partial(slice_words, scan)
        self.count, self.step = len(scan), step_mm(scan)
        shown = np.flatnonzero(~self.view.blank)  # blank slices at either end are padding
        self.first, self.last = (int(shown[0]), int(shown[-1])) if len(shown) else (0, self.count - 1)
        self.length = (self.last - self.first + 1) * self.step
        self.largest, self.lung_mm = float(profile.lung.max()), self.run_mm(profile.lung > 0)
        self.aerated = self.largest >= LEAST_LUNG_MM2
        self.widest = int(profile.slices[profile.lung.argmax()]) if self.aerated else (self.first + self.last) // 2

    def run_mm(self, flags: np.ndarray) -> float:
        run = self.profile.slices[longest_run(flags)]
        return float(run[-1] - run[0] + 1) * self.step if len(run) else 0

    def share(self, index: int) -> float:
        """A slice's lung, of the largest section's. Bowel gas counts as lung here."""
        return cv2.countNonZero(self.at(index).lung) * PIXEL_MM**2 / max(self.largest, LEAST_LUNG_MM2)

    def near_lungs(self, first: int, last: int) -> bool:
        """Whether these slices lie within the lungs' run, or beside it."""
        lungs = np.flatnonzero(self.profile.lung > 0)
        if not self.aerated:
            return True
        above, below = self.profile.slices[np.clip([lungs[0] - 1, lungs[-1] + 1], 0, len(self.profile.slices) - 1)]
        return bool(last >= above and first <= below)

    @cached_property
    def shape(self) -> ChestShape:
        return shape_of(self.at(self.widest))

    @cached_property
    def sections(self) -> list[Section]:
        lungs = self.profile.slices[self.profile.lung > 0] if self.aerated else [self.first, self.last]
        shown = [index for index in range(lungs[0], lungs[-1] + 1) if not self.view.blank[index]] or [self.widest]
        shown = [index for index in shown if index % stride(self.scan) == 0] or shown  # which are decoded already
        places = np.unique(np.linspace(0, len(shown) - 1, SECTIONS + 2)[1:-1].round().astype(int))
        return [self.at(shown[place]) for place in places]

    @cached_property
    def field_cuts(self) -> bool:
        if cuts_lung(self.sections):
            return True
        if not self.scan.spacing or (self.aerated and self.shape.body_width >= LEAST_TRUNK_MM):
            return False
        shallow = self.landmarks and self.shape.body_depth < LEAST_DEPTH_MM
        return shallow or sum(map(inside_chest, self.sections)) > len(self.sections) / 2

    @cached_property
    def shows_lung(self) -> bool:
        """Blank slices can hide the lungs from the profile, which follows them from slice to slice."""
        return any(cv2.countNonZero(found.lung) * PIXEL_MM**2 >= LEAST_LUNG_MM2 for found in self.sections)

    @cached_property
    def cut_ends(self) -> list[str]:
        ends = {"top": self.first, "bottom": self.last}
        return [name for name, end in ends.items() if self.near_lungs(end, end) and self.share(end) > CUT_SHARE]

    @cached_property
    def landmarks(self) -> bool:
        """Lungs that hold little air are the sickest of all. The trachea or the sternum still shows a chest."""
        trunk = self.profile.width >= LEAST_BODY_MM
        airway, sternum = (self.run_mm(trunk & (seen > 0)) for seen in (self.profile.airway, self.profile.sternum))
        return airway >= TRACHEA_MM or sternum >= STERNUM_MM

    @cached_property
    def lung_jumps(self) -> list[int]:
        near = [index for index in jumps(self.view) if self.near_lungs(index, index + 1)]
        return [index for index in near if max(self.share(index), self.share(index + 1)) > CUT_SHARE]

    def wrong_size(self) -> Verdict | None:
        if not self.scan.spacing:
            return None
        _, depth, width = np.multiply(self.scan.shape, self.scan.spacing)
        if (field := min(depth, width)) < LEAST_FIELD_MM:
            advice = "Give the axial series or, if this is it, mend the voxel size (spacing) in its header."
            return Verdict("unsuitable", f"it spans only {field:.0f} mm across the body. {advice}")
        squeezed = max(1, width / (MOST_PIXELS * PIXEL_MM))  # the coarse copy of a field this wide has larger pixels
        sizes = {
            "its body is {:.0f} mm wide": (self.shape.body_width * squeezed, MOST_BODY_MM),
            "its lungs are {:.0f} mm across": (self.shape.lung_width * squeezed, MOST_LUNG_WIDTH_MM),
            "its lungs are {:.0f} mm long": (self.lung_mm, MOST_LUNG_MM),
        }
        for text, (size, most) in sizes.items():
            if size > most:
                return Verdict("unreadable", f"{text.format(size)}, which no person's is. {HEADER}")
        return None

    def no_chest(self) -> Verdict | None:
        if self.field_cuts or (self.damage and self.shows_lung):
            return None
        if not self.aerated:
            return None if self.landmarks else Verdict("unsuitable", "no lungs were found in it. Give a chest CT.")
        if self.scan.spacing and self.shape.body_width < LEAST_TRUNK_MM and not self.shape.cut_side:
            return Verdict(
                "unsuitable",
                f"what it shows is {self.shape.body_width:.0f} mm wide, narrower than an adult's trunk. "
                "Give a chest CT or, if this is one, mend the voxel size (spacing) in its header.",
            )
        if self.shape.hollow:
            return Verdict("unsuitable", "it shows one hollow, not lungs beside a heart. Give a chest CT.")
        short_lungs = self.lung_mm < min(BASES_MM, self.length / 2) and self.count >= LEAST_SLICES
        if self.cut_ends == ["top"] and short_lungs and self.length >= LEAST_BELLY_MM and not self.lung_jumps:
            return Verdict("unsuitable", "it shows only the bases of the lungs, like a belly scan. Give the chest.")
        pocket = self.lung_mm < LEAST_LUNG_MM <= self.length / 1.5 and not (self.cut_ends or self.lung_jumps)
        if pocket and not self.landmarks:  # such as a full stomach's gas
            return Verdict("unsuitable", "no lungs were found in it. Give a chest CT.")
        return None

    @cached_property
    def damage(self) -> str:
        """Slices over the lungs that hold no picture of their own."""
        for fault, found in (("blank", runs(self.view.blank)), ("all alike", frozen_runs(self.view, self.step))):
            for first, last in found:
                beside = [index for index in (first - 1, last + 1) if 0 <= index < self.count]
                least = LUNG_END_SHARE if len(beside) == 2 else CUT_SHARE
                if self.near_lungs(first - 1, last + 1) and max(map(self.share, beside), default=0) > least:
                    which = f"{self.words(first)} is" if first == last else f"{self.words(first, last)} are"
                    return f"{which} {fault} where there should be lung. Copy or export the scan again."
        if self.scan.hounsfield and has_blank_band(self.view, self.at(self.widest)):
            return "a blank band runs through the lungs. Copy or export the scan again."
        return ""

    def missing_part(self) -> str:
        if self.count == 1:
            return "it is a single slice. Give the whole series."
        if self.aerated and self.cut_ends:
            return f"the lungs are cut off at the {' and '.join(self.cut_ends)}. {WHOLE}"
        if self.field_cuts:
            return "the field of view cuts through the lungs. Give a series that holds them whole."
        if self.aerated and self.shape.one_side:
            return "the field of view holds only one side of the chest. Give a series that holds both."
        if self.count < LEAST_SLICES:
            return f"it has too few slices to hold the whole lungs. {WHOLE}"
        if self.scan.spacing and self.aerated and self.length < self.shape.lung_width / 2:
            return (
                f"it is {self.length:.0f} mm long, too short for lungs {self.shape.lung_width:.0f} mm across. "
                f"If no slices are missing: {HEADER[0].lower()}{HEADER[1:]}"
            )
        if self.lung_mm < LEAST_LUNG_MM and self.length < 1.5 * LEAST_LUNG_MM:
            return f"it is too short to hold the whole lungs. {WHOLE}"
        return ""

    def splice(self) -> str:
        for index in self.lung_jumps:
            if wall_jumps(self.at, index, self.count):
                return (
                    f"the body jumps between {self.words(index, index + 1, joint='and')}: slices there are missing, "
                    "spoilt or out of order. Export the scan again."
                )
        if self.lung_jumps:  # no disease leaves a band without any lung between two that are full of it
            for index in jumps(self.view):
                if not self.near_lungs(index, index + 1) and max(map(self.share, (index, index + 1))) > 2 * CUT_SHARE:
                    return f"the lungs break off and begin again near {self.words(index)}. Export the scan again."
        return ""

    def doubt(self) -> str:
        if not self.aerated or self.lung_mm < LEAST_LUNG_MM:
            return "Little aerated lung was found: the lungs may be white, collapsed or under fluid."
        for found in self.sections[: (len(self.sections) + 1) // 2]:
            sides = np.split(found.lung, [found.body[0] + found.body[2] // 2], axis=1)
            less, more = sorted(np.count_nonzero(side) * PIXEL_MM**2 for side in sides)
            if more >= LEAST_LUNG_MM2 and less < AIRLESS_SHARE * more:
                return "One side holds little air: a lung or a lobe may be solid, collapsed or removed."
        change = np.pad(self.view.change, 1)
        for index in self.lung_jumps if self.count >= SMOOTH_SLICES else []:
            if change[index + 1] > 2 * max(change[index], change[index + 2]):  # the diaphragm takes several slices
                below = self.words(index)
                return f"The lungs change abruptly below {below}: they may be solid, or slices may be missing."
        return ""
