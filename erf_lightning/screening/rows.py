"""A worklist's rows on disk: a JSON file for each scan, with its picture beside it."""

import os
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from ..disk import digest, drafting, read_json, write_json
from ..errors import ErfError
from ..scans.source import Source

VERSION = 2


def row_file(state: Path, source: Source) -> Path:
    return state / "rows" / f"{digest(source.fingerprint)}.json"


def read_row(file: Path) -> dict[str, Any] | None:
    row = read_json(file)
    if row is None:
        return None
    if row["version"] > VERSION:
        raise ErfError("the worklist was written by a newer ERF. Upgrade ERF, or use another --out.")
    # Version 1 kept no times, but wrote each file once, when its scan was scored.
    return row if "scored" in row else row | {"scored": file.stat().st_mtime}


def write_row(file: Path, source: Source, row: dict[str, Any], picture: bytes) -> None:
    if picture:
        with drafting(file.with_suffix(".jpg")) as draft:
            draft.write_bytes(picture)
    folder, names = source.parts[0]
    first = folder.path if folder.inner is not None else os.path.join(folder.path, names.partition("/")[0])
    origin = {"place": source.path, "first_file": first, "study": study_of(source), "listed": source.notes}
    # A scan that is tried on every run keeps the time at which it first gave this answer.
    before = read_row(file)
    scored = before["scored"] if before and not row["read"] and before["result"] == row["result"] else time.time()
    write_json(file, {"version": VERSION, "scan": source.name, "scored": scored} | origin | row)


def remove_row(file: Path) -> None:
    file.unlink()
    file.with_suffix(".jpg").unlink(missing_ok=True)


def study_of(source: Source) -> str:
    return source.series.study if source.series else ""


def scored_at(row: dict[str, Any]) -> str:
    """ISO 8601, in local time with its offset."""
    return datetime.fromtimestamp(row["scored"]).astimezone().isoformat(timespec="seconds")
