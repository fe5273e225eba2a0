"""Each scan's fold: dealt out by class, shared by several findings, or taken from an earlier run."""

from pathlib import Path

import numpy as np

from ..cohorts.answers import LEAST_PATIENTS
from ..disk import read_json, write_json
from ..errors import ErfError, some
from ..evaluation.resampling import assign_folds
from ..options.training import Config
from .cached import CachedCohort


def folds_of(cohort: CachedCohort, config: Config) -> np.ndarray:
    folds = _by_findings(cohort, config) if config.findings else cohort.folds(config.folds, config.seed)
    if config.split:
        folds = _saved(cohort, Path(config.split), config.folds)
    if config.findings and all(reasons := [too_few(cohort, name, folds) for name in config.findings]):
        raise ErfError(" ".join(["no finding can be learnt.", *reasons]))
    return folds


def too_few(cohort: CachedCohort, finding: str, folds: np.ndarray | None = None) -> str:
    """Why the finding cannot be learnt, or nothing."""
    cells = cohort.cells(finding)
    without, having = (len(np.unique(cohort.patients[cells == value])) for value in (0, 1))
    text = f"Too few patients for {finding}: {having} known to have it, and {without} known not to"
    if min(having, without) < LEAST_PATIENTS:
        blank = " (a blank is unknown)" if without < LEAST_PATIENTS else ""
        return f"{text}{blank}. It takes {LEAST_PATIENTS} of each."
    if folds is None or (set(folds[cells >= 0]) == set(folds) and _in_two_folds(cells[cells >= 0], folds[cells >= 0])):
        return ""
    return f"{text}. They do not reach enough of the folds."


def _by_findings(cohort: CachedCohort, config: Config) -> np.ndarray:
    """By each patient's combination of findings. The rarest sorts first, and so is spread most evenly."""
    if (count := cohort.patients.max(initial=-1) + 1) < config.folds:
        raise ErfError(f"{config.folds} folds take as many patients, and there are {count}. Add scans.")
    columns = [cohort.cells(name) for name in config.findings if not too_few(cohort, name)]
    columns.sort(key=lambda cells: min((cells == 0).sum(), (cells == 1).sum()))
    table = np.full((count, len(columns)), -1)
    for place, cells in enumerate(columns):
        np.maximum.at(table[:, place], cohort.patients, cells)
    kinds = np.unique(table, axis=0, return_inverse=True)[1] if columns else np.zeros(count, int)
    return assign_folds(kinds[cohort.patients], cohort.patients, config.folds, config.seed)


def _in_two_folds(labels: np.ndarray, folds: np.ndarray) -> bool:
    """Whether every training side has every class."""
    return all(len(set(folds[labels == label])) > 1 for label in set(labels))


def write_split(cohort: CachedCohort, folds: np.ndarray, out: Path) -> None:
    scans = [
        {
            "scan": entry.case.source.name,
            "patient": entry.case.patient,
            "label": entry.case.label,
            "fold": int(fold) + 1,
        }
        for entry, fold in zip(cohort.entries, folds, strict=True)
    ]
    write_json(
        out / "split.json", {"version": 1, "patients": {s["patient"]: s["fold"] for s in scans}, "scans": scans}, 1
    )


def _saved(cohort: CachedCohort, path: Path, count: int) -> np.ndarray:
    try:
        saved = read_json(path)
        scans = {scan["scan"]: scan["fold"] for scan in saved["scans"]}
        found = [scans.get(e.case.source.name) or saved["patients"].get(e.case.patient, 0) for e in cohort.entries]
        folds = np.array(found, int) - 1
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ErfError(f"{path} is not the split.json of `erf cv` or `erf fit`. Give that to --split.") from error
    if absent := [entry.case.source.name for entry, fold in zip(cohort.entries, folds, strict=True) if fold < 0]:
        raise ErfError(f"{path} gives no fold to {some(absent)}. Leave those out of the table, or --split out.")
    if set(folds) != set(range(count)):
        raise ErfError(f"{path} puts these scans in {len(set(folds))} folds, and --folds is {count}. They must agree.")
    if len(set(zip(cohort.patients, folds, strict=True))) > cohort.patients.max() + 1:
        raise ErfError(f"{path} puts the scans of one patient in different folds. Leave --split out.")
    if cohort.classes and not _in_two_folds(cohort.labels, folds):
        raise ErfError(f"{path} puts all of a class in one fold. Leave --split out.")
    return folds
