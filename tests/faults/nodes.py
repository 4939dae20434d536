"""Looks at, and into, the nodes of a cluster under `truekeeper dev`."""

import json
import os
import signal
from contextlib import contextmanager

from clusters import eventually

MIB = 1 << 20
SHARDS = 4


def data(cluster, node):
    return cluster.folder / f"node-{node}/data"


def log(cluster, node):
    return (cluster.folder / f"node-{node}/node.log").read_text()


def identity(cluster, node):
    return (data(cluster, node) / "identity").read_bytes()


def status(cluster, node):
    return json.loads(cluster.get("/v1/status", node))


def leaders(cluster, node):
    return [shard["leader"] for shard in status(cluster, node)["shards"]]


def wait_until_whole(cluster):
    def is_whole(node):
        found = status(cluster, node)
        return found["serving"] and not found["degraded"]

    eventually(lambda: all(map(is_whole, cluster.nodes)), "every replica to be a caught-up voter")


@contextmanager
def frozen_then_crashed(cluster, *nodes):
    """While the nodes are frozen, their files can be changed as if they were down."""
    for node in nodes:
        os.kill(cluster.pids(node)[0], signal.SIGSTOP)
    try:
        yield
    finally:
        cluster.crash(*nodes)


def fill(cluster):
    """Puts znodes on every shard, and returns their top-level paths."""
    client, tops = cluster.client(), cluster.paths_on_different_shards("/top", SHARDS)
    for top in tops:
        client.create(f"{top}/child", top.encode(), makepath=True)
    return tops


def dump(client, path="/"):
    """Each znode's data and Stat. It checks that a parent counts and lists its children."""
    client.sync(path)
    (content, stat), names = client.get(path), client.get_children(path)
    assert stat.numChildren == len(names)
    found = {path: (content, stat)}
    for name in names:
        found |= dump(client, f"{path.rstrip('/')}/{name}")
    return found


def flip_bit(file, offset):
    with file.open("r+b") as opened:
        byte = os.pread(opened.fileno(), 1, offset)[0]
        os.pwrite(opened.fileno(), bytes([byte ^ 1]), offset)
