"""Data outlives a restart, clean or not."""

import os
import signal

import pytest
from clusters import eventually
from clusters.raw import RawSession
from kazoo.protocol.serialization import Create, Exists
from kazoo.security import ACL, ANYONE_ID_UNSAFE, OPEN_ACL_UNSAFE, Permissions


def dump(client, path):
    """Everything that a client can see of a subtree."""
    children = {name: dump(client, f"{path}/{name}") for name in client.get_children(path)}
    return client.get(path), client.get_acls(path)[0], children


def stop_and_start(cluster):
    cluster.stop()
    cluster.start()


def kill_all(cluster):
    cluster.crash(*cluster.nodes)
    cluster.wait_until_serving()


@pytest.fixture(params=[stop_and_start, kill_all])
def restart(request):
    return request.param


@pytest.mark.parametrize("nodes", [1, 3])
def test_the_tree_is_unchanged(start_truekeeper, restart, nodes, root):
    cluster = start_truekeeper(nodes=nodes)
    client, parents = cluster.client(), cluster.paths_on_different_shards(root, 4)
    for parent in parents:
        client.create(parent, None)
        client.create(f"{parent}/large", bytes(range(256)) * 2000)
        client.create(f"{parent}/read-only", b"", acl=[ACL(Permissions.READ, ANYONE_ID_UNSAFE)])
        client.delete(client.create(f"{parent}/item-", sequence=True))
        last = client.set(f"{parent}/large", b"\0\xff" * 1000).mzxid
    before = [dump(client, parent) for parent in parents]
    cluster.close_clients()

    restart(cluster)

    for node in cluster.nodes:
        client = cluster.client(node)
        assert [dump(client, parent) for parent in parents] == before
    path, stat = client.create(f"{parents[0]}/item-", sequence=True, include_data=True)
    assert path.endswith("item-0000000003")
    assert stat.czxid > last


def test_sessions_can_still_resume_and_still_expire(start_truekeeper, restart):
    cluster = start_truekeeper()
    with RawSession(cluster.connect(), 60_000) as kept, RawSession(cluster.connect(), 3000) as left:
        assert kept.call(Create("/kept", b"", OPEN_ACL_UNSAFE, 1)).error == 0
        assert left.call(Create("/left", b"", OPEN_ACL_UNSAFE, 1)).error == 0

    restart(cluster)

    with kept.resume(cluster.connect(1)) as resumed:
        eventually(lambda: resumed.call(Exists("/left", False)).error, "the other to expire")
        assert resumed.call(Exists("/kept", False)).value.ephemeralOwner == kept.id


def test_a_node_that_missed_a_compacted_log_catches_up_and_restarts(start_truekeeper, root):
    cluster = start_truekeeper()
    parents = cluster.paths_on_different_shards(root, 4)
    client, frozen = cluster.client(0, timeout=30), cluster.pids(2)[0]
    for parent in parents:
        client.create(f"{parent}/doomed", makepath=True)

    os.kill(frozen, signal.SIGSTOP)
    for parent in parents:
        client.delete(f"{parent}/doomed")
        client.create(f"{parent}/missed", ephemeral=True)
    # Well over the 96 MiB of log that a node keeps.
    for step in range(240):
        client.set(parents[step % 4], bytes([step]) * 1_000_000)
    expected = [dump(client, parent) for parent in parents]
    cluster.crash(2)
    cluster.wait_until_serving()

    assert [dump(cluster.client(2, timeout=30), parent) for parent in parents] == expected
    assert any((cluster.folder / "node-2/data").glob("snapshot-*"))
    kill_all(cluster)
    for node in cluster.nodes:
        reader = cluster.client(node, timeout=30)
        assert [dump(reader, parent) for parent in parents] == expected
