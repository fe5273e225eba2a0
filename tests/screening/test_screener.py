import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.ndimage import binary_dilation

from erf_lightning import ErfError, Screener
from erf_lightning.cohorts.phantom import make_phantom


def test_the_map_is_on_the_scans_grid_and_points_at_most_lesions(ckpt):
    screener, found = Screener.load(ckpt), 0
    for seed in range(900, 910):
        scan, healthy = make_phantom(seed, "nodule", radius=13).scan, make_phantom(seed).scan
        result = screener.predict(scan)
        assert (result.evidence.shape, result.evidence.dtype) == ((8, *scan.shape[1:]), np.float32)
        assert (sum(result.probabilities.values()), sum(result.influence)) == pytest.approx((1, 1))
        lesion = binary_dilation(scan.voxels - healthy.voxels > 100, np.ones((1, 7, 7)))[result.key_slices]
        found += lesion.flat[result.evidence.argmax()] and lesion[np.argmax(result.influence)].any()
    assert found >= 7  # the top of a phantom's diaphragm is a round blob too


def test_cut_unsuitable_and_unfamiliar_scans_are_never_cleared(ckpt):
    screener = Screener.load(ckpt)
    scan = next(
        s for s in (make_phantom(seed).scan for seed in range(900, 920)) if screener.predict(s).decision == "normal"
    )
    cut, lone = (screener.predict(replace(scan, voxels=voxels)) for voxels in (scan.voxels[:-22], scan.voxels[20:21]))
    assert (cut.decision != "normal", "incomplete" in cut.reason) == (True, True)
    assert (lone.decision, list(lone.probabilities)) == ("review", ["normal", "disease"])
    belly = screener.predict(replace(scan, voxels=scan.voxels[-1:].repeat(40, 0)))
    assert (belly.decision, belly.probabilities) == ("not scored", {})
    noise = np.random.default_rng(0).normal(0, 150, scan.voxels.shape).astype(np.int16)
    noisy = screener.predict(replace(scan, voxels=scan.voxels + noise))
    assert (noisy.decision, "but is unlike the training scans" in noisy.reason) == ("review", True)


def test_checkpoint_loads_safely_and_predicts_offline_without_lightning(ckpt, cohort, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(Path("empty").absolute()))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = """
import sys, torch
from erf_lightning import Screener
assert torch.load(sys.argv[1], weights_only=True)["erf_checkpoint"] == 2
print(Screener.load(sys.argv[1]).predict(sys.argv[2]).key_slices)
assert not {"lightning", "timm", "torchvision", "sklearn"} & set(sys.modules)
"""
    scan = cohort / "scans/phantom-0000a"
    done = subprocess.run([sys.executable, "-c", code, ckpt, scan], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(Screener.load(ckpt).predict(scan).key_slices)


def test_checkpoint_names_no_patient_and_no_path(ckpt, cohort):
    data = ckpt.read_bytes()
    assert b"phantom" not in data.lower()
    assert cohort.parent.name.encode() not in data


def test_damaged_foreign_and_newer_checkpoints_are_refused(ckpt):
    data = bytearray(ckpt.read_bytes())
    Path("cut").write_bytes(data[:-100])
    data[len(data) // 2] ^= 1
    Path("flipped").write_bytes(data)
    torch.save({"state_dict": {}}, "foreign")
    torch.save(torch.load(ckpt) | {"erf_checkpoint": 3}, "newer")
    for name, cause in {"cut": "damaged", "flipped": "damaged", "foreign": "not an ERF", "newer": "newer ERF"}.items():
        with pytest.raises(ErfError, match=cause):
            Screener.load(name)
