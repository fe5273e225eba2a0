"""Keep what a command writes from the people who cannot read what it was made from."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

GROUP, OTHERS = stat.S_IRWXG, stat.S_IRWXO


def umask() -> int:
    os.umask(mask := os.umask(GROUP | OTHERS))
    return mask


def file_mode() -> int:
    """For libraries that set a file's mode themselves."""
    return 0o666 & ~umask()


@contextmanager
def withholding(bits: int) -> Iterator[None]:
    """Files made meanwhile lack these permissions, also in processes that this one starts."""
    before = os.umask(umask() | bits)
    try:
        yield
    finally:
        os.umask(before)


@contextmanager
def as_private_as(inputs: Iterable[Path], outputs: list[Path], earlier: Iterable[Path] = ()) -> Iterator[None]:
    """Write under `outputs` for no wider a circle than can read all of `inputs`, and narrow `earlier` results to it."""
    bits, cause = _withheld(inputs, [path.resolve() for path in outputs]) if os.name == "posix" else (0, "")
    for path in earlier:
        _narrow(path, bits)
    with withholding(bits):
        yield
    if bits & ~umask() & (stat.S_IRGRP | stat.S_IROTH):
        circle = "you" if bits & GROUP else "you and the group"
        print(f"note: only {circle} can read the results, because {cause} is not open to all.", file=sys.stderr)


def _withheld(inputs: Iterable[Path], outputs: list[Path]) -> tuple[int, str]:
    """The permissions to withhold, and an input that lacks them."""
    groups, bits, cause = set(map(_group_of_new_files, outputs)), 0, ""
    for path, found in _statuses(inputs, outputs):
        needed = stat.S_IXOTH if stat.S_ISDIR(found.st_mode) else stat.S_IROTH
        if not found.st_mode & needed:
            if not found.st_mode & needed << 3 or groups != {found.st_gid}:
                return GROUP | OTHERS, path
            bits, cause = OTHERS, cause or path
    return bits, cause


def _group_of_new_files(path: Path) -> int:
    above = next(place for place in (path, *path.parents) if os.path.exists(place)).stat()
    return above.st_gid if above.st_mode & stat.S_ISGID else os.getegid()


def _statuses(inputs: Iterable[Path], outputs: list[Path]) -> Iterator[tuple[str, os.stat_result]]:
    """Of all that a reader must pass: what is under the inputs, and the folders above that shield no output."""
    seen = set.intersection(*({path, *path.parents} for path in outputs))
    todo, entered = [os.fspath(path) for path in inputs], set()
    roots = set(todo)
    while todo:
        with suppress(OSError):  # the reader names what cannot be opened
            found = os.lstat(path := todo.pop())
            if path in roots or stat.S_ISLNK(found.st_mode):
                found, above = os.stat(path), set(Path(path).resolve().parents) - seen
                seen |= above
                yield from ((str(folder), folder.stat()) for folder in above)
            yield path, found
            if stat.S_ISDIR(found.st_mode) and (found.st_dev, found.st_ino) not in entered:
                entered.add((found.st_dev, found.st_ino))
                todo += [os.path.join(path, name) for name in os.listdir(path) if not name.startswith(".")]


def _narrow(path: Path, bits: int) -> None:
    """The top goes last, so that its mode tells whether the rest is done."""
    if not os.path.exists(path) or not path.stat().st_mode & bits:
        return
    inside = (os.path.join(folder, name) for folder, folders, files in os.walk(path) for name in folders + files)
    for each in [*inside, str(path)]:
        with suppress(OSError):  # only its owner can change it
            os.chmod(each, stat.S_IMODE(os.stat(each).st_mode) & ~bits)
