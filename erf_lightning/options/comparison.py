"""The settings of a comparison. The docstring is the command's help."""

from dataclasses import dataclass, field, replace

from ..errors import ErfError
from ..sampling.recipe import SCORES
from .training import Config


@dataclass
class CompareConfig(Config):
    """The comparison. Any other option applies to every task.

    Args:
        runs: Two finished runs of `erf cv` or `erf test`, to compare on the scans that both scored.
        tasks: Configs that each name a cohort. Leave it out to compare on --dataset or --source.
        samplers: The samplers. The first is the one that the others are set against.
        budgets: The numbers of slices.
        scores: Uncertainties to compare: entropy, discrepancy, huq, ensemble, mc-dropout, slices, distance.
        full_size: A smaller --size for Full CT alone.
        full_epochs: Fewer epochs for Full CT alone.
    """

    runs: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    samplers: list[str] = field(default_factory=list)
    budgets: list[int] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)
    full_size: int | None = None
    full_epochs: int | None = None

    def variants(self) -> dict[tuple[str, int], Config]:
        """By sampler and budget. Full CT has no budget, so it runs once."""
        if self.ckpt:
            raise ErfError("`erf compare` trains from no --ckpt. Run `erf cv --ckpt`, and then `erf compare --runs`.")
        if unknown := set(self.scores) - {*SCORES, "ensemble", "mc-dropout"}:
            raise ErfError(f"--scores has no {min(unknown)}. See `erf compare --help`.")
        recipe = self.make_recipe()
        variants: dict[tuple[str, int], Config] = {}
        for budget in self.budgets or [recipe.slices]:
            for sampler in self.samplers or [recipe.sampler]:
                if sampler != "full":
                    variants[sampler, budget] = replace(self, sampler=sampler, slices=budget).resolved()
        if "full" in (self.samplers or [recipe.sampler]):
            trainer = self.trainer | ({"max_epochs": self.full_epochs} if self.full_epochs else {})
            variants["full", 0] = replace(
                self, sampler="full", size=self.full_size or self.size, trainer=trainer
            ).resolved()
        return variants
