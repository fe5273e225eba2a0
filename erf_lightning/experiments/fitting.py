"""`erf fit` and `erf cv`. Each saves its work as it goes, and resumes from there."""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lightning
import numpy as np

from ..disk import write_json
from ..evaluation.paired import MEASURES
from ..evaluation.referral import Rule
from ..loading.cached import CachedCohort
from ..options.training import Config
from ..runs import EXTENDED, RunFolder
from ..screening.answer import answer_for
from ..screening.checkpoint import Checkpoint, Training
from ..screening.panel import Panel
from ..screening.policy import Answer, Policy
from ..training.callbacks import TrainingFiles
from .assessment import Assessment, audit_cohort, conclude
from .calibrated import MAPPED_ERRORS, CalibratedModel, InnerFolds, answers_for, train_and_calibrate
from .resuming import each_fold, in_scan_order
from .verdicts import chance_of, training_warnings

KEPT_FIGURES = ("scans", "patients", "intervals", "idle_folds", *(name for name in MEASURES if name != "brier"))


class Unlabelled(NamedTuple):
    """Scans whose cell for a finding is blank. Each is scored by its fold's model, and counts in no figure."""

    cohort: CachedCohort
    folds: np.ndarray


def fit(cohort: CachedCohort, config: Config, folds: np.ndarray, folder: RunFolder) -> Checkpoint:
    """Train on all folds but the first."""
    if saved := _finished(folder):
        return saved
    rows = np.flatnonzero(folds != 0)
    files = TrainingFiles.named("final", folder.work, folder.logs)
    model = train_and_calibrate(cohort, config, rows, files, InnerFolds(cohort, config, folds))
    training_side = replace(cohort, entries=[cohort.entries[row] for row in rows])
    return _save(cohort, config, model, rows, training_warnings(model.policy, audit_cohort(training_side)), folder)


def cross_validate(
    cohort: CachedCohort, config: Config, folds: np.ndarray, folder: RunFolder, unlabelled: Unlabelled | None = None
) -> tuple[Assessment, Checkpoint]:
    """Test each fold with a model and policy made without it, then make both again from all patients."""
    assessment, records = assess_folds(cohort, config, folds, folder.work, folder.logs, unlabelled=unlabelled)
    for figures, record in zip(assessment.metrics["folds"], records, strict=True):
        figures |= {"rule": record["policy"]["rule"], "curve": record["curve"]}
    rules = [Rule(**record["policy"]["rule"]) for record in records]
    assessment.metrics["idle_folds"] = sum(bool(rule.lacking) or not rule.above_chance for rule in rules)
    if saved := _finished(folder):
        return assessment, saved
    print("Training on all patients", file=sys.stderr)
    rows = np.arange(len(folds))
    (inner := InnerFolds(cohort, config, folds)).take(_answers(folds, records))
    model = train_and_calibrate(cohort, config, rows, TrainingFiles.named("final", folder.work, folder.logs), inner)
    policy = replace(model.policy, rule=_checked(model.policy.rule, assessment.metrics))
    warnings = training_warnings(policy, assessment.metrics["audit"])
    kept = {name: assessment.metrics[name] for name in KEPT_FIGURES}
    return assessment, _save(cohort, config, model._replace(policy=policy), rows, warnings, folder, kept)


def assess_folds(
    cohort: CachedCohort,
    config: Config,
    folds: np.ndarray,
    work: Path,
    logs: Path,
    part: str = "",
    unlabelled: Unlabelled | None = None,
) -> tuple[Assessment, list[dict[str, Any]]]:
    """The results out of fold, and what each fold recorded. `part` names a further round over the same folds."""
    inner = InnerFolds(cohort, config, folds)
    run = partial(run_fold, cohort, config, folds, work, logs, part=part, unlabelled=unlabelled, inner=inner)
    records = each_fold(config.folds, work, run, part)
    policies = [Policy.from_plain(record["policy"]) for record in records]
    assessment = Assessment.of(cohort, policies, _answers(folds, records), folds)
    if unlabelled:
        others = in_scan_order(unlabelled.folds, [record["unlabelled"] for record in records])
        for row, (fold, values) in enumerate(zip(unlabelled.folds, others, strict=True)):
            assessment.unlabelled.append(conclude(unlabelled.cohort, policies[fold], row, Answer(*values)))
    return assessment, records


def _answers(folds: np.ndarray, records: list[dict[str, Any]]) -> list[Answer]:
    return [Answer(*values) for values in in_scan_order(folds, [record["readings"] for record in records])]


def _finished(folder: RunFolder) -> Checkpoint | None:
    path = folder.out / "best.ckpt"
    return Panel.load(path).first if path.exists() and not (folder.state / EXTENDED).exists() else None


def _checked(rule: Rule, metrics: dict[str, Any]) -> Rule:
    """The saved model clears nobody if the folds' models failed."""
    if (chance := chance_of(metrics)) != "better":
        rule = replace(rule, above_chance=False, too_few=rule.too_few or chance == "unknown")
    return replace(rule, overrun=metrics["intervals"]["miss_rate"][0] > rule.max_miss)


def run_fold(
    cohort: CachedCohort,
    config: Config,
    folds: np.ndarray,
    work: Path,
    logs: Path,
    fold: int,
    part: str = "",
    unlabelled: Unlabelled | None = None,
    inner: InnerFolds | None = None,
) -> dict[str, Any]:
    files = TrainingFiles.named(f"fold-{fold + 1}{part and '-'}{part}", work, logs)
    model = train_and_calibrate(
        cohort, config, np.flatnonzero(folds != fold), files, inner or InnerFolds(cohort, config, folds)
    )
    answers = answers_for(model.module.classifier, cohort, np.flatnonzero(folds == fold), MAPPED_ERRORS)
    plain = [[*a[:-1], None if a.maps is None else a.maps.astype(float).round(3).tolist()] for a in answers]
    record = {"policy": model.policy.plain(), "readings": plain, "curve": model.module.curve}
    if unlabelled:
        inputs = map(unlabelled.cohort.inputs, np.flatnonzero(unlabelled.folds == fold).tolist())
        record["unlabelled"] = [list(answer_for(model.module.classifier, each)[:-1]) for each in inputs]
    return record


def _save(
    cohort: CachedCohort,
    config: Config,
    model: CalibratedModel,
    rows: np.ndarray,
    warnings: list[str],
    folder: RunFolder,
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
        {} if folder.finding else config.networks.load().states(),  # the findings share them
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
        write_json(folder.out / "curve.json", model.module.curve, 1)
    Panel({"": checkpoint}).save(folder.out / "best.ckpt")
    (folder.state / EXTENDED).unlink(missing_ok=True)
    return checkpoint


def _training(cohort: CachedCohort, rows: np.ndarray, parent: str, figures: dict[str, Any]) -> Training:
    scans = np.bincount(cohort.labels[rows], minlength=len(cohort.classes)).tolist()
    counts = Counter(cohort.entries[row].record.acquisition.scanner for row in rows)
    scanners = [] if cohort.phantoms else [name for name, _ in counts.most_common() if name]
    return Training(
        scans, len(set(cohort.patients[rows])), cohort.phantoms, scanners, list(cohort.merged), parent, figures
    )
