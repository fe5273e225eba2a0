"""A trained model, ready to screen scans."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..anatomy.chest import judge_chest
from ..devices import resolve_device
from ..reader import read_scan
from ..sampling.networks import Networks
from ..sampling.stages import StagedScan
from ..scans.numbering import image_names, positions
from ..scans.scan import Scan
from ..workers import attempt
from .answer import answer_for
from .built_in import built_in_checkpoint
from .checkpoint import Checkpoint
from .finding import with_finding
from .maps import evidence_maps
from .policy import Result, refusal


class Screener:
    def __init__(self, checkpoint: Checkpoint, device: str | None = None) -> None:
        self.checkpoint, self.policy, device = checkpoint, checkpoint.policy, resolve_device(device)
        self.classifier = checkpoint.classifier.to(device)
        self.networks = Networks(checkpoint.recipe, saved=checkpoint.networks, device=device)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str] | None = None, sampler: str | None = None, device: str | None = None
    ) -> "Screener":
        """With no path, the built-in detector.

        A model trained with your own sampler needs its import path again: a file alone imports nothing.

        `device` is cpu, cuda, cuda:N or mps. The default is cuda if there is one.
        """
        checkpoint = built_in_checkpoint() if path is None else Checkpoint.load(Path(path))
        checkpoint.check_sampler(sampler, path or "the built-in detector")
        return cls(checkpoint, device)

    @property
    def classes(self) -> list[str]:
        return self.policy.classes

    @property
    def warnings(self) -> list[str]:
        """What training found reason to distrust."""
        return self.checkpoint.warnings

    def predict(self, scan: Scan | str | os.PathLike[str]) -> Result:
        """Raises ScanError for a path that cannot be read. A scan that is no chest is `not scored`."""
        return self.explain(scan if isinstance(scan, Scan) else read_scan(scan))[0]

    def explain(self, scan: Scan) -> tuple[Result, np.ndarray | None]:
        """The result, and its key slices, windowed."""
        stages = StagedScan.of(scan, self.networks)
        verdict = judge_chest(scan, stages.profile)
        if not verdict.scored:
            return refusal(verdict), None
        owner = self.networks.owner
        answer = owner.ask("classifier", stages.inputs) if owner else answer_for(self.classifier, stages.inputs)
        result = self.policy.conclude(answer, verdict, len(stages), scan.notes)
        result = result.numbered(image_names(scan), positions(scan))
        if answer.maps is not None and result.key_slices:
            result = replace(result, evidence=evidence_maps(answer.maps, stages.inputs, scan.shape[1:]))
        return with_finding(result, stages, verdict.extent == "whole"), stages.sample.images

    def run_together(self, network: str, scans: list[Any]) -> list[Any]:
        """For the workers of the process that owns the GPU."""
        if network == "classifier":
            return [attempt(partial(answer_for, self.classifier), inputs) for inputs in scans]
        return self.networks.run_together(network, scans)
