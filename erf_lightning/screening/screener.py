"""A trained model, ready to screen scans."""

import os
from contextlib import nullcontext
from dataclasses import replace
from operator import call
from pathlib import Path
from typing import Any

import numpy as np

from ..anatomy.chest import judge_chest
from ..devices import resolve_device
from ..reader import open_scan
from ..sampling.networks import Networks
from ..sampling.stages import StagedScan
from ..sampling.table import Output
from ..scans.numbering import image_names, positions
from ..scans.scan import Scan
from ..workers import attempt, threaded
from .answer import answer_for
from .built_in import built_in_checkpoint
from .finding import with_finding
from .joint import joined
from .maps import evidence_maps
from .panel import Panel
from .policy import Answer, Result, refusal


class Screener:
    def __init__(self, panel: Panel, device: str | None = None) -> None:
        self.panel, self.checkpoint, device = panel, panel.first, resolve_device(device)
        for part in panel.parts.values():
            part.classifier.to(device)
        self.networks = Networks(self.checkpoint.recipe, saved=self.checkpoint.networks, device=device)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str] | None = None, sampler: str | None = None, device: str | None = None
    ) -> "Screener":
        """With no path, the built-in detector.

        A model trained with your own sampler needs its import path again: a file alone imports nothing.

        `device` is cpu, cuda, cuda:N or mps. The default is cuda if there is one.
        """
        panel = Panel({"": built_in_checkpoint()}) if path is None else Panel.load(Path(path))
        panel.first.check_sampler(sampler, path or "the built-in detector")
        return cls(panel, device)

    @property
    def findings(self) -> list[str]:
        """Empty unless it was trained on a column for each."""
        return self.panel.findings

    @property
    def classes(self) -> list[str]:
        """What its results give probabilities for: the findings, or else the classes, the healthy one first."""
        return self.findings or self.checkpoint.policy.classes

    @property
    def warnings(self) -> list[str]:
        """What training found reason to distrust."""
        return self.panel.warnings

    def predict(self, scan: Scan | str | os.PathLike[str]) -> Result:
        """Raises ScanError for a path that cannot be read. A scan that is no chest is `not scored`."""
        with nullcontext(scan) if isinstance(scan, Scan) else open_scan(scan) as opened:
            return self.explain(opened)[0]

    def explain(self, scan: Scan) -> tuple[Result, np.ndarray | None]:
        """The result, and its key slices, windowed."""
        stages = StagedScan.of(scan, self.networks)
        profile = stages.profile
        steps = [lambda: judge_chest(scan, profile)]
        if self.checkpoint.recipe.sampler == "lesion":  # it too needs only the profile, and leaves a core idle
            steps.append(lambda: stages.sample)  # type: ignore[arg-type, return-value]
        verdict = threaded(call, steps)[0]
        if not verdict.scored:
            return refusal(verdict), None
        owner = self.networks.owner
        answers = owner.ask("classifier", stages.inputs) if owner else self._answers(stages.inputs)
        numbering, results = (image_names(scan), positions(scan)), {}
        for (name, part), answer in zip(self.panel.parts.items(), answers, strict=True):
            result = part.policy.conclude(answer, verdict, len(stages), scan.notes).numbered(*numbering)
            if answer.maps is not None and result.key_slices:
                result = replace(result, evidence=evidence_maps(answer.maps, stages.inputs, scan.shape[1:]))
            results[name] = with_finding(result, stages, verdict.extent == "whole")
        return joined(results) if self.findings else results[""], stages.sample.images

    def _answers(self, inputs: Output) -> list[Answer]:
        return [answer_for(part.classifier, inputs) for part in self.panel.parts.values()]

    def run_together(self, network: str, scans: list[Any]) -> list[Any]:
        """For the workers of the process that owns the GPU."""
        if network == "classifier":
            return [attempt(self._answers, inputs) for inputs in scans]
        return self.networks.run_together(network, scans)
