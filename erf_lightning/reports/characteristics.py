"""Who and what the cohort is, by class. No value that only one or two people have is shown."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ..cohorts.columns import AGE_COLUMNS, SEX_COLUMNS
from ..cohorts.table import BLANK, normalised
from ..loading.cached import CachedCohort
from ..scans.files import natural
from ..store.build import Entry

LEAST_PATIENTS = 3  # behind a value or a mean
MOST_VALUES = 20
FEW_NUMBERS = 6  # with no more distinct ones, a column holds grades or codes, and no measurement
UNKNOWN, OTHERS = "not recorded", "all others"
NUMBER = re.compile(r"[<>]? ?(-?\d+(?:[.,]\d+)?)(?: ?(?:[+%y]|yrs?|years?|kg|[cm]m)| [^\W\d]\S*)?", re.IGNORECASE)
SEXES = dict.fromkeys(["m", "male", "man"], "male") | dict.fromkeys(["f", "female", "woman"], "female")


class Row(NamedTuple):
    title: str
    cells: list[str]  # for all, then for each class
    level: int = 0  # 1 for a value under its heading


def column_of(cohort: CachedCohort, names: Collection[str]) -> list[str]:
    """Each scan's cell in the label table's column of any of these names, or nothing."""
    wanted = set(map(normalised, names))
    cells = (next((v for k, v in e.case.columns.items() if normalised(k) in wanted), "") for e in cohort.entries)
    return ["" if normalised(cell) in BLANK else cell for cell in cells]


def groups_of(values: list[str], patients: np.ndarray) -> np.ndarray:
    """Each scan's group: its value, or for a measurement its third of the cohort. Rare values are pooled."""
    numbers = _numbers(values)
    if len(set(numbers[known := ~np.isnan(numbers)])) > FEW_NUMBERS:
        low, high = (float(f"{cut:.2g}") for cut in np.quantile(numbers[known], [1 / 3, 2 / 3]))
        bands = [f"under {low:g}", f"{low:g} to under {high:g}", f"{high:g} or more"]
        values = [bands[int(x >= low) + int(x >= high)] if own else "" for x, own in zip(numbers, known, strict=True)]
    people = Counter(value for value, _ in dict.fromkeys(zip(values, patients.tolist(), strict=True)) if value)
    common = [value for value, count in people.most_common(MOST_VALUES) if count >= LEAST_PATIENTS]
    if 0 < len(set(patients[~np.isin(values, ["", *common])])) < LEAST_PATIENTS:
        common = common[:-1]  # or, in a column of yes and no, the others' value would be plain
    return np.array([value if value in common else OTHERS if value else UNKNOWN for value in values])


def in_order(groups: np.ndarray) -> list[str]:
    """Their names: bands from the lowest, and the pooled ones last."""
    names = sorted(set(groups.tolist()), key=natural)
    return sorted(names, key=lambda name: (name in (OTHERS, UNKNOWN), not name.startswith("under ")))


def characteristics(cohort: CachedCohort, by: list[str]) -> tuple[list[Row], list[str]]:
    """The table's rows, and the facts that no scan has."""
    entries, patients, every = cohort.entries, cohort.patients, np.ones(len(cohort.entries), bool)
    columns = [every, *(cohort.labels == label for label in range(len(cohort.classes)))]
    rows = [Row("Scans", [str(own.sum()) for own in columns])]
    rows.append(Row("Patients", [str(len(set(patients[own]))) for own in columns]))
    headers = [entry.record.acquisition for entry in entries]  # where the table is silent
    ages = [cell or _text(own.age) for cell, own in zip(column_of(cohort, AGE_COLUMNS), headers, strict=True)]
    sexes = [cell or own.sex for cell, own in zip(column_of(cohort, SEX_COLUMNS), headers, strict=True)]
    of_people = {"Age, years": ages, "Sex": [SEXES.get(normalised(sex), sex) for sex in sexes]}
    facts = of_people | {
        "Scanner": [own.scanner for own in headers],
        "Kernel": [own.kernel for own in headers],
        "Slice spacing, mm": list(map(_spacing, entries)),
    }
    facts |= {name: column_of(cohort, [name]) for name in by if normalised(name) not in AGE_COLUMNS | SEX_COLUMNS}
    for title, values in facts.items():
        if any(values):
            counted = [_first_scans(own, patients) for own in columns] if title in of_people else columns
            measured = title in ("Age, years", "Slice spacing, mm")
            rows += _described(title, values, patients, counted, measured)
    return rows, [title.partition(",")[0].lower() for title, values in facts.items() if not any(values)]


def _described(
    title: str, values: list[str], patients: np.ndarray, columns: list[np.ndarray], measured: bool
) -> Iterator[Row]:
    def enough(rows: np.ndarray) -> bool:
        return len(set(patients[rows])) >= LEAST_PATIENTS

    def count(rows: np.ndarray, among: np.ndarray) -> str:
        return f"{(rows & among).sum()} ({(rows & among).sum() / among.sum():.0%})" if enough(among) else "too few"

    numbers = _numbers(values)
    known = ~np.isnan(numbers)
    if known.any() and (measured or len(set(numbers[known])) > FEW_NUMBERS):
        means = (
            f"{numbers[rows].mean():.1f} ± {numbers[rows].std(ddof=1):.1f}" if enough(rows) else "too few"
            for rows in (own & known for own in columns)
        )
        yield Row(f"{title} (mean ± SD)", list(means))
        if not known.all():
            yield Row(UNKNOWN, [count(~known, own) for own in columns], 1)
        return
    groups = groups_of(values, patients)
    yield Row(title, [""] * len(columns))
    for name in in_order(groups):
        yield Row(name, [count(groups == name, own) for own in columns], 1)


def _numbers(values: list[str]) -> np.ndarray:
    """NaN where a value is missing, and everywhere if over a tenth are words."""
    found = [NUMBER.fullmatch(value.strip()) for value in values]
    numbers = np.array([float(match[1].replace(",", ".")) if match else np.nan for match in found])
    return numbers if sum(map(bool, found)) >= 0.9 * sum(map(bool, values)) else np.full(len(values), np.nan)


def _first_scans(rows: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Of these rows, one for each patient."""
    firsts = np.flatnonzero(rows)[np.unique(patients[rows], return_index=True)[1]]
    return np.isin(np.arange(len(rows)), firsts)


def _spacing(entry: Entry) -> str:
    return _text(entry.record.spacing[0] if entry.record.spacing and entry.record.slices > 1 else None)


def _text(number: float | None) -> str:
    return "" if number is None else str(number)
