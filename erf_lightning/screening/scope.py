"""The kinds of input that a model was calibrated on. Any other kind goes to review."""

from collections import Counter
from typing import NamedTuple

from ..anatomy.chest import LEAST_SLICES, Extent

LEAST_SHARE = 1 / 3  # of the training scans
FEWER_SLICES, TIMES_MORE = 3, 4  # than the training excerpts had
NAMES = {
    "whole": "whole chests",
    "cut": "incomplete chests",
    "slab": "a few slices of a series",
    "excerpt": "excerpts (image stacks of part of a chest)",
}


class Scope(NamedTuple):
    extents: list[str]  # the commonest first
    excerpt_slices: list[int]  # the fewest and the most that an excerpt may have; empty without excerpts

    @classmethod
    def of(cls, scans: list[tuple[Extent, int]]) -> "Scope":
        """From each training scan's extent and number of slices."""
        counts = Counter(extent for extent, _ in scans).most_common()
        # A few clipped stacks among whole ones must not make a model that clears their like.
        least = {name: 0.5 if name == "excerpt" else LEAST_SHARE for name, _ in counts}
        extents: list[str] = [name for name, count in counts if count > least[name] * len(scans)]
        extents = extents or [next(name for name, _ in counts if name != "excerpt")]
        slices = [count for extent, count in scans if extent == "excerpt" and extent in extents]
        return cls(extents, [max(1, min(slices) - FEWER_SLICES), max(slices) * TIMES_MORE] if slices else [])

    @classmethod
    def from_version_1(cls, partial: list[int] | None) -> "Scope":
        """It recorded only the range of slices, where most scans were not whole. Long ones may have had geometry."""
        if not partial:
            return cls(["whole"], [])
        return cls(["excerpt"], partial) if partial[0] < LEAST_SLICES else cls(["cut"], [])

    @property
    def text(self) -> str:
        return " and ".join(NAMES[extent] for extent in self.extents)

    @property
    def clears(self) -> bool:
        """Whether any input can be cleared: an incomplete scan with geometry never is."""
        return "whole" in self.extents or "excerpt" in self.extents

    def objection(self, extent: Extent, slices: int) -> str:
        """Why the model's answer cannot be trusted for such a scan, or nothing."""
        if extent == "cut" and "whole" in self.extents:  # disease that it shows is there, whatever it lacks
            return ""
        if extent not in self.extents:
            return f"The model was trained on {self.text}, not on {NAMES[extent]}."
        if extent == "excerpt" and not self.excerpt_slices[0] <= slices <= self.excerpt_slices[1]:
            return "The model takes excerpts of {} to {} slices, and this has {}.".format(*self.excerpt_slices, slices)
        return ""
