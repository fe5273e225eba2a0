"""Several folders of scans as one cohort, each folder a site."""

import os
from dataclasses import replace
from pathlib import Path

from ..scans.source import Source
from .cohort import Cohort
from .patients import identify
from .table import normalised


def site_names(roots: list[Path]) -> list[str]:
    """As little of each path as tells them apart: `north/scans` and `south/scans` are north and south."""
    paths = [Path(os.path.abspath(root)).parts for root in roots]
    while len({path[-1] for path in paths}) == 1 and min(map(len, paths)) > 2:
        paths = [path[:-1] for path in paths]
    count = next(n for n in range(1, max(map(len, paths)) + 1) if len({path[-n:] for path in paths}) == len(paths))
    return ["/".join(path[-count:]) for path in paths]


def by_folder(cohort: Cohort, found: list[list[Source]]) -> list[Cohort]:
    """One for each folder's sources. What was left out is listed with the first."""
    parts = [[case for case in cohort.cases if id(case.source) in own] for own in (set(map(id, f)) for f in found)]
    return [Cohort(cases, [] if place else cohort.excluded) for place, cases in enumerate(parts)]


def as_sites(cohorts: list[Cohort], one_table: bool) -> list[Cohort]:
    """One table's ids hold across the folders, and those of separate tables do not. DICOM's ids always do."""
    cases = []
    for cohort, site in zip(cohorts, site_names([Path(cohort.root) for cohort in cohorts]), strict=True):
        for case in cohort.cases:
            patient = case.patient if one_table and not case.assumed else f"{site}/{case.patient}"
            columns = case.columns if "site" in map(normalised, case.columns) else case.columns | {"site": site}
            cases.append(replace(case, patient=patient, columns=columns, site=site))
    joined = iter(identify(cases))
    return [replace(cohort, cases=[next(joined) for _ in cohort.cases]) for cohort in cohorts]
