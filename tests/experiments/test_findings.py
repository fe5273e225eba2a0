"""What the default model can learn from phantoms, and what it must not."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.experiments.calibrated import answers_for
from erf_lightning.loading.load import load_for_training
from erf_lightning.options.training import Config
from erf_lightning.training.datamodule import Split
from erf_lightning.training.train import train
from tests.support import save_nifti


def lung_of(voxels):
    inside = np.stack([ndimage.binary_fill_holes(plane > -400) for plane in voxels])
    lung = inside & (voxels < -400)
    lung[..., 44:52] = False  # the trachea
    return lung


def emphysema(voxels, rng):
    holes = ndimage.gaussian_filter(rng.normal(size=voxels.shape), (0, 1.2, 1.2)) > 0.15
    return np.where(lung_of(voxels) & holes, -1000, voxels)


def effusion(voxels, rng):
    lung = lung_of(voxels)
    back = np.flatnonzero(lung.any(axis=(0, 2)))[-1] - rng.integers(9, 14)
    return np.where(lung & (np.arange(96)[:, None] > back) & one_side(rng), 10, voxels)


def pneumothorax(voxels, rng):
    lung = lung_of(voxels)
    shrunk = np.roll(ndimage.binary_closing(lung, np.ones((1, 3, 3))), rng.integers(4, 7), axis=1)
    return np.where(lung & ~shrunk & one_side(rng), -1000, voxels)


def stamp(voxels, rng):
    stamped = voxels.copy()
    stamped[:, :10] = -900
    stamped[:, 2:8, 2:20] = 2000
    return stamped


def one_side(rng):
    return (np.arange(96) < 48) == (rng.random() < 0.5)


@pytest.mark.parametrize("change", [emphysema, effusion, pneumothorax, stamp])
@pytest.mark.slow
def test_disease_that_is_no_opacity_is_learnt_and_a_stamp_is_not(change):
    """Each patient is there with and without the change, and the last ten are not trained on."""
    for patient in range(24):
        scan = make_phantom(patient, size=96, slices=16).scan
        voxels = change(scan.voxels, np.random.default_rng(patient)).astype(np.int16)
        save_nifti(scan, f"in/normal/{patient:02}.nii")
        save_nifti(replace(scan, voxels=voxels), f"in/sick/{patient:02}.nii")
    config = Config(source="in", workers=0, slices=4).resolved()
    cohort = load_for_training(config)
    new = np.array([int(entry.case.source.name[-6:-4]) >= 14 for entry in cohort.entries])
    classifier = train(Split(cohort, np.flatnonzero(~new)), config).classifier
    scores = [answer.logits[1] for answer in answers_for(classifier, cohort, np.flatnonzero(new))]
    auroc = roc_auc_score(cohort.labels[new], scores)
    assert auroc == pytest.approx(0.5, abs=0.03) if change is stamp else auroc > 0.9
