"""A Trainer from the user's arguments, with ERF's defaults beneath them."""

import inspect
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping, ModelCheckpoint, ModelSummary, ProgressBar
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.loggers.logger import DummyLogger
from lightning.pytorch.plugins import CheckpointIO, ClusterEnvironment, Precision
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from ..devices import resolve_device
from ..errors import ErfError
from ..options.training import Config
from .callbacks import ProgressOnStderr, TrainingFiles, WholeCheckpoints
from .regimes import Trained, regime_of
from .trainer_options import instantiated

# Lightning's advice on what ERF does by design, or on its own code
ADVICE = (
    "does not have many workers",
    "Total length of `list` across ranks is zero",
    "is smaller than the logging interval",
    "GPU available but not used",
    "exists and is not empty",
    "The `srun` command is available",
    "Be aware that when using `ckpt_path`",
    r"isinstance\(treespec, LeafSpec\)",
)


@contextmanager
def quietly() -> Iterator[None]:
    """Lightning announces itself, and gives advice, for each of a run's dozens of trainings."""
    wanted = {"pytorch": logging.WARNING, "fabric": logging.WARNING, "pytorch.profilers": logging.INFO}
    loggers = [logging.getLogger(f"lightning.{name}") for name in wanted]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for text in ADVICE:
            warnings.filterwarnings("ignore", f".*{text}")
        try:
            for logger, level in zip(loggers, wanted.values(), strict=True):
                logger.setLevel(level)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def make_trainer(config: Config, files: TrainingFiles | None = None, small: bool = False) -> Trainer:
    """Without `files`, as for the inner folds, nothing is logged or saved. A `small` model trains on the processor."""
    if unknown := config.trainer.keys() - inspect.signature(Trainer).parameters.keys():
        raise ErfError(f"Lightning's Trainer has no argument {', '.join(sorted(unknown))}. Check --trainer.")
    logs = files.logs if files else Path()
    settings: dict[str, Any] = {
        **_placement(config, small),
        "logger": True,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
    } | instantiated(config.trainer, logs)
    settings["default_root_dir"] = logs / (settings.get("default_root_dir") or "")
    if not files:
        settings |= {"logger": DummyLogger() if settings.get("callbacks") else False, "profiler": None}  # some need one
    elif settings["logger"] in (True, None):
        settings["logger"] = CSVLogger(settings["default_root_dir"], name="")
    if _several(settings["devices"], settings["accelerator"]) and settings.get("strategy", "auto") in ("auto", "ddp"):
        settings["strategy"] = "ddp_spawn"  # only training is repeated in each process, not the whole command
    settings |= _callbacks(settings, config, files) | _plugins(settings, config)
    try:
        return Trainer(**settings)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise ErfError(f"--trainer: {error}") from error


def _placement(config: Config, small: bool) -> dict[str, Any]:
    """--device, as Lightning's two arguments."""
    kind, _, number = resolve_device(config.device).partition(":")
    if config.device and ("accelerator" in config.trainer or (number and "devices" in config.trainer)):
        raise ErfError("--device and --trainer.accelerator or --trainer.devices both say where to train. Give one.")
    if small:
        return {"accelerator": "cpu", "devices": 1}
    return {"accelerator": kind, "devices": [int(number)] if number else 1}


def _several(devices: Any, accelerator: Any) -> bool:
    if devices in ("auto", -1, "-1"):
        return accelerator != "cpu" and torch.cuda.device_count() > 1
    return len(devices) > 1 if isinstance(devices, list) else str(devices) != "1"


def _callbacks(settings: dict[str, Any], config: Config, files: TrainingFiles | None) -> dict[str, Any]:
    """The user's and ERF's, with the switches that Lightning wants to agree with them."""
    callbacks, regime = _listed(settings.get("callbacks")), regime_of(config)
    _check_monitors(callbacks, regime.logged)
    if files:
        callbacks += regime.callbacks(files)
    else:
        callbacks = [callback for callback in callbacks if not isinstance(callback, Checkpoint)]
    watched = bool(files) and regime.takes_hours and sys.stderr.isatty()
    if not _has(callbacks, ProgressBar) and settings.get("enable_progress_bar", watched):
        callbacks.append(ProgressOnStderr())
    return {
        "callbacks": callbacks,
        "enable_checkpointing": _has(callbacks, Checkpoint) or bool(files and settings.get("enable_checkpointing")),
        "enable_progress_bar": _has(callbacks, ProgressBar),
        "enable_model_summary": _has(callbacks, ModelSummary) or bool(settings.get("enable_model_summary")),
    }


def _check_monitors(callbacks: list[Any], logged: tuple[str, ...]) -> None:
    """Lightning would find out only after an epoch. A user's own callback may log anything."""
    only_ours = all(type(callback).__module__.startswith("lightning.") for callback in callbacks)
    for callback in callbacks:
        if not isinstance(callback, EarlyStopping | ModelCheckpoint) or callback.monitor in (
            None,
            "epoch",
            "step",
            *logged,
        ):
            continue
        watching = f"--trainer: {type(callback).__name__} watches {callback.monitor}, and"
        if callback.monitor in Trained.logged:
            remedy = "Watch train_loss, or train the backbone with --frozen false."
            raise ErfError(f"{watching} a frozen backbone keeps no patients back to validate on. {remedy}")
        if only_ours:
            raise ErfError(f"{watching} ERF logs only {', '.join(logged)}.")


def _plugins(settings: dict[str, Any], config: Config) -> dict[str, Any]:
    plugins = _listed(settings.get("plugins"))
    if not _has(plugins, CheckpointIO):
        plugins.append(WholeCheckpoints())
    # Lightning would take the tasks of a SLURM job for processes of this training.
    if not _has(plugins, ClusterEnvironment) and settings.get("num_nodes", 1) == 1:
        plugins.append(LightningEnvironment())
    if _has(plugins, Precision) or settings.get("precision"):
        return {"plugins": plugins}
    return {"plugins": plugins, "precision": regime_of(config).precision(settings["accelerator"])}


def _has(objects: list[Any], kind: type) -> bool:
    return any(isinstance(each, kind) for each in objects)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []
