"""The models that the hospitals table compares, each as a way to prepare scans and a way to learn from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from erf_lightning import Scan
from erf_lightning.loading.cached import CachedCohort
from erf_lightning.models import IMAGENET_COLOUR
from erf_lightning.models.vision import Normalise
from erf_lightning.options.model import ModelOptions
from erf_lightning.options.training import Config
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.stages import StagedScan
from erf_lightning.sampling.table import Output
from erf_lightning.screening.answer import answer_for
from erf_lightning.store.build import Entry
from erf_lightning.training.datamodule import Split
from erf_lightning.training.train import train

Scorer = Callable[[Output], float]


@dataclass
class Erf:
    fusion: str

    @cached_property
    def config(self) -> Config:
        return Config(model=ModelOptions(fusion=self.fusion), device="cpu").resolved()

    @cached_property
    def networks(self) -> Networks:
        return Networks(self.config.make_recipe())

    def of_scan(self, scan: Scan) -> Output:
        return StagedScan.of(scan, self.networks).inputs

    def of_entry(self, entry: Entry) -> Output:
        return entry.inputs()

    def learn(self, cohort: CachedCohort, inputs: list[Output], rows: np.ndarray, seed: int) -> Scorer:
        """Calibration is left out: with two classes it changes no rank."""
        classifier = train(Split(cohort, rows), replace(self.config, seed=seed)).classifier
        return lambda scan: float(np.diff(answer_for(classifier, scan).logits)[0])


class Dino(Erf):
    """DINOv2-small's class token, averaged over the same key slices, and logistic regression."""

    @cached_property
    def network(self) -> torch.nn.Module:
        from transformers import AutoModel

        return AutoModel.from_pretrained("facebook/dinov2-small").eval()

    def of_scan(self, scan: Scan) -> Output:
        return self._embed(StagedScan.of(scan, self.networks).sample.images)

    def of_entry(self, entry: Entry) -> Output:
        return self._embed(entry.read("sample").array)

    def learn(self, cohort: CachedCohort, inputs: list[Output], rows: np.ndarray, seed: int) -> Scorer:
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
        model.fit([inputs[row].array for row in rows], cohort.labels[rows])
        return lambda scan: float(model.decision_function([scan.array])[0])

    @torch.inference_mode()
    def _embed(self, images: np.ndarray) -> Output:
        return Output(self.network(Normalise(*IMAGENET_COLOUR)(torch.tensor(images))).pooler_output.mean(0).numpy())


RIVALS = {"Evidence": Erf("evidence"), "Pooled": Erf("pool"), "DINOv2": Dino("pool")}
