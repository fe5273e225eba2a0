"""Teach a detector which patches hold a pasted lesion."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits
from tqdm import trange

from ..anatomy.crop import Crop
from ..models import PATCH
from ..models.detector import Detector
from ..sampling.networks import Networks
from ..sampling.recipe import RECIPES
from ..workers import threaded
from .pasting import Example, make_example

EXAMPLES, STEPS, BATCH = 12_000, 4_000, 32
RATE, DECAY, DROPOUT = 5e-3, 0.05, 0.1
FULL_FROM = 0.4  # of a patch; with less lesion, its target is less than 1
MADE_AT_ONCE = 64


def pretrain(crops: list[Crop], seed: int = 0, examples: int = EXAMPLES, steps: int = STEPS) -> Detector:
    patches, targets = _examples(crops, seed, examples)
    torch.manual_seed(seed)
    detector, first = Detector(patches.shape[-1] - 1), patches[:1000]
    detector.standardise_by(first[first[..., 0] > 0][:, 1:].float())
    optimiser = torch.optim.AdamW(detector.parameters(), RATE, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps)
    for _ in trange(steps, desc="Training", disable=None):
        rows = torch.randint(len(patches), (BATCH,))
        shares, features = patches[rows, ..., 0].float(), patches[rows, ..., 1:].float()
        kept = (torch.rand(BATCH, 1, 1, features.shape[-1]) > DROPOUT) / (1 - DROPOUT)  # no one channel is leant on
        scores = detector(detector.mean + (features - detector.mean) * kept)
        loss = binary_cross_entropy_with_logits(scores, targets[rows], shares, reduction="sum") / shares.sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return detector


def _examples(crops: list[Crop], seed: int, count: int) -> tuple[Tensor, Tensor]:
    """Their patches, and each patch's target."""
    networks, patches, targets = Networks(RECIPES["fast"]), [], []
    for first in trange(0, count, MADE_AT_ONCE, desc="Pasting lesions", disable=None):
        made = threaded(partial(_example, crops, seed), range(first, min(first + MADE_AT_ONCE, count)))
        images, chests, lesions = map(np.stack, zip(*made, strict=True))
        patches.append(torch.from_numpy(networks.run("backbone", images, chests)))
        targets.append((avg_pool2d(torch.from_numpy(lesions).float(), PATCH) / FULL_FROM).clamp(max=1))
    return torch.cat(patches), torch.cat(targets)


def _example(crops: list[Crop], seed: int, number: int) -> Example:
    rng = np.random.default_rng([seed, number])
    return make_example(rng, crops[rng.integers(len(crops))])
