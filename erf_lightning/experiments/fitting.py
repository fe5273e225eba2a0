"""`erf fit` and `erf cv`. Each saves its work as it goes, in the folder `state`, and resumes from there."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning
import numpy as np

from ..disk import read_json, write_json
from ..evaluation.referral import Rule, against_chance
from ..loading.cached import Study
from ..options.training import Config
from ..runs import EXTENDED
from ..sampling.networks import shared_networks
from ..screening.checkpoint import Checkpoint
from ..screening.policy import Policy, Reading
from ..training.trainer import Files
from .assessment import Assessment, audit_study, conclude
from .calibrated import Developed, develop, read_all
from .verdicts import training_warnings


def fit(study: Study, config: Config, folds: np.ndarray, out: Path, state: Path) -> Checkpoint:
    """Train on all folds but the first."""
    if _finished(out, state):
        return Checkpoint.load(out / "best.ckpt")
    rows = np.flatnonzero(folds != 0)
    model = develop(study, config, rows, Files.named("final", state / "work", out / "logs"))
    training_side = replace(study, entries=[study.entries[row] for row in rows])
    return _save(study, config, model, rows, training_warnings(model.policy, audit_study(training_side)), out, state)


def cross_validate(
    study: Study, config: Config, folds: np.ndarray, out: Path, state: Path
) -> tuple[Assessment, Checkpoint]:
    """Test each fold with a model and policy made without it, then make both again from all patients."""
    results, records = {}, []
    for fold in range(config.folds):
        record = run_fold(study, config, folds, fold, state / "work", out / "logs")
        policy = Policy.from_plain(record["policy"])
        for row, values in zip(np.flatnonzero(folds == fold), record["readings"], strict=True):
            results[row] = conclude(study, policy, int(row), Reading(*values))
        records.append({"rule": record["policy"]["rule"], "curve": record["curve"]})
    rows = np.arange(len(folds))
    assessment = Assessment(study, [results[row] for row in rows], folds)
    for figures, record in zip(assessment.metrics["folds"], records, strict=True):
        figures |= record
    if _finished(out, state):
        return assessment, Checkpoint.load(out / "best.ckpt")
    print("Training on all patients", file=sys.stderr)
    model = develop(study, config, rows, Files.named("final", state / "work", out / "logs"))
    policy = replace(model.policy, rule=_checked(model.policy.rule, assessment.metrics["intervals"]))
    warnings = training_warnings(policy, assessment.metrics["audit"])
    return assessment, _save(study, config, model._replace(policy=policy), rows, warnings, out, state)


def _finished(out: Path, state: Path) -> bool:
    return (out / "best.ckpt").exists() and not (state / EXTENDED).exists()


def _checked(rule: Rule, intervals: dict[str, Any]) -> Rule:
    """The saved model clears nobody if the folds' models failed."""
    if (chance := against_chance(intervals["auroc"])) != "better":
        rule = replace(rule, above_chance=False, too_few=rule.too_few or chance == "unknown")
    return replace(rule, overrun=intervals["miss_rate"][0] > rule.max_miss)


def run_fold(study: Study, config: Config, folds: np.ndarray, fold: int, work: Path, logs: Path) -> dict[str, Any]:
    path = work / f"fold-{fold + 1}.json"
    if (record := read_json(path)) is None:
        print(f"Training fold {fold + 1} of {config.folds}", file=sys.stderr)
        model = develop(study, config, np.flatnonzero(folds != fold), Files.named(path.stem, work, logs))
        readings = read_all(model.module.classifier, study, np.flatnonzero(folds == fold))
        write_json(path, record := {"policy": model.policy.plain(), "readings": readings, "curve": model.module.curve})
    return record


def write_split(study: Study, folds: np.ndarray, out: Path) -> None:
    scans = [
        {
            "scan": entry.case.source.name,
            "patient": entry.case.patient,
            "label": entry.case.label,
            "fold": int(fold) + 1,
        }
        for entry, fold in zip(study.entries, folds, strict=True)
    ]
    write_json(
        out / "split.json", {"version": 1, "patients": {s["patient"]: s["fold"] for s in scans}, "scans": scans}, 1
    )


def _save(
    study: Study, config: Config, model: Developed, rows: np.ndarray, warnings: list[str], out: Path, state: Path
) -> Checkpoint:
    trained = {study.digests[row] for row in rows}
    checkpoint = Checkpoint(
        study.recipe,
        model.module.classifier,
        shared_networks(study.recipe, config.weights).states(),
        model.policy,
        cohorts=sorted({entry.store.name for entry in study.entries}),
        trained=sorted(trained),
        held_out={d: e.case.label for d, e in zip(study.digests, study.entries, strict=True) if d not in trained},
        warnings=warnings,
        sketches=sorted({study.entries[row].record["sketch"] for row in rows} - {""}),
        lightning={"pytorch-lightning_version": lightning.__version__, "hyper_parameters": dict(model.module.hparams)},
    )
    if model.module.curve:
        write_json(out / "curve.json", model.module.curve, 1)
    checkpoint.save(out / "best.ckpt")
    (state / EXTENDED).unlink(missing_ok=True)
    return checkpoint
