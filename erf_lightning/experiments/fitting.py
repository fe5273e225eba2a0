"""`erf fit` and `erf cv`. Each saves its work as it goes, in the folder `state`, and resumes from there."""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import lightning
import numpy as np

from ..disk import write_json
from ..evaluation.paired import MEASURES
from ..evaluation.referral import Rule
from ..loading.cached import CachedCohort
from ..options.training import Config
from ..runs import EXTENDED
from ..screening.checkpoint import Checkpoint, Training
from ..screening.policy import Answer, Policy
from ..training.callbacks import TrainingFiles
from .assessment import Assessment, audit_cohort
from .calibrated import MAPPED_ERRORS, CalibratedModel, answers_for, train_and_calibrate
from .resuming import each_fold, in_scan_order
from .verdicts import chance_of, training_warnings

KEPT_FIGURES = ("scans", "patients", "intervals", "idle_folds", *(name for name in MEASURES if name != "brier"))


def fit(cohort: CachedCohort, config: Config, folds: np.ndarray, out: Path, state: Path) -> Checkpoint:
    """Train on all folds but the first."""
    if _finished(out, state):
        return Checkpoint.load(out / "best.ckpt")
    rows = np.flatnonzero(folds != 0)
    model = train_and_calibrate(cohort, config, rows, TrainingFiles.named("final", state / "work", out / "logs"))
    training_side = replace(cohort, entries=[cohort.entries[row] for row in rows])
    return _save(cohort, config, model, rows, training_warnings(model.policy, audit_cohort(training_side)), out, state)


def cross_validate(
    cohort: CachedCohort, config: Config, folds: np.ndarray, out: Path, state: Path
) -> tuple[Assessment, Checkpoint]:
    """Test each fold with a model and policy made without it, then make both again from all patients."""
    assessment, records = assess_folds(cohort, config, folds, state / "work", out / "logs")
    for figures, record in zip(assessment.metrics["folds"], records, strict=True):
        figures |= {"rule": record["policy"]["rule"], "curve": record["curve"]}
    rules = [Rule(**record["policy"]["rule"]) for record in records]
    assessment.metrics["idle_folds"] = sum(bool(rule.lacking) or not rule.above_chance for rule in rules)
    if _finished(out, state):
        return assessment, Checkpoint.load(out / "best.ckpt")
    print("Training on all patients", file=sys.stderr)
    rows = np.arange(len(folds))
    model = train_and_calibrate(cohort, config, rows, TrainingFiles.named("final", state / "work", out / "logs"))
    policy = replace(model.policy, rule=_checked(model.policy.rule, assessment.metrics))
    warnings = training_warnings(policy, assessment.metrics["audit"])
    kept = {name: assessment.metrics[name] for name in KEPT_FIGURES}
    return assessment, _save(cohort, config, model._replace(policy=policy), rows, warnings, out, state, kept)


def assess_folds(
    cohort: CachedCohort, config: Config, folds: np.ndarray, work: Path, logs: Path, part: str = ""
) -> tuple[Assessment, list[dict[str, Any]]]:
    """The results out of fold, and what each fold recorded. `part` names a further round over the same folds."""
    records = each_fold(config.folds, work, partial(run_fold, cohort, config, folds, work, logs, part=part), part)
    policies = [Policy.from_plain(record["policy"]) for record in records]
    answers = [Answer(*values) for values in in_scan_order(folds, [record["readings"] for record in records])]
    return Assessment.of(cohort, policies, answers, folds), records


def _finished(out: Path, state: Path) -> bool:
    return (out / "best.ckpt").exists() and not (state / EXTENDED).exists()


def _checked(rule: Rule, metrics: dict[str, Any]) -> Rule:
    """The saved model clears nobody if the folds' models failed."""
    if (chance := chance_of(metrics)) != "better":
        rule = replace(rule, above_chance=False, too_few=rule.too_few or chance == "unknown")
    return replace(rule, overrun=metrics["intervals"]["miss_rate"][0] > rule.max_miss)


def run_fold(
    cohort: CachedCohort, config: Config, folds: np.ndarray, work: Path, logs: Path, fold: int, part: str = ""
) -> dict[str, Any]:
    files = TrainingFiles.named(f"fold-{fold + 1}{part and '-'}{part}", work, logs)
    model = train_and_calibrate(cohort, config, np.flatnonzero(folds != fold), files)
    answers = answers_for(model.module.classifier, cohort, np.flatnonzero(folds == fold), MAPPED_ERRORS)
    plain = [[*a[:-1], None if a.maps is None else a.maps.astype(float).round(3).tolist()] for a in answers]
    return {"policy": model.policy.plain(), "readings": plain, "curve": model.module.curve}


def write_split(cohort: CachedCohort, folds: np.ndarray, out: Path) -> None:
    scans = [
        {
            "scan": entry.case.source.name,
            "patient": entry.case.patient,
            "label": entry.case.label,
            "fold": int(fold) + 1,
        }
        for entry, fold in zip(cohort.entries, folds, strict=True)
    ]
    write_json(
        out / "split.json", {"version": 1, "patients": {s["patient"]: s["fold"] for s in scans}, "scans": scans}, 1
    )


def _save(
    cohort: CachedCohort,
    config: Config,
    model: CalibratedModel,
    rows: np.ndarray,
    warnings: list[str],
    out: Path,
    state: Path,
    figures: dict[str, Any] | None = None,
) -> Checkpoint:
    trained, sketches = {cohort.digests[row] for row in rows}, {cohort.entries[row].record.sketch for row in rows}
    if parent := config.parent if config.warm_start else None:  # what it learnt, and from whom, lives on in this one
        trained, sketches = trained | set(parent.trained), sketches | set(parent.sketches)
        shortcuts = (text for text in parent.warnings if "shortcut" in text)
        warnings = warnings + [text.replace("the training scans", "an earlier model's scans") for text in shortcuts]
    checkpoint = Checkpoint(
        cohort.recipe,
        model.module.classifier,
        config.networks.load().states(),
        model.policy,
        cohorts=sorted({entry.store.name for entry in cohort.entries}),
        trained=sorted(trained),
        held_out={d: e.case.label for d, e in zip(cohort.digests, cohort.entries, strict=True) if d not in trained},
        warnings=warnings,
        sketches=sorted(sketches - {""}),
        lightning={"pytorch-lightning_version": lightning.__version__, "hyper_parameters": dict(model.module.hparams)},
        training=_training(cohort, rows, parent.trained_on if parent else "", figures or {}),
    )
    if model.module.curve:
        write_json(out / "curve.json", model.module.curve, 1)
    checkpoint.save(out / "best.ckpt")
    (state / EXTENDED).unlink(missing_ok=True)
    return checkpoint


def _training(cohort: CachedCohort, rows: np.ndarray, parent: str, figures: dict[str, Any]) -> Training:
    scans = np.bincount(cohort.labels[rows], minlength=len(cohort.classes)).tolist()
    counts = Counter(cohort.entries[row].record.acquisition.scanner for row in rows)
    scanners = [] if cohort.phantoms else [name for name, _ in counts.most_common() if name]
    return Training(
        scans, len(set(cohort.patients[rows])), cohort.phantoms, scanners, list(cohort.merged), parent, figures
    )
