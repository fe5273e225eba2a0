"""`erf compare`: variants on the same folds, with paired differences."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..disk import digest, read_json, write_json
from ..errors import ErfError
from ..evaluation.metrics import (
    Outcomes,
    auroc,
    difference,
    figures,
    mean_of,
    number,
    recall_mis,
    recall_mis_by_chance,
)
from ..evaluation.resampling import Statistic, interval
from ..evaluation.shares import Share
from ..loading.load import load_for_training
from ..options.comparison import CompareConfig
from .published import ACCURACY, RECALL_MIS, published
from .variants import Measured, run_variant

Table = list[dict[str, Any]]


def compare(task: str, comparison: CompareConfig, work: Path, logs: Path) -> tuple[Table, Table]:
    """Run the task's unfinished variants. Returns a row for each variant, and one for each variant and score."""
    variants = comparison.variants()
    first = load_for_training(next(iter(variants.values())))
    folds, results = first.folds(comparison.folds, comparison.seed), {}
    for place, ((sampler, budget), config) in enumerate(variants.items(), 1):
        title = f"Variant {place} of {len(variants)}: {task}, {sampler}"
        if budget:
            title += f", {budget} slices"
        # The code of a user's sampler may have changed, and only running it tells.
        cohort = first if place == 1 else load_for_training(config) if config.make_recipe().own_sampler else None
        own = cohort.identity() if cohort and cohort.recipe.own_sampler else ""
        path = work / f"{digest(task, sampler, budget, first.cohort_identity(), own)}.json"
        if (saved := read_json(path)) is not None:
            print(f"{title} (done before)", file=sys.stderr)
        else:
            print(title, file=sys.stderr)
            cohort = cohort or load_for_training(config)
            if cohort.cohort_identity() != first.cohort_identity():
                raise ErfError("the scans or labels changed during the comparison. Run it again.")
            own_logs = logs / re.sub(r"[^\w+-]", "_", f"{task}-{sampler}-{budget}")
            saved = run_variant(cohort, config, folds, comparison.scores, path.with_suffix(""), own_logs)._asdict()
            write_json(path, saved)
        results[sampler, budget] = Measured(**saved)
    outcomes = {
        variant: Outcomes(
            first.labels,
            first.patients,
            folds,
            np.array(r.probabilities),
            np.zeros_like(folds),
            {k: np.array(v) for k, v in r.scores.items()},
        )
        for variant, r in results.items()
    }
    return list(_sampler_rows(task, outcomes, results)), list(_score_rows(task, outcomes, results, comparison.scores))


def _sampler_rows(task: str, outcomes: dict[Any, Outcomes], results: dict[Any, Measured]) -> Iterator[dict[str, Any]]:
    leader = next(iter(outcomes))[0]
    most = max(budget for _, budget in outcomes)
    for (sampler, budget), own in outcomes.items():
        row: dict[str, Any] = {"task": task, "sampler": sampler, "slices": budget or "all"}
        folds = [figures(own.where(own.folds == fold), intervals=False) for fold in np.unique(own.folds)]
        for name in ("accuracy", "recall"):
            row |= _by_fold(name, [fold[name] for fold in folds])
        row["auroc"] = figures(own, intervals=False)["auroc"]
        base = outcomes[leader, budget or most]
        row |= _paired(
            Share(~own.wrong), Share(~base.wrong), own, None if own is base else f"{leader} at {budget or most}"
        )
        yield row | {
            "seconds": results[sampler, budget].seconds,
            "published": published(task, ACCURACY.get((sampler, budget))),
        }


def _score_rows(
    task: str, outcomes: dict[Any, Outcomes], results: dict[Any, Measured], scores: list[str]
) -> Iterator[dict[str, Any]]:
    for (sampler, budget), own in outcomes.items():
        folds = [own.where(own.folds == fold) for fold in np.unique(own.folds)]
        for name in scores:
            row: dict[str, Any] = {"task": task, "sampler": sampler, "slices": budget or "all", "score": name}
            row |= _by_fold("recall_mis", [number(recall_mis(fold.wrong, fold.scores[name])) for fold in folds])
            row["recall_mis_chance"] = recall_mis_by_chance(own)
            finder = auroc(own.wrong, own.scores[name])
            row["error_auroc"] = number(finder(np.ones(len(own.labels))))
            row |= _paired(
                finder, auroc(own.wrong, own.scores["entropy"]), own, None if name == "entropy" else "entropy"
            )
            row["extra_ms"] = 1000 * results[sampler, budget].extra_seconds[name]
            yield row | {"published": published(task, RECALL_MIS.get((sampler, budget, name)))}


def _by_fold(name: str, values: list[float | None]) -> dict[str, float | None]:
    defined = [value for value in values if value is not None]
    return {name: mean_of(values), f"{name}_sd": float(np.std(defined, ddof=1)) if len(defined) > 1 else None}


def _paired(own: Statistic, base: Statistic, outcomes: Outcomes, against: str | None) -> dict[str, Any]:
    gap = difference(own, base)
    bounds = interval(gap, outcomes.patients) if against else None
    if bounds is None:
        return dict.fromkeys(["against", "difference", "low", "high", "verdict"])
    verdict = "better" if bounds[0] > 0 else "worse" if bounds[1] < 0 else "tie"
    value = gap(np.ones(len(outcomes.labels)))
    return {"against": against, "difference": value, "low": bounds[0], "high": bounds[1], "verdict": verdict}
