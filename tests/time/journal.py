"""Writes whose order, times and survival a test checks."""

import itertools
import time

from kazoo.retry import KazooRetry
from time_lab import MILLISECOND, SECOND

SHARDS = 4


def insist(call, *arguments):
    """A step in the time closes connections, so a call may have to be made again."""
    return KazooRetry(max_tries=-1, delay=0.05, max_delay=0.2, deadline=30)(call, *arguments)


class Journal:
    """Writes to one znode on each shard, and checks every acknowledgement against the last."""

    def __init__(self, cluster):
        self.cluster, self.zxid, self.values = cluster, 0, {}
        self.serials = itertools.count()
        self.paths = cluster.paths_on_different_shards("/journal", SHARDS)
        client = cluster.client()
        for path in self.paths:
            client.create(path)

    def write(self, client, path):
        value = b"%d" % next(self.serials)
        stat = insist(lambda: client.set_async(path, value).get(timeout=30))
        assert stat.mzxid > self.zxid, f"zxid {stat.mzxid} came after {self.zxid}"
        self.zxid, self.values[path] = stat.mzxid, (value, stat)
        return stat

    def write_all(self, client, ahead=0):
        """Each Stat must show this machine's time, moved by `ahead`."""
        for path in self.paths:
            before = time.time_ns() - SECOND
            written = self.write(client, path).mtime * MILLISECOND - ahead
            assert before <= written <= time.time_ns() + SECOND

    def check_every_node(self):
        for node in self.cluster.nodes:
            client = self.cluster.client(node)
            insist(client.sync, "/")
            assert {path: insist(client.get, path) for path in self.paths} == self.values

    def write_in_turn(self, rounds):
        """Each write has another session and shard than the last, so only the clocks order them."""
        clients = itertools.cycle([self.cluster.client(node) for node in self.cluster.nodes])
        for path in self.paths * rounds:
            self.write(next(clients), path)
