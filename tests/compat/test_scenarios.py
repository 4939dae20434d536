"""Trouble that users of similar systems have had."""

import resource
import socket
import time
from contextlib import ExitStack

from clusters import eventually
from clusters.ports import LOOPBACK
from kazoo.client import KazooState
from memory import MIB, Memory
from wire import Error, EventType, Flag, Op, Result, Session, create, multi, multi_read, request

RECURSIVE = 1


def batches(items, size):
    return (items[start : start + size] for start in range(0, len(items), size))


def in_multis(session, requests):
    for batch in batches(requests, 2000):
        session.do(multi(*batch))


def test_a_lock_outlives_its_node_but_not_its_timeout(start_truekeeper, open_session, root):
    cluster = start_truekeeper()
    holder, states = cluster.client(0, 1, 2, randomize_hosts=False, timeout=20), []
    holder.add_listener(states.append)
    lock, session_id = holder.Lock(root, "holder"), holder.client_id[0]
    assert lock.acquire()
    rival = cluster.client(1, 2, timeout=20)
    late = open_session(cluster, 0, timeout_ms=2000)
    late.do(create(f"{root}-late", flags=Flag.EPHEMERAL))

    cluster.crash(0)
    eventually(lambda: KazooState.CONNECTED in states, "the holder to reconnect")
    eventually(lambda: not rival.retry(rival.exists, f"{root}-late"), "the late session to expire")
    cluster.wait_until_serving()

    assert holder.client_id[0] == session_id and KazooState.LOST not in states
    assert not rival.Lock(root).acquire(blocking=False)
    assert lock.contenders() == ["holder"]
    for node in cluster.nodes:
        with late.resume(cluster.connect(node)) as refused:
            assert (refused.id, refused.timeout_ms) == (0, 0)
    lock.release()
    assert rival.Lock(root).acquire(timeout=30)


def test_a_child_on_another_shard_moves_its_parents_stat(truekeeper, open_session, root):
    writer, reader = open_session(truekeeper, 0), open_session(truekeeper, 1)
    children = truekeeper.paths_on_different_shards(f"{root}/child", 2)
    child = next(
        path for path in children if truekeeper.shard_of(path) != truekeeper.shard_of(root)
    )
    _, fresh = writer.do(create(root, op=Op.CREATE2))

    def parent_after(write):
        zxid = writer.call(write).zxid
        reader.do(Op.SYNC, root)
        return zxid, reader.do(Op.EXISTS, root, False)

    zxid, created = parent_after(create(child))
    assert created == fresh._replace(cversion=1, children=1, pzxid=zxid)
    assert parent_after(request(Op.SET_DATA, child, b"new", 0))[1] == created
    zxid, deleted = parent_after(request(Op.DELETE, child, 1))
    assert deleted == fresh._replace(cversion=2, pzxid=zxid)


def test_a_client_with_50000_watches_reconnects(truekeeper, open_session, root):
    writer, watcher = open_session(truekeeper, 0), open_session(truekeeper, 1)
    parents = truekeeper.paths_on_different_shards(f"{root}/p", 4)
    paths = [f"{parents[number % 4]}/{number}" for number in range(50_000)]
    in_multis(watcher, [create(path) for path in (root, *parents, *paths)])
    watcher.do_all(request(Op.GET_DATA, path, True) for path in paths)
    watcher.drop()
    changed, deleted = paths[::499], paths[1::499]
    in_multis(writer, [request(Op.SET_DATA, path, b"", -1) for path in changed])
    in_multis(writer, [request(Op.DELETE, path, -1) for path in deleted])

    with watcher.resume(truekeeper.connect(2)) as resumed:
        # As the Java client does: in chunks, all with the zxid that it saw last.
        chunks = batches(paths, 4000)
        resumed.do_all(request(Op.SET_WATCHES, watcher.last_zxid, each, [], []) for each in chunks)
        missed = [(EventType.DATA_CHANGED, path) for path in changed]
        missed += [(EventType.DELETED, path) for path in deleted]
        assert sorted(event[1:] for event in resumed.take_events()) == sorted(missed)

        left = sorted(set(paths) - set(deleted))
        in_multis(writer, [request(Op.DELETE, path, -1) for path in left])
        assert [event.path for event in resumed.take_events()] == sorted(set(left) - set(changed))


def test_the_config_znode_names_no_address(truekeeper, open_session):
    """Curator replaces its connection string with the addresses there, and ignores empty data."""
    for node in truekeeper.nodes:
        assert open_session(truekeeper, node).do(Op.GET_DATA, "/zookeeper/config", True)[0] == b""


def test_the_config_znode_is_read_only(either, open_session):
    session, path = open_session(either), "/zookeeper/config"
    acl, stat = session.do(Op.GET_ACL, path)
    assert (acl, stat.version, stat.aversion) == ([(1, "world", "anyone")], -1, -1)
    assert session.call(Op.SET_DATA, path, b"server.1=x:1:2;3", -1).error == Error.NO_AUTH
    assert session.call(Op.DELETE, path, -1).error == Error.BAD_ARGUMENTS


def test_a_multi_read_of_a_missing_path_has_zookeepers_form(either, open_session, root):
    """ClickHouse needs another form, so it is not offered one: see test_keeper_extensions.py."""
    session = open_session(either)
    _, stat = session.do(create(root, b"data", op=Op.CREATE2))
    reads = [request(Op.GET_DATA, path, False) for path in (f"{root}/missing", root)]
    assert session.call(multi_read(*reads, request(Op.GET_CHILDREN, f"{root}/no", False)))[1:] == (
        Error.OK,
        [
            Result(None, Error.NO_NODE),
            Result(Op.GET_DATA, Error.OK, (b"data", stat)),
            Result(None, Error.NO_NODE),
        ],
    )


def test_a_multi_has_one_czxid_and_one_ctime_on_every_replica(truekeeper, open_session, root):
    paths, writer = truekeeper.paths_on_different_shards(root, 4), open_session(truekeeper)
    zxid = writer.call(multi(*map(create, paths))).zxid
    created = set()
    for node in truekeeper.nodes:
        stats = open_session(truekeeper, node).do_all(request(Op.EXISTS, p, False) for p in paths)
        created |= {(stat.ctime, stat.czxid) for stat in stats}
    [(ctime, czxid)] = created
    assert czxid == zxid
    assert abs(ctime - time.time() * 1000) < 60_000
    _, later = writer.do(create(f"{root}-later", op=Op.CREATE2))
    assert later.ctime >= ctime and later.czxid > czxid


def test_a_session_with_200000_ephemerals_expires(start_truekeeper, open_session, root):
    cluster = start_truekeeper()
    parents = cluster.paths_on_different_shards(root, 4)
    owner, states = open_session(cluster, 0), []
    owner.do_all(map(create, parents))
    for parent in parents:
        in_multis(owner, [create(f"{parent}/{n}", flags=Flag.EPHEMERAL) for n in range(50_000)])
    bystanders = [cluster.client(node, timeout=10) for node in cluster.nodes]
    for bystander in bystanders:
        bystander.add_listener(states.append)

    def parent_stats(node):
        with Session(cluster.connect(node)) as observer:
            read = observer.do(multi_read(*(request(Op.GET_DATA, path, False) for path in parents)))
        stats = [result.value[1] for result in read]
        assert {stat.children for stat in stats} in ({50_000}, {0})
        return stats

    assert parent_stats(1)[0].children == 50_000
    # A resume sets the timeout anew.
    open_session(cluster, 0, timeout_ms=1000, session_id=owner.id, password=owner.password).drop()
    eventually(lambda: parent_stats(1)[0].children == 0, "the ephemerals to vanish")
    emptied = parent_stats(2)
    assert len({stat.pzxid for stat in emptied}) == 1
    assert all(bystander.create(f"{root}-after", sequence=True) for bystander in bystanders)
    assert states == []

    cluster.close_clients()
    cluster.stop()
    cluster.start()
    assert all(parent_stats(node) == emptied for node in cluster.nodes)


def test_1000_slow_watchers_are_dropped_and_memory_stays_bounded(start_truekeeper, open_session):
    cluster = start_truekeeper()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    writer, prompt = open_session(cluster, 1), open_session(cluster, 0)
    paths = cluster.paths_on_different_shards("/" + "x" * 1000, 4)
    writer.do_all(map(create, paths))
    prompt.do(Op.ADD_WATCH, "/", RECURSIVE)

    with ExitStack() as opened:
        slow = [opened.enter_context(narrow_session(cluster)) for _ in range(1000)]
        for watcher in slow:
            watcher.do(Op.ADD_WATCH, "/", RECURSIVE)
        memories = [Memory(cluster, node) for node in cluster.nodes]
        # 10 GB of events in all.
        for turn in range(50):
            changed = [paths[turn % 4]] * 200
            writer.do_all(request(Op.SET_DATA, path, b"", -1) for path in changed)
            assert [event.path for event in prompt.take_events()] == changed
            assert all(memory.growth() < 640 * MIB for memory in memories)
            for watcher in slow[turn::50]:
                watcher.socket.recv(1000)
        print("growth in MiB:", [memory.growth() // MIB for memory in memories])

        dropped = cluster.metric("truekeeper_dropped_laggards_total", 0)
        # The rest fit in the node's allowance for unread events.
        assert dropped > 500
        assert cluster.metric("truekeeper_connections", 0) == 1001 - dropped


def narrow_session(cluster):
    """Small buffers, so that what it leaves unread stays in the node and not in the kernel."""
    connection = socket.socket()
    connection.settimeout(30)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
    connection.connect((LOOPBACK, cluster.port(0)))
    return Session(connection, timeout_ms=120_000)
