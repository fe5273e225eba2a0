"""Options from the command line and from YAML, in LightningCLI's manner."""

import json
import os
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import yaml
from jsonargparse import ArgumentParser

from ..errors import ErfError
from ..options.model import ModelOptions
from ..options.training import Config
from .repeats import check_repeats, joined_lists

Options = TypeVar("Options", bound=Config)
PACKAGE = Path(__file__).parents[1]
SHIPPED = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"  # wheel, checkout
OBJECT_FLAG = re.compile(r"--trainer\.(callbacks|logger|plugins|profiler|\w+[.+])")
PATHS = ("source", "labels", "data", "cache", "out", "ckpt", "split", "encoder_weights", "backbone_weights", "runs")


class ConfigParser(ArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        cause = re.sub(r"\s+", " ", message.partition("Errors:")[0]).strip(" .:")[:300]
        raise ErfError(f"{cause}. See `{self.prog} --help`.")


def read_config(name: str) -> str:
    """From a path, or by the name of a shipped config. As ASCII, since jsonargparse first tries it as a path."""
    for path in (Path(name), SHIPPED / name, SHIPPED / f"{name}.yaml"):
        if path.is_file():
            try:
                tree = yaml.compose(path.read_text(encoding="utf-8-sig", errors="replace"), yaml.SafeLoader)
            except yaml.YAMLError as error:
                raise ErfError(f"the config {name} is not valid YAML: {' '.join(str(error).split())}") from error
            return yaml.serialize(tree) if tree else "{}"
    shipped = ", ".join(sorted(path.name for path in SHIPPED.glob("*.yaml")))
    raise ErfError(f"the config {name} does not exist. Give a path, or one of: {shipped}.")


def parse(kind: type[Options], argv: list[str], unlisted: Collection[str] = (), **about: Any) -> Options:
    """`unlisted` options are accepted, so that one config serves every command, but are left out of the help."""
    parser = ConfigParser(**about, usage="%(prog)s [--config FILE] [options]")
    parser.add_argument("--config", action="config", help="A YAML file of these options, or a shipped config's name.")
    helping = not {"-h", "--help"}.isdisjoint(argv)
    parser.add_class_arguments(kind, sub_configs=False, skip=set(unlisted) if helping else None)
    if helping:
        parser.parse_args(["--help"])
    check_repeats(argv := joined_lists(argv))
    typed = [word[2:].partition("=")[0] for word in argv if word.startswith("--")]
    if idle := [name for name in typed if name in unlisted]:
        print(f"note: `{parser.prog}` has no use for --{', --'.join(idle)}.", file=sys.stderr)
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("--config=") else [word])]
    words = [
        read_config(word) if before == "--config" else word for before, word in zip(["", *words], words, strict=False)
    ]
    words = _with_trainer_objects(parser, words)
    if any(word.startswith("--print_config") for word in words) and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # as configs are read
    if sys.getfilesystemencoding() != "ascii":
        values = parser.parse_args(words).as_dict()
    else:  # there, Python keeps the bytes of accents apart, which suits paths and no other text
        values = parser.parse_args([os.fsencode(word).decode(errors="surrogateescape") for word in words]).as_dict()
        values |= {name: _as_path(values[name]) for name in PATHS if values.get(name)}
    del values["config"]
    values["model"] = ModelOptions(**values["model"] or {})
    values["trainer"] = _plain(values["trainer"] or {})
    return kind(**values)


def _as_path(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_path, value))
    return os.fsdecode(value.encode(errors="surrogateescape"))


def _with_trainer_objects(parser: ConfigParser, words: list[str]) -> list[str]:
    """Flags that build the Trainer's objects need Lightning's own parser, which takes seconds to import.

    Where there are any, all of the Trainer's flags are replaced by one, with the value that they give.
    """
    if not any(OBJECT_FLAG.match(word) for word in words):
        return words
    from ..training.trainer_options import merged

    flags, others, rest = [], [], iter(words)
    for word in rest:
        if word.startswith("--trainer."):
            flags.append(word if "=" in word else f"{word}={next(rest, '')}")
        else:
            others.append(word)
    values = parser.parse_args([word for word in others if not word.startswith("--print_config")]).trainer
    return [*others, f"--trainer={json.dumps(_plain(merged(values or {}, flags)))}"]


def _plain(value: Any) -> Any:
    """Without the default arguments that are objects, such as a device. The class supplies those again."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {k: _plain(v) for k, v in value.items() if isinstance(v, str | int | float | list | tuple | dict | None)}
    return value
