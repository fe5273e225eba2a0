"""best.ckpt: all that prediction needs, as tensors and plain values. It names no patient and no path."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ErfError, some
from ..models.architecture import Architecture
from ..models.classifier import Classifier, make_classifier
from ..models.weights import load_tensors, save_tensors
from ..sampling.recipe import Recipe
from ..sampling.table import last_stage, revisions
from .policy import Policy

VERSION = 2
LIGHTNING = ("pytorch-lightning_version", "hyper_parameters")


class Training(NamedTuple):
    """What a model learnt from."""

    scans: list[int]  # of each class
    patients: int
    simulated: bool
    scanners: list[str]  # the commonest first
    also_healthy: list[str]  # labels that it learnt as its first class
    parent: str  # what the model that it started from was trained on
    figures: dict[str, Any]  # of its cross-validation, if it had one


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
    training: Training | None  # version 1 has none

    @property
    def trained_on(self) -> str:
        """For a reader of its results."""
        if not self.trained:
            return "healthy slices of public chest CT, into which made-up opacities were pasted"
        if not self.training:
            return f"{len(self.trained)} scans: {self.policy.scope.text}"
        scans, patients, simulated, scanners, _, parent, _ = self.training
        names = [" or ".join(self.healthy_labels), *self.policy.classes[1:]]
        classes = ", ".join(f"{count} {name}" for name, count in zip(names, scans, strict=True))
        text = f"{sum(scans)} scans of {patients} {'phantoms' if simulated else 'patients'} ({classes})"
        text += f": {self.policy.scope.text}" + (f", from {some(scanners, 3)}" if scanners else "")
        return f"{text}; it started from a model of {parent}" if parent else text

    @property
    def healthy_labels(self) -> list[str]:
        return [*self.policy.classes[:1], *(self.training.also_healthy if self.training else [])]

    def check_sampler(self, sampler: str | None, name: object) -> None:
        """A file alone imports nothing, so a user's own sampler must be named again."""
        used = self.recipe.sampler
        if sampler != used and (sampler or self.recipe.own_sampler):
            remedy = f"If you trust that code, name it again: --sampler {used}"
            remedy = remedy if self.recipe.own_sampler else "Leave --sampler out."
            raise ErfError(f"{name} was trained with the sampler {used}. {remedy}")

    def save(self, path: Path) -> None:
        values: dict[str, Any] = vars(self) | {
            "erf_checkpoint": VERSION,
            "recipe": asdict(self.recipe),
            "revisions": revisions(last_stage(self.recipe), self.recipe),
            "policy": self.policy.plain(),
            "training": self.training and self.training._asdict(),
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
        values["training"] = Training(**values["training"]) if values.get("training") else None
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
