"""A vision model of transformers behind timm's interface. Only the installed library's own classes are built."""

import inspect
from math import isqrt
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from ..errors import ErfError, out_of_memory, some
from .origin import Blueprint
from .weights import without_prefix

# What in a config can make transformers fetch or run more than its own class
FETCHES = ("_", "auto_map", "attn_implementation", "experts_implementation", "quantization_config", "custom_pipelines")
WRAPPERS = ("timm_wrapper", "timm_backbone")
SAME_WEIGHTS = {"vit_mae": "vit"}  # MAE's own class hides and shuffles the patches
PROBE = 64  # pixels on a side, for a network that takes any size


class HuggingFaceNetwork(nn.Module):
    def __init__(self, blueprint: Blueprint, state: dict[str, Tensor] | None, source: object) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        side = blueprint.size or PROBE
        try:
            self.model, missing = _built(blueprint.config, state, source)
            self.eval()
            with torch.inference_mode(False), torch.enable_grad():
                maps = self.forward_intermediates(probe := torch.zeros(1, len(blueprint.mean), side, side))
                vector = self(probe)
                grads = torch.autograd.grad(vector.sum(), list(self.model.parameters()), allow_unused=True)
        except Exception as error:
            if isinstance(error, ErfError) or out_of_memory(error):
                raise
            cause = " ".join(str(error).split())[:200]
            raise ErfError(f"{source} does not run as a vision backbone ({cause}). Choose another.") from error
        for parameter, grad in zip(self.model.parameters(), grads, strict=True):
            parameter.requires_grad_(grad is not None)  # DDP would wait for a pooler that nothing reads
        unused = {name for name, parameter in self.model.named_parameters() if not parameter.requires_grad}
        if lacking := sorted(key for key in missing - unused if not key.endswith("num_batches_tracked")):
            raise ErfError(f"{source} does not fit the network: {some(lacking, 3)} missing or of another shape.")
        self.feature_info = [{"reduction": round(side / stage.shape[-1])} for stage in maps]
        self.head_hidden_size = vector.shape[1]
        self.train()

    def forward_intermediates(self, pixels: Tensor, indices: list[int] | None = None, **_: Any) -> list[Tensor]:
        states = self.model(pixel_values=pixels, output_hidden_states=True).hidden_states
        return [_as_map(states[index]) for index in indices or range(len(states))]

    def forward(self, pixels: Tensor) -> Tensor:
        return _as_map(self.model(pixel_values=pixels).last_hidden_state).mean((2, 3))


def _built(values: dict[str, Any], state: dict[str, Tensor] | None, source: object) -> tuple[Any, set[str]]:
    """The model, and the names of the tensors that `state` did not fill."""
    values = {key: value for key, value in values.items() if not key.startswith(FETCHES)}
    kind = SAME_WEIGHTS.get(values["model_type"], values["model_type"])
    nested = any(isinstance(value, dict) and "model_type" in value for value in values.values())
    if kind not in transformers.CONFIG_MAPPING or kind in WRAPPERS or nested or values.get("backbone"):
        raise ErfError(
            f"{source} is a {kind}, which is no plain vision model of the installed transformers. ERF runs no code "
            "that comes with a model. Choose another --backbone."
        )
    config = transformers.CONFIG_MAPPING[kind].from_dict(values | {"model_type": kind})
    model_class: Any = transformers.MODEL_MAPPING[type(config)]
    if "pixel_values" not in inspect.signature(model_class.forward).parameters:
        raise ErfError(f"{source} is a {kind}, which takes no images. Choose another --backbone.")
    if state is None:
        return model_class(config).float(), set()
    with torch.device("meta"):
        state = without_prefix(state, model_class(config).state_dict(), source)
    # Unlike load_state_dict, this knows the names under which earlier versions of the library published.
    model, report = model_class.from_pretrained(
        None,
        config=config,
        state_dict=state,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    return model, {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}


def _as_map(state: Tensor) -> Tensor:
    """(slices, channels, rows, columns). Of tokens, the class token and the registers come before the square."""
    if state.ndim == 4:
        return state
    side = isqrt(state.shape[1])
    return state[:, -side * side :].mT.unflatten(2, (side, side))
