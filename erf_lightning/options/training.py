"""The settings of a training run. The docstrings are the commands' help."""

from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..cohorts.answers import ANSWERS, finding_of
from ..cohorts.table import Columns, bare, normalised
from ..disk import digest, file_digest
from ..errors import ErfError
from ..models.origin import find_backbone
from ..sampling.networks import NetworkPlan
from ..sampling.recipe import Recipe
from ..sampling.table import last_stage, revisions
from .data import DataOptions, listed
from .model import FUSIONS, SMALL_MODELS, ModelOptions, Schedule

if TYPE_CHECKING:
    from ..screening.checkpoint import Checkpoint
    from ..screening.panel import Panel

FIXED_BY_PARENT = ("fusion", "width", "layers", "heads")
PAPER_BATCHES = {4: 16, 8: 16, 16: 8, 32: 4, 64: 1}  # by the number of slices
NOT_THE_RESULT = {
    "out",
    "cache",
    "data",
    "source",
    "labels",
    "encoder_weights",
    "backbone_weights",
    "workers",
    "scheduler",
    "device",
    "loader_workers",
    "by",
    "ckpt",
    "split",
    "warm_start",
    "prevalence",
    "learning_curve",
}


@dataclass
class Config(DataOptions):
    """The experiment.

    Args:
        negative: The healthy label, or a list of them. Not needed if it is normal, healthy, negative or control.
        ckpt: A model to start from. It fixes the recipe, and the new model is calibrated on these patients alone.
        warm_start: False takes only the settings of --ckpt, and none of what it learnt.
        prevalence: The share of diseased patients, such as 0.1, at which the report also gives predictive values.
        learning_curve: Whether `erf cv` also trains on fewer patients. The default is true with a frozen backbone.
        folds: How many folds of patients. `erf fit` holds out the first.
        split: The split.json of an earlier run, whose folds this one then uses.
        seed: Seeds the folds and the training.
        max_miss: The expected share of diseased patients who may be cleared as normal.
        loader_workers: Processes that load training batches. The default is 4 with a GPU, and otherwise 0.
        out: The folder for the results. The default is . for fit, and runs/<name> for cv.
        trainer: Arguments of Lightning's Trainer, as LightningCLI takes them, such as --trainer.max_epochs 5.
    """

    negative: str | int | list[str | int] | None = None
    ckpt: str | None = None
    warm_start: bool = True
    prevalence: float | None = None
    learning_curve: bool | None = None
    folds: int = 5
    split: str | None = None
    seed: int = 0
    max_miss: float = 0.05
    loader_workers: int | None = None
    out: str | None = None
    model: ModelOptions = field(default_factory=ModelOptions)
    trainer: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise ErfError("--prevalence is a share, such as 0.1: above 0 and below 1.")

    @property
    def negatives(self) -> list[str]:
        return listed(self.negative)

    @property
    def panel(self) -> "Panel | None":
        """All that --ckpt holds."""
        if not self.ckpt:
            return None
        path = Path(self.ckpt).absolute()
        return _panel(path, path.is_file() and path.stat().st_mtime_ns)

    @property
    def parent(self) -> "Checkpoint | None":
        """The model of --ckpt. Of several findings', that of the one column named, or else the first."""
        if not (panel := self.panel):
            return None
        return panel.part(self.label_column) if isinstance(self.label_column, str) else panel.first

    @property
    def findings(self) -> list[str]:
        return super().findings or (self.panel.findings if self.panel and not self.label_column else [])

    @property
    def columns(self) -> Columns:
        if self.findings and self.negatives:
            raise ErfError("a finding is absent where its cell holds 0, no or false. Leave --negative out.")
        known = self.parent.healthy_labels if self.parent else []  # such as 0
        plain = self.negatives or any(normalised(label) in ANSWERS for label in known)
        columns = replace(super().columns, answers=False) if plain else super().columns
        return (
            columns
            if self.findings or self.negatives
            else replace(columns, label=columns.label or self.learnt_finding or None)
        )

    def of_finding(self, finding: str) -> "Config":
        """As for a run on its column alone. If --ckpt has models of other findings only, it gives the settings."""
        if self.panel and self.panel.findings and not self.panel.has(finding):
            return replace(self, label_column=self.panel.findings[0], warm_start=False)
        other = self.panel and not self.panel.findings and bare(self.learnt_finding) not in ("", bare(finding))
        return replace(self, label_column=finding, warm_start=self.warm_start and not other)

    @property
    def learnt_finding(self) -> str:
        return finding_of(self.parent.policy.classes) if self.parent else ""

    @property
    def recipe_name(self) -> str:
        if self.recipe or not self.parent:
            return super().recipe_name
        return "paper" if self.parent.classifier.architecture.fusion == "transformer" else "fast"

    @property
    def networks(self) -> NetworkPlan:
        if not self.ckpt:
            return super().networks
        checkpoint = Path(self.ckpt).absolute()
        return NetworkPlan(self.make_recipe(), None, checkpoint, self.device, backbone_file=self.backbone_file)

    def make_recipe(self) -> Recipe:
        if not (parent := self.parent):
            patches = self.model.fusion == "evidence" if self.model.fusion else None
            return super().make_recipe().changed(patches=patches)
        parent.check_sampler(self.own_sampler, self.ckpt)
        recipe, plan = parent.recipe.changed(score=self.score), parent.classifier.architecture
        pairs = {name: (getattr(self, name, None), value) for name, value in vars(recipe).items()}
        weights = self.encoder_weights and file_digest(Path(self.encoder_weights))
        pairs["encoder_weights"] = weights, recipe.encoder_digest
        if self.backbone_weights:
            pairs["backbone_weights"] = (
                find_backbone(recipe.backbone, self.backbone_file).digest,
                recipe.backbone_digest,
            )
        for name in FIXED_BY_PARENT:
            given = getattr(self.model, name)
            pairs[f"model.{name}"] = None if given == getattr(ModelOptions, name) else given, getattr(plan, name)
        for name, (given, fixed) in pairs.items():
            if given is not None and digest(given) != digest(fixed):
                raise ErfError(f"the model of --ckpt fixes --{name}, at {fixed or 'none'}. Leave it out.")
        return recipe

    def resolved(self) -> "Config":
        """Checked, and with every default filled in."""
        recipe, paper = self.make_recipe(), self.recipe_name == "paper"
        whole_slices = "transformer" if paper and recipe.sampler != "full" else "pool"
        plan = vars(self.parent.classifier.architecture) if self.parent else {}
        inherited = {name: plan[name] for name in FIXED_BY_PARENT if plan}
        fusion = plan.get("fusion") or self.model.fusion or ("evidence" if recipe.patches else whole_slices)
        batch = next((size for slices, size in PAPER_BATCHES.items() if recipe.slices <= slices), 1)
        schedule = SMALL_MODELS.get(fusion) if recipe.frozen else None
        schedule = schedule or Schedule(
            1e-3, 0.0, 1 if recipe.sampler == "full" else batch, 5, 400 if paper and not recipe.frozen else 40
        )
        defaults: dict[str, Any] = schedule._asdict() | {"fusion": fusion, "discrepancy_weight": 1.0 if paper else 0.5}
        trainer = {"max_epochs": defaults.pop("max_epochs")} | self.trainer
        model = replace(self.model, **{k: v for k, v in defaults.items() if getattr(self.model, k) is None} | inherited)
        rules = {
            f"--model.fusion takes {', '.join(FUSIONS)}, not {fusion}.": fusion in FUSIONS,
            "--model.fusion evidence needs a frozen backbone, and takes no --window.": fusion != "evidence"
            or recipe.patches,
            "--model.width must be a multiple of --model.heads.": model.heads > 0 and model.width % model.heads == 0,
            "--model.batch_size and --model.lr must be above 0.": (model.batch_size or 0) > 0 and (model.lr or 0) > 0,
            "--model.dropout must be at least 0 and below 1.": 0 <= model.dropout < 1,
            "--model.augment needs a backbone that trains. Add --frozen false.": not (model.augment and recipe.frozen),
            "--folds takes 2 or more.": self.folds >= 2,
            "--seed takes 0 to 4294967295.": 0 <= self.seed < 2**32,
            "--max_miss is a share, such as 0.05: above 0 and below 1.": 0 < self.max_miss < 1,
            "--warm_start needs a --ckpt to start from.": self.warm_start or bool(self.ckpt),
            "--trainer.max_epochs takes 1 or more.": isinstance(trainer["max_epochs"], int)
            and trainer["max_epochs"] > 0,
            "gradient clipping would let the auxiliary heads change the backbone. Leave it out.": not trainer.get(
                "gradient_clip_val"
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise ErfError(message)
        values = {name: value for name, value in vars(recipe).items() if hasattr(self, name)}
        return replace(self, **values, recipe=self.recipe_name, model=model, trainer=trainer)

    def settings(self) -> dict[str, Any]:
        """All that decides the result, but for the scans themselves."""
        values = {name: value for name, value in asdict(self).items() if name not in NOT_THE_RESULT}
        if not self.model.augment:  # so that a folder from before this option still holds the same run
            del values["model"]["augment"]
        recipe = self.make_recipe()
        revised = {f"{name}_revision": number for name, number in revisions(last_stage(recipe), recipe).items()}
        if self.ckpt:
            values |= {"ckpt": file_digest(Path(self.ckpt)), "warm_start": self.warm_start}
        weights = {"encoder_weights": recipe.encoder_digest, "backbone_weights": recipe.backbone_digest or None}
        return values | revised | weights | {"split": self.split and file_digest(Path(self.split))}

    def short_name(self) -> str:
        return f"{'+'.join(self.datasets) or 'scans'}-{digest(self.settings(), self.source, self.labels)[:6]}"


@dataclass
class TestConfig(Config):
    """The test. The checkpoint fixes the recipe, the classes and the thresholds.

    Args:
        ckpt: The best.ckpt of `erf fit` or `erf cv`.
        negative: The healthy label or labels here, if the model knows them by another name.
        sampler: The import path of your own sampler, if the model was trained with one.
    """

    ckpt: str | None = None


@lru_cache(maxsize=1)
def _panel(path: Path, version: int) -> "Panel":
    from ..screening.panel import Panel

    return Panel.load(path)
