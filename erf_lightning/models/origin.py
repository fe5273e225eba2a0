"""What --backbone and --backbone_weights name: how the network is built, and where its weights lie. No torch."""

import json
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from ..disk import digest, file_digest
from ..errors import ErfError
from . import IMAGENET_COLOUR
from .hub import optional_hub_file

CONFIG, PREPROCESSING = "config.json", "preprocessor_config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json", "pytorch_model.bin.index.json")
Finder = Callable[..., Path | None]  # the first of these file names that a folder or a repository has


class Origin(NamedTuple):
    name: str
    blueprint: str = ""  # JSON of a Blueprint; empty where timm knows the name
    files: tuple[Path, ...] = ()  # empty where timm knows them, or the weights are random
    digest: str = ""  # of both


class Blueprint(NamedTuple):
    """All but the weights that it takes to build a network offline, as plain values."""

    library: str  # timm or transformers
    config: dict[str, Any]  # for timm, `architecture` and `model_args`
    mean: list[float]  # of each channel that it takes, from 0 to 1
    std: list[float]
    size: int | None  # the side of the square that it needs, if it needs one

    @classmethod
    def parse(cls, text: str) -> "Blueprint":
        return cls(*json.loads(text))


def model_folder(path: Path | None) -> Path | None:
    """The folder that `save_pretrained` wrote, if this is one, or the weights in one."""
    folder = path.parent if path and path.name in WEIGHTS else path
    return folder if folder and (folder / CONFIG).is_file() else None


def find_backbone(name: str | None, weights: Path | None, pretrained: bool = True) -> Origin:
    """`name` is timm's, or a repository on the Hugging Face hub. A model's folder needs none."""
    name = (name or "").removeprefix("hf-hub:").removeprefix("hf_hub:").removeprefix("timm/")
    if weights and not weights.exists():
        raise ErfError(f"{weights} does not exist. Give a file or a folder of weights to --backbone_weights.")
    if weights and not pretrained:
        raise ErfError("--pretrained false draws random weights. Leave it or --backbone_weights out.")
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ErfError(f"{name} is no folder with a {CONFIG}. A file of weights goes to --backbone_weights.")
    hub = partial(optional_hub_file, name) if "/" in name else None
    blueprint = None
    if folder := model_folder(weights):
        name, blueprint = _of_folder(folder, name, hub)
    elif hub:
        blueprint = _blueprint(name, hub)
    elif not name:
        raise ErfError(f"{weights} does not say which network it is for. Name that with --backbone.")
    if weights:
        files = _weights(weights, partial(_local_file, weights)) if weights.is_dir() else (weights,)
    else:
        files = _weights(name, hub) if hub and pretrained else ()
    text = json.dumps(blueprint, sort_keys=True) if blueprint else ""
    digests = [_digest(file.absolute(), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
    return Origin(name, text, files, digest(text, digests) if text or files else "")


def _local_file(folder: Path, *names: str) -> Path | None:
    if WEIGHTS[0] in names:  # or else the folder's only such file, under any name
        others = [path.name for path in folder.iterdir() if path.suffix in (".safetensors", ".pt", ".pth", ".ckpt")]
        names += tuple(others) if len(others) == 1 else ()
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _weights(place: object, find: Finder) -> tuple[Path, ...]:
    if not (first := find(*WEIGHTS)):
        raise ErfError(f"{place} holds no {WEIGHTS[0]}. Give the file of weights itself to --backbone_weights.")
    if first.suffix != ".json":
        return (first,)
    shards = [find(name) for name in sorted(set(_read(first).get("weight_map", {}).values()))]
    if not shards or None in shards:
        raise ErfError(f"{place} lacks a file that {first.name} lists. Fetch the whole model again.")
    return tuple(filter(None, shards))


def _blueprint(place: object, find: Finder, also: Finder | None = None) -> Blueprint:
    """`also` may hold the preprocessing that `find` lacks."""
    config = _read(file) if (file := find(CONFIG)) else {}
    if "architecture" in config:
        usual = {"mean": IMAGENET_COLOUR[0], "std": IMAGENET_COLOUR[1], "input_size": [3, 0, 0]}
        pixels = usual | config.get("pretrained_cfg", config)
        channels, _, side = pixels["input_size"]
        options = {"architecture": config["architecture"], "model_args": config.get("model_args") or {}}
        statistics = (_for_channels(pixels[key], channels) for key in ("mean", "std"))
        return Blueprint("timm", options, *statistics, side if pixels.get("fixed_input_size") else None)  # type: ignore[call-arg, arg-type]
    if "model_type" not in config:
        raise ErfError(f"{place} has no {CONFIG} of transformers or of timm. Choose another --backbone.")
    if "vision_config" in config:  # CLIP and its like
        config = {"model_type": f"{config['model_type']}_vision_model"} | config["vision_config"]
    if not (file := find(PREPROCESSING) or (also and also(PREPROCESSING))):
        _note(f"{place} has no {PREPROCESSING}, so its images are normalised as ImageNet's are.")
    pixels = _read(file) if file else {}
    mean, std = pixels.get("image_mean", IMAGENET_COLOUR[0]), pixels.get("image_std", IMAGENET_COLOUR[1])
    if not pixels.get("do_normalize", True):
        mean, std = 0, 1
    scale = 255 * pixels.get("rescale_factor", 1 / 255) if pixels.get("do_rescale", True) else 255
    channels = config.get("num_channels", 3)
    mean, std = ([round(value / scale, 9) for value in _for_channels(each, channels)] for each in (mean, std))
    sizes = [pixels.get("do_center_crop", True) and pixels.get("crop_size"), pixels.get("size")]
    side = next(filter(None, map(_side, [*sizes, config["image_size"]])), None) if "image_size" in config else None
    kept = {key: value for key, value in config.items() if key[0] != "_" and key not in ("id2label", "label2id")}
    return Blueprint("transformers", kept, mean, std, side)


def _of_folder(folder: Path, name: str, hub: Finder | None) -> tuple[str, Blueprint]:
    """The folder decides the network. A repository of the same kind can only supply the preprocessing."""
    config = _read(folder / CONFIG)
    own = str(config.get("architecture") or config.get("model_type"))
    borrows = hub and "model_type" in config and not (folder / PREPROCESSING).exists()
    named = _read(file).get("model_type") if borrows and hub and (file := hub(CONFIG)) else name
    if (borrows or not hub) and name and not str(named).startswith(own.partition(".")[0]):
        raise ErfError(f"{folder} holds a {own}, and not a {name}. Leave --backbone out.")
    if hub and not borrows:
        _note(f"{folder} holds a whole {own}, so nothing is taken from {name}.")
    return name if borrows else own, _blueprint(folder, partial(_local_file, folder), hub if borrows else None)


def _for_channels(values: Any, channels: int) -> list[float]:
    values = list(values) if isinstance(values, list | tuple) else [values]
    return values if len(values) == channels else [sum(values) / len(values)] * channels


def _side(size: Any) -> int | None:
    """Sizes are written as 224, [224, 224], {"height": 224, "width": 224} or {"shortest_edge": 224}."""
    if isinstance(size, dict):
        return size.get("height") or size.get("shortest_edge")
    return size[0] if isinstance(size, list) else size


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ErfError(f"{path} is damaged. Fetch it again.") from error


@cache
def _digest(path: Path, size: int, changed: int) -> str:
    return file_digest(path)


@cache
def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
