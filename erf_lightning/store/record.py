"""What a store remembers of a scan besides its arrays, so that its files need not be read again."""

from dataclasses import dataclass
from typing import Any

from ..anatomy.chest import REVISION, Verdict, judge_chest
from ..anatomy.likeness import sketch
from ..anatomy.profile import Profile
from ..anatomy.surroundings import Surroundings, surroundings
from ..disk import digest
from ..scans.numbering import image_names, positions
from ..scans.scan import Acquisition, Scan

PARTS: dict[str, Any] = {"verdict": Verdict, "acquisition": Acquisition, "surroundings": Surroundings}
STAND_IN = "-stand-in"


def array_key(pixels: str, spacing: tuple[float, ...] | None) -> str:
    """The name of a scan's array in each stage."""
    return digest(pixels, spacing)


def stand_in_key(key: str) -> str:
    """Of what was computed from a scan's stored slices, its files being gone."""
    return key + STAND_IN


@dataclass(frozen=True)
class Record:
    digest: str  # of the voxels
    key: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None
    notes: list[str]
    verdict: Verdict
    acquisition: Acquisition
    surroundings: Surroundings
    sketch: str = ""  # by which near copies are known
    revision: int = 1  # of the rules behind the verdict and the sketch
    # Each slice's name in a viewer, and its position. They are joined by "/", as lists would fill the memory.
    images: str = ""
    positions: str = ""

    @classmethod
    def of(cls, scan: Scan, pixels: str, profile: Profile) -> "Record":
        return cls(
            pixels,
            array_key(pixels, scan.spacing),
            scan.shape,
            scan.spacing,
            scan.notes,
            judge_chest(scan, profile),
            scan.acquisition,
            surroundings(scan),
            sketch(scan),
            REVISION,
            "/".join(image_names(scan)),
            "/".join(map(str, positions(scan))),
        )

    @property
    def numbering(self) -> tuple[list[str], list[float]]:
        images, places = (text.split("/") if text else [] for text in (self.images, self.positions))
        return images, list(map(float, places))

    @property
    def current(self) -> bool:
        return self.revision == REVISION

    @property
    def slices(self) -> int:
        return self.shape[0]

    def plain(self) -> dict[str, Any]:
        """On disk, the parts' fields stand beside the others."""
        values = dict(vars(self))
        for name in PARTS:
            values |= values.pop(name)._asdict()
        return values

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Record":
        parts = {name: part(**{k: values.pop(k) for k in part._fields if k in values}) for name, part in PARTS.items()}
        return cls(**parts, **values)
