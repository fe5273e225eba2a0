"""`erf test`: a checkpoint, frozen as it is, on its held-out patients or on outside scans."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cohorts.cohort import Cohort
from ..cohorts.columns import check_named
from ..cohorts.patients import copy_sets, patient_numbers
from ..cohorts.table import normalised
from ..errors import ErfError, some
from ..loading.cached import CachedCohort
from ..loading.load import load_data
from ..options.data import CohortOptions
from ..sampling.networks import NetworkPlan
from ..screening.answer import answer_for
from ..screening.checkpoint import Checkpoint
from ..screening.screener import Screener
from ..store.build import Entry, build
from ..store.listing import saved_listing, upgrade
from ..store.store import Store
from ..workers import Workers
from .assessment import Assessment, conclude


def load_test_cohort(screener: Screener, path: Path, options: CohortOptions) -> CachedCohort:
    checkpoint, known = screener.checkpoint, set(map(normalised, screener.classes))

    def check(labels: set[str]) -> None:
        if foreign := sorted(label for label in labels if normalised(label) not in known):
            raise ErfError(
                f"the model knows the classes {', '.join(screener.classes)}, not {some(foreign)}. "
                "Rename them in the table."
            )

    networks = NetworkPlan(checkpoint.recipe, checkpoint=path.absolute(), device=options.device)
    if tests_outside(checkpoint, options):
        data = load_data(options, networks, check)
    else:
        data = _held_out(screener, networks, options)
    kept = data.without(_seen_in_training(checkpoint, data.entries)).only_chests()
    if not kept.entries:
        refused = kept.excluded[len(data.excluded) :]
        why = f" {len(refused)} were refused, such as {refused[0].name}: {refused[0].reason}" if refused else ""
        raise ErfError(f"no scan is left to test on.{why} Give other labelled scans with --source.")
    return replace(kept, classes=screener.classes)


def tests_outside(checkpoint: Checkpoint, options: CohortOptions) -> bool:
    """With the config that trained it, a checkpoint is still tested on the patients that it held out."""
    named = tuple(options.datasets or [""])
    return bool(options.source) or any(not name.startswith(named) for name in checkpoint.cohorts)


def _seen_in_training(checkpoint: Checkpoint, entries: list[Entry]) -> list[str]:
    """For each scan, the reason why it is not new to the model, or nothing."""
    trained, count = set(checkpoint.trained), len(entries)
    digests = [entry.record.digest for entry in entries]
    sketches = [entry.record.sketch for entry in entries] + checkpoint.sketches
    sets = copy_sets(digests + checkpoint.sketches, sketches)
    known = set(sets[count:]) | {number for number, digest in zip(sets, digests, strict=False) if digest in trained}
    patients = patient_numbers([entry.patient for entry in entries], sets[:count])
    met = {patient for patient, number in zip(patients, sets, strict=False) if number in known}

    def reason(row: int) -> str:
        if digests[row] in trained:
            return "the model was trained on this scan."
        if sets[row] in known:
            return "the model was trained on a near copy of this scan."
        return "the model was trained on another scan of this patient." if patients[row] in met else ""

    return list(map(reason, range(count)))


def test(screener: Screener, cohort: CachedCohort) -> Assessment:
    rows = range(len(cohort.entries))
    results = [
        conclude(cohort, screener.policy, row, answer_for(screener.classifier, cohort.inputs(row))) for row in rows
    ]
    return Assessment(cohort, results, np.zeros(len(rows), int))


def _held_out(screener: Screener, networks: NetworkPlan, options: CohortOptions) -> CachedCohort:
    """The checkpoint knows these scans by their pixels, and their labels as they were in training."""
    checkpoint, entries, roots = screener.checkpoint, [], []
    if not checkpoint.held_out:
        raise ErfError("this checkpoint was trained on all its patients. Give other scans with --source and --labels.")
    for name in checkpoint.cohorts:
        store, cases = Store.open(Path(options.cache), name), []
        upgrade(store, options.by_columns)
        listing = saved_listing(store) or Cohort([])
        roots.append(listing.root)
        for case in listing.cases:
            record = store.record(case.source.fingerprint)
            if record and (label := checkpoint.held_out.get(record.digest)):
                cases.append(replace(case, label=label))
        if cases:
            entries += build(Cohort(cases), store, networks, Workers(options.workers))[0]
    if missing := checkpoint.held_out.keys() - {entry.record.digest for entry in entries}:
        raise ErfError(
            f"{len(missing)} of the {len(checkpoint.held_out)} held-out scans are not in {options.cache} "
            f"({', '.join(checkpoint.cohorts)}). Name the folder with --cache, or run `erf-cache build` again."
        )
    check_named([Cohort([entry.case for entry in entries])], options.by_columns)
    return CachedCohort(entries, [], roots)
