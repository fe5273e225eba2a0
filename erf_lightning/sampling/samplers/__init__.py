"""The samplers by name. A sampler is a function `(scan: StagedScan, budget: int) -> Sample`."""

import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from ...errors import ErfError


class Sampler(NamedTuple):
    path: str  # module:function in this package, imported on first use
    embeds: bool = False  # whether it chooses among the encoder's embeddings
    revision: int = 1  # raise it whenever it would pick otherwise


SAMPLERS = {
    "lesion": Sampler("lesion:lesion", revision=2),
    "css": Sampler("css:css", embeds=True),
    "coreset": Sampler("coreset:coreset", embeds=True),
    "activeft": Sampler("activeft:activeft", embeds=True),
    "even": Sampler("even:even"),
    "ess": Sampler("even:ess"),
    "sss": Sampler("sss:sss"),
    "pi": Sampler("interpolation:projection"),
    "li": Sampler("interpolation:linear"),
    "si": Sampler("interpolation:spline"),
    "full": Sampler("even:every"),
}


def load_sampler(name: str) -> Callable[..., Any]:
    """One of ours, or the user's own by its import path, such as my_samplers:brightest."""
    if name in SAMPLERS:
        return pkgutil.resolve_name(f"{__package__}.{SAMPLERS[name].path}")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ErfError(f"the sampler {name} cannot be imported ({error}). Give module:function.") from error
