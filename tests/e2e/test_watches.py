"""One-shot watches: what fires them, and their order against replies."""

import pytest
from clusters.raw import CHILDREN_CHANGED, CREATED, DATA_CHANGED, DELETED, Event, RawSession
from kazoo.protocol.serialization import Exists, GetChildren, GetData, SetData, Sync


def events_so_far(session):
    """A sync sees every finished write, so their events precede its reply."""
    session.send(Sync("/"))
    events = []
    while isinstance(frame := session.receive(), Event):
        events.append(frame)
    return events


@pytest.fixture
def watcher(either):
    with RawSession(either.connect(1)) as session:
        yield session


def watch(session, *requests):
    assert events_so_far(session) == []
    for request in requests:
        session.call(request)


def test_an_exists_watch_follows_a_znode_through_its_life(either, watcher, root):
    writer = either.client(0)
    steps = [
        (lambda: writer.create(root), CREATED),
        (lambda: writer.set(root, b"new"), DATA_CHANGED),
        (lambda: writer.delete(root), DELETED),
    ]
    for write, kind in steps:
        watch(watcher, Exists(root, True))
        write()
        # No request is sent: an event must reach an idle session too.
        assert watcher.receive() == Event(kind, root)


def test_a_watch_fires_once(either, watcher, root):
    writer = either.client(0)
    writer.create(root)
    watch(watcher, GetData(root, True), Exists(root, True))
    writer.set(root, b"1")
    writer.set(root, b"2")
    assert events_so_far(watcher) == [Event(DATA_CHANGED, root)]


def test_a_child_watch_ignores_data_and_grandchildren(either, watcher, root):
    writer = either.client(0)
    writer.create(f"{root}/child", makepath=True)
    watch(watcher, GetChildren(root, True))
    writer.set(root, b"new")
    writer.create(f"{root}/child/grandchild")
    assert events_so_far(watcher) == []
    writer.create(f"{root}/second")
    assert events_so_far(watcher) == [Event(CHILDREN_CHANGED, root)]


def test_a_znodes_event_precedes_its_parents(either, watcher, root):
    writer = either.client(0)
    child = writer.create(f"{root}/child", makepath=True)
    watch(watcher, GetChildren(root, True), GetData(child, True))
    writer.delete(child)
    assert events_so_far(watcher) == [Event(DELETED, child), Event(CHILDREN_CHANGED, root)]


def test_a_failed_read_or_transaction_fires_nothing(either, watcher, root):
    writer = either.client(0)
    watch(watcher, GetData(root, True))
    writer.create(root)
    watch(watcher, GetData(root, True))
    transaction = writer.transaction()
    transaction.set_data(root, b"never")
    transaction.check(root, 99)
    transaction.commit()
    assert events_so_far(watcher) == []


def test_an_event_precedes_the_reply_to_the_write_that_caused_it(either, watcher, root):
    either.client(0).create(root)
    watch(watcher)
    watcher.send(GetData(root, True), SetData(root, b"new", -1))
    read, event, write = (watcher.receive() for _ in range(3))
    assert (read.value[1].version, write.value.version) == (0, 1)
    assert event == Event(DATA_CHANGED, root)


def test_an_event_precedes_a_read_of_a_later_change_on_another_shard(truekeeper, root):
    watched, polled = truekeeper.paths_on_different_shards(root, 2)
    writer = truekeeper.client(0)
    writer.create(watched)
    writer.create(polled)
    with RawSession(truekeeper.connect(1)) as session:
        for version in range(1, 101):
            session.call(GetData(watched, True))
            writes = [writer.set_async(path, b"") for path in (watched, polled)]
            events = []
            while True:
                session.send(GetData(polled, False))
                while isinstance(frame := session.receive(), Event):
                    events.append(frame)
                if frame.value[1].version == version:
                    break
            assert events == [Event(DATA_CHANGED, watched)]
            assert [write.get().version for write in writes] == [version, version]


def test_events_from_all_shards_come_in_the_order_of_the_writes(truekeeper, root):
    parents = truekeeper.paths_on_different_shards(root, 4)
    writer = truekeeper.client(0)
    paths = [writer.create(f"{path}/{n}", makepath=True) for n in range(25) for path in parents]
    with RawSession(truekeeper.connect(2)) as session:
        watch(session, *(GetData(path, True) for path in paths))
        for path in paths:
            writer.set_async(path, b"new")
        assert [session.receive().path for _ in paths] == paths
