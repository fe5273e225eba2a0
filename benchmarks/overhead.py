"""The paper's cache build and training step, against the bare networks on tensors that are ready."""

import shutil
from itertools import pairwise
from statistics import median
from time import perf_counter

import numpy as np
import timm
import torch
from lightning import Callback
from torch import nn
from torchvision.models import swin_t

from erf_lightning.loading.load import load_data
from erf_lightning.models.precision import native_bfloat16
from erf_lightning.options.training import Config
from erf_lightning.sampling.networks import BATCH
from erf_lightning.training import ErfModule, ScanDataModule
from erf_lightning.training.trainer import make_trainer, quietly

from .bench import Bench, seconds, table

PAPER = {"recipe": "paper", "device": "cpu", "workers": 0}
STEPS, SCANS, SLICES = 5, 4, 32  # the paper's batch


class Clock(Callback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_train_batch_end(self, *_: object) -> None:
        self.times.append(perf_counter())


def cache_build(bench: Bench) -> list[float]:
    """For one scan, from its files to the store. Swin-T's ImageNet weights stand in for MedCLIP's."""
    config = Config(source=str(bench.scan), cache=str(cache := bench.folder / "paper"), encoder="swin-tiny", **PAPER)

    def build() -> int:
        shutil.rmtree(cache, ignore_errors=True)
        return load_data(config, config.networks, labelled=False).entries[0].record.slices

    network, pixels = swin_t().eval(), torch.randn(build(), 3, 224, 224).contiguous(memory_format=torch.channels_last)
    with torch.inference_mode():
        bare = seconds(lambda: [network(batch) for batch in pixels.split(BATCH)], 1)
    return [seconds(build, 1), bare]


def training_step(bench: Bench) -> list[float]:
    """From the store, through the loader and the Trainer."""
    folders = {"data": str(bench.folder / "data"), "cache": str(bench.folder / "cache")}
    trainer = {"max_steps": STEPS, "limit_val_batches": 0}
    data = ScanDataModule(dataset="demo", patients=32, sampler="even", trainer=trainer, **folders, **PAPER)
    with quietly():
        (trainer := make_trainer(data.config)).callbacks.append(clock := Clock())
        trainer.fit(ErfModule.for_data(data), data)

    resnet = timm.create_model("resnet34", num_classes=384).to(memory_format=torch.channels_last)
    layer = nn.TransformerEncoderLayer(384, 6, 4 * 384, 0, "gelu", batch_first=True, norm_first=True)
    encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
    optimiser = torch.optim.Adam([*resnet.parameters(), *encoder.parameters()], fused=True)
    pixels = torch.randn(SCANS * SLICES, 3, 224, 224).contiguous(memory_format=torch.channels_last)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=native_bfloat16()):
            loss = encoder(resnet(pixels).unflatten(0, (SCANS, SLICES)))[:, 0].square().mean()
        loss.backward()
        optimiser.step()

    return [median(after - before for before, after in pairwise(clock.times)), seconds(step, STEPS - 1)]


def run(bench: Bench) -> None:
    works = {"Cache build, one scan": cache_build, "Training step": training_step}
    rows = ([name, *(times := work(bench)), float(np.divide(*times))] for name, work in works.items())
    table("The paper's recipe against its bare networks", ["Work", "ERF, s", "Bare, s", "Ratio"], rows)
