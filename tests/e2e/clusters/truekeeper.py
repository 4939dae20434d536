"""A cluster under `truekeeper dev`."""

import json
import os
import signal
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

from .cluster import Cluster
from .ports import LOOPBACK
from .waiting import eventually

REPOSITORY = Path(__file__).resolve().parents[3]

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def find_binary() -> Path:
    binary = Path(os.environ.get("TRUEKEEPER_BINARY", REPOSITORY / "target/release/truekeeper"))
    if not binary.is_file():
        raise FileNotFoundError(
            f"{binary} is missing: run `cargo build --release`, or set TRUEKEEPER_BINARY"
        )
    return binary.resolve()


class TrueKeeper(Cluster):
    """`flags` go to `dev`. With --client-tls-dir among them, it also serves `secure_port`."""

    def __init__(self, folder: Path, *flags: str | Path, nodes: int = 3) -> None:
        self.binary = find_binary()
        super().__init__(folder, nodes)
        self.flags = [str(flag) for flag in flags]
        self.dev: subprocess.Popen[bytes] | None = None
        self.ready_line = ""

    def dev_command(self) -> list[str]:
        secure = any(flag.startswith("--client-tls-dir") for flag in self.flags)
        return [
            str(self.binary),
            "dev",
            f"--data-dir={self.folder}",
            f"--nodes={len(self.nodes)}",
            f"--port={self.port()}",
            f"--http-port={self._ports.second}",
            *([f"--secure-port={self.secure_port()}"] if secure else []),
            *self.flags,
        ]

    def start(self) -> None:
        output = self.folder / "dev.log"
        with output.open("w") as log:
            dev = self.dev = subprocess.Popen(self.dev_command(), stdout=log, stderr=log)

        def ready_line() -> str | None:
            ended, text = dev.poll() is not None, output.read_text()
            if ended:
                raise RuntimeError(f"`truekeeper dev` ended with {dev.returncode}: {text}")
            return next((line for line in text.splitlines() if line.startswith("ready")), None)

        self.ready_line = eventually(ready_line, f"the cluster in {self.folder} to be ready")

    def stop(self) -> None:
        if self.dev:
            self.dev.terminate()
            try:
                self.dev.wait(timeout=30)
            finally:
                self.dev.kill()

    def crash(self, *nodes: int, lose_data: bool = False) -> None:
        doomed = {node: self.pids(node)[0] for node in nodes}
        for pid in doomed.values():
            os.kill(pid, signal.SIGKILL)
        for node in nodes if lose_data else ():
            # Within the second that `dev` waits. To remove a large folder could take longer.
            home = self.folder / f"node-{node}"
            (home / "data").rename(home / f"lost-{doomed[node]}")
        eventually(
            lambda: all(self.pids(node)[0] != pid for node, pid in doomed.items()),
            f"nodes {nodes} to restart",
        )

    def pids(self, node: int) -> list[int]:
        home = self.folder / f"node-{node}"
        return [int((home / name).read_text()) for name in ("pid", "sidecar-pid")]

    def wait_until_serving(self) -> None:
        eventually(
            lambda: [self.get("/readyz", node) for node in self.nodes],
            f"every node in {self.folder} to serve",
        )

    def secure_port(self, node: int = 0) -> int:
        return self._ports.third + node

    def url(self, node: int = 0) -> str:
        return f"http://{LOOPBACK}:{self._ports.second + node}"

    def get(self, path: str, node: int = 0) -> str:
        """The body of a successful HTTP request to a sidecar."""
        with _http.open(self.url(node) + path, timeout=10) as response:
            body: bytes = response.read()
        return body.decode()

    def metric(self, name: str, node: int) -> float:
        """The sum of one metric over its labels. A missing metric is an error."""
        lines = self.get("/metrics", node).splitlines()
        samples = [line for line in lines if line.startswith((name + " ", name + "{"))]
        if not samples:
            raise LookupError(f"node {node} has no metric {name}")
        return sum(float(sample.split()[-1]) for sample in samples)

    def command(self, *arguments: str) -> Any:
        """The JSON result of a client command."""
        command = [str(self.binary), *arguments, "--json", f"--server={self.url()}"]
        return json.loads(subprocess.check_output(command, timeout=30))

    def shard_of(self, path: str) -> int:
        return int(self.command("where", path)["shard"])

    def paths_on_different_shards(self, prefix: str, count: int) -> list[str]:
        """Paths that start with `prefix`, no two on one shard. It creates none of them."""
        by_shard: dict[int, str] = {}
        for number in range(200):
            path = f"{prefix}-{number}"
            by_shard.setdefault(self.shard_of(path), path)
            if len(by_shard) == count:
                return list(by_shard.values())
        raise LookupError(f"names like {prefix}-N reach only the shards {sorted(by_shard)}")
