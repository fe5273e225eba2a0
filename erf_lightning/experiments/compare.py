"""`erf compare`: variants on the same folds, with paired differences."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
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
from ..loading.cached import CachedCohort
from ..loading.folds import folds_of, too_few
from ..loading.load import load_for_training
from ..options.comparison import CompareConfig, Variant
from ..options.training import Config
from .published import ACCURACY, RECALL_MIS, published
from .variants import Measured, run_variant

Row = dict[str, Any]
Table = list[Row]


def compare(task: str, comparison: CompareConfig, work: Path, logs: Path) -> tuple[Table, Table]:
    """Run the task's unfinished variants. Returns a row for each variant, and one for each variant and score."""
    variants = comparison.variants()
    first = load_for_training(next(iter(variants.values())))
    if comparison.findings:
        return _each_finding(task, comparison, first, work, logs)
    folds, results = folds_of(first, comparison), {}
    for place, (variant, config) in enumerate(variants.items(), 1):
        title, recipe = f"Variant {place} of {len(variants)}: {task}, {variant}", config.make_recipe()
        # The code of a user's sampler may have changed, and only running it tells.
        cohort = first if place == 1 else load_for_training(config) if recipe.own_sampler else None
        own = cohort.identity() if cohort and recipe.own_sampler else ""
        model = [variant.backbone, recipe.backbone_digest, variant.fusion] if any(variant[2:]) else []
        path = work / f"{digest(task, variant.sampler, variant.budget, first.cohort_identity(), own, *model)}.json"
        if (saved := read_json(path)) is not None:
            print(f"{title} (done before)", file=sys.stderr)
        else:
            print(title, file=sys.stderr)
            cohort = cohort or load_for_training(config)
            if cohort.cohort_identity() != first.cohort_identity():
                raise ErfError("the scans or labels changed during the comparison. Run it again.")
            own_logs = logs / re.sub(r"[^\w+-]", "_", "-".join(str(part) for part in (task, *variant) if part != ""))
            saved = run_variant(cohort, config, folds, comparison.scores, path.with_suffix(""), own_logs)._asdict()
            write_json(path, saved)
        results[variant] = Measured(**saved)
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
    names = {variant: _names(task, variant, config) for variant, config in variants.items()}
    return list(_variant_rows(names, outcomes, results)), list(_score_rows(names, outcomes, results, comparison.scores))


def _each_finding(
    task: str, comparison: CompareConfig, cohort: CachedCohort, work: Path, logs: Path
) -> tuple[Table, Table]:
    """Each is a task of its own."""
    folds_of(cohort, comparison)  # which refuses if none can be learnt
    tables = []
    for name in comparison.findings:
        if reason := too_few(cohort, name):
            print(f"WARNING: {reason} It is left out.")
        else:
            tables.append(compare(f"{task}: {name}", replace(comparison, label_column=name), work, logs))
    return [row for rows, _ in tables for row in rows], [row for _, rows in tables for row in rows]


def _names(task: str, variant: Variant, config: Config) -> Row:
    model = {"backbone": variant.backbone or config.backbone, "fusion": config.model.fusion}
    return {"task": task, "sampler": variant.sampler, "slices": variant.budget or "all"} | model


def _variant_rows(
    names: dict[Variant, Row], outcomes: dict[Variant, Outcomes], results: dict[Variant, Measured]
) -> Iterator[Row]:
    leader, most = next(iter(outcomes)), max(variant.budget for variant in outcomes)
    for variant, own in outcomes.items():
        row, other = names[variant].copy(), leader._replace(budget=variant.budget or most)
        folds = [figures(own.where(own.folds == fold), intervals=False) for fold in np.unique(own.folds)]
        for name in ("accuracy", "recall"):
            row |= _by_fold(name, [fold[name] for fold in folds])
        row["auroc"] = figures(own, intervals=False)["auroc"]
        base, against = outcomes[other], None if other == variant else str(other)
        row |= _paired(Share(~own.wrong), Share(~base.wrong), own, against)
        row |= {
            "seconds": results[variant].seconds,
            "published": published(row["task"], ACCURACY.get(_as_published(variant))),
        }
        ranking = _paired(auroc(own.labels > 0, own.disease), auroc(own.labels > 0, base.disease), own, against)
        yield row | {f"auroc_{name}": value for name, value in ranking.items() if name != "against"}


def _score_rows(
    names: dict[Variant, Row], outcomes: dict[Variant, Outcomes], results: dict[Variant, Measured], scores: list[str]
) -> Iterator[Row]:
    for variant, own in outcomes.items():
        folds = [own.where(own.folds == fold) for fold in np.unique(own.folds)]
        for name in scores:
            row = names[variant] | {"score": name}
            row |= _by_fold("recall_mis", [number(recall_mis(fold.wrong, fold.scores[name])) for fold in folds])
            row["recall_mis_chance"] = recall_mis_by_chance(own)
            finder = auroc(own.wrong, own.scores[name])
            row["error_auroc"] = number(finder(np.ones(len(own.labels))))
            row |= _paired(
                finder, auroc(own.wrong, own.scores["entropy"]), own, None if name == "entropy" else "entropy"
            )
            row["extra_ms"] = 1000 * results[variant].extra_seconds[name]
            yield row | {"published": published(row["task"], RECALL_MIS.get((*_as_published(variant), name)))}


def _as_published(variant: Variant) -> Any:
    """The paper's tables vary neither backbone nor fusion."""
    return variant if any(variant[2:]) else variant[:2]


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
