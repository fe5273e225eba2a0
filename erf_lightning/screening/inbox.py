"""Which rows of earlier runs stand for scans that have left the inbox, and which have been replaced."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..disk import digest
from ..scans.names import relative_to
from ..scans.source import Source
from .rows import SavedRow, remove_row, study_of

HALF_COPIED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")


class Inbox:
    def __init__(self, paths: list[str]) -> None:
        self.roots, self.shorten = tuple(os.path.abspath(path) + os.sep for path in paths), relative_to(paths)
        self.places: set[tuple[str, str]] = set()
        self.studies: set[str] = set()
        self.short_names: set[str] = set()
        self.marks: set[tuple[str, str]] = set()

    def rows(self, state: Path, present: dict[Path, Source]) -> Iterator[tuple[Path, SavedRow]]:
        """Each row with its file: first the inbox's, then the others, from the last to leave."""
        for file, source in present.items():
            saved = SavedRow.load(file)
            assert saved
            row = replace(saved, scan=source.name, short=self.shorten(source.name), left=None)
            if row != saved:
                row.save(file)
            self.places.add((source.path, study_of(source)))
            self.studies.add(study_of(source))
            self.short_names.add(row.short)
            self.marks |= {_mark(row), _mark_by_result(row)}
            yield file, row
        now, kept = time.time(), []
        for file in sorted(set(state.glob("rows/[!.]*.json")) - present.keys()):
            if gone := SavedRow.load(file):
                gone = replace(gone, short=gone.short or self.shorten(gone.scan))  # version 1 has none
            if not gone or self._replaces(gone):
                remove_row(file)
                continue
            if gone.left is None:
                (gone := replace(gone, left=now)).save(file)
            kept.append((gone.left, gone.scored, file))
        yield from ((file, gone) for *_, file in sorted(kept, reverse=True) if (gone := SavedRow.load(file)))

    def _replaces(self, row: SavedRow) -> bool:
        """Whether a row of the inbox now stands for this one's scan."""
        if row.read and _mark(row) in self.marks:  # it has moved
            return True
        renamed = row.short in self.short_names or row.first_file.endswith(HALF_COPIED)
        if renamed and not row.read:
            return True
        if row.read and row.left and not row.study:  # a file that takes its name is another scan
            return False
        if (row.place, row.study) in self.places:  # its files have changed
            return True
        # Its files are still in the inbox, but now belong to a series that has grown or been outranked.
        inside = os.path.exists(row.first_file) and (row.first_file + os.sep).startswith(self.roots)
        return inside and (not row.study or row.study in self.studies)


def _mark(row: SavedRow) -> tuple[str, str]:
    """What a scan keeps when it moves: its pixels, and its study or else its name."""
    return (row.pixels, row.study or os.path.basename(row.place)) if row.pixels else _mark_by_result(row)


def _mark_by_result(row: SavedRow) -> tuple[str, str]:
    """Stands in for the pixels, which version 1 did not record."""
    shown = [round(value, 4) for value in row.result.probabilities.values()], row.result.key_slices, row.slices
    return row.study or digest(shown), os.path.basename(row.place)
