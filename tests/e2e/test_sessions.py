"""Sessions expire, move between nodes, and keep their requests in order."""

import queue
import time

import pytest
from clusters import eventually
from clusters.raw import RawSession
from kazoo.exceptions import ConnectionLoss
from kazoo.protocol.serialization import Create, GetData, SetData
from kazoo.security import OPEN_ACL_UNSAFE

EPHEMERAL = 1


def create_ephemeral(session, path):
    assert session.call(Create(path, b"", OPEN_ACL_UNSAFE, EPHEMERAL)).error == 0


def resume(session, cluster, node):
    """A server that is behind the client hangs up, and the client tries again."""
    return eventually(lambda: session.resume(cluster.connect(node)), f"node {node} to answer")


def test_a_silent_session_expires_after_its_timeout_and_for_good(either, root):
    observer, events = either.client(1), queue.SimpleQueue()
    with RawSession(either.connect(0), timeout_ms=2000) as session:
        assert session.timeout_ms == 2000
        last_request = time.monotonic()
        create_ephemeral(session, root)
        observer.sync(root)
        assert observer.exists(root, watch=events.put).ephemeralOwner == session.id

        assert events.get(timeout=30).type == "DELETED"
        assert time.monotonic() - last_request >= 2
        with pytest.raises(ConnectionError):
            session.receive()
    with resume(session, either, 2) as refused:
        assert (refused.timeout_ms, refused.id) == (0, 0)


def test_pings_alone_keep_a_session_alive(either, root):
    client, states = either.client(2, timeout=2), []
    client.add_listener(states.append)
    client.create(root, ephemeral=True)
    time.sleep(5)
    assert states == []
    assert client.exists(root).ephemeralOwner == client.client_id[0]


def test_a_session_resumes_on_each_other_node(either, root):
    with RawSession(either.connect(0)) as session:
        create_ephemeral(session, root)
    for version, node in enumerate([1, 2, 0]):
        with resume(session, either, node) as resumed:
            assert resumed.id == session.id
            _, stat = resumed.call(GetData(root, False)).value
            assert (stat.ephemeralOwner, stat.version) == (session.id, version)
            assert resumed.call(SetData(root, b"", version)).error == 0


def test_a_wrong_password_resumes_nothing(either, root):
    with RawSession(either.connect(0)) as session:
        create_ephemeral(session, root)
    with RawSession(either.connect(1), session_id=session.id, password=b"x" * 16) as refused:
        assert refused.timeout_ms == 0
    with resume(session, either, 1) as resumed:
        assert resumed.call(GetData(root, False)).error == 0


def test_the_old_connection_cannot_write_after_a_resume(truekeeper, root):
    paths = truekeeper.paths_on_different_shards(root, 4)
    observer = truekeeper.client(2)
    for path in paths:
        observer.create(path, b"untouched")
        with RawSession(truekeeper.connect(0)) as old, old.resume(truekeeper.connect(1)):
            with pytest.raises(ConnectionError):
                old.call(SetData(path, b"stale", -1))
            observer.sync(path)
            assert observer.get(path)[0] == b"untouched"


def test_ephemerals_on_all_shards_vanish_at_one_zxid(truekeeper, root):
    parents = truekeeper.paths_on_different_shards(root, 4)
    owner, observer = truekeeper.client(0), truekeeper.client(1)
    for parent in parents:
        owner.create(f"{parent}/mine", ephemeral=True, makepath=True)
    owner.stop()
    observer.sync("/")
    stats = [observer.exists(parent) for parent in parents]
    assert [stat.numChildren for stat in stats] == [0] * 4
    assert len({stat.pzxid for stat in stats}) == 1


def test_a_pipeline_over_all_shards_takes_effect_in_order(truekeeper, root):
    paths = truekeeper.paths_on_different_shards(root, 4)
    client = truekeeper.client()
    for path in paths:
        client.create(path)
    steps = [(paths[step * step % 7 % 4], b"%d" % step) for step in range(300)]
    sent = [(client.set_async(path, value), client.get_async(path)) for path, value in steps]
    assert [read.get()[0] for _, read in sent] == [value for _, value in steps]
    zxids = [write.get().mzxid for write, _ in sent]
    assert zxids == sorted(set(zxids))


def test_a_client_keeps_its_session_when_its_node_is_killed(start_truekeeper, root):
    cluster = start_truekeeper()
    for node in cluster.nodes:
        # The connection string starts with `node`, so that is where the client is.
        order = [node, *(other for other in cluster.nodes if other != node)]
        client = cluster.client(*order, randomize_hosts=False, timeout=20)
        path, session = client.create(f"{root}-{node}", ephemeral=True), client.client_id[0]
        cluster.crash(node)

        def write(client=client, path=path):
            try:
                return client.set(path, b"moved")
            except ConnectionLoss:
                return None

        assert eventually(write, "the client to reconnect").ephemeralOwner == session
        assert client.client_id[0] == session
        cluster.wait_until_serving()
