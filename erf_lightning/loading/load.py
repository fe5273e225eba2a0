"""From the user's options to scans in stores: find, label, select, build."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..cohorts.answers import classes_of
from ..cohorts.classes import class_of_each, order_classes
from ..cohorts.cohort import Cohort, report_exclusions
from ..cohorts.columns import AGE_COLUMNS, SEX_COLUMNS, check_named, only_used
from ..cohorts.known import KNOWN_COHORTS
from ..cohorts.selection import balanced, only_classes, only_labelled, relabelled
from ..devices import resolve_device
from ..errors import ErfError
from ..options.data import CohortOptions, listed
from ..options.training import Config
from ..sampling.networks import NetworkPlan
from ..sampling.table import stages_of
from ..store.build import build
from ..store.listing import save_listing, save_samples
from ..store.store import Store, group_name
from ..workers import Workers
from .cached import CachedCohort
from .listing import list_cohorts


def load_for_training(config: Config) -> CachedCohort:
    """The cohort's chests, with their classes in order. With several findings, each has its own."""
    if config.findings:
        return load_data(config, config.networks).only_chests()
    classify = partial(class_of_each, negative=config.negatives, usual=_usual(config))
    return with_classes(load_data(config, config.networks, classify).only_chests(), config)


def with_classes(cohort: CachedCohort, config: Config) -> CachedCohort:
    """Again whenever scans have been left out, since a class may have gone with them."""
    if config.findings:
        return cohort
    labels = {entry.case.label for entry in cohort.entries}
    return replace(cohort, classes=order_classes(labels, config.negatives[:1], _usual(config)))


def _usual(config: Config) -> list[str]:
    absent = classes_of(config.label_column)[:1] if isinstance(config.label_column, str) else []
    return absent + (config.parent.healthy_labels if config.parent else [])


def load_data(
    options: CohortOptions,
    networks: NetworkPlan,
    classify: Callable[[set[str]], dict[str, str]] | None = None,
    labelled: bool = True,
) -> CachedCohort:
    """Build whatever the stores lack, and list on standard error what was left out.

    `classify` gives each label's class. It sees the labels first, so that a mistake about them costs no build.
    """
    if not options.scheduler:
        resolve_device(networks.device)
    if options.findings and (options.classes or options.balance):
        raise ErfError("--classes and --balance choose by one label. Leave them out with several findings.")
    found, stores, recipe = list_cohorts(options, labelled), [place.store for place in options.places], networks.recipe
    check_named([cohort for cohort in found if cohort.cases], options.by_columns)
    # Age and sex reach the report's table of the cohort, and never the store.
    found = [only_used(cohort, [*options.by_columns, *AGE_COLUMNS, *SEX_COLUMNS]) for cohort in found]
    long_enough = [c.without_short(_least_slices(options, store)) for store, c in zip(stores, found, strict=True)]
    if labelled:
        long_enough = [only_labelled(cohort, _wanted_findings(options, cohort)) for cohort in long_enough]
    report_exclusions([item for cohort in long_enough for item in cohort.excluded])
    wanted = only_classes(long_enough, options.classes) if options.classes else long_enough
    if classify:
        wanted = relabelled(wanted, classify({case.label for cohort in wanted for case in cohort.cases}))
    selected = balanced(wanted) if options.balance else wanted
    entries, excluded = [], []
    for store, whole, cohort in zip(stores, found, selected, strict=True):
        store.create(recipe)
        save_listing(store, whole, [group_name(stage, recipe) for stage in stages_of(recipe)], options.by_columns)
        built, failures = build(cohort, store, networks, Workers(options.workers, options.scheduler))
        save_samples(store, ((entry.record.key, entry.sample_key) for entry in built))
        entries += built
        excluded += cohort.excluded + failures
        report_exclusions(failures)
    before, kept, drawn = (sum(len(cohort.cases) for cohort in step) for step in (long_enough, wanted, selected))
    unselected = {"classes": before - kept, "balance": kept - drawn}
    return CachedCohort(entries, excluded, [cohort.root for cohort in found], unselected=unselected)


def _wanted_findings(options: CohortOptions, cohort: Cohort) -> list[str]:
    return options.findings or (listed(options.label_column) if any(case.findings for case in cohort.cases) else [])


def _least_slices(options: CohortOptions, store: Store) -> int:
    return options.min_slices or (KNOWN_COHORTS[store.name].least_slices if store.name in KNOWN_COHORTS else 1)
