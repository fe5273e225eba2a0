"""`erf test`: a checkpoint, frozen as it is, on its held-out patients or on outside scans."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..cohorts.answers import label_of
from ..cohorts.classes import class_in_model
from ..cohorts.cohort import Cohort
from ..cohorts.columns import check_named
from ..errors import ErfError
from ..loading.cached import CachedCohort
from ..loading.load import load_data
from ..loading.overlap import seen_in_training
from ..options.data import CohortOptions, listed
from ..options.training import Config
from ..sampling.networks import NetworkPlan
from ..screening.checkpoint import Checkpoint
from ..screening.panel import Panel
from ..store.build import build
from ..store.listing import saved_listing, upgrade
from ..store.store import Store
from ..workers import Workers
from .assessment import Assessment
from .calibrated import MAPPED_ERRORS, answers_for


def load_test_cohort(panel: Panel, path: Path, options: Config) -> CachedCohort:
    checkpoint, classes = panel.first, [] if panel.findings else panel.first.policy.classes
    also_healthy = checkpoint.healthy_labels
    classify = partial(class_in_model, negative=options.negatives, classes=classes, also_healthy=also_healthy)
    networks = NetworkPlan(checkpoint.recipe, checkpoint=path.absolute(), device=options.device)
    if panel.findings and options.negatives:
        raise ErfError("this model knows findings, each absent where its cell holds 0. Leave --negative out.")
    if not tests_outside(checkpoint, options):
        data = _held_out(panel, networks, options)
    elif panel.findings:
        data = load_data(replace(options, label_column=_columns(panel, options)), networks)
    elif isinstance(options.label_column, list) or (options.findings and not options.labels):
        raise ErfError("this model knows one label, and not several findings. Give one --label_column.")
    else:
        data = load_data(options, networks, classify)
    kept = data.without(seen_in_training(checkpoint, data.entries), "seen").only_chests()
    if not kept.entries:
        refused = kept.excluded[len(data.excluded) :]
        why = f" {len(refused)} were refused, such as {refused[0].name}: {refused[0].reason}" if refused else ""
        raise ErfError(f"no scan is left to test on.{why} Give other labelled scans with --source.")
    return replace(kept, classes=classes)


def tests_outside(checkpoint: Checkpoint, options: CohortOptions) -> bool:
    """With the config that trained it, a checkpoint is still tested on the patients that it held out."""
    named = tuple(options.datasets or [""])
    return bool(options.source) or any(not name.startswith(named) for name in checkpoint.cohorts)


def test(checkpoint: Checkpoint, cohort: CachedCohort) -> Assessment:
    rows = np.arange(len(cohort.entries))
    answers = answers_for(checkpoint.classifier, cohort, rows, MAPPED_ERRORS)
    return Assessment.of(cohort, [checkpoint.policy], answers, np.zeros_like(rows))


def _columns(panel: Panel, options: CohortOptions) -> list[str]:
    """The findings that the table is to have, as the model spells them. It may list those that were not learnt."""
    names = [name for name in listed(options.label_column) if name not in panel.untrained] or panel.findings
    return [panel.part(name).policy.classes[1] for name in names]


def _held_out(panel: Panel, networks: NetworkPlan, options: CohortOptions) -> CachedCohort:
    """The checkpoint knows these scans by their pixels, and their labels as they were in training."""
    checkpoint, entries, roots = panel.first, [], []
    parts = {name: panel.parts[name] for name in _columns(panel, options)} if panel.findings else panel.parts
    if not (held_out := {digest for part in parts.values() for digest in part.held_out}):
        raise ErfError("this checkpoint was trained on all its patients. Give other scans with --source and --labels.")
    for name in checkpoint.cohorts:
        store, cases = Store.open(Path(options.cache), name), []
        upgrade(store, options.by_columns)
        listing = saved_listing(store) or Cohort([])
        roots.append(listing.root)
        for case in listing.cases:
            record = store.record(case.source.fingerprint)
            if record and record.digest in held_out:
                labels = {n: p.held_out[record.digest] for n, p in parts.items() if record.digest in p.held_out}
                findings = {finding: label == finding for finding, label in labels.items() if finding}
                cases.append(replace(case, label=labels.get("") or label_of(findings), findings=findings))
        if cases:
            entries += build(Cohort(cases), store, networks, Workers(options.workers))[0]
    if missing := held_out - {entry.record.digest for entry in entries}:
        raise ErfError(
            f"{len(missing)} of the {len(held_out)} held-out scans are not in {options.cache} "
            f"({', '.join(checkpoint.cohorts)}). Name the folder with --cache, or run `erf-cache build` again."
        )
    check_named([Cohort([entry.case for entry in entries])], options.by_columns)
    return CachedCohort(entries, [], roots)
