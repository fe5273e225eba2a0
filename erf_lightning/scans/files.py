"""Folders and files, on disk or inside a zip, behind one interface."""

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BufferedReader, BytesIO
from math import prod
from typing import IO, NamedTuple

from ..errors import NO_MEMORY, ErfError, ScanError, out_of_memory
from ..runs import STATE, own_folders
from .scan import check_size

Stamps = dict[str, tuple[int, int]]  # file name -> size, and time of change (in a zip: checksum)
SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}
SMALL_BYTES = 16 << 20
MOST_PACKING = 100  # times; noise keeps a CT to a tenth of that
PACKED_FREELY_BYTES = 128 << 20  # up to here, unpacking does no harm
ZIP_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}


class Folder(NamedTuple):
    """A folder on disk, or the folder `inner` ("" or "a/b/") of the zip at `path`."""

    path: str
    inner: str | None = None

    def __str__(self) -> str:
        return os.path.join(self.path, *self.inner.strip("/").split("/")) if self.inner else self.path

    def open(self, name: str, start_only: bool = False) -> IO[bytes]:
        """With `start_only`, no more of a zip's member is unpacked than is read."""
        if self.inner is None:
            return open(os.path.join(self.path, name), "rb")
        archive = _archive(self.path)
        info = archive.members[self.inner + name]
        if info.file_size > most_unpacked(info.compress_size):
            raise overpacked(name)
        member = archive.file.open(info)
        if start_only or info.file_size > SMALL_BYTES:
            return BufferedReader(member)  # type: ignore[type-var]
        with member:  # seeking back in a compressed member would unpack it again
            return BytesIO(member.read(info.file_size))

    def stamp(self, name: str) -> tuple[int, int]:
        """Size and time, or (-1, 0) for a file that is gone."""
        try:
            if self.inner is None:
                stat = os.stat(os.path.join(self.path, name))
                return stat.st_size, stat.st_mtime_ns
            info = _archive(self.path).members[self.inner + name]
            return info.file_size, info.CRC
        except (OSError, KeyError, zipfile.BadZipFile):
            return -1, 0


class File(NamedTuple):
    folder: Folder
    name: str

    def open(self, start_only: bool = False) -> IO[bytes]:
        return self.folder.open(self.name, start_only)

    def read(self, start: int, count: int) -> bytes:
        with self.open() as stream:
            stream.seek(start)
            return stream.read(count)

    def bytes_on_disk(self) -> int:
        path, inner = self.folder
        return (
            self.folder.stamp(self.name)[0]
            if inner is None
            else _archive(path).members[inner + self.name].compress_size
        )


class Archive(NamedTuple):
    file: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]  # by their paths with forward slashes, which some Windows tools do not write


def most_unpacked(packed: int) -> int:
    """The most bytes that ERF unpacks from so many."""
    return max(PACKED_FREELY_BYTES, MOST_PACKING * packed)


def overpacked(name: str) -> ScanError:
    return ScanError(
        f"{name} would unpack to over {MOST_PACKING} times its size, which is above the limit: no CT packs so well. "
        "It is a mask, blank or cut short. Export the scan again."
    )


def check_packing(shape: tuple[int, ...], files: Iterable[File]) -> None:
    """Refuse from the header, before the 16-bit voxels are allocated."""
    check_size(shape)
    size = 2 * prod(shape)
    if size > PACKED_FREELY_BYTES and size > most_unpacked(sum(file.bytes_on_disk() for file in files)):
        raise overpacked("it")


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
        if out_of_memory(error):
            raise ScanError(NO_MEMORY) from error
        raise ScanError(f"{name} is damaged or cut short ({type(error).__name__}). Copy it again.") from error


def natural(name: str) -> list[str | int]:
    """A sort key under which 2.png comes before 10.png."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def pattern(name: str) -> str:
    """What the names of one stack's files share: all but their digits and letter case."""
    return re.sub(r"\d+", "#", name.casefold())


def walk(root: str) -> Iterator[tuple[Folder, Stamps | str]]:
    """Each folder at or under `root` with its visible files, or with the reason why it cannot be listed."""
    todo = [(root, [os.path.realpath(root)])]  # each with its own real path, after those of the folders above it
    results: dict[str, str] = {}  # a worklist may lie inside its inbox: its folders, and the names that it gives there
    while todo:
        path, real = todo.pop()
        if not os.path.isdir(path):
            parent, name = os.path.split(path)
            if name.casefold().endswith(".zip") or zipfile.is_zipfile(path):
                yield from _walk_zip(path)
            else:
                yield Folder(parent), {name: Folder(parent).stamp(name)}
            continue
        try:
            listed = {e.name: e for e in os.scandir(path)}
        except OSError as error:
            yield Folder(path), f"it cannot be listed ({error.strerror}). Check its permissions."
            continue
        if STATE in listed:
            with suppress(PermissionError):
                results |= {os.path.join(path, name): own for name, own in own_folders(path).items()}
        names = (name for name in sorted(listed, key=natural) if _visible(name))
        entries = [listed[name] for name in names if path not in results or not re.fullmatch(results[path], name)]
        deeper = {e.name: e for e in entries if e.is_dir() or e.name.casefold().endswith(".zip")}
        files = [e.name for e in entries if e.name not in deeper and (e.is_file() or e.is_symlink())]
        if files or not (deeper or STATE in listed or path in results):
            yield Folder(path), {name: Folder(path).stamp(name) for name in files}
        for child in reversed(deeper.values()):
            target = os.path.realpath(child) if child.is_symlink() else os.path.join(real[-1], child.name)
            if target not in real:  # a link back to a folder above
                todo.append((child.path, [*real, target]))


def _walk_zip(path: str) -> Iterator[tuple[Folder, Stamps | str]]:
    try:
        with decoding("the zip"):
            members = _archive(path).members
    except ScanError as error:
        yield Folder(path, ""), str(error)
        return
    if any(member.flag_bits & 1 for member in members.values()):
        yield Folder(path, ""), "the zip has a password. Unpack it first."
        return
    if any(member.compress_type not in ZIP_METHODS for member in members.values()):
        yield Folder(path, ""), "the zip is packed by a method that ERF lacks, such as Deflate64. Unpack it first."
        return
    folders: dict[str, Stamps] = defaultdict(dict)
    for inner in sorted(members, key=natural):
        if (name := inner.rpartition("/")[2]) and all(map(_visible, inner.split("/"))):
            folders[inner.removesuffix(name)][name] = members[inner].file_size, members[inner].CRC
    yield from ((Folder(path, inner), stamps) for inner, stamps in (folders or {"": {}}).items())


def _visible(name: str) -> bool:
    return name == "." or not (name.startswith(".") or name in SYSTEM_FOLDERS)


def _archive(path: str) -> Archive:
    stat = os.stat(path)
    return _open_archive(path, stat.st_size, stat.st_mtime_ns, os.getpid())


@lru_cache(maxsize=2)
def _open_archive(path: str, *version: int) -> Archive:
    file = zipfile.ZipFile(path)
    return Archive(file, {member.filename.replace("\\", "/"): member for member in file.infolist()})
