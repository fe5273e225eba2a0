"""Train one classifier."""

import inspect
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from tqdm import tqdm

from ..errors import ErfError
from ..models.classifier import Architecture, Classifier
from ..models.device import device
from ..models.weights import load_tensors, save_tensors
from ..screening.reading import fuse
from .config import Config
from .datamodule import ScanDataModule
from .module import ErfModule
from .study import Study

# Lightning announces itself, and gives advice, for each of a run's thirty trainings.
for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module=r"lightning\.")


def train(
    study: Study, config: Config, rows: np.ndarray, validation: np.ndarray | None, last: Path
) -> tuple[Classifier, list[dict[str, float]]]:
    """The classifier and its learning curve. With `validation`, each epoch is saved to `last`, and resumes from it."""
    recipe, options = study.recipe, config.model
    assert options.fusion
    assert options.batch_size
    torch.manual_seed(config.seed)
    backbone, features = (None, study.inputs(0)[0].shape[1]) if recipe.frozen else (recipe.backbone, 0)
    plan = Architecture(
        len(study.classes),
        backbone,
        features,
        options.fusion,
        options.width,
        options.layers,
        options.heads,
        options.dropout,
    )
    classifier, fused = Classifier(plan, recipe.pretrained), None
    if recipe.frozen:
        classifier.fusion.adapt([torch.from_numpy(study.inputs(row)[0]) for row in rows])
    else:
        layout = torch.channels_last_3d if recipe.backbone == "resnet3d" else torch.channels_last
        classifier.to(memory_format=layout)  # type: ignore[call-overload]
    if classifier.linear:
        fused = _fuse_all(classifier, study, rows)
    workers = (
        config.loader_workers
        if config.loader_workers is not None
        else 4 * (torch.cuda.is_available() and not recipe.frozen)
    )
    data = ScanDataModule(study, rows, validation, options.batch_size, workers, config.seed, fused)
    module = ErfModule(classifier, options, len(rows), config.seed)
    trainer = make_trainer(config, classifier, last if validation is not None else None)
    try:
        trainer.fit(module, data, ckpt_path=last if last.exists() else None)
    except SystemExit as stop:  # Lightning's answer to Ctrl-C and to SIGTERM; the latter would exit with 0
        raise KeyboardInterrupt from stop
    saved = load_tensors(last) if validation is not None else {}  # under DDP, other processes trained
    if saved.get("best"):
        classifier.load_state_dict(saved["best"])
    if not all(tensor.isfinite().all() for tensor in classifier.parameters()):
        raise ErfError("training diverged. Lower --model.lr, and give another --out.")
    classifier.eval().to("cpu" if classifier.linear else device())
    classifier.novelty.fit(fused if fused is not None else _fuse_all(classifier, study, rows))
    return classifier, saved.get("curve", [])


def make_trainer(config: Config, classifier: Classifier | None = None, last: Path | None = None) -> Trainer:
    if unknown := config.trainer.keys() - inspect.signature(Trainer).parameters.keys():
        raise ErfError(f"Lightning's Trainer has no argument {', '.join(sorted(unknown))}. Check --trainer.")
    settings: dict[str, Any] = {
        "accelerator": "cuda" if torch.cuda.is_available() and not (classifier and classifier.linear) else "cpu",
        "devices": 1,
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": bool(last) and sys.stderr.isatty(),
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
    } | config.trainer
    settings.setdefault("precision", "32-true" if config.frozen else _mixed_precision(settings["accelerator"]))
    if settings["devices"] not in (1, "1") and settings.get("strategy", "auto") in ("auto", "ddp"):
        settings["strategy"] = "ddp_spawn"  # only training is repeated in each process, not the whole command
    callbacks: list[Callback] = [SaveEachEpoch(last)] if last else []
    callbacks += [ProgressOnStderr()] * settings["enable_progress_bar"]
    settings |= {"callbacks": callbacks, "plugins": [WholeCheckpoints()]}
    try:
        return Trainer(**settings)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise ErfError(f"--trainer: {error}") from error


class SaveEachEpoch(Callback):
    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)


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


def _mixed_precision(accelerator: str) -> str:
    if accelerator != "cpu" and torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    # Emulated bfloat16 is slower than float32.
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"


def _fuse_all(classifier: Classifier, study: Study, rows: np.ndarray) -> torch.Tensor:
    return torch.stack([fuse(classifier, study.inputs(row)) for row in rows])
