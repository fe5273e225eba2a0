"""From the classifier's raw answer to a decision."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..anatomy.chest import Verdict
from ..cohorts.answers import finding_of
from ..evaluation.calibration import Calibration, entropy, fit_calibration, softmax
from ..evaluation.metrics import REVIEW
from ..evaluation.referral import Rule, fit_rule, impression
from .scope import Scope

NOT_SCORED = "not scored"
KINDS = {"flagged": "Flagged", "review": "For review", "unscored": "Not scored", "cleared": "Cleared"}  # by urgency


class Answer(NamedTuple):
    """The classifier's, for one scan, before calibration."""

    logits: list[float]  # the main head's
    discrepancy: float
    distance: float  # from the training scans
    spread: float  # of the probability of disease, as each slice is left out
    influence: list[float]  # what each slice adds to the log odds of disease, or else its share of the odds
    picks: list[int]
    shares: bool = False  # which of the two
    maps: np.ndarray | None = None  # (slices, rows, columns) of patches

    def scores(self, probabilities: np.ndarray) -> dict[str, float]:
        """Every uncertainty that one pass gives. HUQ is the paper's, from before calibration."""
        doubt = float(entropy(probabilities))
        return {
            "entropy": doubt,
            "discrepancy": self.discrepancy,
            "huq": self.discrepancy + float(entropy(softmax(np.array(self.logits)))),
            "slices": doubt + self.spread,
            "distance": self.distance,
        }


@dataclass(frozen=True)
class Result:
    """What ERF says of one scan. One that is `not scored` has only a reason."""

    decision: str  # a class name, "review" or "not scored"
    reason: str = ""
    probabilities: dict[str, float] = field(default_factory=dict)
    uncertainty: float | None = None  # the recipe's score
    key_slices: list[int] = field(default_factory=list)  # 0 is the slice nearest the head
    influence: list[float] = field(default_factory=list)  # each image's part in the result
    scores: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    opacity: float | None = None  # the built-in detector's score, from 0 to 1
    airless: bool = False  # whether some lung seems to hold no air; such a scan comes first among its like
    key_images: list[str] = field(default_factory=list)  # what a viewer calls each key slice, if it has an image
    key_positions: list[float] = field(default_factory=list)  # millimetres towards the head, if they are recorded
    # float32 (key slices, rows, columns), on the grid of Scan.voxels. Higher speaks for disease.
    evidence: np.ndarray | None = field(default=None, compare=False, repr=False)
    # With several findings, each one's own result. The decision is then "cleared", "review", or those flagged.
    findings: dict[str, "Result"] = field(default_factory=dict)

    @property
    def suspicion(self) -> float:
        """What scans are ranked by: the probability of any disease, or else the opacity."""
        if self.findings:
            return max(self.probabilities.values())
        return self.opacity or sum(list(self.probabilities.values())[1:])

    @property
    def kind(self) -> str:
        """One of KINDS."""
        healthy = "cleared" if self.findings else next(iter(self.probabilities), None)
        return {"review": "review", NOT_SCORED: "unscored", healthy: "cleared"}.get(self.decision, "flagged")

    @property
    def status(self) -> str:
        """The decision as a radiologist reads it."""
        return f"Flagged: {self.decision}" if self.kind == "flagged" else KINDS[self.kind]

    @property
    def by_urgency(self) -> dict[str, "Result"]:
        """Its findings, flagged ones first. Its own evidence is the first's."""
        return by_urgency(self.findings)

    def without_evidence(self) -> "Result":
        return replace(
            self, evidence=None, findings={name: own.without_evidence() for name, own in self.findings.items()}
        )

    def numbered(self, images: list[str], positions: list[float]) -> "Result":
        """With its key slices' share of these, which are for every slice of the scan, or empty."""
        return replace(
            self,
            key_images=[images[index] for index in self.key_slices if images],
            key_positions=[positions[index] for index in self.key_slices if positions],
        )


def by_urgency(findings: dict[str, Result]) -> dict[str, Result]:
    return dict(sorted(findings.items(), key=lambda item: (list(KINDS).index(item[1].kind), -item[1].suspicion)))


@dataclass(frozen=True)
class Policy:
    classes: list[str]  # the healthy one first
    score: str
    calibration: Calibration
    rule: Rule
    scope: Scope

    @classmethod
    def fit(
        cls,
        answers: list[Answer],
        labels: np.ndarray,
        patients: np.ndarray,
        classes: list[str],
        score: str,
        scope: Scope,
        max_miss: float,
    ) -> "Policy":
        """From answers by models that had not trained on those patients."""
        logits = np.array([answer.logits for answer in answers])
        calibration = fit_calibration(logits, labels)
        probabilities = calibration(logits)
        uncertainty = np.array([a.scores(p)[score] for a, p in zip(answers, probabilities, strict=True)])
        distance = np.array([answer.distance for answer in answers])
        rule = fit_rule(probabilities, uncertainty, distance, labels, patients, max_miss)
        return cls(classes, score, calibration, rule, scope)

    @property
    def fault(self) -> str:
        """Why the model clears nobody, or nothing."""
        incomplete = "it was trained on incomplete scans, and neither those nor any other kind can be cleared by it"
        return self.rule.fault or ("" if self.scope.clears else incomplete)

    @property
    def warnings(self) -> list[str]:
        return [f"This model is not usable, and clears nobody: {self.fault}."] if self.fault else []

    def conclude(self, answer: Answer, verdict: Verdict, slices: int, notes: list[str]) -> Result:
        probabilities = self.calibration(np.array(answer.logits))
        scores = answer.scores(probabilities)
        remark, finding = remark_on(verdict), finding_of(self.classes)
        if objection := self.scope.objection(verdict.extent, slices):
            choice, reason = REVIEW, f"{impression(probabilities, finding)}. {objection}"
        elif verdict.extent == "excerpt":
            choice, reason = self.rule.decide(probabilities, scores[self.score], answer.distance, finding=finding)
            remark = f"Only part of the chest was seen: an excerpt of {slices} slice{'s' if slices > 1 else ''}."
        else:
            choice, reason = self.rule.decide(probabilities, scores[self.score], answer.distance, remark, finding)
        if choice == 0:
            reason = f"No {finding or 'disease'} was found on its key slices."
        return Result(
            decision="review" if choice == REVIEW else self.classes[choice],
            reason=f"{reason} {remark}".strip(),
            probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
            uncertainty=scores[self.score],
            key_slices=answer.picks,
            influence=answer.influence if answer.shares else [self.calibration.scale * v for v in answer.influence],
            scores=scores,
            notes=notes,
            airless=verdict.airless,
        )

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"calibration": list(self.calibration), "scope": list(self.scope)}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Policy":
        calibration, rule = Calibration(*values["calibration"]), Rule(**values["rule"])
        scope = Scope(*values["scope"]) if "scope" in values else Scope.from_version_1(values["partial"])
        return cls(values["classes"], values["score"], calibration, rule, scope)


def remark_on(verdict: Verdict) -> str:
    return verdict.reason if verdict.status == "ok" else f"The scan is {verdict.status}: {verdict.reason}"


def refusal(verdict: Verdict) -> Result:
    return Result(NOT_SCORED, remark_on(verdict))
