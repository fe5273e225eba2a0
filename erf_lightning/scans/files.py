"""Folders and files, on disk or inside a zip, behind one interface."""

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from typing import IO, NamedTuple

from ..errors import ErfError, ScanError

Stamps = dict[str, tuple[int, int]]  # file name -> size, and time of change (in a zip: checksum)
SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}
SMALL_BYTES = 16 << 20


class Folder(NamedTuple):
    """A folder on disk, or the folder `inner` ("" or "a/b/") of the zip at `path`."""

    path: str
    inner: str | None = None

    def __str__(self) -> str:
        return os.path.join(self.path, *self.inner.strip("/").split("/")) if self.inner else self.path

    def open(self, name: str) -> IO[bytes]:
        if self.inner is None:
            return open(os.path.join(self.path, name), "rb")
        member = _archive(self.path).open(self.inner + name)
        if self.stamp(name)[0] > SMALL_BYTES:
            return member
        with member:  # seeking back in a compressed member would unpack it again
            return BytesIO(member.read())

    def stamp(self, name: str) -> tuple[int, int]:
        """Size and time, or (-1, 0) for a file that is gone."""
        try:
            if self.inner is None:
                stat = os.stat(os.path.join(self.path, name))
                return stat.st_size, stat.st_mtime_ns
            info = _archive(self.path).getinfo(self.inner + name)
            return info.file_size, info.CRC
        except (OSError, KeyError, zipfile.BadZipFile):
            return -1, 0


class File(NamedTuple):
    folder: Folder
    name: str

    def open(self) -> IO[bytes]:
        return self.folder.open(self.name)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Decoders raise every kind of error on damaged bytes. To the user, each means the same."""
    try:
        yield
    except (ErfError, ImportError):
        raise
    except PermissionError as error:
        raise ScanError(f"{name} may not be read by this user. Check its permissions.") from error
    except Exception as error:
        raise ScanError(f"{name} is damaged or cut short ({type(error).__name__}). Copy it again.") from error


def natural(name: str) -> list[str | int]:
    """A sort key under which 2.png comes before 10.png."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def pattern(name: str) -> str:
    """What the names of one stack's files share: all but their digits and letter case."""
    return re.sub(r"\d+", "#", name.casefold())


def walk(path: str, seen: set[str] | None = None) -> Iterator[tuple[Folder, Stamps | str]]:
    """Each folder at or under `path` with its visible files, or with the reason why it cannot be listed."""
    seen = set() if seen is None else seen
    if not os.path.isdir(path):
        parent, name = os.path.split(path)
        if name.casefold().endswith(".zip") or zipfile.is_zipfile(path):
            yield from _walk_zip(path)
        else:
            yield Folder(parent), {name: Folder(parent).stamp(name)}
        return
    if (real := os.path.realpath(path)) in seen:  # a link back to a folder above
        return
    try:
        entries = sorted((e for e in os.scandir(path) if _visible(e.name)), key=lambda e: natural(e.name))
    except OSError as error:
        yield Folder(path), f"it cannot be listed ({error.strerror}). Check its permissions."
        return
    deeper = {e.name: e.path for e in entries if e.is_dir() or e.name.casefold().endswith(".zip")}
    files = [e.name for e in entries if e.name not in deeper and (e.is_file() or e.is_symlink())]
    if files or not deeper:
        yield Folder(path), {name: Folder(path).stamp(name) for name in files}
    for child in deeper.values():
        yield from walk(child, seen | {real})


def _walk_zip(path: str) -> Iterator[tuple[Folder, Stamps | str]]:
    try:
        with decoding("the zip"):
            members = _archive(path).infolist()
    except ScanError as error:
        yield Folder(path, ""), str(error)
        return
    if any(member.flag_bits & 1 for member in members):
        yield Folder(path, ""), "the zip has a password. Unpack it first."
        return
    folders: dict[str, Stamps] = defaultdict(dict)
    for member in sorted(members, key=lambda m: natural(m.filename)):
        if not member.is_dir() and all(map(_visible, member.filename.split("/"))):
            name = member.filename.rpartition("/")[2]
            folders[member.filename.removesuffix(name)][name] = member.file_size, member.CRC
    yield from ((Folder(path, inner), stamps) for inner, stamps in (folders or {"": {}}).items())


def _visible(name: str) -> bool:
    return name == "." or not (name.startswith(".") or name in SYSTEM_FOLDERS)


def _archive(path: str) -> zipfile.ZipFile:
    stat = os.stat(path)
    return _open_archive(path, stat.st_size, stat.st_mtime_ns, os.getpid())


@lru_cache(maxsize=2)
def _open_archive(path: str, *version: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)
