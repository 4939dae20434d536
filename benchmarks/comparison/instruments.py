"""Loads a cluster, and reads what its processes use."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from clusters import Cluster, find_binary


@dataclass(frozen=True)
class Load:
    workload: str
    sessions: int
    in_flight: int
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Figures:
    rate: float
    p50: float
    p99: float
    mebibytes: float


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def bench(cluster: Cluster, load: Load, *flags: str) -> Figures:
    """One run. A single failed request ends the comparison."""
    output = output_of(
        find_binary(),
        "bench",
        "--json",
        f"--hosts={cluster.hosts()}",
        f"--workload={load.workload}",
        f"--sessions={load.sessions}",
        f"--in-flight={load.in_flight}",
        *load.flags,
        *flags,
    )
    report = json.loads(output)
    latency = report["latency_us"]
    return Figures(report["requests_per_second"], latency["p50"], latency["p99"], memory(cluster))


def memory(cluster: Cluster) -> float:
    """The resident MiB of the largest node, with its sidecar if it has one."""

    def resident(pid: int) -> int:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    return max(sum(map(resident, cluster.pids(node))) for node in cluster.nodes) / 2**20


def cpu_seconds(cluster: Cluster, node: int) -> float:
    """What the node and its sidecar have used so far."""

    def ticks(pid: int) -> int:
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return int(user) + int(system)

    return sum(map(ticks, cluster.pids(node))) / os.sysconf("SC_CLK_TCK")
