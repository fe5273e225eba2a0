"""Keep `erf-cache prune` away from a store that a command is using.

Each side first holds a lock file of its own, and then looks for the other's. So one of them always sees the other.
"""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import sleep
from uuid import uuid4

from filelock import FileLock, Timeout

from ..access import file_mode
from ..errors import ErfError
from .store import Store


@contextmanager
def using(stores: list[Store]) -> Iterator[None]:
    """Any number of commands can use a store at once. They wait for a prune that is under way."""
    with ExitStack() as held:
        for store in stores:
            try:
                held.enter_context(_lease(store, "use"))
            except OSError as error:  # a cache that cannot be written can still be trained from
                if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                    raise
            while _held(store, "prune"):
                sleep(0.2)
        yield


@contextmanager
def alone(store: Store) -> Iterator[None]:
    with _lease(store, "prune"):
        if _held(store, "use"):
            raise ErfError(f"{store.path.name} is in use by a running command. Prune it when that has ended.")
        yield


@contextmanager
def _lease(store: Store, kind: str) -> Iterator[None]:
    store.path.parent.mkdir(parents=True, exist_ok=True)
    path = store.path.with_name(f".{store.name}.{uuid4().hex}.{kind}")
    try:
        with FileLock(path, mode=file_mode()):
            yield
    finally:
        with suppress(OSError):
            path.unlink()


def _held(store: Store, kind: str) -> bool:
    return any(map(_locked, store.path.parent.glob(f".{store.name}.*.{kind}")))


def _locked(path: Path) -> bool:
    """The system frees the lock of a command that was killed."""
    try:
        with FileLock(path, blocking=False, mode=file_mode()):
            return False
    except Timeout:
        return True
    except OSError:  # another user's, so there is no telling; a prune is brief, and is not waited for
        return path.suffix == ".use"
