"""Files that are whole or absent, and the digests that name them."""

import hashlib
import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import xxhash

DRAFT = ".draft-"
MOST_LETTERS = 50  # at four bytes each, they still fit a file's name


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`; the file or folder written there replaces it in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(DRAFT + uuid4().hex)
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        remove(draft)


def file_stem(text: str) -> str:
    """The end of a user's text, as far as a file's name can hold it on this system."""
    text = text.encode(encoding := sys.getfilesystemencoding(), "replace").decode(encoding)
    return re.sub(r"\W+", "-", text)[-MOST_LETTERS:].strip("-")


def file_stems(texts: Iterable[str]) -> dict[str, str]:
    """For each text, one of its own: they are numbered."""
    return {text: f"{number}-{file_stem(text)}".strip("-") for number, text in enumerate(texts, 1)}


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with drafting(path) as draft:
        draft.write_text(text, encoding=encoding, errors="backslashreplace", newline="")


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    """The value in a file that ERF can make again: None when it is absent or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def digest(*values: Any) -> str:
    """A 128-bit name for plain values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
