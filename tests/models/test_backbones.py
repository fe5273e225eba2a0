"""Backbones from timm, from the hub and from local files. Expected values come from the libraries' own loaders."""

import json
import shutil
import socket
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import save_file

from erf_lightning import ErfError, Screener
from erf_lightning.cli.main import erf
from erf_lightning.models.backbones import FrozenBackbone, PatchBackbone, TrainedBackbone
from erf_lightning.models.fusion import AttentionFusion
from erf_lightning.models.origin import Origin, find_backbone
from erf_lightning.options.training import Config
from erf_lightning.store.store import group_name
from tests.support import run

IMAGES = torch.randint(256, (2, 224, 224), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
CROPS = IMAGES[:, :48, :64]
VIT = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
VIT |= {"image_size": 32, "patch_size": 8}
TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
MODELS = {
    "vit": lambda: tf.ViTForImageClassification(tf.ViTConfig(**VIT)),
    "grey vit": lambda: tf.ViTModel(tf.ViTConfig(**VIT, num_channels=1)),
    "mae": lambda: tf.ViTMAEModel(tf.ViTMAEConfig(**VIT)),
    "registers": lambda: tf.Dinov2WithRegistersModel(tf.Dinov2WithRegistersConfig(**VIT)),
    "clip": lambda: tf.CLIPModel(tf.CLIPConfig(vision_config=VIT, text_config=TEXT)),
    "siglip": lambda: tf.SiglipModel(tf.SiglipConfig(vision_config=VIT, text_config=TEXT)),
    "resnet": lambda: tf.ResNetForImageClassification(
        tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4)
    ),
    "convnext": lambda: tf.ConvNextModel(tf.ConvNextConfig(hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, image_size=64)),
    "swin": lambda: tf.SwinModel(
        tf.SwinConfig(image_size=64, embed_dim=8, depths=[1, 1], num_heads=[1, 2], window_size=4)
    ),
}


def saved(kind, folder="model", **options):
    (model := MODELS[kind]().eval()).save_pretrained(folder, **options)
    Path(folder, "preprocessor_config.json").write_text('{"image_mean": 0.25, "image_std": 0.5}')
    return model


def edit_config(**values):
    path = Path("model/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/swin-tiny-patch4-window7-224"])
@torch.no_grad()
def test_a_hub_model_has_its_own_weights_and_preprocessing(name):
    processor, model = tf.AutoImageProcessor.from_pretrained(name), tf.AutoModel.from_pretrained(name)
    pictures = [Image.fromarray(image.numpy()).convert("RGB") for image in IMAGES]
    pixels = processor(pictures, do_resize=False, return_tensors="pt").pixel_values
    tokens = model(pixels).last_hidden_state[:, 1 if "dinov2" in name else 0 :]
    ours = TrainedBackbone(find_backbone(name, None), True, 0).eval()
    torch.testing.assert_close(ours.network(ours.pixels(IMAGES)), tokens.mean(1), atol=1e-4, rtol=1e-4)
    assert ours.pixels(CROPS).shape == (2, 3, 224, 224)


@pytest.mark.parametrize("kind", MODELS)
def test_each_kind_of_model_gives_patches_and_trains(kind):
    published = saved(kind).state_dict().values()
    origin = find_backbone(None, Path("model"))
    frozen, trained = PatchBackbone(origin, True).eval(), TrainedBackbone(origin, True, 0.1)
    with torch.no_grad():
        patches = frozen(CROPS, CROPS >= 0)
        assert torch.equal(patches, frozen(CROPS, CROPS >= 0))
    assert patches.shape[:3] == (2, 3, 4)
    assert all(module.training for module in trained.modules())
    learning = [parameter for parameter in trained.network.parameters() if parameter.requires_grad]
    assert all(any(torch.equal(own, other) for other in published) for own in learning)
    trained(CROPS).sum().backward()
    assert all(parameter.grad is not None for parameter in learning)


@torch.no_grad()
def test_a_transformers_tokens_keep_their_places():
    model = saved("registers")
    backbone = FrozenBackbone(find_backbone(None, Path("model")), True).eval()
    images = IMAGES[:, :32, :32]
    tokens = model(((images / 255 - 0.25) / 0.5)[:, None].expand(-1, 3, -1, -1), output_hidden_states=True)
    second_row_third_column = tokens.hidden_states[-1][:, 1 + 4 + 4 + 2]  # after the class token and four registers
    torch.testing.assert_close(backbone.maps(images)[0][:, :, 1, 2], second_row_third_column, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("name", ["test_vit", "test_convnext"])
@torch.no_grad()
def test_timms_transformers_and_convolutions_give_patches(name):
    assert PatchBackbone(Origin(name), False).eval()(CROPS, CROPS >= 0).shape[:3] == (2, 3, 4)


@pytest.mark.parametrize("form", ["safetensors", "script", "folder", "grey"])
@torch.no_grad()
def test_weights_are_read_as_people_save_them(form):
    model = timm.create_model("test_resnet", num_classes=0, in_chans=1 if form == "grey" else 3).eval()
    state, config, name, path = model.state_dict(), model.pretrained_cfg, "test_resnet", Path("weights.pth")
    if form == "safetensors":
        save_file(state, path := Path("weights.safetensors"))
    elif form == "folder":
        config |= {"mean": (0.1, 0.2, 0.3)}
        timm.models.save_for_hf(model, path := Path("model"), safe_serialization=True)
        name = None
    else:
        nested = {f"module.encoder.{key}": value for key, value in state.items()}
        torch.save({"epoch": 3, "args": Namespace(lr=1), "state_dict": nested}, path)
    mean, std = (torch.tensor(config[key])[:, None, None] for key in ("mean", "std"))
    pixels = (CROPS[:, None] / 255 - mean) / std
    ours = TrainedBackbone(find_backbone(name, path), True, 0).eval()
    expected = model(pixels.mean(1, keepdim=True) if form == "grey" else pixels)
    torch.testing.assert_close(ours.network(ours.pixels(CROPS)), expected, atol=1e-5, rtol=1e-4)


def test_sharded_weights_are_read_whole_or_refused():
    saved("vit", max_shard_size="8KB")
    origin = find_backbone(None, Path("model"))
    assert len(origin.files) > 1
    FrozenBackbone(origin, True)
    origin.files[-1].unlink()
    with pytest.raises(ErfError, match="lacks a file"):
        find_backbone(None, Path("model"))


def test_weights_that_do_not_fit_are_refused_by_name():
    state = timm.create_model("test_resnet").state_dict()
    torch.save({"teacher": state, "student": state}, "two.pth")
    torch.save(state, "one.pth")
    torch.save(timm.create_model("test_resnet"), "whole.pth")
    saved("vit")
    edit_config(num_hidden_layers=4)
    cases = [
        ("test_resnet", "two.pth", "several times, under teacher., student."),
        ("test_resnet", "whole.pth", "only its own code"),
        ("resnet18", "one.pth", "does not fit"),
        (None, "one.pth", "which network"),
        ("resnet18", "absent.pth", "does not exist"),
        ("resnet18", "model", "holds a vit"),
        ("./absent/folder", "model", "is no folder"),
        (None, "model", "does not fit"),
    ]
    for name, path, message in cases:
        with pytest.raises(ErfError, match=message):
            FrozenBackbone(find_backbone(name, Path(path)), True)


def test_a_folder_borrows_preprocessing_only_from_a_model_of_its_kind():
    MODELS["swin"]().save_pretrained("model")
    assert '"swin"' in find_backbone("microsoft/swin-tiny-patch4-window7-224", Path("model")).blueprint
    with pytest.raises(ErfError, match="holds a swin"):
        find_backbone("facebook/dinov2-small", Path("model"))
    saved("vit")
    assert find_backbone("facebook/dinov2-small", Path("model")) == find_backbone(None, Path("model"))


def test_no_code_that_comes_with_a_model_runs():
    saved("vit")
    Path("model/own.py").write_text("open('ran', 'w')")
    edit_config(auto_map={"AutoModel": "own.Model", "AutoConfig": "own.Config"}, attn_implementation="some/kernel")
    FrozenBackbone(find_backbone(None, Path("model")), True)
    edit_config(model_type="own")
    with pytest.raises(ErfError, match="runs no code"):
        FrozenBackbone(find_backbone(None, Path("model")), True)
    assert not Path("ran").exists()


def test_the_store_keys_a_backbone_by_its_weights_and_preprocessing_and_not_by_their_place():
    def group(**options):
        return group_name("patches", Config(**options).resolved().make_recipe())

    saved("vit")
    shutil.copytree("model", "copy")
    names = [group(backbone_weights="model")]
    assert group(backbone_weights="copy") == group(backbone="./copy") == names[0]
    saved("vit")
    names.append(group(backbone_weights="model"))
    Path("model/preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    assert len({*names, group(backbone_weights="model"), group()}) == 4


@pytest.mark.parametrize("frozen", [True, False])
def test_a_checkpoint_predicts_offline_once_its_weights_are_gone(frozen, monkeypatch, chest):
    saved("vit", "private-folder")
    words = ["--dataset", "demo", "--patients", 8, "--folds", 2, "--size", 32, "--workers", 0, "--frozen", frozen]
    assert run(erf, "fit", *words, "--backbone_weights", "private-folder", "--trainer.max_epochs", 1).status == 0
    before = Screener.load("best.ckpt").predict(chest)
    shutil.rmtree("private-folder")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: pytest.fail("it used the hub's cache"))
    after = Screener.load("best.ckpt").predict(chest)
    assert after == before
    assert (after.evidence is not None) == frozen
    assert b"private-folder" not in Path("best.ckpt").read_bytes()
    if not frozen:  # the fresh model beside the adapted one would need them
        assert "--backbone_weights" in run(erf, "cv", *words, "--ckpt", "best.ckpt", "--out", "again").err


@torch.no_grad()
def test_attention_is_a_weighted_mean_that_ignores_padding():
    fusion, features = AttentionFusion(5), torch.randn(1, 4, 5, generator=torch.Generator().manual_seed(0))
    weights = [
        float(fusion.score(fusion.value(row).tanh() * fusion.gate(row).sigmoid()).exp()) for row in features[0, :3]
    ]
    fused = fusion(features, torch.zeros(1, 4), torch.tensor([[True, True, True, False]]))
    np.testing.assert_allclose(fused[0], np.average(features[0, :3], axis=0, weights=weights), rtol=1e-5)
