"""Fetch, open and save weights. A failure is an error that says what to do, never other weights."""

import zipfile
from argparse import Namespace
from collections import Counter
from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn

from ..disk import drafting
from ..errors import ErfError, out_of_memory, some

MEDCLIP_URL = "https://storage.googleapis.com/pytrial/medclip-vit-pretrained.zip"


def medclip_file() -> Path:
    """The official zip, downloaded once into torch's cache."""
    path = Path(torch.hub.get_dir(), "checkpoints", MEDCLIP_URL.rpartition("/")[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            try:
                with drafting(path) as draft:
                    torch.hub.download_url_to_file(MEDCLIP_URL, str(draft))
                    zipfile.ZipFile(draft).close()  # a download that was cut off has no directory
            except Exception as error:
                raise ErfError(
                    f"MedCLIP's weights could not be downloaded whole ({error}). Fetch {MEDCLIP_URL} yourself "
                    "and pass --encoder_weights FILE, or choose another encoder: --encoder swin-tiny."
                ) from error
    return path


def read_weights(path: Path) -> dict[str, Tensor]:
    """From a safetensors file, a torch file, or a zip that holds pytorch_model.bin."""
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        source: Any = path
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                (name,) = (n for n in archive.namelist() if n.rpartition("/")[2] == "pytorch_model.bin")
                source = BytesIO(archive.read(name))
        with torch.serialization.safe_globals([Namespace]):  # training scripts save their arguments too
            return _flattened(torch.load(source, map_location="cpu", weights_only=True))
    except Exception as error:
        if out_of_memory(error):
            raise
        raise ErfError(
            f"{path} is damaged, or holds objects that only its own code can load. Fetch it again, or save its "
            "state_dict alone."
        ) from error


def _flattened(values: dict[Any, Any]) -> dict[str, Tensor]:
    """{"teacher": {"conv": x}, "epoch": 3} -> {"teacher.conv": x}."""
    state = dict[str, Tensor]()
    for key, value in values.items():
        if isinstance(value, dict):
            state |= {f"{key}.{name}": tensor for name, tensor in _flattened(value).items()}
        elif isinstance(value, Tensor):
            state[str(key)] = value
    return state


def without_prefix(state: dict[str, Tensor], wanted: Collection[str], origin: object) -> dict[str, Tensor]:
    """A training script saves the network under a name of its own, such as `state_dict.module.backbone.`."""
    wanted, counts = set(wanted), Counter[str]()
    for parts in (key.split(".") for key in state):
        counts.update(".".join([*parts[:n], ""]) for n in range(len(parts)) if ".".join(parts[n:]) in wanted)
    most = max(counts.values(), default=0)
    prefixes = [prefix for prefix in counts if counts[prefix] == most] or [""]
    if len(prefixes) > 1 and most > len(wanted) / 2:
        raise ErfError(f"{origin} holds the network several times, under {some(prefixes)}. Save one of them alone.")
    return {key.removeprefix(prefixes[0]): value for key, value in state.items() if key.startswith(prefixes[0])}


def load_strictly(module: nn.Module, state: dict[str, Tensor], origin: object) -> None:
    wanted = module.state_dict()
    state = {key: value for key, value in wanted.items() if key.endswith("num_batches_tracked")} | state  # unused
    if wrong := [key for key in wanted if key not in state or state[key].shape != wanted[key].shape]:
        raise ErfError(f"{origin} does not fit the network: {some(wrong, 3)} missing or of another shape.")
    module.load_state_dict({key: state[key] for key in wanted})


def save_tensors(values: Any, path: Path) -> None:
    torch.save(values, buffer := BytesIO())  # torch would report a full disk as a RuntimeError
    with drafting(path) as draft:
        draft.write_bytes(buffer.getbuffer())


def load_tensors(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            if zipfile.ZipFile(file).testzip():  # torch writes checksums, and does not check them
                raise ValueError("a checksum differs")
            file.seek(0)
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:
            if out_of_memory(error):
                raise
            raise ErfError(
                f"{path} is damaged, or is not a checkpoint. Copy it again, or delete it and train again."
            ) from error
