"""A model as the worklist's main process knows it, without torch."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..device_owner import Owner
from ..disk import file_digest
from ..errors import ErfError

if TYPE_CHECKING:
    from .screener import Screener


class ModelFacts(NamedTuple):
    """What the page says of the model."""

    classes: list[str]
    warnings: list[str]
    max_miss: float
    clears: bool  # whether it clears anybody
    training: str  # what it learnt from
    findings: dict[str, float]  # for each, the probability under which a scan can be cleared of it


@dataclass(frozen=True)
class ScreenerPlan:
    """A checkpoint as a worker is told of it, so that the main process never waits for torch."""

    path: Path | None  # of the checkpoint; None for the built-in detector
    digest: str
    sampler: str | None
    device: str | None
    owner: Owner | None = None

    @lru_cache(maxsize=1)  # noqa: B019 (a process serves one model)
    def screener(self) -> "Screener":
        from .screener import Screener

        screener = Screener.load(self.path, self.sampler, "cpu" if self.owner else self.device)
        screener.networks.owner = self.owner
        if self.path and file_digest(self.path) != self.digest:
            raise ErfError(f"{self.path} changed during the run. Run again.")
        return screener

    @property
    def short_name(self) -> str:
        return self.digest[:8] if self.path else "built-in"

    def facts(self) -> ModelFacts:
        classes, panel = self.screener().classes, self.screener().panel
        findings = {name: panel.parts[name].policy.rule.finding_threshold for name in panel.findings}
        return ModelFacts(
            classes, panel.warnings, panel.first.policy.rule.max_miss, panel.clears, panel.trained_on, findings
        )
