"""From the user's options to a labelled cohort for each folder. No scan is read."""

from dataclasses import replace

from ..cohorts.cohort import Cohort
from ..cohorts.known import KNOWN_COHORTS
from ..cohorts.labelled import class_folders, join_table, unlabelled
from ..cohorts.sites import as_sites, by_folder
from ..cohorts.table import LabelRow, read_table
from ..errors import ErfError
from ..options.data import CohortOptions, Place
from ..scans.find import find_scans
from ..scans.source import Source
from ..store.listing import saved_listing
from ..workers import Workers


def list_cohorts(options: CohortOptions, labelled: bool = True) -> list[Cohort]:
    """One for each of the options' places. Unless they must be `labelled`, a plain folder of scans will do."""
    if not (places := options.places):
        raise ErfError("say which scans: --source FOLDER --labels FILE, or --dataset NAME, or --config FILE.")
    tables = [read_table(path, options.columns) for path in options.tables]
    if len(tables) not in (0, 1, len(places)) and len(places) > 1:
        raise ErfError(f"{len(places)} folders take one table of --labels, or one each, and not {len(tables)}.")
    if not tables:
        cohorts = [_without_table(options, place, labelled) for place in places]
    elif len(tables) == len(places):
        cohorts = [_joined(options, [place], rows)[0] for place, rows in zip(places, tables, strict=True)]
    else:
        cohorts = _joined(options, places, [row for rows in tables for row in rows])
    return as_sites(cohorts, one_table=len(tables) == 1) if len(places) > 1 and not options.datasets else cohorts


def _joined(options: CohortOptions, places: list[Place], rows: list[LabelRow]) -> list[Cohort]:
    found = [_found(options, place) for place in places]
    sources, roots = [source for sources in found for source in sources], [place.root for place in places]
    cohorts = by_folder(join_table(sources, rows, roots, options.by_columns), found)
    return [replace(cohort, root=root.as_posix()) for cohort, root in zip(cohorts, roots, strict=True)]


def _without_table(options: CohortOptions, place: Place, labelled: bool) -> Cohort:
    root, store, dataset = place
    if not root.exists() and not (dataset and KNOWN_COHORTS[dataset].write) and (saved := saved_listing(store)):
        return saved
    sources = _found(options, place)
    try:
        cohort = KNOWN_COHORTS[dataset].label(sources, root) if dataset else class_folders(sources, root)
    except ErfError:
        if labelled or dataset:
            raise
        # Labels that the store has are kept, as training without the files rests on them.
        earlier = {case.source.fingerprint: case for case in (saved_listing(store) or Cohort([])).cases}
        cases = unlabelled(sources).cases
        cohort = Cohort([replace(earlier.get(case.source.fingerprint, case), source=case.source) for case in cases])
    if dataset and not cohort.cases:
        raise ErfError(f"{root} holds no scans of {dataset}. {KNOWN_COHORTS[dataset].where}.")
    return replace(cohort, root=root.as_posix())


def _found(options: CohortOptions, place: Place) -> list[Source]:
    (root, store, dataset), workers = place, Workers(options.workers)
    if not root.exists():
        if dataset and (write := KNOWN_COHORTS[dataset].write):
            write(root, options.patients, workers)
        elif dataset:
            where = KNOWN_COHORTS[dataset].where
            raise ErfError(f"{dataset} is not in {root}. {where}, and put it there or name it with --source.")
        else:
            raise ErfError(f"{root} does not exist. Give the folder of scans to --source.")
    return find_scans([root], options.series, store.path / "folders.json", workers)
