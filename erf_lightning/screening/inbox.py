"""Which rows of earlier runs stand for scans that have left the inbox, and which have been replaced."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..disk import digest, write_json
from ..scans.names import relative_to
from ..scans.source import Source
from .rows import read_row, remove_row, study_of

HALF_COPIED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")


class Inbox:
    def __init__(self, paths: list[str]) -> None:
        self.roots, self.shorten = tuple(os.path.abspath(path) + os.sep for path in paths), relative_to(paths)
        self.places: set[tuple[str, str]] = set()
        self.studies: set[str] = set()
        self.short_names: set[str] = set()
        self.marks: set[tuple[str, str]] = set()

    def rows(self, state: Path, present: dict[Path, Source]) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Each row with its file: first the inbox's, then the others, from the last to leave."""
        for file, source in present.items():
            saved = read_row(file) or {}
            row = {key: value for key, value in saved.items() if key != "left"}
            row |= {"scan": source.name, "short": self.shorten(source.name)}
            if row != saved:
                write_json(file, row)
            self.places.add((source.path, study_of(source)))
            self.studies.add(study_of(source))
            self.short_names.add(row["short"])
            self.marks |= {_mark(row), _answer(row)}
            yield file, row
        now, kept = time.time(), []
        for file in sorted(set(state.glob("rows/[!.]*.json")) - present.keys()):
            if gone := read_row(file):
                gone.setdefault("short", self.shorten(gone["scan"]))  # version 1 has none
            if not gone or self._replaces(gone):
                remove_row(file)
                continue
            if "left" not in gone:
                gone["left"] = now
                write_json(file, gone)
            kept.append((gone["left"], gone["scored"], file))
        yield from ((file, read_row(file) or {}) for *_, file in sorted(kept, reverse=True))

    def _replaces(self, row: dict[str, Any]) -> bool:
        """Whether a row of the inbox now stands for this one's scan."""
        there = os.path.exists(row["first_file"])
        if row["read"] and _mark(row) in self.marks:  # it has moved
            return True
        renamed = row["short"] in self.short_names or row["first_file"].endswith(HALF_COPIED)
        if renamed and not row["read"]:
            return True
        if row["read"] and "left" in row and not row["study"]:  # a file that takes its name is another scan
            return False
        if (row["place"], row["study"]) in self.places:  # its files have changed
            return True
        # Its files are still in the inbox, but now belong to a series that has grown or been outranked.
        inside = there and (row["first_file"] + os.sep).startswith(self.roots)
        return inside and (not row["study"] or row["study"] in self.studies)


def _mark(row: dict[str, Any]) -> tuple[str, str]:
    """What a scan keeps when it moves: its pixels, and its study or else its name."""
    return (row["pixels"], row["study"] or os.path.basename(row["place"])) if "pixels" in row else _answer(row)


def _answer(row: dict[str, Any]) -> tuple[str, str]:
    """Stands in for the pixels, which version 1 did not record."""
    result = row["result"]
    shown = [round(value, 4) for value in result["probabilities"].values()], result["key_slices"], row.get("slices")
    return row["study"] or digest(shown), os.path.basename(row["place"])
