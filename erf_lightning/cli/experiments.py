"""`erf fit`, `erf cv` and `erf test`."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..cohorts.cohort import class_counts
from ..disk import digest, file_digest
from ..errors import ErfError
from ..loading.cached import CachedCohort
from ..loading.guards import guarded
from ..loading.load import load_for_training
from ..loading.overlap import new_to_parent
from ..options.data import CohortOptions
from ..options.training import Config, TestConfig
from ..runs import check_folder, claim_folder
from ..store.store import Store
from ..wording import decimal
from .configs import parse

FIGURES = {
    "accuracy": "Accuracy",
    "recall": "Recall",
    "auroc": "AUROC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "miss_rate": "Diseased cleared",
    "cleared_rate": "Healthy cleared",
    "false_flag_rate": "Healthy flagged",
    "review_rate": "To review",
    "read_rate": "Flagged or review",
}


def fit(argv: list[str], **about: str) -> None:
    config = parse(Config, argv, ["prevalence", "learning_curve"], **about).resolved()
    out = Path(config.out or ".")
    with guarded([config], out):
        cohort, config, settings = _prepare("fit", config, out)
        from ..experiments.fitting import fit, write_split

        folds = cohort.folds(config.folds, config.seed)
        with claim_folder(out, settings) as state:
            write_split(cohort, folds, out)
            checkpoint = fit(cohort, config, folds, out, state)
    for warning in checkpoint.warnings:
        print(f"WARNING: {warning}")
    print(
        f"Wrote {out / 'best.ckpt'}. `erf test --ckpt {out / 'best.ckpt'}` tests it on the "
        f"{(folds == 0).sum()} held-out scans."
    )


def cv(argv: list[str], **about: str) -> None:
    config = parse(Config, argv, **about).resolved()
    out = Path(config.out or f"runs/cv-{config.short_name()}")
    with guarded([config], out):
        cohort, config, settings = _prepare("cv", config, out)
        from ..experiments.adaptation import compare_with_parent
        from ..experiments.fitting import cross_validate, write_split
        from ..experiments.learning_curve import learning_curve
        from ..reports.evaluation import claim_figures, write_evaluation

        folds = cohort.folds(config.folds, config.seed)
        with claim_folder(out, settings) as state:
            claim_figures(out)
            write_split(cohort, folds, out)
            assessment, checkpoint = cross_validate(cohort, config, folds, out, state)
            if config.ckpt and config.warm_start:
                assessment.metrics["adaptation"] = compare_with_parent(assessment, config, state / "work", out / "logs")
            if config.frozen if config.learning_curve is None else config.learning_curve:
                assessment.metrics["learning_curve"] = learning_curve(assessment, config, state / "work")
            _show(write_evaluation(assessment, checkpoint, config, out, "cv"), out)
    print(f"Model: {out / 'best.ckpt'}")


def test(argv: list[str], **about: str) -> None:
    listed = {field.name for field in fields(CohortOptions)} | {"ckpt", "sampler", "out", "negative", "prevalence"}
    config = parse(TestConfig, argv, {field.name for field in fields(Config)} - listed, **about)
    if not config.ckpt:
        raise ErfError("name the model to test: --ckpt best.ckpt.")
    from ..experiments.testing import load_test_cohort, test, tests_outside
    from ..reports.evaluation import claim_figures, write_evaluation
    from ..screening.screener import Screener

    path = Path(config.ckpt)
    screener = Screener.load(path, config.own_sampler, config.device)
    if config.max_miss not in (Config.max_miss, screener.policy.rule.max_miss):
        raise ErfError("a test keeps the checkpoint's thresholds. Give --max_miss to `erf cv` or `erf fit`.")
    held_out = [] if tests_outside(screener.checkpoint, config) else screener.checkpoint.cohorts
    with guarded([config], Path(config.out or "runs"), [Store.open(Path(config.cache), name) for name in held_out]):
        cohort = load_test_cohort(screener, path, config)
        settings = {"command": "test", "checkpoint": file_digest(path), "scans or labels": cohort.identity()}
        out = Path(config.out or f"runs/test-{digest(settings)[:6]}")
        with claim_folder(out, settings):
            claim_figures(out)
            assessment, model = test(screener, cohort), screener.checkpoint
            _show(write_evaluation(assessment, model, config, out, "held out" if held_out else "outside"), out)


def _prepare(command: str, config: Config, out: Path) -> tuple[CachedCohort, Config, dict[str, Any]]:
    """Everything that can be refused is refused before the folder is claimed, and if possible before the build."""
    check_folder(out, settings := {"command": command} | config.settings())
    from ..training.augmentation import check_augmentation
    from ..training.trainer import make_trainer, quietly

    check_augmentation(config.model.augment, config.make_recipe().size)
    with quietly():
        make_trainer(config)
    cohort, config = new_to_parent(load_for_training(config), config)
    if not config.frozen and config.pretrained and (command == "cv" or not (config.ckpt and config.warm_start)):
        config.networks.origin()  # a fresh model needs it, and may come hours from now
    print(class_counts(entry.case for entry in cohort.entries), file=sys.stderr)
    return cohort, config, settings | {"scans or labels": cohort.identity()}


def _show(metrics: dict[str, Any], out: Path) -> None:
    from ..experiments.verdicts import missed

    def line(title: str, value: float | None, bounds: list[float] | None, remark: str = "") -> None:
        span = f"({decimal(bounds[0])} to {decimal(bounds[1])})" if bounds else ""
        print(f"  {title:18} {'  '.join(filter(None, [decimal(value), span, remark]))}")

    print(" ".join(metrics["verdict"].values()).strip())
    for warning in metrics["warnings"]:
        print(f"WARNING: {warning}")
    print(f"{metrics['scans']} scans of {metrics['patients']} patients, with 95% intervals by patient:")
    for name, title in FIGURES.items():
        line(title, metrics[name], metrics["intervals"][name], missed(metrics) if name == "miss_rate" else "")
        if name == "recall":
            for label, row in metrics["recall_by_class"].items():
                line(f"  {label}", row["recall"], row["interval"], f"{row['right']} of {row['scans']} scans")
    others = {"entropy": metrics["recall_mis_by_score"]["entropy"], "chance": metrics["recall_mis_chance"]}
    beside = "".join(f"; by {name} {decimal(value)}" for name, value in others.items() if name != metrics["score"])
    line("Recall_mis", metrics["recall_mis"], None, f"(by {metrics['score']}{beside})")
    for name in ("old", "fresh") if "adaptation" in metrics else ():
        other = metrics["adaptation"][name]
        line(f"AUROC, {name} model", other["auroc"], other["intervals"]["auroc"])
    if assumed := metrics["counts"]["assumed_scans"]:
        print(f"Nothing identifies the patient of {assumed} scans, so ERF assumed one scan each.")
    print(f"Report: {out / 'report.html'}")
