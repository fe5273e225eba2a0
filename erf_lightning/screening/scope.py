"""The kinds of input that a model was calibrated on. Any other kind goes to review."""

from collections import Counter
from typing import NamedTuple

from ..scans.chest import Extent

LEAST_SHARE = 1 / 3  # of the training scans
LEEWAY = 4  # times fewer or more slices than the training excerpts had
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
        extents: list[str] = [name for name, n in counts if n >= LEAST_SHARE * len(scans)] or [counts[0][0]]
        slices = [count for extent, count in scans if extent == "excerpt" and extent in extents]
        return cls(extents, [max(1, min(slices) // LEEWAY), max(slices) * LEEWAY] if slices else [])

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
