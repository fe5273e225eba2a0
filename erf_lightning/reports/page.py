"""Fill a template. Everything in it is escaped, and every picture is inside the page."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__
from ..disk import drafting
from ..wording import decimal, percent


def data_url(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "decimal": decimal}
    with drafting(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(environment.get_template(template).generate(version=__version__, **values))
