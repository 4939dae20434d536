"""An ensemble of Debian's ZooKeeper, with a configuration of its own."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .cluster import Cluster
from .ports import LOOPBACK

JAR = Path("/usr/share/java/zookeeper.jar")
CLASSPATH = os.environ.get("ZOOKEEPER_CLASSPATH", f"{JAR}:{JAR.with_name('slf4j-simple.jar')}")

# Only what a loopback ensemble needs. All else is ZooKeeper's default, fsync included.
SETTINGS = {
    "tickTime": "2000",
    "initLimit": "10",
    "syncLimit": "5",
    "maxClientCnxns": "0",
    "admin.enableServer": "false",
    "4lw.commands.whitelist": "*",
    "clientPortAddress": LOOPBACK,
}
JAVA = ["java", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", CLASSPATH]


class ZooKeeper(Cluster):
    """`settings` are added to zoo.cfg, and `java_flags` to the JVM's command line."""

    def __init__(
        self,
        folder: Path,
        nodes: int = 3,
        settings: Mapping[str, str] | None = None,
        java_flags: Sequence[str] = (),
    ) -> None:
        if "ZOOKEEPER_CLASSPATH" not in os.environ and not JAR.exists():
            raise FileNotFoundError(
                f"{JAR} is missing: install Debian's zookeeper package, or set ZOOKEEPER_CLASSPATH"
            )
        super().__init__(folder, nodes)
        self._settings = {**SETTINGS, **(settings or {})}
        self._command = [*JAVA, *java_flags, "org.apache.zookeeper.server.quorum.QuorumPeerMain"]
        self._servers: dict[int, subprocess.Popen[bytes]] = {}

    def start(self) -> None:
        for node in self.nodes:
            self._launch(node)
        self.wait_until_serving()

    def stop(self) -> None:
        self._kill(*self._servers)

    def crash(self, *nodes: int, lose_data: bool = False) -> None:
        self._kill(*nodes)
        for node in nodes:
            if lose_data:
                shutil.rmtree(self.folder / f"node-{node}/version-2")
            self._launch(node)

    def pids(self, node: int) -> list[int]:
        return [self._servers[node].pid]

    def _kill(self, *nodes: int) -> None:
        for node in nodes:
            self._servers[node].kill()
        for node in nodes:
            self._servers.pop(node).wait()

    def _launch(self, node: int) -> None:
        home = self.folder / f"node-{node}"
        home.mkdir(exist_ok=True)
        (home / "myid").write_text(f"{node + 1}\n")
        settings = {**self._settings, "dataDir": home, "clientPort": self.port(node)}
        if len(self.nodes) > 1:
            for peer in self.nodes:
                quorum, election = self._ports.second + peer, self._ports.third + peer
                settings[f"server.{peer + 1}"] = f"{LOOPBACK}:{quorum}:{election}"
        config = home / "zoo.cfg"
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        with (home / "server.log").open("a") as log:
            self._servers[node] = subprocess.Popen([*self._command, config], stdout=log, stderr=log)
