"""What ERF adds to every Trainer: the best epoch, the state to resume from, and progress on standard error."""

from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from ..models.weights import load_tensors, save_tensors

SAVE_SECONDS = 300


class TrainingFiles(NamedTuple):
    """Where one training keeps its state and its logs."""

    last: Path
    best: Path
    logs: Path

    @classmethod
    def named(cls, name: str, work: Path, logs: Path) -> "TrainingFiles":
        return cls(work / f"{name}.last.ckpt", work / f"{name}.best.ckpt", logs / name)


class BestEpoch(ModelCheckpoint):
    """A class of its own, so that its state stays apart from that of a user's ModelCheckpoint."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            path.parent,
            path.stem,
            monitor="val_loss",
            save_weights_only=True,
            save_on_train_epoch_end=False,
            enable_version_counter=False,
        )
        self.path = str(path.resolve())

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Lightning would forget the best score of a run whose folder has moved."""
        if (score := state_dict["best_model_score"]) is not None:
            paths = dict.fromkeys(["best_model_path", "kth_best_model_path"], self.path)
            super().load_state_dict(state_dict | paths | {"dirpath": self.dirpath, "best_k_models": {self.path: score}})


class SaveForResuming(Checkpoint):
    """By time, and at the end. ModelCheckpoint's timer saves within an epoch, from where no run resumes exactly."""

    def __init__(self, path: Path) -> None:
        self.path, self.saved = path, monotonic()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.strategy.broadcast(monotonic() - self.saved >= SAVE_SECONDS and not trainer.should_stop):
            trainer.save_checkpoint(self.path, weights_only=False)
            self.saved = monotonic()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """Lightning would train on past an early stop."""
        enough = trainer.current_epoch >= (trainer.min_epochs or 0) and trainer.global_step >= (trainer.min_steps or 0)
        checkpoint["stopped"] = trainer.should_stop and enough


class WholeCheckpoints(TorchCheckpointIO):
    """Written in one rename and checked on reading, so that a kill cannot leave half of one."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save_tensors(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> Any:
        return load_tensors(Path(path))


class ProgressOnStderr(TQDMProgressBar):
    def init_train_tqdm(self) -> Any:
        return tqdm(desc="Training", leave=False, dynamic_ncols=True)

    def init_validation_tqdm(self) -> Any:
        return tqdm(disable=True)
