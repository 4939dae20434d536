"""What ZooKeeper added from 3.5 on, where the differential test against 3.8 does not reach."""

import time

import pytest
from wire import OPEN, Acl, Error, EventType, Flag, Op, Perm, WatchType, create, multi, request

PERSISTENT, RECURSIVE = 0, 1
REAPED_WITHIN_SECONDS = 2


def container(path):
    return create(path, flags=Flag.CONTAINER, op=Op.CREATE_CONTAINER)


def with_ttl(path, millis):
    return request(Op.CREATE_TTL, path, b"", OPEN, Flag.TTL, millis)


def changes(session):
    return [(event.kind, event.path) for event in session.take_events()]


def await_deletion(session, path):
    if session.call(Op.EXISTS, path, True).error == Error.OK:
        assert session.receive()[1:] == (EventType.DELETED, path)


def test_creates_in_a_multi_answer_as_create2(truekeeper, open_session, root):
    session = open_session(truekeeper)
    items = [create(root, op=Op.CREATE2), container(f"{root}/a"), with_ttl(f"{root}/b", 60_000)]
    reply = session.call(multi(*items, create(f"{root}/c", flags=Flag.CONTAINER)))
    assert [result.op for result in reply.value] == [Op.CREATE2] * 4
    stats = [stat for _, _, (_, stat) in reply.value]
    assert {(stat.czxid, stat.owner, stat.children) for stat in stats} == {(reply.zxid, 0, 0)}


def test_watches_of_every_mode_share_a_path_and_are_removed_by_mode(truekeeper, open_session, root):
    watcher, writer = open_session(truekeeper, 0), open_session(truekeeper, 1)
    child = f"{root}/child"
    watcher.do_all([create(root), create(child)])
    watcher.do(Op.ADD_WATCH, root, PERSISTENT)
    watcher.do(Op.ADD_WATCH, root, RECURSIVE)
    watcher.do(Op.GET_DATA, root, True)
    watcher.do(Op.GET_CHILDREN, root, True)

    def held():
        asked = (kind for kind in WatchType if kind != WatchType.ANY)
        return {kind for kind in asked if not watcher.call(Op.CHECK_WATCHES, root, kind).error}

    def set_both():
        writer.do_all(request(Op.SET_DATA, path, b"", -1) for path in (root, child))
        return [path for _, path in changes(watcher)]

    assert len(held()) == 4
    assert set_both() == [root, child]
    assert held() == {WatchType.CHILDREN, WatchType.PERSISTENT, WatchType.RECURSIVE}
    watcher.do(Op.REMOVE_WATCHES, root, WatchType.RECURSIVE)
    assert set_both() == [root]
    watcher.do(Op.REMOVE_WATCHES, root, WatchType.PERSISTENT)
    assert set_both() == []
    assert watcher.call(Op.REMOVE_WATCHES, root, WatchType.PERSISTENT).error == Error.NO_WATCHER
    writer.do(Op.DELETE, child, -1)
    assert changes(watcher) == [(EventType.CHILDREN_CHANGED, root)]
    assert held() == set()


def test_exists_needs_read_and_then_sets_no_watch(truekeeper, open_session, root):
    session = open_session(truekeeper)
    session.do(create(root, acl=[Acl(Perm.WRITE, "world", "anyone")]))
    assert session.call(Op.EXISTS, root, True).error == Error.NO_AUTH
    assert session.call(Op.CHECK_WATCHES, root, WatchType.ANY).error == Error.NO_WATCHER


def test_only_containers_that_were_emptied_are_reaped(either, open_session, root):
    session = open_session(either)
    unused, occupied, outer = (f"{root}/{name}" for name in ("unused", "occupied", "outer"))
    containers = [container(path) for path in (unused, occupied, outer, f"{outer}/inner")]
    session.do_all([create(root), *containers, create(f"{occupied}/x"), create(f"{outer}/inner/x")])
    session.do(Op.DELETE, f"{outer}/inner/x", -1)
    await_deletion(session, outer)
    assert session.do(Op.GET_CHILDREN, root, False) == ["occupied", "unused"]


def test_a_ttl_runs_from_the_last_set_and_waits_for_children(either, open_session, root):
    session = open_session(either)
    parent, renewed = f"{root}/parent", f"{root}/renewed"
    session.do(create(root))
    session.do(multi(with_ttl(parent, 1), create(f"{parent}/child"), with_ttl(renewed, 2000)))
    time.sleep(0.5)
    before_set = time.monotonic()
    session.do(Op.SET_DATA, renewed, b"", -1)
    await_deletion(session, renewed)
    assert time.monotonic() - before_set >= 2
    assert session.do(Op.GET_CHILDREN, root, False) == ["parent"]
    session.do(Op.DELETE, f"{parent}/child", -1)
    await_deletion(session, parent)


@pytest.mark.parametrize("kind", ["container", "ttl"])
def test_reaping_is_prompt_on_every_shard(truekeeper, open_session, root, kind):
    """The root is itself a container, whose last child is on another shard."""
    session = open_session(truekeeper, 1)
    paths = truekeeper.paths_on_different_shards(f"{root}/due", 4)
    session.do(container(root))
    session.do(Op.ADD_WATCH, root, RECURSIVE)
    if kind == "ttl":
        session.do(multi(*(with_ttl(path, 1) for path in paths)))
    else:
        session.do_all(each for path in paths for each in (container(path), create(f"{path}/x")))
        session.do(multi(*(request(Op.DELETE, f"{path}/x", -1) for path in paths)))
    for due in (paths, [root]):
        since = time.monotonic()
        reaped = [session.receive()[1:] for _ in due]
        assert time.monotonic() - since < REAPED_WITHIN_SECONDS
        assert sorted(reaped) == sorted((EventType.DELETED, path) for path in due)


def test_reconfig_is_disabled(either, open_session):
    reply = open_session(either).call(Op.RECONFIG, None, "3", None, -1)
    assert reply.error == Error.RECONFIG_DISABLED
