"""The one LightningModule, for every recipe."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import LambdaLR
from torchmetrics import MeanMetric

from ..cohorts.answers import finding_of
from ..models.architecture import Architecture
from ..models.classifier import make_classifier
from ..models.evidence import freedom
from ..models.heads import auxiliary_loss
from ..models.origin import Origin
from .augmentation import make_augmentation
from .datamodule import ScanDataModule
from .dataset import Batch, FusedBatch
from .regimes import regime_of
from .warm_start import take_weights

FEW_STEPS = 20


class ErfModule(LightningModule):
    """Trains a Classifier. It logs train_loss, and the loss and accuracy of validation and test as val_* and test_*.

    Args:
        architecture: The fields of an Architecture.
        lr: Adam's learning rate.
        weight_decay: Of the weights, and not the biases.
        warmup_epochs: Epochs over which the rate rises from zero.
        discrepancy_weight: How much the auxiliary heads are paid to disagree.
        seed: Seeds each epoch's dropout and augmentation.
        pretrained: Where the backbone's first weights lie. Without it they are random.
        augment: Changes one training scan's uint8 images, (slices, 1, size, size).
    """

    def __init__(
        self,
        architecture: dict[str, Any],
        lr: float = 1e-3,
        weight_decay: float = 0,
        warmup_epochs: int = 5,
        discrepancy_weight: float = 1,
        seed: int = 0,
        pretrained: Origin | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=["pretrained", "augment"])  # so that loading fetches and imports nothing
        self.classifier, self.augment = make_classifier(Architecture(**architecture), pretrained), augment
        self.train_loss = MeanMetric(sync_on_compute=False)
        self.curve: list[dict[str, float]] = []

    @classmethod
    def for_data(cls, data: ScanDataModule) -> "ErfModule":
        """A model ready to train, as the options of `data` describe it."""
        cohort, rows, options = data.split.cohort, data.split.train, data.config.model
        regime, parent = regime_of(data.config), data.config.parent if data.config.warm_start else None
        assert options.fusion
        plan = Architecture(
            classes=len(cohort.classes),
            **regime.inputs(cohort),
            fusion=options.fusion,
            width=options.width,
            layers=options.layers,
            heads=options.heads,
            dropout=options.dropout,
            **freedom(cohort.recipe.fits_detector, bool(finding_of(cohort.classes))),
        )
        torch.manual_seed(data.config.seed)
        module = cls(
            asdict(plan),
            lr=options.lr or 0,
            weight_decay=(options.penalty or 0) / len(rows),
            warmup_epochs=options.warmup_epochs or 0,
            discrepancy_weight=options.discrepancy_weight or 0,
            seed=data.config.seed,
            pretrained=data.config.networks.origin()
            if cohort.recipe.pretrained and plan.backbone and not parent
            else None,
            augment=make_augmentation(options.augment),
        )
        if parent:
            take_weights(module.classifier, parent, cohort.classes)
        regime.prepare(module.classifier, cohort, rows, getattr(parent and parent.classifier, "detector", None))
        return module

    def forward(self, batch: Batch | FusedBatch) -> Tensor:
        """Logits (scans, 3, classes): the main head's, then the two auxiliary heads'."""
        if isinstance(batch, FusedBatch):
            return self.classifier.classify(batch.fused)  # type: ignore[operator]
        return self.classifier(batch.inputs, batch.depths, batch.mask)

    def on_train_epoch_start(self) -> None:
        self.train_loss.reset()
        if self.classifier.architecture.dropout or self.augment:  # a resumed run then draws as an unbroken one does
            torch.manual_seed(hash((self.hparams["seed"], self.current_epoch, self.global_rank)))

    def training_step(self, batch: Batch | FusedBatch) -> Tensor:
        if self.augment and isinstance(batch, Batch):
            batch = batch._replace(inputs=torch.stack([self.augment(scan[:, None])[:, 0] for scan in batch.inputs]))
        main, total = self.losses(batch)
        self.train_loss.update(main.detach(), len(batch.labels))
        return total

    def losses(self, batch: Batch | FusedBatch) -> tuple[Tensor, Tensor]:
        """The main head's, and that with the auxiliary heads'."""
        logits = self(batch)
        loss = cross_entropy(logits[:, 0], batch.labels)
        return loss, loss + auxiliary_loss(logits, batch.labels, self.hparams["discrepancy_weight"])

    def on_train_epoch_end(self) -> None:
        if self.train_loss.update_called:
            self.log("train_loss", self.train_loss.compute(), prog_bar=True)

    def validation_step(self, batch: Batch) -> None:
        self._measure("val", batch)

    def on_validation_end(self) -> None:
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            values = {name: float(self.trainer.callback_metrics[name]) for name in ("val_loss", "val_accuracy")}
            self.curve.append(
                {"epoch": self.current_epoch + 1, "train_loss": float(self.train_loss.compute())} | values
            )

    def test_step(self, batch: Batch) -> None:
        self._measure("test", batch)

    def predict_step(self, batch: Batch) -> Tensor:
        """The main head's probabilities (scans, classes), before calibration. `Screener` calibrates and decides."""
        return self(batch)[:, 0].softmax(-1)

    def _measure(self, stage: str, batch: Batch) -> None:
        logits = self(batch)[:, 0]
        right = (logits.argmax(1) == batch.labels).float()
        values = {f"{stage}_loss": cross_entropy(logits, batch.labels), f"{stage}_accuracy": right.mean()}
        self.log_dict(values, prog_bar=True, batch_size=len(right), sync_dist=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["curve"] = self.curve

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.curve = checkpoint.get("curve", [])

    def configure_optimizers(self) -> Any:
        self.trainer.fit_loop.setup_data()  # which counts the batches
        steps_per_epoch = math.ceil(self.trainer.num_training_batches / self.trainer.accumulate_grad_batches)
        optimiser, schedule = self.optimiser(steps_per_epoch, max(1, self.trainer.estimated_stepping_batches))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def optimiser(self, steps_per_epoch: int, total: float) -> tuple[torch.optim.Adam, LambdaLR]:
        loose, decay = getattr(self.classifier, "loose", None), {"weight_decay": self.hparams["weight_decay"]}
        others = [p for p in self.parameters() if p is not loose]
        weights, biases = ([p for p in others if (p.ndim > 1) == matrix] for matrix in (True, False))
        groups: Any = [{"params": weights} | decay, {"params": biases}]
        if loose is not None:  # at the full rate for many steps, the detector's units die
            groups.append({"params": [loose], "lr": self.hparams["lr"] * min(1, FEW_STEPS / total) ** 0.5} | decay)
        optimiser = torch.optim.Adam(groups, self.hparams["lr"], fused=True)
        warmup, small = max(1, self.hparams["warmup_epochs"] * steps_per_epoch), self.classifier.small

        def rate(step: int) -> float:
            # A small model has no epoch to choose: its rate falls to zero, and it settles.
            return min(1, (step + 1) / warmup) * ((1 + math.cos(math.pi * step / total)) / 2 if small else 1)

        return optimiser, LambdaLR(optimiser, rate)
