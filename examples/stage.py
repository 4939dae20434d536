"""What the examples share: their flags, their clients, and znodes that are removed afterwards."""

import argparse
import itertools
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Self, TypeVar

from kazoo.client import KazooClient

T = TypeVar("T")

PATIENCE = 60  # seconds


class Stage:
    """`recipe` and `data` are new, empty znodes under the paths that the flags name."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--hosts", default="127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183")
        parser.add_argument("--recipe", default="/examples/recipe", metavar="PATH")
        parser.add_argument("--data", default="/examples/data", metavar="PATH")
        flags = parser.parse_args()
        self._hosts = itertools.cycle(flags.hosts.split(","))
        self._clients: list[KazooClient] = []
        self._owner = self.client()
        self.recipe, self.data = (
            self._owner.create(f"{parent}/run-", sequence=True, makepath=True)
            for parent in (flags.recipe, flags.data)
        )

    def client(self) -> KazooClient:
        """A new session, on the next server in turn."""
        hosts = next(self._hosts)
        client = KazooClient(hosts)
        try:
            client.start()
        except client.handler.timeout_exception:
            sys.exit(f"no server answers at {hosts}; start `truekeeper dev`, or pass --hosts")
        self._clients.append(client)
        return client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients[1:]:
            client.stop()
        for path in (self.recipe, self.data):
            self._owner.sync(path)
            self._owner.delete(path, recursive=True)
        self._owner.stop()


def in_background(work: Callable[..., T], *arguments: object) -> Future[T]:
    """Runs `work` on a thread that cannot keep a failed example from ending."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
