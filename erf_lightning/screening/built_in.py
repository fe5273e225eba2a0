"""The built-in detector, as a checkpoint. It is calibrated for no one, so it ranks scans and decides nothing."""

import numpy as np

from ..anatomy.chest import Verdict
from ..evaluation.calibration import Calibration, softmax
from ..evaluation.referral import Rule
from ..models.architecture import Architecture
from ..models.detector import Detector
from ..models.evidence import EvidenceClassifier
from ..sampling.recipe import RECIPES
from .checkpoint import Checkpoint
from .policy import Answer, Policy, Result, remark_on
from .scope import Scope

WARNING = (
    "No model was given, so the built-in detector ranks the scans by opacity. It is calibrated for no one, "
    "and flags and clears nobody: every scan must be read."
)


class Uncalibrated(Policy):
    def conclude(self, answer: Answer, verdict: Verdict, slices: int, notes: list[str]) -> Result:
        return Result(
            "review",
            remark_on(verdict),
            key_slices=answer.picks,
            influence=answer.influence,
            notes=notes,
            opacity=float(softmax(np.array(answer.logits))[1]),
            airless=verdict.airless,
        )


def built_in_checkpoint() -> Checkpoint:
    detector = Detector.built_in()
    classifier = EvidenceClassifier(Architecture(2, None, 1 + len(detector.mean), "evidence", 0, 0, 0, 0))
    classifier.detector = detector
    rule = Rule(0, 0, 0, 0, lacking=0, above_chance=False, too_few=True)
    policy = Uncalibrated([], "entropy", Calibration(1, [0, 0]), rule, Scope([], []))
    return Checkpoint(RECIPES["fast"], classifier.eval(), {}, policy, [], [], {}, [WARNING], [], {}, None)
