"""From the user's options to scans in stores: find, label, select, build."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..cohorts.cohort import Cohort, order_classes, report_exclusions
from ..cohorts.columns import check_named, only_used
from ..cohorts.demo import write_demo
from ..cohorts.known import KNOWN_COHORTS
from ..cohorts.labelled import class_folders, join_table
from ..cohorts.selection import balanced, only_classes
from ..cohorts.table import Columns, read_table
from ..devices import resolve_device
from ..errors import ErfError
from ..options.data import CohortOptions
from ..options.training import Config
from ..sampling.networks import NetworkPlan
from ..sampling.table import stages_of
from ..scans.find import find_scans
from ..store.build import build
from ..store.listing import save_listing, saved_listing
from ..store.store import Store, group_name
from ..workers import Workers
from .cached import CachedCohort


def load_for_training(config: Config) -> CachedCohort:
    """The cohort's chests, with their classes in order."""
    order = partial(order_classes, negative=None if config.negative is None else str(config.negative))
    cohort = load_data(config, config.networks, order).only_chests()
    return replace(cohort, classes=order(entry.case.label for entry in cohort.entries))


def load_data(
    options: CohortOptions, networks: NetworkPlan, check: Callable[[set[str]], object] = bool
) -> CachedCohort:
    """Build whatever the stores lack, and list on standard error what was left out.

    `check` sees the labels first, so that a mistake about them costs no build.
    """
    if not options.scheduler:
        resolve_device(networks.device)
    listed, recipe = list_cohorts(options), networks.recipe
    check_named([cohort for _, cohort in listed if cohort.cases], options.by_columns)
    listed = [(store, only_used(cohort, options.by_columns)) for store, cohort in listed]
    entries, excluded = [], []
    long_enough = [cohort.without_short(_least_slices(options, store)) for store, cohort in listed]
    report_exclusions([item for cohort in long_enough for item in cohort.excluded])
    selected = only_classes(long_enough, options.classes) if options.classes else long_enough
    if options.balance:
        selected = balanced(selected)
    check({case.label for cohort in selected for case in cohort.cases})
    for (store, whole), cohort in zip(listed, selected, strict=True):
        store.create(recipe)
        save_listing(store, whole, [group_name(stage, recipe) for stage in stages_of(recipe)], options.by_columns)
        built, failures = build(cohort, store, networks, Workers(options.workers, options.scheduler))
        entries += built
        excluded += cohort.excluded + failures
        report_exclusions(failures)
    return CachedCohort(entries, excluded, [cohort.root for _, cohort in listed])


def list_cohorts(options: CohortOptions) -> list[tuple[Store, Cohort]]:
    if not options.datasets and not options.source:
        raise ErfError("say which scans: --source FOLDER --labels FILE, or --dataset NAME, or --config FILE.")
    if len(options.datasets) > 1 and options.source:
        raise ErfError("--source names one folder. For several datasets, put each under --data.")
    return [_list_cohort(options, name) for name in options.datasets or [""]]


def _list_cohort(options: CohortOptions, dataset: str) -> tuple[Store, Cohort]:
    root, store = options.place(dataset)
    columns = Columns(options.scan_column, options.label_column, options.patient_column)
    rows = read_table(Path(options.labels), columns) if options.labels else None
    workers = Workers(options.workers)
    if not root.exists():
        if dataset == "demo":
            write_demo(root, options.patients, workers)
        elif (saved := saved_listing(store)) and rows is None:
            return store, saved
        elif dataset:
            where = KNOWN_COHORTS[dataset].where
            raise ErfError(f"{dataset} is not in {root}. {where}, and put it there or name it with --source.")
        else:
            raise ErfError(f"{root} does not exist. Give the folder of scans to --source.")
    sources = find_scans([root], options.series, store.path / "folders.json", workers)
    if rows is not None:
        cohort = join_table(sources, rows, [root], options.by_columns)
    elif not dataset:
        cohort = class_folders(sources, root)
    elif not (cohort := KNOWN_COHORTS[dataset].label(sources, root)).cases:
        raise ErfError(f"{root} holds no scans of {dataset}. {KNOWN_COHORTS[dataset].where}.")
    return store, replace(cohort, root=root.as_posix())


def _least_slices(options: CohortOptions, store: Store) -> int:
    return options.min_slices or (KNOWN_COHORTS[store.name].least_slices if store.name in KNOWN_COHORTS else 1)
