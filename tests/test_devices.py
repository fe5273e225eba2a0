"""What the GPU needs, as far as a processor can show it. `make test-gpu` runs the rest."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import AuthenticationError
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from erf_lightning import ErfError
from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.device_owner import owning
from erf_lightning.models.architecture import Architecture
from erf_lightning.models.backbones import FrozenBackbone, PatchBackbone, TrainedBackbone
from erf_lightning.models.classifier import make_classifier
from erf_lightning.models.encoders import Encoder
from erf_lightning.models.full_ct import FullCT
from erf_lightning.models.heads import auxiliary_loss
from erf_lightning.models.origin import Origin
from erf_lightning.options.training import Config
from erf_lightning.sampling.networks import Networks
from erf_lightning.sampling.recipe import RECIPES
from erf_lightning.sampling.table import Output
from erf_lightning.screening.answer import as_batch
from erf_lightning.training import ErfModule
from erf_lightning.training.trainer import _placement
from erf_lightning.workers import Workers
from tests.slow.processes import contents
from tests.support import SMALL_NETWORK, TINY, rows_of, run, save_nifti

ELSEWHERE = torch.device("meta")  # stands for a GPU
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
SAMPLER = """
import os, sys

def pick(scan, budget):
    picks = scan.embeddings[:, 0].argsort()[:budget]
    assert os.getpid() == int(os.environ["OWNER"]) or not scan.networks.loaded
    return scan.take(picks)
"""


def own_the_processor(monkeypatch):
    monkeypatch.setattr("erf_lightning.device_owner.needs_owner", lambda device, workers: workers.count != 0)


def test_workers_that_leave_every_network_to_one_process_get_the_same_results(monkeypatch):
    for seed in range(6):
        save_nifti(make_phantom(seed, size=64, slices=16).scan, f"in/{['normal', 'sick'][seed % 2]}/{seed}.nii")
    Path("mine.py").write_text(SAMPLER)
    monkeypatch.setenv("OWNER", str(os.getpid()))
    own_the_processor(monkeypatch)
    recipe = ["--sampler", "mine:pick", "--encoder", SMALL_NETWORK]
    assert run(erf, "fit", "--source", "in", *TINY, *recipe, "--folds", 2).status == 0
    results = []
    for count in (0, 2):
        workers, cache = ["--workers", count], f"cache-{count}"
        assert run(erf_cache, "build", "--source", "in", *TINY, *recipe, *workers, "--cache", cache).status == 0
        assert run(erf, "predict", "--ckpt", "best.ckpt", "in", *recipe[:2], *workers, "--out", count).status == 0
        arrays = [
            np.frombuffer(data, np.float16)
            for name, (data, _) in sorted(contents(cache).items())
            if "patches" in name[0]
        ]
        chances = {row["scan"]: float(row["p_sick"]) for row in rows_of(f"{count}/predictions.csv")}
        results.append((arrays, chances, run(erf, "pick", "in", *recipe, *workers).out))
    alone, shared = results
    np.testing.assert_allclose(shared[0], alone[0], rtol=0.07, atol=1e-3)  # the last of five bits
    assert (shared[1], shared[2], len(alone[0])) == (pytest.approx(alone[1], abs=1e-4), alone[2], 6)


def test_scans_that_arrive_meanwhile_share_a_batch_and_each_gets_its_own_reply_or_error(monkeypatch):
    own_the_processor(monkeypatch)
    batches = []

    def double(network, numbers):
        if network != "double":
            raise ErfError(f"no {network}")
        batches.append(len(numbers))
        time.sleep(0.3)
        return [2 * number for number in numbers]

    with owning(None, Workers(2), double) as owner, ThreadPoolExecutor(8) as threads:
        with pytest.raises(ErfError, match="no other"):
            owner.ask("other", 1)
        with pytest.raises(AuthenticationError):
            owner._replace(key=b"wrong").ask("double", 1)
        assert list(threads.map(lambda number: owner.ask("double", number), range(8))) == list(range(0, 16, 2))
    assert len(batches) < sum(batches) == 8


@pytest.mark.parametrize("room", [3, 0])
def test_a_full_gpu_halves_the_batch_and_then_says_so(room):
    def network(images):
        if len(images) > room:
            raise FULL
        return images.flatten(1)

    networks, images = Networks(RECIPES["paper"], loaded={"encoder": network}), np.arange(44).reshape(11, 2, 2)
    if room:
        parts = networks.run_together("encoder", [(images[:4],), (images[4:],)])
        assert [part.ravel().tolist() for part in parts] == [list(range(16)), list(range(16, 44))]
    else:
        with pytest.raises(ErfError, match="GPU ran out of memory"):
            networks.run("encoder", images)


def test_a_gpu_that_fills_in_training_names_the_batch(options, monkeypatch):
    def fill(*args):
        raise FULL

    monkeypatch.setattr(ErfModule, "forward", fill)
    ran = run(erf, "fit", *options, "--model.batch_size", 7)
    assert (ran.status, "GPU ran out of memory at 7 scans" in ran.err) == (1, True)


@pytest.mark.parametrize("command", ["cv --dataset demo", "compare --dataset demo", "test", "predict .", "pick ."])
@pytest.mark.parametrize(("device", "cause"), [("gpu", "takes cpu, cuda"), ("cuda:99", "torch sees")])
def test_a_device_that_is_not_there_is_refused_at_once(ckpt, command, device, cause):
    model = ["--ckpt", ckpt] if command.startswith(("test", "predict")) else []
    ran = run(erf, *command.split(), *model, "--device", device)
    assert (ran.status, cause in ran.err, Path("data").exists()) == (1, True, False)


def test_the_device_becomes_the_trainers_arguments(monkeypatch):
    monkeypatch.setattr("erf_lightning.training.trainer.resolve_device", str)
    assert _placement(Config(device="cuda:1"), small=False) == {"accelerator": "cuda", "devices": [1]}
    assert _placement(Config(device="mps"), small=False) == {"accelerator": "mps", "devices": 1}
    with pytest.raises(ErfError, match="Give one"):
        _placement(Config(device="cuda", trainer={"accelerator": "cpu"}), small=False)


def fake_tensors():
    """They have a device and no values. As real ones do, they refuse to mix devices."""
    return FakeTensorMode(allow_non_fake_inputs=True)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (Encoder, ["swin-tiny", False]),
        (FrozenBackbone, [Origin(RECIPES["fast"].backbone), False]),
        (FrozenBackbone, [Origin("resnet18.a1_in1k"), False]),
        (PatchBackbone, [Origin(RECIPES["fast"].backbone), False]),
        (TrainedBackbone, [Origin("resnet18.a1_in1k"), False, 0.1]),
        (FullCT, []),
    ],
)
def test_a_network_keeps_to_its_device(kind, arguments):
    network = kind(*arguments).eval().to(ELSEWHERE)
    with fake_tensors():
        images = torch.zeros(2, 64, 64, dtype=torch.uint8, device=ELSEWHERE)
        assert (network(images, images) if issubclass(kind, FrozenBackbone) else network(images)).device == ELSEWHERE


@pytest.mark.parametrize("fusion", ["pool", "attention", "transformer", "evidence"])
def test_a_classifier_and_its_loss_keep_to_their_device(fusion):
    classifier = make_classifier(Architecture(2, None, 10, fusion, 24, 1, 6, 0)).to(ELSEWHERE).eval()
    inputs = np.zeros((3, 2, 2, 10) if fusion == "evidence" else (3, 10), np.float32)
    with fake_tensors():
        logits, fused, *_ = classifier.explain(*as_batch(classifier, Output(inputs, [0.0, 0.5, 1.0])))
        loss = auxiliary_loss(logits[None], torch.zeros(1, dtype=torch.long, device=ELSEWHERE), 1)
        assert (loss.device, classifier.novelty(fused).device) == (ELSEWHERE, ELSEWHERE)
        with pytest.raises(RuntimeError, match="device"):
            fused + torch.zeros(fused.shape)
