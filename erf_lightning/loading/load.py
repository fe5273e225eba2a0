"""From the user's options to scans in stores: find, label, select, build."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..cohorts.classes import class_of_each, order_classes
from ..cohorts.cohort import report_exclusions
from ..cohorts.columns import AGE_COLUMNS, SEX_COLUMNS, check_named, only_used
from ..cohorts.known import KNOWN_COHORTS
from ..cohorts.selection import balanced, only_classes, relabelled
from ..devices import resolve_device
from ..options.data import CohortOptions
from ..options.training import Config
from ..sampling.networks import NetworkPlan
from ..sampling.table import stages_of
from ..store.build import build
from ..store.listing import save_listing
from ..store.store import Store, group_name
from ..workers import Workers
from .cached import CachedCohort
from .listing import list_cohorts


def load_for_training(config: Config) -> CachedCohort:
    """The cohort's chests, with their classes in order."""
    classify = partial(class_of_each, negative=config.negatives, usual=_usual(config))
    return with_classes(load_data(config, config.networks, classify).only_chests(), config)


def with_classes(cohort: CachedCohort, config: Config) -> CachedCohort:
    """Again whenever scans have been left out, since a class may have gone with them."""
    labels = {entry.case.label for entry in cohort.entries}
    return replace(cohort, classes=order_classes(labels, config.negatives[:1], _usual(config)))


def _usual(config: Config) -> list[str]:
    return config.parent.healthy_labels if config.parent else []


def load_data(
    options: CohortOptions, networks: NetworkPlan, classify: Callable[[set[str]], dict[str, str]] | None = None
) -> CachedCohort:
    """Build whatever the stores lack, and list on standard error what was left out.

    `classify` gives each label's class. It sees the labels first, so that a mistake about them costs no build.
    """
    if not options.scheduler:
        resolve_device(networks.device)
    listed, stores, recipe = list_cohorts(options), [place.store for place in options.places], networks.recipe
    check_named([cohort for cohort in listed if cohort.cases], options.by_columns)
    # Age and sex reach the report's table of the cohort, and never the store.
    listed = [only_used(cohort, [*options.by_columns, *AGE_COLUMNS, *SEX_COLUMNS]) for cohort in listed]
    long_enough = [c.without_short(_least_slices(options, store)) for store, c in zip(stores, listed, strict=True)]
    report_exclusions([item for cohort in long_enough for item in cohort.excluded])
    wanted = only_classes(long_enough, options.classes) if options.classes else long_enough
    if classify:
        wanted = relabelled(wanted, classify({case.label for cohort in wanted for case in cohort.cases}))
    selected = balanced(wanted) if options.balance else wanted
    entries, excluded = [], []
    for store, whole, cohort in zip(stores, listed, selected, strict=True):
        store.create(recipe)
        save_listing(store, whole, [group_name(stage, recipe) for stage in stages_of(recipe)], options.by_columns)
        built, failures = build(cohort, store, networks, Workers(options.workers, options.scheduler))
        entries += built
        excluded += cohort.excluded + failures
        report_exclusions(failures)
    before, kept, drawn = (sum(len(cohort.cases) for cohort in step) for step in (long_enough, wanted, selected))
    unselected = {"classes": before - kept, "balance": kept - drawn}
    return CachedCohort(entries, excluded, [cohort.root for cohort in listed], unselected=unselected)


def _least_slices(options: CohortOptions, store: Store) -> int:
    return options.min_slices or (KNOWN_COHORTS[store.name].least_slices if store.name in KNOWN_COHORTS else 1)
