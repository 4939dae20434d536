"""What both kinds of cluster offer."""

import abc
import socket
from pathlib import Path
from typing import Any, Self

from kazoo.client import KazooClient

from .ports import LOOPBACK, PortBlock
from .waiting import eventually


class Cluster(abc.ABC):
    """Nodes are counted from 0. As a context manager, it starts and always ends its processes."""

    def __init__(self, folder: Path, nodes: int) -> None:
        self.folder = folder
        self.nodes = range(nodes)
        self._ports = PortBlock()
        self._clients: list[KazooClient] = []
        folder.mkdir(parents=True, exist_ok=True)

    @abc.abstractmethod
    def start(self) -> None:
        """Returns once every node serves. After `stop`, it starts on the same data and ports."""

    @abc.abstractmethod
    def stop(self) -> None:
        """Ends every process."""

    @abc.abstractmethod
    def crash(self, *nodes: int, lose_data: bool = False) -> None:
        """Sends SIGKILL to the nodes at once, and returns when new processes have replaced them."""

    @abc.abstractmethod
    def pids(self, node: int) -> list[int]:
        """The processes that make up one node, the server first."""

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.close_clients()
        finally:
            self.stop()
            self._ports.release()

    def port(self, node: int = 0) -> int:
        return self._ports.first + node

    def hosts(self, *nodes: int) -> str:
        """A connection string for the given nodes, or for all."""
        return ",".join(f"{LOOPBACK}:{self.port(node)}" for node in nodes or self.nodes)

    def client(self, *nodes: int, **options: Any) -> KazooClient:
        """A started kazoo client of the given nodes, or of all. The cluster closes it."""
        retry = {"max_tries": -1, "delay": 0.05, "max_delay": 0.5}
        client = KazooClient(**{"hosts": self.hosts(*nodes), "connection_retry": retry, **options})
        self._clients.append(client)
        client.start(timeout=30)
        return client

    def close_clients(self) -> None:
        while self._clients:
            client = self._clients.pop()
            client.stop()
            client.close()

    def connect(self, node: int = 0) -> socket.socket:
        return socket.create_connection((LOOPBACK, self.port(node)), timeout=30)

    def word(self, word: str, node: int = 0) -> str:
        """The answer to a four-letter word."""
        with self.connect(node) as connection, connection.makefile() as answer:
            connection.sendall(word.encode())
            return answer.read()

    def wait_until_serving(self) -> None:
        eventually(
            lambda: all("Mode: " in self.word("srvr", node) for node in self.nodes),
            f"every node in {self.folder} to serve",
        )

    def log_tails(self, lines: int = 25) -> str:
        logs = sorted([*self.folder.glob("*.log"), *self.folder.glob("node-*/*.log")])
        tails = ((log, log.read_text(errors="replace").splitlines()[-lines:]) for log in logs)
        return "\n".join(f"==> {log} <==\n" + "\n".join(tail) for log, tail in tails)
