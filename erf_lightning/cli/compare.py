"""`erf compare`."""

import os
from dataclasses import replace
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from ..access import as_private_as
from ..disk import digest, file_digest
from ..errors import ErfError
from ..loading.guards import guarded
from ..options.comparison import CompareConfig
from ..options.data import listed
from ..runs import claim_folder, results_in
from .configs import parse

MOST_SUBSETS = 1024
UNUSED = ["by", "max_miss", "score", "ckpt", "warm_start", "prevalence", "learning_curve"]


def compare(argv: list[str], **about: str) -> None:
    config = parse(CompareConfig, argv, UNUSED, **about)
    if config.runs:
        return _compare_runs(config)
    # A task's config comes first, so that the comparison's and the command line's values override it.
    tasks = {Path(task).stem: parse(CompareConfig, ["--config", task, *argv], **about) for task in config.tasks}
    if len(tasks) < len(config.tasks):
        raise ErfError("two of --tasks have the same file name. Rename one.")
    tasks = tasks or {"+".join(config.datasets) or "scans": config}
    # The lists may grow from run to run: a variant does not depend on which others there are.
    growing = {"tasks", "samplers", "budgets", "backbones", "fusions"}
    settings = {
        name: {k: v for k, v in task.settings().items() if k not in growing}
        for name, task in tasks.items()
        if task.variants()
    }
    out = Path(config.out or _comparison_folder(settings, config))
    from ..experiments.compare import compare
    from ..reports.comparison import write_comparison

    folders = [str(Path(folder).resolve()) for folder in listed(config.source)]
    scans = [" ".join(texts) or None for texts in (folders, map(file_digest, config.tables))]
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


def _compare_runs(config: CompareConfig) -> None:
    if len(config.runs) != 2 or replace(config, runs=[], out=None) != CompareConfig():
        raise ErfError("--runs takes the folders of two finished runs, and no other option than --out.")
    from ..reports.runs import read_run, write_runs

    runs = [read_run(Path(folder)) for folder in config.runs]
    out = Path(config.out or f"runs/compare-{digest(list(map(os.path.abspath, config.runs)))[:6]}")
    tables = [Path(folder, "predictions.csv") for folder in config.runs]
    settings = {"command": "compare --runs", "runs": list(map(file_digest, tables))}
    with as_private_as(tables, [out], results_in(out)), claim_folder(out, settings):
        print(write_runs(runs[0], runs[1], out))
    print(f"Figures: {out / 'runs.json'}")
