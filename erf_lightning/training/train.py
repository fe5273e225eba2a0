"""Train one classifier."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from ..devices import resolve_device
from ..errors import ErfError, out_of_gpu_memory
from ..loading.cached import CachedCohort
from ..models.classifier import Classifier
from ..models.weights import load_tensors
from ..options.model import SMALL_MODELS
from ..options.training import Config
from ..screening.answer import fuse
from ..workers import threaded
from .callbacks import TrainingFiles
from .datamodule import ScanDataModule, Split
from .dataset import FusedDataset
from .module import ErfModule
from .trainer import make_trainer, quietly

MOST_FOR_NOVELTY = 2000  # scans; enough to fix its components


def train(split: Split, config: Config, files: TrainingFiles | None = None) -> ErfModule:
    """With validation patients, training resumes from `files`, and ends with the weights of the best epoch."""
    module, data = _prepared(split, config)
    classifier = module.classifier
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
    _finish(classifier, data)
    return module


def train_helpers(splits: list[Split], config: Config) -> Iterator[Classifier]:
    """Models of which only the answers count, as `train` gives them.

    Small ones need no Trainer, unless the user has set one up. They then train side by side, each on one core.
    """
    plain = config.frozen and config.model.fusion in SMALL_MODELS and config.trainer.keys() == {"max_epochs"}
    if not plain or config.model.dropout:  # threads would share its random numbers
        yield from (train(split, config).classifier for split in splits)
        return
    with one_thread_each():
        prepared = [_prepared(split, config) for split in splits]
        threaded(lambda pair: _fit(*pair), prepared)
        for module, data in prepared:
            _finish(module.classifier, data)
    yield from (module.classifier for module, _ in prepared)


@contextmanager
def one_thread_each() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _fit(module: ErfModule, data: ScanDataModule) -> None:
    """What the Trainer does with its default settings."""
    batches, epochs = data.train_dataloader(), data.config.trainer["max_epochs"]
    optimiser, schedule = module.optimiser(len(batches), epochs * len(batches))
    for epoch in range(epochs):
        batches.sampler.set_epoch(epoch)  # type: ignore[attr-defined]
        for batch in batches:
            optimiser.zero_grad()
            module.losses(batch)[1].backward()
            optimiser.step()
            schedule.step()


def _prepared(split: Split, config: Config) -> tuple[ErfModule, ScanDataModule]:
    module = ErfModule.for_data(data := ScanDataModule(config, split))
    if module.classifier.linear:
        fused = _fuse_all(module.classifier, split.cohort, split.train)
        data.train_set = FusedDataset(fused, split.cohort.labels[split.train])
    return module, data


def _finish(classifier: Classifier, data: ScanDataModule) -> None:
    if not all(tensor.isfinite().all() for tensor in classifier.parameters()):
        raise ErfError("training diverged. Lower --model.lr, and give another --out.")
    classifier.eval().to("cpu" if classifier.small else resolve_device(data.config.device))
    rows = data.split.train[(some := np.s_[:: 1 + len(data.split.train) // MOST_FOR_NOVELTY])]
    fused = data.train_set.fused[some] if isinstance(data.train_set, FusedDataset) else None
    classifier.novelty.fit(_fuse_all(classifier, data.split.cohort, rows) if fused is None else fused)


def _fuse_all(classifier: Classifier, cohort: CachedCohort, rows: np.ndarray) -> torch.Tensor:
    return torch.stack([fuse(classifier, cohort.inputs(row)) for row in rows])
