import zipfile
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import load_file
from transformers import SwinModel

from erf_lightning import ErfError
from erf_lightning.models import mobilenet, weights
from erf_lightning.models.backbones import FrozenBackbone
from erf_lightning.models.encoders import SWIN_TINY, Encoder
from erf_lightning.models.hub import hub_file
from erf_lightning.models.origin import Origin

IMAGES = torch.randint(256, (2, 224, 224), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def official():
    """Swin-T's public weights, in the layout of MedCLIP's checkpoint."""
    swin = load_file(hub_file(SWIN_TINY))
    state = {f"vision_model.model.{key[5:]}": value for key, value in swin.items() if key.startswith("swin.")}
    projection = torch.randn(512, 768, generator=torch.Generator().manual_seed(1))
    return state | {"vision_model.projection_head.weight": projection, "text_model.unused": torch.zeros(1)}


def zipped(state, path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("pytorch_model.bin", "w") as member:
        torch.save(state, member)
    return Path(path).absolute()


@torch.no_grad()
def test_medclip_matches_transformers_and_is_downloaded_once(official, monkeypatch):
    monkeypatch.setattr(weights, "MEDCLIP_URL", (source := zipped(official, "medclip.zip")).as_uri())
    Encoder("medclip", pretrained=True)
    source.unlink()
    pixels = ((IMAGES / 255 - 0.5862785803043838) / 0.27950088968644304)[:, None].expand(-1, 3, -1, -1)
    pooled = SwinModel.from_pretrained(SWIN_TINY).eval()(pixels).pooler_output
    expected = torch.nn.functional.normalize(pooled @ official["vision_model.projection_head.weight"].T)
    torch.testing.assert_close(Encoder("medclip", pretrained=True).eval()(IMAGES), expected, atol=1e-5, rtol=0)


def test_a_missing_key_is_an_error(official):
    key = "vision_model.model.encoder.layers.2.blocks.3.attention.self.key.bias"
    torch.save({name: value for name, value in official.items() if name != key}, "weights.bin")
    with pytest.raises(ErfError, match=key):
        Encoder("medclip", True, Path("weights.bin"))


def test_a_failed_or_cut_off_download_says_what_to_do_and_is_not_kept(monkeypatch):
    with pytest.raises(ErfError, match="--encoder_weights"):
        weights.medclip_file()
    source = zipped({"a": torch.zeros(1000)}, "cut.zip")
    whole = source.read_bytes()
    source.write_bytes(whole[:2000])
    monkeypatch.setattr(weights, "MEDCLIP_URL", source.as_uri())
    with pytest.raises(ErfError, match="whole"):
        weights.medclip_file()
    source.write_bytes(whole)
    assert weights.medclip_file().read_bytes() == whole


@pytest.mark.parametrize("name", ["no_such_model", "resnet18.no_such_tag", "hf-hub:timm/resnet18.a1_in1k"])
def test_an_unknown_encoder_is_an_error(name):
    with pytest.raises(ErfError, match="not a timm model"):
        Encoder(name, pretrained=False)


@torch.no_grad()
def test_our_mobilenet_equals_timms():
    ours, theirs = (
        FrozenBackbone(Origin(mobilenet.NAME), True).eval(),
        timm.create_model(mobilenet.NAME, pretrained=True, features_only=True).eval(),
    )
    for own, expected in zip(ours.maps(IMAGES), theirs(ours.pixels(IMAGES))[:4], strict=True):
        torch.testing.assert_close(own, expected, atol=2e-3, rtol=1e-3)


@torch.no_grad()
def test_a_timm_backbone_is_pooled_from_its_stages_up_to_stride_16():
    assert FrozenBackbone(Origin("resnet18.a1_in1k"), False).eval()(IMAGES, IMAGES > 99).shape == (
        2,
        2 * (64 + 64 + 128 + 256),
    )
