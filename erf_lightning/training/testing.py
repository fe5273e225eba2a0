"""`erf test`: a checkpoint, frozen as it is, on its held-out patients or on outside scans."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cohorts.cohort import Cohort, Exclusion
from ..cohorts.table import fold
from ..errors import ErfError, some
from ..sampling.networks import Weights
from ..scans.chest import Verdict
from ..screening.reading import take_reading
from ..screening.screener import Screener
from ..store.build import build
from ..store.data import Data, load_data, report_exclusions, saved_listing
from ..store.options import CohortOptions
from ..store.store import Store
from ..workers import Workers
from .assessment import Assessment, conclude
from .study import Study


def load_test_study(screener: Screener, path: Path, options: CohortOptions) -> Study:
    checkpoint, known = screener.checkpoint, set(map(fold, screener.classes))

    def check(labels: set[str]) -> None:
        if foreign := sorted(label for label in labels if fold(label) not in known):
            raise ErfError(
                f"the model knows the classes {', '.join(screener.classes)}, not {some(foreign)}. "
                "Rename them in the table."
            )

    weights = Weights(checkpoint=path.absolute())
    # With the config that trained it, a checkpoint is still tested on the patients that it held out.
    outside = options.source or any(not name.startswith(tuple(options.datasets or [""])) for name in checkpoint.cohorts)
    data = load_data(options, checkpoint.recipe, weights, check) if outside else _held_out(screener, weights, options)
    trained, entries, refused = set(checkpoint.trained), [], []
    for entry in data.entries:
        record = entry.record
        verdict = screener.policy.admit(Verdict(record["status"], record["reason"]), record["shape"][0])
        if record["digest"] in trained:
            refused.append(Exclusion(entry.case.source.name, "the model was trained on this scan."))
        elif verdict.status == "unsuitable":
            refused.append(Exclusion(entry.case.source.name, verdict.reason))
        else:
            entries.append(entry)
    if not entries:
        why = f" {len(refused)} were refused, such as {refused[0].name}: {refused[0].reason}" if refused else ""
        raise ErfError(f"no scan is left to test on.{why} Give other labelled scans with --source.")
    report_exclusions(refused)
    return Study(entries, data.excluded + refused, screener.classes, screener.policy.partial)


def test(screener: Screener, study: Study) -> Assessment:
    rows = range(len(study.entries))
    results = [
        conclude(study, screener.policy, row, take_reading(screener.classifier, study.inputs(row))) for row in rows
    ]
    return Assessment(study, results, np.zeros(len(rows), int))


def _held_out(screener: Screener, weights: Weights, options: CohortOptions) -> Data:
    """The checkpoint knows these scans by their pixels, and their labels as they were in training."""
    checkpoint, entries = screener.checkpoint, []
    if not checkpoint.held_out:
        raise ErfError("this checkpoint was trained on all its patients. Give other scans with --source and --labels.")
    for name in checkpoint.cohorts:
        store, cases = Store.open(Path(options.cache), name), []
        for case in (saved_listing(store) or Cohort([])).cases:
            if label := checkpoint.held_out.get((store.record(case.source.fingerprint) or {}).get("digest", "")):
                cases.append(replace(case, label=label))
        if cases:
            entries += build(Cohort(cases), store, checkpoint.recipe, weights, Workers(options.workers))[0]
    if missing := checkpoint.held_out.keys() - {entry.record["digest"] for entry in entries}:
        raise ErfError(
            f"{len(missing)} of the {len(checkpoint.held_out)} held-out scans are not in {options.cache} "
            f"({', '.join(checkpoint.cohorts)}). Name the folder with --cache, or run `erf-cache build` again."
        )
    return Data(entries, [])
