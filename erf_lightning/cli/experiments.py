"""`erf fit`, `erf cv`, `erf test` and `erf compare`."""

import os
import sys
from dataclasses import fields
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from ..cohorts.cohort import class_counts
from ..disk import digest, file_digest
from ..errors import ErfError
from ..loading.cached import CachedCohort
from ..loading.guards import guarded
from ..loading.load import load_for_training
from ..options.comparison import CompareConfig
from ..options.data import CohortOptions
from ..options.training import Config, TestConfig
from ..runs import check_folder, claim_folder
from ..store.store import Store
from ..wording import decimal
from .configs import parse

MOST_SUBSETS = 1024
FIGURES = {
    "accuracy": "Accuracy",
    "recall": "Recall",
    "auroc": "AUROC",
    "miss_rate": "Diseased cleared",
    "cleared_rate": "Healthy cleared",
    "false_flag_rate": "Healthy flagged",
    "review_rate": "To review",
    "read_rate": "Flagged or review",
}


def fit(argv: list[str], **about: str) -> None:
    config = parse(Config, argv, **about).resolved()
    out = Path(config.out or ".")
    with guarded([config], out):
        cohort, settings = _prepare("fit", config, out)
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
        cohort, settings = _prepare("cv", config, out)
        from ..experiments.fitting import cross_validate, write_split
        from ..reports.evaluation import write_evaluation

        folds = cohort.folds(config.folds, config.seed)
        with claim_folder(out, settings) as state:
            write_split(cohort, folds, out)
            assessment, checkpoint = cross_validate(cohort, config, folds, out, state)
            _show(write_evaluation(assessment, checkpoint, config, out, crossed=True), out)
    print(f"Model: {out / 'best.ckpt'}")


def test(argv: list[str], **about: str) -> None:
    listed = {field.name for field in fields(CohortOptions)} | {"ckpt", "sampler", "out"}
    config = parse(TestConfig, argv, {field.name for field in fields(Config)} - listed, **about)
    if not config.ckpt:
        raise ErfError("name the model to test: --ckpt best.ckpt.")
    from ..experiments.testing import load_test_cohort, test, tests_outside
    from ..reports.evaluation import write_evaluation
    from ..screening.screener import Screener

    path = Path(config.ckpt)
    own_sampler = config.sampler if config.sampler and set(config.sampler) & set(":.") else None
    screener = Screener.load(path, own_sampler, config.device)
    if config.max_miss not in (Config.max_miss, screener.policy.rule.max_miss):
        raise ErfError("a test keeps the checkpoint's thresholds. Give --max_miss to `erf cv` or `erf fit`.")
    held_out = [] if tests_outside(screener.checkpoint, config) else screener.checkpoint.cohorts
    with guarded([config], Path(config.out or "runs"), [Store.open(Path(config.cache), name) for name in held_out]):
        cohort = load_test_cohort(screener, path, config)
        settings = {"command": "test", "checkpoint": file_digest(path), "scans or labels": cohort.identity()}
        out = Path(config.out or f"runs/test-{digest(settings)[:6]}")
        with claim_folder(out, settings):
            _show(write_evaluation(test(screener, cohort), screener.checkpoint, config, out, crossed=False), out)


def compare(argv: list[str], **about: str) -> None:
    config = parse(CompareConfig, argv, ["by", "max_miss", "score"], **about)
    # A task's config comes first, so that the comparison's and the command line's values override it.
    tasks = {Path(task).stem: parse(CompareConfig, ["--config", task, *argv], **about) for task in config.tasks}
    if len(tasks) < len(config.tasks):
        raise ErfError("two of --tasks have the same file name. Rename one.")
    tasks = tasks or {"+".join(config.datasets) or "scans": config}
    # The lists may grow from run to run: a variant does not depend on which others there are.
    growing = {"tasks", "samplers", "budgets"}
    settings = {
        name: {k: v for k, v in task.settings().items() if k not in growing}
        for name, task in tasks.items()
        if task.variants()
    }
    out = Path(config.out or _comparison_folder(settings, config))
    from ..experiments.compare import compare
    from ..reports.comparison import write_comparison

    scans = [config.source and str(Path(config.source).resolve()), config.labels and file_digest(Path(config.labels))]
    whole = {"command": "compare", "source and labels": scans}
    with guarded(list(tasks.values()), out), claim_folder(out, whole, settings) as state:
        tables = [compare(name, task, state / "work", out / "logs") for name, task in tasks.items()]
        print(
            write_comparison(
                [row for variants, _ in tables for row in variants], [row for _, rows in tables for row in rows], out
            )
        )
    print(f"Tables and plot: {out}")


def _comparison_folder(settings: dict[str, Any], config: CompareConfig) -> str:
    """That of a run of some of these tasks, if there is one, so that adding a task repeats no other."""
    subsets = (names for count in range(len(settings), 0, -1) for names in combinations(settings, count))
    folders = [
        f"runs/compare-{digest({name: settings[name] for name in names}, config.source, config.labels)[:6]}"
        for names in islice(subsets, MOST_SUBSETS)
    ]
    return next(filter(os.path.exists, folders), folders[0])


def _prepare(command: str, config: Config, out: Path) -> tuple[CachedCohort, dict[str, Any]]:
    """Everything that can be refused is refused before the folder is claimed, and if possible before the build."""
    check_folder(out, settings := {"command": command} | config.settings())
    from ..training.augmentation import check_augmentation
    from ..training.trainer import make_trainer, quietly

    check_augmentation(config.model.augment, config.make_recipe().size)
    with quietly():
        make_trainer(config)
    cohort = load_for_training(config)
    print(class_counts(entry.case for entry in cohort.entries), file=sys.stderr)
    return cohort, settings | {"scans or labels": cohort.identity()}


def _show(metrics: dict[str, Any], out: Path) -> None:
    from ..experiments.verdicts import missed

    def line(title: str, value: float | None, bounds: list[float] | None, remark: str = "") -> None:
        span = f"({decimal(bounds[0])} to {decimal(bounds[1])})" if bounds else ""
        print(f"  {title:18} {'  '.join(filter(None, [decimal(value), span, remark]))}")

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
    if assumed := metrics["counts"]["assumed_scans"]:
        print(f"Nothing identifies the patient of {assumed} scans, so ERF assumed one scan each.")
    print(f"Report: {out / 'report.html'}")
