"""The samplers by name. A sampler is a function `(scan: Stages, budget: int) -> Sample`."""

import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from ..errors import ErfError

SAMPLERS = {
    "lesion": "lesion:lesion",
    "css": "css:css",
    "coreset": "coreset:coreset",
    "activeft": "activeft:activeft",
    "even": "even:even",
    "ess": "even:ess",
    "sss": "sss:sss",
    "pi": "interpolation:projection",
    "li": "interpolation:linear",
    "si": "interpolation:spline",
    "full": "even:every",
}
NEED_EMBEDDINGS = {"css", "coreset", "activeft"}


def load_sampler(name: str) -> Callable[..., Any]:
    """One of ours, or the user's own by its import path, such as my_samplers:brightest."""
    if name in SAMPLERS:
        return pkgutil.resolve_name(f"{__package__}.{SAMPLERS[name]}")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ErfError(f"the sampler {name} cannot be imported ({error}). Give module:function.") from error
