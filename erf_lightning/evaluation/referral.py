"""Who is cleared, who is flagged, and who goes to a radiologist."""

from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from ..wording import percent, percents_apart
from .metrics import REVIEW, auroc
from .resampling import interval, patient_shares

UNCERTAIN_SHARE = 0.05  # of scans like the training ones go to review for their uncertainty
NOVEL_SHARE = 0.01  # and this share for their distance from the training scans
LEAST_PATIENTS = 10  # diseased and healthy alike, for a model to be called no better than chance
USEFUL_AUROC = 0.75  # an interval that reaches from chance to here has ruled out neither


@dataclass(frozen=True)
class Rule:
    max_miss: float
    clear_below: float  # the probability of disease
    uncertain_above: float
    novel_above: float
    lacking: int  # diseased patients more that the promise takes
    above_chance: bool
    too_few: bool = False  # to tell it from chance
    overrun: bool = False  # the whole interval of the cross-validated miss rate lay above `max_miss`
    outdated: str = ""  # the stages that this ERF computes otherwise than the one that calibrated it
    stand_ins: bool = False  # it was calibrated on stored slices, which took the place of the scans' files

    @property
    def finding_threshold(self) -> float:
        """Of two classes, the healthy one must also be the likelier."""
        return min(self.clear_below, 0.5)

    @property
    def fault(self) -> str:
        """Why the rule clears nobody, or nothing."""
        faults = []
        if self.lacking:
            more = f"{self.lacking} more diseased patients"
            faults.append(f"a miss rate of {self.max_miss:.3g} takes {more} to calibrate")
        if self.outdated:
            cause = f"it was calibrated on another revision of the stage {self.outdated}"
            faults.append(f"{cause} (run `erf cv` with this --ckpt and a new --out, to calibrate it again)")
        if self.stand_ins:
            faults.append(
                "it learnt from stored 8-bit slices, the scans' files being gone (put them back, and train again)"
            )
        if self.overrun:
            faults.append("in cross-validation it cleared more diseased patients than chance can explain")
        if not self.above_chance and not self.too_few:
            faults.append("the model is no better than chance")
        elif not self.above_chance and not self.lacking:
            faults.append("its patients were too few to show that the model beats guessing")
        return ", and ".join(faults)

    def decide(
        self, probabilities: np.ndarray, uncertainty: float, distance: float, flaw: str = "", finding: str = ""
    ) -> tuple[int, str]:
        """A class or REVIEW, and the reason for a review. A scan with a `flaw` is never cleared."""
        best, disease = int(probabilities.argmax()), float(probabilities[1:].sum())
        looks = impression(probabilities, finding)
        if not distance <= self.novel_above:
            joint = ". The scan" if finding else ", but"  # several findings then say it once
            return REVIEW, f"{looks}{joint} is unlike the training scans: stranger than {1 - NOVEL_SHARE:.0%} of them."
        if not self.above_chance or (best == 0 and self.fault):
            return REVIEW, f"{looks}. Nobody is cleared, because {self.fault}."
        if best == 0 and flaw:
            return REVIEW, f"{looks}, but cannot be cleared."
        if best == 0 and not disease < self.clear_below:
            chance, threshold = percents_apart(disease, self.clear_below)
            return (
                REVIEW,
                f"{impression(probabilities, finding, chance)}, and only a scan under {threshold} is cleared.",
            )
        if uncertainty > self.uncertain_above:
            usual = f"{1 - UNCERTAIN_SHARE:.0%} of the training scans"
            return REVIEW, f"{looks}, but the model is more uncertain than on {usual}."
        return best, ""


def looks_diseased(probabilities: np.ndarray) -> bool:
    return bool(probabilities[0] < 0.5)


def impression(probabilities: np.ndarray, finding: str = "", chance: str = "") -> str:
    """How the reason for a review begins."""
    chance = chance or percent(float(probabilities[1:].sum()))
    if finding:
        signs = "signs" if looks_diseased(probabilities) else "little sign" if probabilities[0] > 0.75 else "weak signs"
        return f"It shows {signs} of {finding} (chance {chance})"
    healthy = "healthy" if probabilities[0] > 0.75 else "more healthy than diseased"
    return f"It looks {'diseased' if looks_diseased(probabilities) else healthy} (chance of disease {chance})"


def against_chance(bounds: list[float] | None, patients: int) -> Literal["better", "no better", "unknown"]:
    """From an AUROC's interval, and the number of diseased or of healthy patients, whichever is less."""
    if bounds and bounds[0] > 0.5:
        return "better"
    return "no better" if bounds and bounds[1] < USEFUL_AUROC and patients >= LEAST_PATIENTS else "unknown"


def patients_needed(max_miss: float) -> int:
    """The fewest diseased patients n for which 1 / (n + 1) <= max_miss."""
    return ceil(1 / max_miss - 1 - 1e-9)


def clearing_threshold(disease: np.ndarray, diseased: np.ndarray, patients: np.ndarray, max_miss: float) -> float:
    """Conformal risk control: the highest threshold at which (sum of losses + 1) / (n + 1) <= max_miss.

    Each of the n diseased patients loses the share of their diseased scans that lie below the threshold.
    """
    order = np.argsort(disease[diseased], kind="stable")
    scores, losses = disease[diseased][order], patient_shares(diseased, patients)[diseased][order]
    allowed = max_miss * (len(np.unique(patients[diseased])) + 1) - 1 + 1e-9
    return float(scores[np.searchsorted(losses.cumsum(), allowed, side="right")]) if allowed >= 0 else 0.0


def fit_rule(
    probabilities: np.ndarray,
    uncertainty: np.ndarray,
    distance: np.ndarray,
    labels: np.ndarray,
    patients: np.ndarray,
    max_miss: float,
) -> Rule:
    """From scans that the model which scored them had not trained on."""
    disease, diseased = probabilities[:, 1:].sum(1), labels > 0
    fewest = min(len(np.unique(patients[rows])) for rows in (diseased, ~diseased))
    chance = against_chance(interval(auroc(diseased, disease), patients), fewest)
    return Rule(
        max_miss,
        clear_below=clearing_threshold(disease, diseased, patients, max_miss),
        uncertain_above=float(np.quantile(uncertainty, 1 - UNCERTAIN_SHARE, method="higher")),
        novel_above=float(np.quantile(distance, 1 - NOVEL_SHARE, method="higher")),
        lacking=max(0, patients_needed(max_miss) - len(np.unique(patients[diseased]))),
        above_chance=chance == "better",
        too_few=chance == "unknown",
    )
