"""One process owns the GPU. Workers decode scans and send it their slices, which it runs together."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection, Listener
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from .devices import resolve_device
from .errors import ErfError
from .grouping import grouped
from .workers import Workers

# From a network's name and the inputs of some scans, a result for each
Run = Callable[[str, list[Any]], list[Any]]
BACKLOG = 128  # workers that can be waiting to connect


class Owner(NamedTuple):
    """How a worker reaches it: a local socket or pipe, and the key without which it takes nothing."""

    address: Any
    key: bytes

    def ask(self, network: str, inputs: Any) -> Any:
        with Client(self.address, authkey=self.key) as connection:
            connection.send((network, inputs))
            reply = connection.recv()
        if isinstance(reply, Exception):
            raise reply
        return reply


class _Request(NamedTuple):
    connection: Connection
    network: str
    inputs: Any


def needs_owner(device: str | None, workers: Workers) -> bool:
    """On a processor each worker runs the networks itself, and on a cluster each has its own device."""
    return not workers.scheduler and resolve_device(device) != "cpu" and workers.count != 0


@contextmanager
def owning(device: str | None, workers: Workers, run: Run) -> Iterator[Owner | None]:
    """Meanwhile, this process answers for `workers` with `run`, if they need an owner."""
    if not needs_owner(device, workers):
        yield None
        return
    key, waiting = secrets.token_bytes(), SimpleQueue[_Request | None]()
    try:
        listener = Listener(backlog=BACKLOG, authkey=key)
    except OSError as error:
        raise ErfError(
            f"the workers' socket cannot be made ({error}). Set TMPDIR to a short path, or give --workers 0."
        ) from error
    with listener:
        threads = [
            Thread(target=_receive, args=(listener, waiting), daemon=True),
            Thread(target=_serve, args=(waiting, run), daemon=True),
        ]
        for thread in threads:
            thread.start()
        try:
            yield Owner(listener.address, key)
        finally:
            with Client(listener.address, authkey=key) as connection:
                connection.send(None)
            for thread in threads:
                thread.join()


def _receive(listener: Listener, waiting: "SimpleQueue[_Request | None]") -> None:
    while True:
        with suppress(Exception):  # a worker that dies on the way is the pool's to report
            connection: Any = listener.accept()
            if (message := connection.recv()) is None:
                return waiting.put(None)
            waiting.put(_Request(connection, *message))


def _serve(waiting: "SimpleQueue[_Request | None]", run: Run) -> None:
    """What arrives while the device is busy makes the next batch."""
    while True:
        arrived = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
        if any(request is None for request in arrived):
            return
        for alike in grouped(filter(None, arrived), lambda request: request.network):
            try:
                replies = run(alike[0].network, [request.inputs for request in alike])
            except Exception as error:
                replies = [error] * len(alike)
            for request, reply in zip(alike, replies, strict=True):
                with suppress(Exception), request.connection:  # the worker then learns of it as the connection closes
                    request.connection.send(reply)
