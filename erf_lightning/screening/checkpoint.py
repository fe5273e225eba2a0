"""best.ckpt: all that prediction needs, as tensors and plain values. It names no patient and no path."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import ErfError
from ..models.architecture import Architecture
from ..models.classifier import Classifier, make_classifier
from ..models.weights import load_tensors, save_tensors
from ..sampling.recipe import Recipe
from ..sampling.table import last_stage, revisions
from .policy import Policy

VERSION = 2
LIGHTNING = ("pytorch-lightning_version", "hyper_parameters")


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    classifier: Classifier
    networks: dict[str, Any]  # the weights of the encoder and of a frozen backbone
    policy: Policy
    cohorts: list[str]  # the stores' names
    trained: list[str]  # pixel digests
    held_out: dict[str, str]  # pixel digest -> class
    warnings: list[str]  # the audit's verdict
    sketches: list[str]  # by which near copies of the training scans are known; version 1 has none
    lightning: dict[str, Any]  # the entries beside `state_dict` that make the file a Lightning checkpoint too

    def save(self, path: Path) -> None:
        values: dict[str, Any] = vars(self) | {
            "erf_checkpoint": VERSION,
            "recipe": asdict(self.recipe),
            "revisions": revisions(last_stage(self.recipe), self.recipe),
            "policy": self.policy.plain(),
            "architecture": asdict(self.classifier.architecture),
            "classifier": {name: tensor.cpu() for name, tensor in self.classifier.state_dict().items()},
        }
        # The same tensors under a second name, which torch stores once.
        weights = {f"classifier.{name}": tensor for name, tensor in values["classifier"].items()}
        save_tensors({"state_dict": weights} | values.pop("lightning") | values, path)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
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
        classifier = make_classifier(Architecture(**values.pop("architecture")))
        classifier.load_state_dict(values["classifier"])
        values |= {"recipe": Recipe(**values["recipe"]), "policy": Policy.from_plain(values["policy"])}
        values["classifier"] = classifier.eval()
        values.pop("state_dict", None)
        lightning = {name: values.pop(name) for name in LIGHTNING if name in values}
        calibrated_on = values.pop("revisions", {})
        return cls(**values, lightning=lightning)._checked_against(calibrated_on)

    def _checked_against(self, calibrated_on: dict[str, int]) -> "Checkpoint":
        """If a stage has been revised since, the model still scores, but its thresholds no longer hold."""
        changed = {name for name, _ in calibrated_on.items() ^ revisions(last_stage(self.recipe), self.recipe).items()}
        if not changed:
            return self
        policy = replace(self.policy, rule=replace(self.policy.rule, outdated=" and ".join(sorted(changed))))
        others = [text for text in self.warnings if "not usable" not in text]
        return replace(self, policy=policy, warnings=policy.warnings + others)
