"""The one LightningModule, for every recipe."""

import math
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn.functional import cross_entropy
from torchmetrics import MeanMetric
from torchmetrics.classification import MulticlassAccuracy

from ..models.classifier import Classifier
from ..models.heads import auxiliary_loss
from .config import ModelOptions


class ErfModule(LightningModule):
    """Trains a Classifier, and keeps the weights of the epoch with the lowest validation loss."""

    def __init__(self, classifier: Classifier, options: ModelOptions, scans: int, seed: int) -> None:
        super().__init__()
        self.classifier, self.options, self.scans, self.seed = classifier, options, scans, seed
        self.train_loss, self.val_loss = MeanMetric(sync_on_compute=False), MeanMetric(sync_on_compute=False)
        self.val_accuracy = MulticlassAccuracy(classifier.architecture.classes, average="micro", sync_on_compute=False)
        self.curve: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.classifier.classify(inputs[0]) if len(inputs) == 1 else self.classifier(*inputs)

    def on_train_epoch_start(self) -> None:
        if self.options.dropout:  # so that a resumed run drops the same units as an unbroken one
            torch.manual_seed(hash((self.seed, self.current_epoch, self.global_rank)))

    def training_step(self, batch: tuple[Tensor, ...]) -> Tensor:
        logits, labels = self(*batch[:-1]), batch[-1]
        loss = cross_entropy(logits[:, 0], labels)
        if self.classifier.backbone:
            self.train_loss.update(loss.detach(), len(labels))
        return loss + auxiliary_loss(logits, labels, self.options.discrepancy_weight or 0)

    def validation_step(self, batch: tuple[Tensor, ...]) -> None:
        logits, labels = self(*batch[:-1])[:, 0], batch[-1]
        self.val_loss.update(cross_entropy(logits, labels), len(labels))
        self.val_accuracy.update(logits, labels)

    def on_validation_epoch_end(self) -> None:
        if self.trainer.sanity_checking:
            return
        metrics = {"train_loss": self.train_loss, "val_loss": self.val_loss, "val_accuracy": self.val_accuracy}
        values = {name: float(metric.compute()) for name, metric in metrics.items()}
        for metric in metrics.values():
            metric.reset()
        if not self.best or values["val_loss"] < min(point["val_loss"] for point in self.curve):
            self.best = {name: tensor.cpu().clone() for name, tensor in self.classifier.state_dict().items()}
        self.curve.append({"epoch": self.current_epoch + 1} | values)
        self.log_dict(values, prog_bar=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"best": self.best, "curve": self.curve}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best, self.curve = checkpoint["best"], checkpoint["curve"]

    def configure_optimizers(self) -> Any:
        options, linear = self.options, self.classifier.linear
        weights, biases = ([p for p in self.parameters() if (p.ndim > 1) == matrix] for matrix in (True, False))
        groups: Any = [{"params": weights, "weight_decay": (options.penalty or 0) / self.scans}, {"params": biases}]
        optimiser = torch.optim.Adam(groups, options.lr or 0, fused=True)
        total = max(1, int(self.trainer.estimated_stepping_batches))
        warmup = max(1, options.warmup_epochs * total / (self.trainer.max_epochs or 1))

        def rate(step: int) -> float:
            # Heads alone have no epoch to choose: their rate falls to zero, and they settle.
            return min(1, (step + 1) / warmup) * ((1 + math.cos(math.pi * step / total)) / 2 if linear else 1)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
