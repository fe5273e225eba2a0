"""Work that is saved piece by piece, so that a command which was stopped goes on from there."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..disk import read_json, write_json

Item = TypeVar("Item")


def each_fold(count: int, work: Path, run: Callable[[int], dict[str, Any]], part: str = "") -> list[dict[str, Any]]:
    """The plain values that `run` gives for each fold. It is called only for those that `work` does not hold.

    `part` tells further rounds over the same folds apart.
    """
    records = []
    for fold in range(count):
        path = work / f"fold-{fold + 1}{part and '-'}{part}.json"
        if (record := read_json(path)) is None:
            print(f"Training fold {fold + 1} of {count}{part and ': '}{part}", file=sys.stderr)
            write_json(path, record := run(fold))
        records.append(record)
    return records


def in_scan_order(folds: np.ndarray, by_fold: list[list[Item]]) -> list[Item]:
    """From a list for each fold, of its own scans, to one for the cohort."""
    rest = [iter(items) for items in by_fold]
    return [next(rest[fold]) for fold in folds]
