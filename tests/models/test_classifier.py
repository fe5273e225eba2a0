import math

import pytest
import torch
from torch.nn.functional import cross_entropy

from erf_lightning.models.architecture import Architecture
from erf_lightning.models.classifier import make_classifier
from erf_lightning.models.heads import auxiliary_loss, discrepancy
from erf_lightning.options.training import PAPER_BATCHES

GB = 1e9


def classifier(backbone="resnet18.a1_in1k", fusion="transformer", width=24, layers=2):
    torch.manual_seed(0)
    return make_classifier(Architecture(3, backbone, 10, fusion, width, layers, 6, 0))


def batch(scans, slices, size=32):
    mask = torch.ones(scans, slices, dtype=torch.bool)
    return torch.randint(256, (scans, slices, size, size), dtype=torch.uint8), torch.rand(scans, slices), mask


def test_discrepancy_and_auxiliary_loss_by_hand():
    heads = torch.tensor([[[0.5, 0.5], [0.9, 0.1], [0.2, 0.8]]])
    assert discrepancy(*heads.unbind(1)).item() == pytest.approx((0.8 + 0.6 + 1.4) / 2)
    assert auxiliary_loss(heads.log(), torch.tensor([0]), 0.5).item() == pytest.approx(-math.log(0.9 * 0.2) - 0.7)


def test_auxiliary_loss_changes_no_gradient_but_the_auxiliary_heads():
    model, inputs, labels, gradients = classifier(), batch(2, 3), torch.tensor([0, 2]), []
    for weight in (0, 1):
        model.zero_grad()
        logits = model(*inputs)
        (cross_entropy(logits[:, 0], labels) + weight * auxiliary_loss(logits, labels, 1)).backward()
        gradients.append({name: parameter.grad.clone() for name, parameter in model.named_parameters()})
    changed = {name for name in gradients[0] if not torch.equal(gradients[0][name], gradients[1][name])}
    assert changed == {f"heads.{head}.{tensor}" for head in ("first", "second") for tensor in ("weight", "bias")}
    assert gradients[0]["backbone.network.conv1.weight"].any()


@pytest.mark.parametrize(
    "kind", [("resnet18.a1_in1k", "transformer"), ("resnet18.a1_in1k", "pool"), ("resnet3d", "pool")]
)
@torch.no_grad()
def test_padding_a_short_scan_changes_nothing(kind):
    model, (images, depths, mask) = classifier(*kind).eval(), batch(2, 5)
    mask[0, 3:] = False
    alone = model(images[:1, :3], depths[:1, :3], mask[:1, :3])
    torch.testing.assert_close(model(images, depths, mask)[:1], alone, atol=1e-4, rtol=1e-4)


def saved_bytes(work):
    """What autograd keeps for going back, in float32."""
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage()._cdata] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        result = work()
    return sum(kept.values()), result


def test_the_papers_model_fits_24_gb_at_every_budget():
    model = classifier("resnet34.a1_in1k", width=384, layers=6)
    optimiser = 16 * sum(parameter.numel() for parameter in model.parameters())
    two, four = (saved_bytes(lambda count=count: model(*batch(1, count, 224)))[0] for count in (2, 4))
    for slices, scans in PAPER_BATCHES.items():
        assert optimiser + two + (four - two) / 2 * slices * scans < 6 * GB


def test_full_ct_fits_24_gb_at_690_slices():
    """Kept at once: each block's input, and one block's own tensors and gradients, all halved by mixed precision."""
    backbone = classifier("resnet3d", "pool").backbone.to("meta")
    volume, inputs, largest = torch.empty(1, 1, 690, 224, 224, device="meta", requires_grad=True), 0, 0
    for block in backbone.blocks:
        inputs += volume.nbytes
        kept, volume = saved_bytes(lambda block=block, volume=volume: block(volume))
        largest = max(largest, kept + 2 * volume.nbytes)
    optimiser = 16 * sum(parameter.numel() for parameter in backbone.parameters())
    print(f"{((inputs + largest) / 2 + optimiser) / GB:.1f} GB")
    assert (inputs + largest) / 2 + optimiser < 22 * GB


def test_checkpointing_full_ct_changes_neither_gradients_nor_statistics():
    ours, plain, images = (
        classifier("resnet3d", "pool").backbone,
        classifier("resnet3d", "pool").backbone,
        batch(1, 3, 64)[0],
    )
    kept, features = saved_bytes(lambda: ours(images[0]))
    volume = (images[None] / 127.5 - 1).contiguous(memory_format=torch.channels_last_3d)
    everything, volume = saved_bytes(lambda: torch.nn.Sequential(*plain.blocks)(volume))
    features.square().sum().backward()
    volume[0].mean((2, 3)).square().sum().backward()
    assert kept < everything / 4
    torch.testing.assert_close(ours.blocks[0].conv.weight.grad, plain.blocks[0].conv.weight.grad)
    torch.testing.assert_close(ours.blocks[0].norm.running_var, plain.blocks[0].norm.running_var)
