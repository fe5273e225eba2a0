"""The settings of a comparison. The docstring is the command's help."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from ..errors import ErfError
from ..sampling.recipe import SCORES
from .training import Config


class Variant(NamedTuple):
    sampler: str
    budget: int  # 0 for every slice
    backbone: str = ""  # these two are empty unless they are compared
    fusion: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.backbone, self.fusion, f"{self.sampler} at {self.budget or 'all'}"]))


@dataclass
class CompareConfig(Config):
    """The comparison. Any other option applies to every task.

    Args:
        runs: Two finished runs of `erf cv` or `erf test`, to compare on the scans that both scored.
        tasks: Configs that each name a cohort. Leave it out to compare on --dataset or --source.
        samplers: The samplers. The first of each list is the one that the others are set against.
        budgets: The numbers of slices.
        backbones: The backbones: timm names, Hugging Face ids, or folders that hold a model.
        fusions: The fusions: evidence, pool, attention or transformer.
        scores: Uncertainties to compare: entropy, discrepancy, huq, ensemble, mc-dropout, slices, distance.
        full_size: A smaller --size for Full CT alone.
        full_epochs: Fewer epochs for Full CT alone.
    """

    runs: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    samplers: list[str] = field(default_factory=list)
    budgets: list[int] = field(default_factory=list)
    backbones: list[str] = field(default_factory=list)
    fusions: list[str] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)
    full_size: int | None = None
    full_epochs: int | None = None

    def variants(self) -> dict[Variant, Config]:
        """Every combination of the lists. Full CT has a network of its own and no budget, so it runs once."""
        if self.ckpt:
            raise ErfError("`erf compare` trains from no --ckpt. Run `erf cv --ckpt`, and then `erf compare --runs`.")
        if unknown := set(self.scores) - {*SCORES, "ensemble", "mc-dropout"}:
            raise ErfError(f"--scores has no {min(unknown)}. See `erf compare --help`.")
        if self.backbones and self.backbone_weights:
            raise ErfError("--backbone_weights fits one backbone. List a model's folder among --backbones instead.")
        recipe = self.make_recipe()
        samplers, variants = self.samplers or [recipe.sampler], dict[Variant, Config]()
        lists = self.backbones or [""], self.fusions or [""], self.budgets or [recipe.slices], samplers
        for backbone, fusion, budget, sampler in product(*lists):
            if sampler != "full":
                model = replace(self.model, fusion=fusion or self.model.fusion)
                own = replace(self, sampler=sampler, slices=budget, backbone=backbone or self.backbone, model=model)
                variants[Variant(sampler, budget, backbone, fusion)] = own.resolved()
        if "full" in samplers:
            trainer = self.trainer | ({"max_epochs": self.full_epochs} if self.full_epochs else {})
            variants[Variant("full", 0)] = replace(
                self, sampler="full", backbone_weights=None, size=self.full_size or self.size, trainer=trainer
            ).resolved()
        return variants
