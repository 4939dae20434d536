"""The rows about a large tree: its memory, its snapshots and its recovery.

Each takes new clusters, since neither server gives back all that a load made it take.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

from clusters import Cluster, TrueKeeper, ZooKeeper, eventually

from .instruments import Load, bench, cpu_seconds, memory
from .loads import SET
from .report import Lead, print_heading, print_row, side_by_side

FILL = Load("create", 48, 32, ("--keep",))
SETTLE_SECONDS = 6
SNAPSHOT_RUNS = 10


@dataclass(frozen=True)
class Costs:
    idle_mebibytes: float
    idle_percent: float
    filled_mebibytes: float
    snapshot_p99_ms: float
    restart_seconds: float
    refill_seconds: float


def served_znodes(cluster: Cluster, node: int) -> int:
    answer = cluster.word("srvr", node)
    count = re.search(r"Node count: (\d+)", answer)
    return int(count[1]) if count and "Mode: " in answer else 0


def recovery_seconds(cluster: Cluster, lose_data: bool) -> float:
    """From the start of a killed follower's new process until it serves the whole tree."""
    node = next(node for node in cluster.nodes if "Mode: follower" in cluster.word("srvr", node))
    znodes = served_znodes(cluster, node)
    cluster.crash(node, lose_data=lose_data)
    began = time.monotonic()
    eventually(lambda: served_znodes(cluster, node) == znodes, "the node to recover", 600)
    return time.monotonic() - began


def p99_during_a_snapshot(cluster: Cluster) -> float:
    """That of the first run in which a node began and finished a snapshot, in milliseconds."""
    for _ in range(SNAPSHOT_RUNS):
        before = time.time()
        figures = bench(cluster, SET, "--warm-up=0s", "--duration=10s")
        snapshots = [file for file in cluster.folder.rglob("snapshot*") if file.suffix != ".tmp"]
        if any(file.stat().st_mtime > before + 1 for file in snapshots):
            return figures.p99 / 1000
    raise RuntimeError(f"no snapshot was written in {cluster.folder}")


def costs_of(cluster: Cluster, znodes: int) -> Costs:
    time.sleep(SETTLE_SECONDS)
    before = [cpu_seconds(cluster, node) for node in cluster.nodes]
    time.sleep(SETTLE_SECONDS)
    used = max(cpu_seconds(cluster, node) - before[node] for node in cluster.nodes)
    idle = memory(cluster)
    bench(cluster, FILL, f"--requests={znodes}")
    time.sleep(SETTLE_SECONDS)
    filled = memory(cluster)
    p99 = p99_during_a_snapshot(cluster)
    time.sleep(SETTLE_SECONDS)
    restart, refill = (recovery_seconds(cluster, lose_data) for lose_data in (False, True))
    return Costs(idle, 100 * used / SETTLE_SECONDS, filled, p99, restart, refill)


def compare_trees(folder: Path, znodes: int) -> Iterator[Lead]:
    costs = []
    for kind in (TrueKeeper, ZooKeeper):
        with kind(folder / f"{kind.__name__}-tree") as cluster:
            costs.append(astuple(costs_of(cluster, znodes)))
    size = f"{znodes:,} znodes"
    rows = [
        ("memory, idle", "MiB", 2),
        ("CPU, idle", "% of a core", None),
        (f"memory, {size}", "MiB", 3),
        (f"setData's p99 with snapshots, {size}", "ms", 1),
        (f"restart, {size}", "s", 1),
        (f"filling a new replica, {size}", "s", 1),
    ]
    print_heading("One node", "Unit", "TrueKeeper / ZooKeeper", "Lead", "Goal")
    for (title, unit, goal), ours, theirs in zip(rows, *costs, strict=True):
        lead = Lead(title, theirs / ours, goal) if goal else None
        print_row(title, unit, side_by_side((ours, theirs), 1), *lead.cells() if lead else ("", ""))
        if lead:
            yield lead


def measure_growth(folder: Path, znodes: int) -> None:
    """TrueKeeper alone, as the tree grows tenfold."""
    print_heading("Znodes", "Creates/s", "Memory per znode, bytes", "Restart per znode, µs")
    with TrueKeeper(folder / "growth") as cluster:
        for before, after in ((0, znodes), (znodes, 10 * znodes)):
            rate = bench(cluster, FILL, f"--requests={after - before}").rate
            time.sleep(SETTLE_SECONDS)
            size = memory(cluster) * 2**20 / after
            restart = recovery_seconds(cluster, lose_data=False) * 1e6 / after
            print_row(f"{after:,}", f"{rate:,.0f}", f"{size:,.0f}", f"{restart:.2f}")
