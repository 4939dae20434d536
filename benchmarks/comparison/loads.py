"""The rows in which both clusters take a load in turn."""

import argparse
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from clusters import Cluster, TrueKeeper, ZooKeeper

from .instruments import Figures, Load, bench
from .report import Lead, print_heading, print_row, side_by_side

CHROOT = "/chroot"
SET = Load("set", 48, 32)
JVM_WARM_UP = Load("mixed", 48, 32)


@dataclass(frozen=True)
class Row:
    title: str
    load: Load
    goal: float = 1
    # Judged by the median latency, in place of the rate.
    by_latency: bool = False
    heap: str = "1g"


ROWS = {
    "set": Row("setData", SET, 5),
    "set-4k": Row("setData, 4 KiB", Load("set", 48, 8, ("--value-size=4096",)), 2),
    "set-blocking": Row("setData, blocking clients", Load("set", 200, 1), 2),
    "create-delete": Row("create + delete", Load("create-delete", 48, 32), 5),
    "multi": Row("multi of 3, one subtree", Load("multi", 48, 16), 4),
    "cross-multi": Row("multi of 2, two subtrees", Load("cross-multi", 48, 16)),
    "scatter": Row("each write to a random subtree", Load("scatter", 48, 32)),
    "get": Row("getData", Load("get", 48, 32), 5),
    "mixed": Row("9 reads to 1 write", Load("mixed", 48, 32), 4),
    "one-write": Row("one client's write, median", Load("set", 1, 1), by_latency=True),
    "one-read": Row("one client's read, median", Load("get", 1, 1), 1.5, by_latency=True),
    "chroot": Row("setData under one chroot", Load("set", 48, 32, (f"--under={CHROOT}",))),
    "hot": Row("setData on one znode", Load("hot", 48, 32)),
    "lock": Row("lock hand-over, 100 contenders", Load("lock", 100, 1)),
    "list": Row("listing 100,000 children", Load("list", 1, 1), by_latency=True),
    "connect": Row("5,000 sessions connect at once", Load("connect", 5000, 1)),
    "watch": Row("one change, 10,000 watchers", Load("watch", 10_000, 1), by_latency=True),
    # ZooKeeper keeps its last 500 writes in memory, which its default heap cannot hold here.
    "set-1m": Row("setData, 1 MB", Load("set", 3, 1, ("--value-size=1000000",)), heap="4g"),
}


def measure(clusters: Sequence[Cluster], load: Load, flags: argparse.Namespace) -> list[Figures]:
    for cluster in clusters:
        bench(cluster, load, "--warm-up=0s", f"--duration={flags.warm_up}")
    # The servers take turns, so that a slow spell of the machine falls on both.
    timing = ("--warm-up=1s", f"--duration={flags.duration}")
    rounds = [[bench(cluster, load, *timing) for cluster in clusters] for _ in range(flags.runs)]
    return [
        Figures(*map(statistics.median, zip(*map(astuple, runs), strict=True)))
        for runs in zip(*rounds, strict=True)
    ]


def compare_loads(folder: Path, rows: list[Row], flags: argparse.Namespace) -> Iterator[Lead]:
    for turn, (heap, alike) in enumerate(itertools.groupby(rows, lambda row: row.heap)):
        yield from compare_on_new_clusters(folder / f"loads-{turn}", list(alike), heap, flags)


def compare_on_new_clusters(
    folder: Path, rows: list[Row], heap: str, flags: argparse.Namespace
) -> Iterator[Lead]:
    with (
        TrueKeeper(folder / "truekeeper") as ours,
        ZooKeeper(folder / "zookeeper", java_flags=[f"-Xmx{heap}"]) as theirs,
    ):
        version = re.split("[-,]", theirs.word("srvr").removeprefix("Zookeeper version: "))[0]
        print(f"\nMedian of {flags.runs} runs of {flags.duration}.", end=" ")
        print(f"Each pair is TrueKeeper / ZooKeeper {version} with `-Xmx{heap}`.")
        for cluster in (ours, theirs):
            cluster.client().create(CHROOT)
            cluster.close_clients()
        bench(theirs, JVM_WARM_UP, "--warm-up=0s", f"--duration={flags.jvm_warm_up}")
        print_heading(
            "Workload", "Sessions x in flight", "Requests/s", "p50, µs", "p99, µs", "Lead", "Goal"
        )
        for row in rows:
            pair = one, other = measure([ours, theirs], row.load, flags)
            ratio = other.p50 / one.p50 if row.by_latency else one.rate / other.rate
            lead = Lead(row.title, ratio, row.goal)
            print_row(
                row.title,
                f"{row.load.sessions:,} x {row.load.in_flight}",
                side_by_side(figures.rate for figures in pair),
                side_by_side(figures.p50 for figures in pair),
                side_by_side(figures.p99 for figures in pair),
                *lead.cells(),
            )
            yield lead
