"""What `erf cv` and `erf test` write: metrics.json, predictions.csv, report.html and figures/."""

from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..disk import file_digest, write_json
from ..evaluation.metrics import REVIEW, figures
from ..evaluation.operating import operating_points
from ..evaluation.paired import MEASURES
from ..experiments.assessment import Assessment
from ..experiments.calibrated import inner_folds
from ..experiments.conclusion import Kind, conclusion
from ..experiments.verdicts import missed
from ..loading.cached import CachedCohort
from ..options.training import Config
from ..runs import claim_subfolder
from ..scans.names import relative_to
from ..screening.checkpoint import Checkpoint
from ..screening.pictures import jpeg
from ..screening.policy import NOT_SCORED, Result
from . import mistakes
from .characteristics import characteristics, column_of, groups_of, in_order
from .charts import FILE_NAMES, TITLES, charts, write_figures
from .flow import flow, flow_chart
from .page import data_url, model_name, now, write_page
from .spreadsheet import write_predictions

FIGURES = "figures"
LIBRARIES = ("torch", "lightning", "scikit-learn", "pydicom", "numpy")


def claim_figures(out: Path) -> None:
    claim_subfolder(out, FIGURES, FILE_NAMES)


def write_evaluation(
    assessment: Assessment, checkpoint: Checkpoint, config: Config, out: Path, kind: Kind
) -> dict[str, Any]:
    """Returns the metrics."""
    metrics, cohort = measured(assessment, checkpoint, config, kind), assessment.cohort
    write_json(out / "metrics.json", {"version": 1} | metrics, indent=1)
    write_table(cohort, assessment.results, assessment.folds, out, kind)
    write_page(
        out / "report.html", "evaluation.html", **page_values(assessment, checkpoint, config, metrics, kind, out)
    )
    return metrics


def measured(assessment: Assessment, checkpoint: Checkpoint, config: Config, kind: Kind) -> dict[str, Any]:
    cohort, policy, by = assessment.cohort, checkpoint.policy, _by(assessment.cohort, config)
    metrics = assessment.metrics | conclusion(assessment, checkpoint, kind)
    return metrics | {
        "classes": cohort.classes,
        "merged_labels": cohort.merged,
        "score": policy.score,
        "rule": asdict(policy.rule),
        "prevalence": config.prevalence,
        "operating_points": operating_points(assessment.outcomes, config.prevalence),
        "flow": flow(assessment),
        "groups": {name: _by_group(assessment, values) for name, values in _columns(cohort, by).items()},
        "excluded": [item._asdict() for item in cohort.excluded],
    }


def write_table(cohort: CachedCohort, results: list[Result], folds: np.ndarray, out: Path, kind: Kind) -> None:
    rows, findings = list[tuple[str, Result, dict[str, Any]]](), list(results[0].findings)
    for entry, result, fold in zip(cohort.entries, results, folds, strict=True):
        case = entry.case
        cells = {"label": case.label, "patient": case.patient, "fold": int(fold) + 1, "pixels": entry.record.digest}
        cells |= {"site": case.site, "table_label": case.given or case.label}
        cells |= {f"label_{name}": int(present) for name, present in case.findings.items()}
        rows.append((case.source.name, result, cells | case.source.identifiers))
    lost = [item for item in cohort.excluded if item.kind != "row"]
    rows += [(item.name, Result(NOT_SCORED, f"Left out: {item.reason}"), {}) for item in lost]
    labelled = dict.fromkeys([*findings, *(name for e in cohort.entries for name in e.case.findings if findings)])
    wanted = {"pixels": True, "site": cohort.entries[0].case.site, "table_label": cohort.merged}
    last = [name for name, needed in wanted.items() if needed] + [f"label_{name}" for name in labelled]
    columns = ["label", "patient", "fold"] if kind == "cv" else ["label", "patient"]
    write_predictions(out / "predictions.csv", findings or cohort.classes, rows, columns, last, bool(findings))


def page_values(
    assessment: Assessment,
    checkpoint: Checkpoint,
    config: Config,
    metrics: dict[str, Any],
    kind: Kind,
    out: Path,
    prefix: str = "",
) -> dict[str, Any]:
    """What the templates take. It also writes the figures, whose names begin with `prefix`."""
    cohort, outcomes, recipe = assessment.cohort, assessment.outcomes, checkpoint.recipe
    patients, errors = mistakes.worst_errors(assessment)
    drawn = charts(outcomes, metrics) | {"flow": flow_chart(metrics["flow"], metrics["patients"])}
    strips = {"worst-errors": mistakes.mistakes_figure(patients)} if patients else {}
    svgs = write_figures(drawn | strips, out / FIGURES, prefix)
    numbers = range(len(cohort.classes))
    predicted, decided = (
        Counter(zip(outcomes.labels, c, strict=True)) for c in (outcomes.probabilities.argmax(1), outcomes.decisions)
    )
    table, unrecorded = characteristics(cohort, _by(cohort, config))
    return dict(  # noqa: C408
        m=metrics,
        shared_split=[],
        kind=kind,
        crossed=kind == "cv",
        made=now(),
        config=config,
        checkpoint=checkpoint,
        ckpt_name=config.ckpt and model_name(Path(config.ckpt), file_digest(Path(config.ckpt))),
        folders=config.datasets or [Path(root).absolute().name for root in cohort.roots],
        sites=sorted({entry.case.site for entry in cohort.entries} - {""}),
        recipe=recipe,
        inner_folds=inner_folds(recipe, config.folds),
        blends=not assessment.results[0].key_slices,
        parts=sum(entry.record.verdict.extent != "whole" for entry in cohort.entries),
        measures=MEASURES,
        missed=missed(metrics),
        short=relative_to(cohort.roots),
        phantoms=cohort.phantoms,
        table=table,
        unrecorded=unrecorded,
        predicted=[[predicted[i, j] for j in numbers] for i in numbers],
        decided=[[decided[i, j] for j in (*numbers, REVIEW)] for i in numbers],
        charts={name: (TITLES[name], data_url(svgs[name], "svg+xml")) for name in drawn},
        patients=patients,
        errors=errors,
        error_kinds=mistakes.KINDS,
        strip=lambda images: data_url(jpeg(np.hstack(images)[..., ::-1])),
        libraries=", ".join(f"{name} {version(name)}" for name in LIBRARIES),
    )


def _by(cohort: CachedCohort, config: Config) -> list[str]:
    return config.by_columns + (["site"] if cohort.entries[0].case.site and "site" not in config.by_columns else [])


def _columns(cohort: CachedCohort, by: list[str]) -> dict[str, list[str]]:
    columns = {"scanner": [entry.record.acquisition.scanner for entry in cohort.entries]}
    if cohort.merged:
        columns["label in the table"] = [entry.case.given or entry.case.label for entry in cohort.entries]
    return columns | {name: column_of(cohort, [name]) for name in by}


def _by_group(assessment: Assessment, values: list[str]) -> dict[str, Any]:
    groups = groups_of(values, assessment.outcomes.patients)
    return {name: figures(assessment.outcomes.where(groups == name)) for name in in_order(groups)}
