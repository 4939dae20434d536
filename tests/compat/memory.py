"""What the kernel says of a node's memory."""

import re
from pathlib import Path

from clusters import Cluster

MIB = 1 << 20


class Memory:
    """Follows the resident memory of a node's server process from now on."""

    def __init__(self, cluster: Cluster, node: int = 0) -> None:
        self._status = Path(f"/proc/{cluster.pids(node)[0]}/status")
        self._start = self._peak = self._resident()

    def growth(self) -> int:
        """The most bytes above the start that any call has seen."""
        self._peak = max(self._peak, self._resident())
        return self._peak - self._start

    def _resident(self) -> int:
        return int(re.findall(r"VmRSS:\s+(\d+) kB", self._status.read_text())[0]) * 1024
