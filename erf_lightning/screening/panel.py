"""best.ckpt: one model, or one for each of several findings. Those share a recipe and its fixed networks."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..cohorts.table import bare
from ..errors import ErfError
from ..models.weights import load_tensors, save_tensors
from ..wording import listing
from .checkpoint import Checkpoint

VERSION = 2
SHARED = ("networks", "trained", "sketches")  # a scan that any finding learnt from is new to none


@dataclass(frozen=True)
class Panel:
    parts: dict[str, Checkpoint]  # by finding; a lone model is under ""
    untrained: dict[str, str] = field(default_factory=dict)  # findings that were asked for, and why they are missing

    @classmethod
    def of_findings(cls, parts: dict[str, Checkpoint], networks: dict[str, Any], untrained: dict[str, str]) -> "Panel":
        trained = sorted({digest for part in parts.values() for digest in part.trained})
        sketches = sorted({sketch for part in parts.values() for sketch in part.sketches})
        shared: dict[str, Any] = {"networks": networks, "trained": trained, "sketches": sketches}
        return cls({name: replace(part, **shared) for name, part in parts.items()}, untrained)

    @property
    def first(self) -> Checkpoint:
        """It speaks for all in what they share."""
        return next(iter(self.parts.values()))

    @property
    def findings(self) -> list[str]:
        return [name for name in self.parts if name]

    def has(self, finding: str) -> str:
        """Its own spelling of the finding, or nothing."""
        return finding if finding in self.parts else next((n for n in self.findings if bare(n) == bare(finding)), "")

    def part(self, finding: str) -> Checkpoint:
        """A lone model may stand for any."""
        if (name := self.has(finding)) not in self.parts:
            raise ErfError(
                f"the model knows the findings {listing(self.findings)}, and not {finding}. Give the table's "
                "columns those names."
            )
        return self.parts[name]

    @property
    def clears(self) -> bool:
        return not any(part.policy.fault for part in self.parts.values())

    @property
    def trained_on(self) -> str:
        if not self.findings:
            return self.first.trained_on
        scans = {name: part.training.scans for name, part in self.parts.items() if part.training}
        counts = ", ".join(f"{name} in {own[1]} of {sum(own)}" for name, own in scans.items())
        return self.parts[max(scans, key=lambda name: sum(scans[name]))].describe_training(counts)

    @property
    def warnings(self) -> list[str]:
        if not self.findings:
            return self.first.warnings
        return self.own_warnings + [
            f"For {name}: {text}" for name, part in self.parts.items() for text in part.warnings
        ]

    @property
    def own_warnings(self) -> list[str]:
        """Those that are about no one finding's model."""
        texts = [f"This model does not look for {name}. {why}" for name, why in self.untrained.items()]
        if 0 < len(weak := [name for name, part in self.parts.items() if part.policy.fault]) < len(self.parts):
            texts.append(
                f"No scan is cleared, because none can be cleared of {listing(weak, 'or')}. A model trained without "
                f"{'them' if len(weak) > 1 else 'it'} can clear scans of the others."
            )
        return texts

    def save(self, path: Path) -> None:
        values = self.first.plain()
        if self.findings:
            parts = {n: {k: v for k, v in part.plain().items() if k not in SHARED} for n, part in self.parts.items()}
            values = {key: values[key] for key in SHARED} | {"findings": parts, "untrained": self.untrained}
        save_tensors(values | {"erf_checkpoint": VERSION}, path)

    @classmethod
    def load(cls, path: Path) -> "Panel":
        if not path.is_file():
            raise ErfError(f"{path} is not a file. Give the best.ckpt of `erf fit` or `erf cv`.")
        values = load_tensors(path)
        if not isinstance(values, dict) or "erf_checkpoint" not in values:
            raise ErfError(f"{path} is not an ERF checkpoint. Give the best.ckpt of `erf fit` or `erf cv`.")
        if (version := values.pop("erf_checkpoint")) > VERSION:
            raise ErfError(f"{path} was written by a newer ERF. Upgrade ERF to use it.")
        if version == 1:
            named = (text.replace("a shortcut.", "a shortcut in the training scans.") for text in values["warnings"])
            values |= {"sketches": [], "warnings": list(named)}
        parts, untrained = values.pop("findings", {"": {}}), values.pop("untrained", {})
        return cls({name: Checkpoint.from_plain(values | own) for name, own in parts.items()}, untrained)
