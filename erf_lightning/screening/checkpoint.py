"""One model: all that prediction needs, as tensors and plain values. It names no patient and no path."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from ..errors import ErfError, some
from ..models.architecture import Architecture
from ..models.classifier import Classifier, make_classifier
from ..models.weights import load_strictly
from ..sampling.recipe import Recipe
from ..sampling.table import last_stage, revisions
from .policy import Policy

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
        names = [" or ".join(self.healthy_labels), *self.policy.classes[1:]]
        return self.describe_training(
            ", ".join(f"{n} {name}" for name, n in zip(names, self.training.scans, strict=True))
        )

    def describe_training(self, classes: str) -> str:
        assert self.training
        scans, patients, simulated, scanners, _, parent, _ = self.training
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

    def plain(self) -> dict[str, Any]:
        values: dict[str, Any] = vars(self) | {
            "recipe": asdict(self.recipe),
            "revisions": revisions(last_stage(self.recipe), self.recipe),
            "policy": self.policy.plain(),
            "training": self.training and self.training._asdict(),
            "architecture": asdict(self.classifier.architecture),
            "classifier": {name: tensor.cpu() for name, tensor in self.classifier.state_dict().items()},
        }
        # The same tensors under a second name, which torch stores once.
        weights = {f"classifier.{name}": tensor for name, tensor in values["classifier"].items()}
        return {"state_dict": weights} | values.pop("lightning") | values

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Checkpoint":
        classifier = make_classifier(Architecture(**values.pop("architecture")))
        load_strictly(classifier, values["classifier"], "the checkpoint's classifier")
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
