"""A scan that has been found but not yet read: small, plain, and safe to send to another process."""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..disk import digest
from .files import File, Folder, Stamps


class Series(NamedTuple):
    """What the choice among a study's DICOM series needs to know of one."""

    patient: str
    study: str
    uid: str
    number: str
    text: str  # description and body part, in lower case and without accents
    kernel: str
    axial: bool
    original: bool
    start: float  # millimetres along the normal
    end: float
    rank: int = 0  # among the stacks that its files hold
    accession: str = ""


@dataclass(frozen=True, slots=True)
class Source:
    name: str  # as shown to the user
    kind: str  # dicom, volume or images; empty when nothing readable is there
    parts: tuple[tuple[Folder, str], ...]  # each folder with its file names, joined by "/" to save memory
    fingerprint: str  # changes with any file's name, size or time
    slices: int = 0  # where the listing tells
    series: Series | None = None
    problem: str = ""  # why it cannot be read, where that is known already
    notes: tuple[str, ...] = ()
    retry: bool = False  # the problem may pass with no change to the files, as a missing permission does
    stack: Any = field(default=None, compare=False, repr=False)  # parsed headers, if kept for reading

    @property
    def files(self) -> list[File]:
        return [File(folder, name) for folder, names in self.parts for name in names.split("/") if name]

    @property
    def path(self) -> str:
        """The absolute path of the scan's own file, or else of its folder."""
        folder, names = self.parts[0]
        own_file = names and (self.kind == "volume" or "/" not in names)
        return os.path.join(str(folder), names.partition("/")[0]) if own_file else str(folder)

    @property
    def identifiers(self) -> dict[str, str]:
        """By which a radiologist finds it in a PACS. Only DICOM has them."""
        return {"series": self.series.number, "accession": self.series.accession} if self.series else {}

    def unchanged(self) -> bool:
        """Whether the files are still as they were found."""
        parts = [(f, {name: f.stamp(name) for name in names.split("/") if name}) for f, names in self.parts]
        return self.fingerprint == "".join(fingerprint(f, stamps, self.series) for f, stamps in parts)

    def plain(self) -> list[Any]:
        return [self.name, self.kind, self.parts, self.fingerprint, self.slices, self.series, self.problem, self.notes]

    @classmethod
    def from_plain(cls, values: list[Any]) -> "Source":
        name, kind, parts, stamp, slices, series, problem, notes = values
        parts = tuple((Folder(*folder), names) for folder, names in parts)
        return cls(name, kind, parts, stamp, slices, Series(*series) if series else None, problem, tuple(notes))


def fingerprint(folder: Folder, stamps: Stamps, series: Series | None = None) -> str:
    return digest(folder, stamps, series.rank if series else 0)
