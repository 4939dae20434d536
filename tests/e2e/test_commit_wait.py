"""Commit wait, and the histogram that shows its cost."""

import time

import pytest
from clusters import eventually
from kazoo.exceptions import BadVersionError

HISTOGRAM = "truekeeper_commit_wait_seconds"


def total(cluster, suffix):
    return sum(cluster.metric(HISTOGRAM + suffix, node) for node in cluster.nodes)


def test_the_histogram_has_one_observation_for_each_write(start_truekeeper, root):
    cluster = start_truekeeper()
    client, paths = cluster.client(), cluster.paths_on_different_shards(root, 2)
    before = total(cluster, "_count")

    for path in paths:
        client.create(path)
    for write in [client.set_async(paths[0], b"pipelined") for _ in range(100)]:
        write.get()
    for _ in range(10):
        client.get(paths[0])
        with client.transaction() as transaction:
            for path in paths:
                transaction.set_data(path, b"across shards")
    with pytest.raises(BadVersionError):
        client.set(paths[0], b"refused", version=0)

    writes = 2 + 100 + 10 + 1
    eventually(lambda: total(cluster, "_count") >= before + writes, "the observations", 10)
    assert total(cluster, "_count") == before + writes


def test_no_write_is_acknowledged_before_its_timestamp_is_past(start_truekeeper, root):
    margin, writes = 0.05, 5
    cluster = start_truekeeper(f"--extra-uncertainty={margin}s")
    client = cluster.client()
    client.create(root)
    before = total(cluster, "_sum")
    for _ in range(writes):
        sent = time.monotonic()
        client.set(root, b"")
        # Its timestamp is at least `latest`, which `earliest` trails by two margins.
        assert time.monotonic() - sent >= 2 * margin * 0.99
    assert total(cluster, "_sum") > before
