"""What `erf cv` and `erf test` write: metrics.json, predictions.csv and report.html."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..cohorts.table import normalised
from ..disk import write_json
from ..evaluation.metrics import REVIEW, figures
from ..experiments.assessment import Assessment
from ..experiments.calibrated import inner_folds
from ..experiments.verdicts import fold_warnings, missed, objections_of_test, shortcut_warnings
from ..options.training import Config
from ..scans.names import relative_to
from ..screening.checkpoint import Checkpoint
from ..screening.pictures import captions_of, jpeg, most_telling, sheet
from ..screening.policy import NOT_SCORED, Result
from .charts import charts
from .page import data_url, write_page
from .spreadsheet import write_predictions

WORST_ERRORS = 8
THUMBNAILS, THUMBNAIL_PIXELS = 8, 160
MOST_GROUPS = 20
LIBRARIES = ("torch", "lightning", "scikit-learn", "pydicom", "numpy")


def write_evaluation(
    assessment: Assessment, checkpoint: Checkpoint, config: Config, out: Path, crossed: bool
) -> dict[str, Any]:
    """`crossed` tells a cross-validation from a test. Returns the metrics."""
    cohort, outcomes, rule = assessment.cohort, assessment.outcomes, checkpoint.policy.rule
    metrics = assessment.metrics | _verdict(assessment, checkpoint, crossed)
    metrics |= {
        "classes": cohort.classes,
        "score": checkpoint.policy.score,
        "rule": asdict(rule),
        "groups": {name: _by_group(assessment, values) for name, values in _columns(assessment, config).items()},
        "excluded": [item._asdict() for item in cohort.excluded],
    }
    write_json(out / "metrics.json", {"version": 1} | metrics, indent=1)

    cases = [entry.case for entry in cohort.entries]
    rows = [
        (
            case.source.name,
            result,
            {"label": case.label, "patient": case.patient, "fold": int(fold) + 1} | case.source.identifiers,
        )
        for case, result, fold in zip(cases, assessment.results, assessment.folds, strict=True)
    ]
    rows += [
        (item.name, Result(NOT_SCORED, f"Left out: {item.reason}"), {})
        for item in cohort.excluded
        if item.kind != "row"
    ]
    columns = ["label", "patient", "fold"] if crossed else ["label", "patient"]
    write_predictions(out / "predictions.csv", cohort.classes, rows, columns)

    numbers = range(len(cohort.classes))
    predicted, decided = (
        Counter(zip(outcomes.labels, c, strict=True)) for c in (outcomes.probabilities.argmax(1), outcomes.decisions)
    )
    write_page(
        out / "report.html",
        "evaluation.html",
        m=metrics,
        crossed=crossed,
        inner_folds=inner_folds(checkpoint.recipe),
        config=config,
        recipe=checkpoint.recipe,
        plan=checkpoint.classifier.architecture,
        scope=checkpoint.policy.scope,
        sketched=bool(checkpoint.sketches),
        missed=missed(metrics),
        short=(short := relative_to(cohort.roots)),
        phantoms=cohort.phantoms,
        sizes=[((outcomes.labels == i).sum(), len(set(outcomes.patients[outcomes.labels == i]))) for i in numbers],
        predicted=[[predicted[i, j] for j in numbers] for i in numbers],
        decided=[[decided[i, j] for j in (*numbers, REVIEW)] for i in numbers],
        charts={title: data_url(svg, "svg+xml") for title, svg in charts(outcomes, checkpoint.policy.score).items()},
        errors=[item | {"scan": short(item["scan"])} for item in _worst_errors(assessment)],
        libraries=", ".join(f"{name} {version(name)}" for name in LIBRARIES),
    )
    return metrics


def _verdict(assessment: Assessment, checkpoint: Checkpoint, crossed: bool) -> dict[str, Any]:
    """Whether the model is usable, and the warnings, failures first."""
    metrics, policy = assessment.metrics, checkpoint.policy
    if crossed:
        failures, cautions = list[str](), fold_warnings(metrics, policy)
    else:
        metrics["counts"]["unlike_scans"] = assessment.unlike(policy)
        failures, cautions = objections_of_test(metrics, policy)
        if assessment.cohort.on_stand_ins:
            failures.append(
                "The test cannot show that the model is usable: the scans' files are gone, and the stored 8-bit "
                "slices that stood in score otherwise. Put the files back."
            )
        cautions += shortcut_warnings(metrics["audit"], "test")
    warnings = failures + checkpoint.warnings + cautions
    return {"usable": not failures and not policy.fault, "warnings": warnings}


def _columns(assessment: Assessment, config: Config) -> dict[str, list[str]]:
    entries = assessment.cohort.entries
    columns = {"scanner": [entry.record.acquisition.scanner for entry in entries]}
    for name in config.by_columns:
        columns[name] = [
            {normalised(k): v for k, v in e.case.columns.items()}.get(normalised(name), "") for e in entries
        ]
    return {name: [value or "not recorded" for value in values] for name, values in columns.items()}


def _by_group(assessment: Assessment, values: list[str]) -> dict[str, Any]:
    """The largest groups, and the rest as one."""
    common = dict(Counter(values).most_common(MOST_GROUPS))
    groups = np.array([value if value in common else "all others" for value in values])
    return {str(name): figures(assessment.outcomes.where(groups == name)) for name in np.unique(groups)}


def _worst_errors(assessment: Assessment) -> Iterator[dict[str, Any]]:
    """Diseased scans that were cleared come first, then the most confident mistakes."""
    outcomes = assessment.outcomes
    right = outcomes.probabilities[np.arange(len(outcomes.labels)), outcomes.labels]
    for row in [row for row in np.lexsort((right, outcomes.decisions != 0)) if outcomes.wrong[row]][:WORST_ERRORS]:
        entry, result = assessment.cohort.entries[row], assessment.results[row]
        images = entry.read("sample").array
        shown = most_telling(result, len(images), THUMBNAILS)
        small = [cv2.resize(image, (THUMBNAIL_PIXELS,) * 2, interpolation=cv2.INTER_AREA) for image in images[shown]]
        yield {
            "scan": entry.case.source.name,
            "kind": result.kind,
            "result": result,
            "picture": data_url(jpeg(sheet(small, len(small)))),
            "captions": captions_of(result, shown),
            "sides": bool(entry.record.spacing),
            "slices": entry.record.slices,
            "label": entry.case.label,
        }
