"""The store's format, which cache/README.md describes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..disk import digest, drafting, read_json, remove, write_json
from ..errors import ErfError, out_of_memory
from ..sampling.recipe import Recipe
from ..sampling.table import Output, settings, stages_of
from .record import Record

VERSION = 2


class DamageError(ErfError):
    """An array is absent or fails its checksum."""


def group_name(stage: str, recipe: Recipe) -> str:
    return f"{stage}-{digest(settings(stage, recipe))[:12]}"


@dataclass(frozen=True)
class Store:
    """Every write is one rename, so any number of processes can share a store, and be killed, without locks."""

    path: Path

    @classmethod
    def open(cls, cache: Path, name: str) -> "Store":
        store = cls(Path(os.path.abspath(cache), f"{name}.zarr"))
        if store.version > VERSION:
            raise ErfError(f"{store.path} was written by a newer ERF. Upgrade ERF, or use another --cache.")
        return store

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def version(self) -> int:
        return (read_json(self.path / "zarr.json") or {}).get("attributes", {}).get("erf_store", VERSION)

    def mark_current(self) -> None:
        _write_group(self.path, {"erf_store": VERSION})

    def create(self, recipe: Recipe) -> None:
        """The root group, and a group for each of the recipe's stages."""
        groups = {self.path / group_name(stage, recipe): settings(stage, recipe) for stage in stages_of(recipe)}
        for path, attributes in {self.path: {"erf_store": VERSION}, **groups}.items():
            if not read_json(path / "zarr.json"):
                _write_group(path, attributes)

    def groups(self) -> list[Path]:
        return sorted(path for path in self.path.glob("[!.]*-*") if path.is_dir())

    def arrays(self, group: Path) -> Iterator[str]:
        return (entry.name for entry in os.scandir(group) if entry.is_dir() and not entry.name.startswith("."))

    def has(self, group: str, key: str) -> bool:
        """Zarr would read a missing chunk as zeros, so look for it."""
        try:
            names = os.listdir(os.path.join(self.path, group, key))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return "zarr.json" in names and any(name.startswith("c.") for name in names)

    def read(self, group: str, key: str) -> Output:
        """Raises DamageError, having removed what was damaged."""
        import zarr

        path = self.path / group / key
        try:
            array = zarr.open_array(path, mode="r", zarr_format=3)
            values, plain = np.asarray(array[...]), dict[str, Any](array.attrs)
            if not self.has(group, key) or plain.pop("digest") != digest(values.shape, plain):
                raise ValueError("the chunk is missing, or its description has changed")
        except Exception as error:
            if isinstance(error, PermissionError) or out_of_memory(error):
                raise
            remove(path)
            raise DamageError(
                f"{path} was damaged, and has been removed. Run the command again to rebuild it; "
                "`erf-cache verify` finds all damage at once."
            ) from error
        return Output(values, **plain)

    def write(self, group: str, key: str, output: Output) -> None:
        import zarr
        from zarr.codecs import BloscCodec, Crc32cCodec

        values, plain = output.array, output.attributes
        try:
            with drafting(self.path / group / key) as draft:
                zarr.create_array(
                    draft,
                    data=values,
                    chunks=values.shape,
                    compressors=[BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"), Crc32cCodec()],
                    chunk_key_encoding={"name": "default", "separator": "."},
                    attributes=plain | {"digest": digest(values.shape, plain)},
                    config={"write_empty_chunks": True},
                )
        except OSError:
            if not self.has(group, key):  # otherwise another process was first, with the same result
                raise

    def record_path(self, fingerprint: str) -> Path:
        return self.path / "sources" / f"{digest(fingerprint)}.json"

    def record(self, fingerprint: str) -> Record | None:
        """What was learnt by reading these files."""
        values = read_json(self.record_path(fingerprint))
        return Record.from_plain(values) if values and values.pop("check", None) == digest(values) else None

    def write_record(self, fingerprint: str, record: Record) -> None:
        values = record.plain()
        write_json(self.record_path(fingerprint), values | {"check": digest(values)})


def _write_group(path: Path, attributes: dict[str, Any]) -> None:
    write_json(path / "zarr.json", {"zarr_format": 3, "node_type": "group", "attributes": attributes})
