"""Find the scans under the paths that a user gives."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..disk import read_json, write_json
from ..errors import ScanError
from ..workers import Workers
from .contents import scans_in
from .dicom.series import choose_series
from .files import Folder, Stamps, natural, walk
from .source import Source, fingerprint

MEMORY_VERSION = 3  # raise it when `scans_in` would answer otherwise
BATCH_FILES = 50_000  # listed before they are opened; the headers of as many take 80 MB
FILES_WORTH_PROCESSES = 5_000
EMPTY = "the folder is empty. Copy the scan again."
NOTHING = "it holds no DICOM, NIfTI, NRRD, MetaImage or slice images. Check the path, and that the copy ended."
Look = Callable[[tuple[Folder, Stamps]], list[Source]]


def find_scans(
    paths: Iterable[str | os.PathLike[str]],
    series: str | None = None,
    memory: Path | None = None,
    workers: Workers = Workers(0),  # noqa: B008 (it is frozen)
    keep: bool = False,
    anonymous: bool = False,
) -> list[Source]:
    """A Source for every scan, and one with a problem for each path that has none.

    The file `memory` spares a later call from opening files whose size and time are unchanged.
    `keep` holds on to the first DICOM headers parsed, for the reader.
    `anonymous` keeps patient ids out of it, and out of the result.
    """
    saved = read_json(memory) if memory else None
    known = saved["folders"] if saved and saved.get("version") == MEMORY_VERSION else {}
    seen: dict[str, list[Source]] = {}
    sources: dict[str, Source] = {}
    remembered, opened = set(known), 0

    def looker(files: int) -> Look:
        nonlocal opened
        opened += files
        return partial(scans_in, keep=keep and opened <= BATCH_FILES, anonymous=anonymous)

    for path in (os.fspath(given) for given in paths):
        root = os.path.abspath(path)
        if not os.path.exists(root):
            found = [_nothing(Folder(root), "there is no such file or folder. Check the path.")]
        else:
            found = list(_search(root, known, seen, workers, looker))
            dicom = choose_series([s for s in found if s.series], series)
            found = dicom + [s for s in found if not s.series] or [_nothing(Folder(root), NOTHING)]
        for source in _named(found, path, root):
            sources.setdefault(source.fingerprint, source)
    settled = {key: found for key, found in seen.items() if not any(source.retry for source in found)}
    if memory and (settled.keys() != remembered or (saved and saved.get("version") != MEMORY_VERSION)):
        folders = {key: [source.plain() for source in found] for key, found in settled.items()}
        write_json(memory, {"version": MEMORY_VERSION, "folders": folders})
    return list(sources.values())


def _search(
    root: str,
    known: dict[str, list[list[object]]],
    seen: dict[str, list[Source]],
    workers: Workers,
    looker: Callable[[int], Look],
) -> Iterator[Source]:
    keys, discs = [], []
    batch: list[tuple[Folder, Stamps]] = []
    waiting = 0

    def open_batch() -> None:
        look = looker(waiting)
        if waiting > FILES_WORTH_PROCESSES and workers.count != 0:
            for listing, found in Workers(workers.count).run(look, batch, "Reading folders' headers"):
                seen[fingerprint(*listing)] = (
                    [_nothing(listing[0], str(found))] if isinstance(found, ScanError) else found
                )
        else:
            seen.update((fingerprint(*listing), look(listing)) for listing in batch)
        batch.clear()

    for folder, stamps in walk(root):
        if isinstance(stamps, str) or not stamps:
            yield _nothing(folder, stamps if isinstance(stamps, str) else EMPTY)
            continue
        if any(name.upper() == "DICOMDIR" for name in stamps):
            discs.append(str(folder) + os.sep)
        keys.append(key := fingerprint(folder, stamps))
        if key in known:
            seen[key] = [Source.from_plain(values) for values in known.pop(key)]
        elif key not in seen:
            batch.append((folder, stamps))
            waiting += len(stamps)
            if waiting > BATCH_FILES:
                open_batch()
                waiting = 0
    open_batch()
    on_disc = tuple(discs)
    for key in keys:
        # A patient CD's pictures belong to its viewer.
        yield from (s for s in seen[key] if s.kind != "images" or not (s.path + os.sep).startswith(on_disc))


def _nothing(folder: Folder, problem: str) -> Source:
    return Source("", "", ((folder, ""),), fingerprint(folder, {}), problem=problem, retry=True)


def _named(found: list[Source], given: str, root: str) -> list[Source]:
    """Name each scan by the path as given; where scans share a path, add each one's first file."""
    # An empty folder is a failed copy only where it stands beside scans, not deep inside one's CD.
    parents = {os.path.dirname(s.path) for s in found if s.kind} | {root}
    found = [
        s for s in found if s.files or s.path == root or s.problem != EMPTY or os.path.dirname(s.path) in parents
    ] or found
    shared = Counter(source.path for source in found)
    named = []
    for source in found:
        name = Path(given, os.path.relpath(source.path, root)).as_posix()
        if shared[source.path] > 1:
            rank = source.series.rank if source.series else 0
            name += f"#{source.parts[0][1].partition('/')[0]}" + (f"#{rank + 1}" if rank else "")
        named.append(replace(source, name=name))
    return sorted(named, key=lambda source: natural(source.name))
