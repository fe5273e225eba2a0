"""The worklist's two files: predictions.csv and report.html."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..anatomy.chest import REVISION
from ..screening.policy import NOT_SCORED, Result
from ..screening.rows import SavedRow
from ..screening.worklist import Worklist, WorklistRow
from ..wording import decimal
from .page import data_url, write_page
from .spreadsheet import write_predictions

MOST_PICTURED = 1000  # scans; with more, the page would no longer open quickly
MOST_LISTED = 5000
KINDS = ("flagged", "review", "unscored", "cleared")


def write_worklist(worklist: Worklist, out: Path) -> Counter[str]:
    """Returns how many scans of each kind are in the inbox."""

    def kind(row: WorklistRow) -> str:
        named = {"review": "review", NOT_SCORED: "unscored", row.healthy: "cleared"}
        return named.get(row.decision, "flagged")

    rows = sorted(worklist.rows, key=lambda row: (not row.present, KINDS.index(kind(row)), row.rank))
    counts = Counter(kind(row) for row in rows if row.present)

    def cards() -> Iterator[dict[str, Any]]:
        for place, row in enumerate(rows[:MOST_LISTED]):
            saved, picture = row.load(), row.file.with_suffix(".jpg")
            shown = place < MOST_PICTURED and saved.captions and picture.exists()
            yield {
                "scan": row.short_name,
                "kind": kind(row),
                "result": _result(row, saved),
                "picture": data_url(picture.read_bytes()) if shown else None,
                "captions": saved.captions,
                "sides": saved.sides,
                "slices": saved.slices,
                "label": None,
                "left": not row.present,
                "scored_at": saved.scored_at,
            }

    def lines() -> Iterator[tuple[str, Result, dict[str, Any]]]:
        for row in rows:
            saved = row.load()
            more = {"scored_at": saved.scored_at, "in_inbox": str(row.present).lower()}
            yield row.name, _result(row, saved), more | {"series": saved.series, "accession": saved.accession}

    write_predictions(out / "predictions.csv", worklist.model.classes, lines(), ["scored_at", "in_inbox"])
    limits = {"pictured": MOST_PICTURED, "listed": MOST_LISTED, "total": len(rows)}
    write_page(out / "report.html", "worklist.html", cards=cards(), counts=counts, **limits, **worklist.model._asdict())
    return counts


def _result(row: WorklistRow, saved: SavedRow) -> Result:
    remarks = [saved.result.reason]
    if not row.current and saved.result.opacity is not None:
        remarks.append(f"From the built-in detector, at {decimal(saved.result.opacity)}: the scan has left the inbox.")
    elif not row.current:
        remarks.append("From an earlier checkpoint: the scan has left the inbox.")
    if saved.read and saved.revision != REVISION:
        remarks.append("Judged by an earlier ERF, whose checks for missing lung were weaker: screen it again.")
    return replace(saved.result, reason=" ".join(remarks).strip())
