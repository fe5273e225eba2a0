"""CSV files in which no text can become a formula."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..disk import drafting
from ..screening.policy import Result

# At a cell's start, or where a spreadsheet that splits on semicolons or tabs would start one
FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@])')


def write_csv(path: Path, header: list[str], rows: Iterable[dict[str, Any]]) -> None:
    with drafting(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_cell, header))
        writer.writerows([as_cell(row.get(name)) for name in header] for row in rows)


def write_predictions(
    path: Path,
    classes: list[str],
    rows: Iterable[tuple[str, Result, dict[str, Any]]],
    more: list[str],
    last: Iterable[str] = (),
    findings: bool = False,
) -> None:
    """Each row is a scan's name, its result, and its values for the columns `more` and `last`.

    `findings` says that the classes are findings, each with a decision of its own.
    """
    last = [*last, *(f"decision_{name}" for name in classes if findings)]
    scores = [f"p_{name}" for name in classes] or ["opacity"]  # the built-in detector has no classes
    header = ["scan", "decision", "reason", *scores, "uncertainty", "key_slices", "entropy", *more]
    cells = (
        vars(result)
        | {f"p_{name}": value for name, value in result.probabilities.items() if findings == bool(result.findings)}
        | {f"decision_{name}": own.kind for name, own in result.findings.items()}
        | {"scan": scan, "key_slices": " ".join(map(str, result.key_slices)), "notes": " ".join(result.notes)}
        | {"entropy": result.scores.get("entropy")}
        | {"key_images": " ".join(f'"{name}"' if " " in name else name for name in result.key_images)}
        | rest
        for scan, result, rest in rows
    )
    write_csv(path, [*header, "notes", "key_images", "key_positions", "series", "accession", *last], cells)


def as_cell(value: Any) -> Any:
    if isinstance(value, str):
        return FORMULA.sub(r"\1'", value)
    if isinstance(value, list):
        # A spreadsheet would add up "-52 -60". A space stops it as an apostrophe does, and programs can still split it.
        numbers = " ".join(f"{number:.7g}" for number in value)
        return f" {numbers}" if len(value) > 1 and value[0] < 0 else numbers
    if not isinstance(value, float):
        return value
    return str(value) if value < 1 and f"{value:.7g}" == "1" else f"{value:.7g}"
