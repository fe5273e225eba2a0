"""Train one classifier."""

import sys

import numpy as np
import torch
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from ..devices import resolve_device
from ..errors import ErfError, out_of_gpu_memory
from ..loading.cached import CachedCohort
from ..models.classifier import Classifier
from ..models.weights import load_tensors
from ..options.training import Config
from ..screening.answer import fuse
from .callbacks import TrainingFiles
from .datamodule import ScanDataModule, Split
from .dataset import FusedDataset
from .module import ErfModule
from .trainer import make_trainer, quietly


def train(split: Split, config: Config, files: TrainingFiles | None = None) -> ErfModule:
    """With validation patients, training resumes from `files`, and ends with the weights of the best epoch."""
    cohort, data = split.cohort, ScanDataModule(config, split)
    module, fused = ErfModule.for_data(data), None
    classifier = module.classifier
    if classifier.linear:
        fused = _fuse_all(classifier, cohort, split.train)
        data.train_set = FusedDataset(fused, cohort.labels[split.train])
    last = files.last if files and files.last.exists() else None
    if last and load_tensors(last)["stopped"]:
        print("This training stopped early, and is not extended.", file=sys.stderr)
    else:
        try:
            with quietly():
                make_trainer(config, files, classifier.small).fit(module, data, ckpt_path=last)
        except SystemExit as stop:  # Lightning's answer to Ctrl-C and to SIGTERM; the latter would exit with 0
            raise KeyboardInterrupt from stop
        except (MisconfigurationException, ValueError) as error:
            if isinstance(error, ValueError) and not any(f"`{name}`" in str(error) for name in config.trainer):
                raise
            raise ErfError(f"--trainer: {error}") from error
        except RuntimeError as error:
            if not out_of_gpu_memory(error):
                raise
            raise ErfError(
                f"the GPU ran out of memory at {config.model.batch_size} scans to a batch. Stop other programs that "
                "use it, or lower --model.batch_size, --slices or --size, with another --out."
            ) from error
    if files and files.last.exists():  # under DDP, other processes trained
        saved = load_tensors(files.last)
        module.curve = saved["curve"]
        module.load_state_dict((load_tensors(files.best) if files.best.exists() else saved)["state_dict"])
    if not all(tensor.isfinite().all() for tensor in classifier.parameters()):
        raise ErfError("training diverged. Lower --model.lr, and give another --out.")
    classifier.eval().to("cpu" if classifier.small else resolve_device(config.device))
    classifier.novelty.fit(fused if fused is not None else _fuse_all(classifier, cohort, split.train))
    return module


def _fuse_all(classifier: Classifier, cohort: CachedCohort, rows: np.ndarray) -> torch.Tensor:
    return torch.stack([fuse(classifier, cohort.inputs(row)) for row in rows])
