"""The evidence model against its formula, on random patches."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, pad

from erf_lightning.models.architecture import Architecture
from erf_lightning.models.evidence import EvidenceClassifier
from erf_lightning.models.heads import auxiliary_loss


def drawn(seed, classes, slices, scans=1):
    torch.manual_seed(seed)
    model = EvidenceClassifier(Architecture(classes, None, 11, "evidence", 0, 0, 0, 0))
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.3)
    patches = torch.randn(scans, slices, 3, 4, 11)
    patches[..., 0] = torch.rand(scans, slices, 3, 4).sub(0.2).clamp(0)
    patches[:, :, 1, 1, 0] = 1
    return model, patches * (patches[..., :1] > 0)


@given(st.integers(0, 999), st.integers(2, 4), st.integers(1, 5))
@torch.no_grad()
def test_the_odds_of_disease_and_each_slices_share_follow_from_the_map(seed, classes, slices):
    model, patches = drawn(seed, classes, slices)
    explained = model.explain(patches, None, None)
    shares, odds = patches[0, ..., 0].numpy(), explained.maps.exp().numpy()
    healthy, *diseases = explained.logits[0].softmax(0).tolist()
    assert sum(diseases) / healthy == pytest.approx(np.average(odds, weights=shares), rel=1e-4)
    np.testing.assert_allclose(explained.influence, (odds * shares).sum((1, 2)) / (odds * shares).sum(), rtol=1e-4)
    torch.testing.assert_close(explained.logits, model(patches)[0])


@torch.no_grad()
def test_padding_a_short_scan_changes_nothing():
    model, patches = drawn(0, 3, 2)
    torch.testing.assert_close(model(pad(patches, (0, 0, 0, 0, 0, 0, 0, 3))), model(patches))


def test_the_auxiliary_loss_teaches_the_auxiliary_heads_alone_and_nothing_teaches_the_detector():
    (model, patches), labels = drawn(0, 3, 2, scans=2), torch.tensor([0, 2])
    auxiliary_loss(model(patches), labels, 1).backward()
    taught = {name for name, value in model.named_parameters() if value.grad is not None and value.grad.any()}
    assert {name.split(".")[1] for name in taught} == {"first", "second"}
    cross_entropy(model(patches)[:, 0], labels).backward()
    assert model.change.grad.any()
    assert all(value.grad is None for value in model.detector.parameters())
