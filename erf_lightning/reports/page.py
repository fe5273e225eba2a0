"""Fill a template. Everything in it is escaped."""

import re
from base64 import b64encode
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from .. import __version__
from ..disk import drafting
from ..screening.policy import Result
from ..wording import decimal, listing, percent, signed


def data_url(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def now() -> str:
    return datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")


def model_name(path: Path, digest: str) -> str:
    """Nearly every checkpoint is called best.ckpt, so its folder and its digest tell it apart."""
    return f"{'/'.join(path.absolute().parts[-2:])} ({digest[:8]})"


def slice_title(result: Result, index: int | None) -> str:
    """The caption of the key slice `index`, or of a blend."""
    if index is None:
        return "Blend of slices"
    if not result.key_images:
        return f"Slice {index}"
    name = result.key_images[result.key_slices.index(index)]
    return f"Image {name}" if re.fullmatch(r"[-\d:]+", name) else name


def write_page(path: Path, template: str, **values: Any) -> None:
    with drafting(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(_environment().get_template(template).generate(**values))


def rendered(template: str, **values: Any) -> Markup:
    """A part of a page."""
    return Markup(_environment().get_template(template).render(**values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {each.__name__: each for each in (percent, decimal, signed, listing, slice_title)}
    environment.globals["version"] = __version__
    return environment
