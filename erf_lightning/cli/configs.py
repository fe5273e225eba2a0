"""Options from the command line and from YAML, in LightningCLI's manner."""

import argparse
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from jsonargparse import ArgumentParser

from ..errors import ErfError
from ..training.config import Config, ModelOptions

Options = TypeVar("Options", bound=Config)
PACKAGE = Path(__file__).parents[1]
SHIPPED = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"  # wheel, checkout


class ConfigParser(ArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        cause = re.sub(r"\s+", " ", message.partition("Errors:")[0]).strip(" .:")[:300]
        raise ErfError(f"{cause}. See `{self.prog} --help`.")


def read_config(name: str) -> str:
    """From a path, or by the name of a shipped config. jsonargparse would read it in the locale's encoding."""
    for path in (Path(name), SHIPPED / name, SHIPPED / f"{name}.yaml"):
        if path.is_file():
            return path.read_text(encoding="utf-8-sig", errors="replace") + "\n"
    shipped = ", ".join(sorted(path.name for path in SHIPPED.glob("*.yaml")))
    raise ErfError(f"the config {name} does not exist. Give a path, or one of: {shipped}.")


def parse(kind: type[Options], argv: list[str], unlisted: Collection[str] = (), **about: Any) -> Options:
    """`unlisted` options are accepted, so that one config serves every command, but are left out of the help."""
    parser = ConfigParser(**about, usage="%(prog)s [--config FILE] [options]")
    parser.add_argument("--config", action="config", help="A YAML file of these options, or a shipped config's name.")
    parser.add_class_arguments(kind, sub_configs=False)
    for action in parser._actions:
        if action.dest.partition(".")[0] in unlisted:
            action.help = argparse.SUPPRESS
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--config=") else [word])]
    words = [
        read_config(word) if before == "--config" else word for before, word in zip(["", *words], words, strict=False)
    ]
    values = parser.parse_args(words).as_dict()
    del values["config"]
    values["model"] = ModelOptions(**values["model"])
    return kind(**values)
