"""Begin with what another model learnt."""

from ..cohorts.table import normalised
from ..models.classifier import Classifier
from ..screening.checkpoint import Checkpoint


def take_weights(classifier: Classifier, parent: Checkpoint, classes: list[str]) -> None:
    """The heads come along only if they mean the same: one disease under any name, or the same diseases."""
    old, new = ([normalised(name) for name in names[1:]] for names in (parent.policy.classes, classes))
    same = old == new or len(old) == len(new) == 1
    weights = {k: v for k, v in parent.classifier.state_dict().items() if same or "heads." not in k}
    unit = parent.classifier.architecture.change / classifier.architecture.change
    weights |= {k: v * unit for k, v in weights.items() if k.startswith(("change", "patch_heads."))}
    classifier.load_state_dict(classifier.state_dict() | weights)
