"""`erf fit`, `erf cv` and `erf test`."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..cohorts.cohort import class_counts
from ..disk import digest, file_digest
from ..errors import ErfError
from ..loading.cached import CachedCohort
from ..loading.folds import folds_of, write_split
from ..loading.guards import guarded
from ..loading.load import load_for_training
from ..loading.overlap import new_to_parent
from ..options.data import CohortOptions
from ..options.training import Config, TestConfig
from ..runs import RunFolder, check_folder, claim_folder
from ..store.store import Store
from .configs import parse


def fit(argv: list[str], **about: str) -> None:
    config = parse(Config, argv, ["prevalence", "learning_curve"], **about).resolved()
    out = Path(config.out or ".")
    with guarded([config], out):
        cohort, config, settings = _prepare("fit", config, out)
        from ..experiments.findings import fit_findings
        from ..experiments.fitting import fit

        folds = folds_of(cohort, config)
        with claim_folder(out, settings):
            write_split(cohort, folds, out)
            warnings = (fit_findings if config.findings else fit)(cohort, config, folds, RunFolder.of(out)).warnings
    for warning in warnings:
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
        from ..experiments.findings import validate_findings
        from ..experiments.validation import validate
        from ..reports.evaluation import claim_figures, write_evaluation
        from ..reports.findings import write_findings
        from .figures import show

        folds, folder = folds_of(cohort, config), RunFolder.of(out)
        with claim_folder(out, settings):
            claim_figures(out)
            write_split(cohort, folds, out)
            if config.findings:
                show(write_findings(*validate_findings(cohort, config, folds, folder), config, out, "cv"), out)
            else:
                show(write_evaluation(*validate(cohort, config, folds, folder), config, out, "cv"), out)
    print(f"Model: {out / 'best.ckpt'}")


def test(argv: list[str], **about: str) -> None:
    listed = {field.name for field in fields(CohortOptions)} | {"ckpt", "sampler", "out", "negative", "prevalence"}
    config = parse(TestConfig, argv, {field.name for field in fields(Config)} - listed, **about)
    if not config.ckpt:
        raise ErfError("name the model to test: --ckpt best.ckpt.")
    from ..experiments.findings import test_findings
    from ..experiments.testing import load_test_cohort, test, tests_outside
    from ..reports.evaluation import claim_figures, write_evaluation
    from ..reports.findings import write_findings
    from ..screening.screener import Screener
    from .figures import show

    path = Path(config.ckpt)
    panel = Screener.load(path, config.own_sampler, config.device).panel
    if config.max_miss not in (Config.max_miss, panel.first.policy.rule.max_miss):
        raise ErfError("a test keeps the checkpoint's thresholds. Give --max_miss to `erf cv` or `erf fit`.")
    held_out = [] if tests_outside(panel.first, config) else panel.first.cohorts
    with guarded([config], Path(config.out or "runs"), [Store.open(Path(config.cache), name) for name in held_out]):
        cohort = load_test_cohort(panel, path, config)
        settings = {"command": "test", "checkpoint": file_digest(path), "scans or labels": cohort.identity()}
        out = Path(config.out or f"runs/test-{digest(settings)[:6]}")
        kind: Any = "held out" if held_out else "outside"
        with claim_folder(out, settings):
            claim_figures(out)
            if panel.findings:
                show(write_findings(test_findings(panel, cohort), panel, config, out, kind), out)
            else:
                show(write_evaluation(test(panel.first, cohort), panel.first, config, out, kind), out)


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
