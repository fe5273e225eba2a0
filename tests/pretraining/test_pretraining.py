import numpy as np
import pytest
import torch

from erf_lightning.anatomy.crop import cropper
from erf_lightning.cohorts.phantom import make_phantom
from erf_lightning.pretraining.healthy import healthy_slices
from erf_lightning.pretraining.pasting import make_example
from erf_lightning.pretraining.train import pretrain
from tests.support import rows_of


@pytest.fixture(scope="module")
def crops():
    return list(map(cropper(make_phantom(0).scan, (192, 256)), range(15, 30, 5)))


def test_a_pasted_lesion_is_denser_than_lung_and_some_examples_have_none(crops):
    examples = [make_example(np.random.default_rng(seed), crops[seed % 3]) for seed in range(40)]
    marked = [example for example in examples if example.lesions.any()]
    assert 20 < len(marked) < 38
    for image, chest, lesions in marked:
        assert np.median(image[lesions > 0]) > np.percentile(image[chest > lesions], 5) + 8


def test_the_seed_decides_the_weights(crops):
    first, again, other = (pretrain(crops, seed, examples=4, steps=5).hidden.weight for seed in (0, 0, 1))
    assert (torch.equal(first, again), torch.equal(first, other)) == (True, False)


def test_no_marked_lesion_is_learnt_from(real):
    taken = {len(scan): set(indices) for scan, indices in healthy_slices(real) if scan.hounsfield}
    marked = [row for row in rows_of(real / "lesions.csv") if row["kind"] == "tumour" and "tumour-1" not in row["path"]]
    assert len(taken) == len(marked) + 1  # and the belly
    for row in marked:
        first, last = map(int, row["lesion_slices"].split("-"))
        assert taken[int(row["slices"])].isdisjoint(range(first - 1, last + 2))
