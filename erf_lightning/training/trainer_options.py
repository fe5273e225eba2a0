"""The Trainer's arguments as LightningCLI takes them: plain values, and objects by `class_path`."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser
from lightning import Trainer

from ..errors import ErfError

FOLDERS = ("save_dir", "dirpath")  # of loggers, checkpoints and profilers
OBJECTS = {"callbacks", "logger", "plugins", "profiler"}
NEED_FOLDER = ("CSVLogger", "TensorBoardLogger")


@cache
def _parser() -> ArgumentParser:
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Trainer, "trainer")
    return parser


def merged(values: dict[str, Any], flags: list[str]) -> dict[str, Any]:
    """A config's values under flags such as --trainer.callbacks+=EarlyStopping, checked but not yet made."""
    try:
        given = _parser().parse_object({"trainer": _with_folder(values)}, defaults=False)
        return _parser().parse_args(_flags_with_folder(flags), given, defaults=False).as_dict().get("trainer", {})
    except ArgumentError as error:
        raise _refusal(error) from error


def instantiated(values: dict[str, Any], logs: Path) -> dict[str, Any]:
    """With new objects, since callbacks and loggers keep state. Their relative folders lie under `logs`."""
    if not values.keys() & OBJECTS and not any(isinstance(value, dict) for value in values.values()):
        return dict(values)
    try:
        given = _parser().parse_object({"trainer": _under(logs, _with_folder(values))}, defaults=False)
        made = _parser().instantiate(given, instantiate_groups=False)["trainer"]
    except (ArgumentError, ImportError, ValueError) as error:
        raise _refusal(error) from error
    return {name: made[name] for name in values}


def _refusal(error: Exception) -> ErfError:
    """jsonargparse lists every type that a value is not, around the one cause that matters."""
    text = re.sub(
        r"Does not validate against.*?Errors: -|- Expected a <.*?>|Given value.*", "", " ".join(str(error).split())
    )
    return ErfError(f"--trainer: {' '.join(text.split())[:400]}")


def _with_folder(values: dict[str, Any]) -> dict[str, Any]:
    """Some loggers demand a folder, which ERF has a default for."""

    def filled(logger: Any) -> Any:
        entry = {"class_path": logger} if isinstance(logger, str) else logger
        if not isinstance(entry, dict) or not str(entry.get("class_path")).endswith(NEED_FOLDER):
            return logger
        given = entry.get("init_args") or {}
        return entry | {"init_args": given | {"save_dir": given.get("save_dir") or "."}}

    if "logger" not in values:
        return values
    loggers = values["logger"]
    return values | {"logger": list(map(filled, loggers)) if isinstance(loggers, list) else filled(loggers)}


def _flags_with_folder(flags: list[str]) -> list[str]:
    """`flags` are each of the form --name=value."""
    filled = []
    for flag in flags:
        filled.append(flag)
        if flag.startswith(("--trainer.logger=", "--trainer.logger+=")) and flag.endswith(NEED_FOLDER):
            filled.append("--trainer.logger.init_args.save_dir=.")
    return filled


def _under(logs: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_under(logs, item) for item in value]
    if isinstance(value, dict):
        return {
            k: str(logs / v) if k in FOLDERS and v and "://" not in v else _under(logs, v) for k, v in value.items()
        }
    return value
