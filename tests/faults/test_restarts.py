"""Nodes that die together, and leaders that keep changing."""

import os
import signal
import time

from clusters import eventually
from clusters.raw import RawSession
from kazoo.protocol.serialization import Create
from kazoo.security import OPEN_ACL_UNSAFE
from nodes import dump, fill, identity, leaders, log, wait_until_whole

SHARD_BITS = 10


def test_two_nodes_die_at_once_and_then_all_three(start_truekeeper):
    cluster = start_truekeeper()
    fill(cluster)
    expected, members = dump(cluster.client()), [identity(cluster, node) for node in cluster.nodes]

    for victims in (0, 1), cluster.nodes:
        cluster.close_clients()
        doomed = [cluster.pids(node)[1] for node in victims]
        for sidecar in doomed:
            os.kill(sidecar, signal.SIGKILL)
        cluster.crash(*victims)
        wait_until_whole(cluster)
        assert [dump(cluster.client(node)) for node in cluster.nodes] == [expected] * 3

    assert [identity(cluster, node) for node in cluster.nodes] == members
    assert not any("changed the members" in log(cluster, node) for node in cluster.nodes)


def test_a_dead_holders_lock_is_freed_though_its_leader_keeps_handing_over(start_truekeeper):
    cluster = start_truekeeper()
    living = [cluster.client(timeout=10) for _ in range(8)]
    sessions = [client.client_id for client in living]
    with RawSession(cluster.connect(), 10_000) as holder:
        assert holder.call(Create("/lock", b"", OPEN_ACL_UNSAFE, 1)).error == 0
    died, home = time.monotonic(), holder.id % (1 << SHARD_BITS)
    # Its node may not have applied the create yet.
    living[0].sync("/lock")
    assert living[0].exists("/lock")

    def home_leader():
        known = (node for node in cluster.nodes if leaders(cluster, node)[home] == node)
        return [*known][:1]

    handovers = 0
    while living[0].retry(living[0].exists, "/lock"):
        assert time.monotonic() - died < 30
        if time.monotonic() - died > 2 + 5 * handovers:
            (leader,) = eventually(home_leader, "a leader")
            os.kill(cluster.pids(leader)[0], signal.SIGTERM)
            handovers += 1
        time.sleep(0.1)

    assert handovers >= 2
    eventually(lambda: all(client.connected for client in living), "the others to be connected")
    assert [client.client_id for client in living] == sessions
