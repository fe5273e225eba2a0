"""The precision of inference and of training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def exact() -> Iterator[None]:
    """Inference in true float32. By default a GPU rounds convolutions to TF32, which changes answers."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def native_bfloat16() -> bool:
    """Whether the processor has it. Emulated, it is slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(accelerator: object) -> str:
    """The quickest of Lightning's precisions for training there."""
    if accelerator != "cpu" and torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if accelerator != "mps" and native_bfloat16() else "32-true"
