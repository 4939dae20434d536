"""ClickHouse Keeper's extensions, laid out as in ClickHouse's ZooKeeperCommon.cpp."""

import pytest
from wire import OPEN, Acl, Error, EventType, Flag, Op, Perm, Result, create, multi, request

ALL, PERSISTENT_ONLY, EPHEMERAL_ONLY = range(3)
FEATURES = ["filtered list", "multi-read", "check not exists", "create if not exists", "recursive"]
RECURSIVE = 1


@pytest.fixture
def session(truekeeper, open_session, root):
    session = open_session(truekeeper)
    session.do(create(root))
    return session


@pytest.fixture
def children(truekeeper, root):
    """Four paths under `root`, one on each shard."""
    return truekeeper.paths_on_different_shards(f"{root}/child", 4)


def create_if_missing(path, data=b"", flags=Flag.PERSISTENT):
    return create(path, data, flags, op=Op.CREATE_IF_NOT_EXISTS)


def errors(reply):
    return [result.error for result in reply.value]


def size(session, path):
    return 1 + session.do(Op.GET_ALL_CHILDREN_NUMBER, path)


def test_only_what_is_served_in_keepers_form_is_advertised(session):
    flags, _ = session.do(Op.GET_DATA, "/keeper/feature_flags", False)
    offered = [n for n in range(8 * len(flags)) if flags[n // 8] >> (7 - n % 8) & 1]
    assert [FEATURES[n] for n in offered] == [name for name in FEATURES if name != "multi-read"]
    # An older ClickHouse takes 2 and above to offer multi-read.
    assert session.do(Op.GET_DATA, "/keeper/api_version", False)[0] == b"1"


def test_keeper_is_unlisted_and_takes_no_writes(session):
    names, stat = session.do(Op.GET_CHILDREN2, "/", False)
    assert "keeper" not in names and stat.children == len(names)
    assert session.do(Op.GET_CHILDREN, "/keeper", False) == ["api_version", "feature_flags"]
    assert session.call(Op.GET_DATA, "/keeper/availability_zone", False).error == Error.NO_NODE
    for write in (
        create("/keeper"),
        create("/keeper/new"),
        request(Op.SET_DATA, "/keeper/feature_flags", b"\xff", -1),
        request(Op.SET_ACL, "/keeper", OPEN, -1),
        request(Op.DELETE, "/keeper/api_version", -1),
        request(Op.REMOVE_RECURSIVE, "/keeper", 10),
    ):
        assert session.call(write).error == Error.BAD_ARGUMENTS


def test_a_filtered_list_tells_ephemerals_on_every_shard(session, root, children):
    ephemerals = [f"{path}/e" for path in children]
    session.do_all(create(path, flags=n % 2) for n, path in enumerate(children))
    session.do(create(ephemerals[0], flags=Flag.EPHEMERAL))
    names = [path.rpartition("/")[2] for path in children]
    stat = session.do(Op.EXISTS, root, False)
    for kind, expected in {
        ALL: names,
        PERSISTENT_ONLY: names[::2],
        EPHEMERAL_ONLY: names[1::2],
    }.items():
        assert session.do(Op.FILTERED_LIST, root, False, kind) == (sorted(expected), stat)
    assert session.do(Op.FILTERED_LIST, children[0], False, EPHEMERAL_ONLY)[0] == ["e"]
    assert session.call(Op.FILTERED_LIST, f"{root}/none", False, ALL).error == Error.NO_NODE


def test_a_filtered_list_watches_all_children(session, root):
    session.do(Op.FILTERED_LIST, root, True, EPHEMERAL_ONLY)
    session.do(create(f"{root}/persistent"))
    assert [event[1:] for event in session.take_events()] == [(EventType.CHILDREN_CHANGED, root)]


@pytest.mark.parametrize(
    ("name", "version", "expected"),
    [
        ("", -1, Error.NODE_EXISTS),
        ("", 0, Error.NODE_EXISTS),
        ("", 1, Error.OK),
        ("/missing", -1, Error.OK),
        ("/missing/parent", 0, Error.OK),
    ],
)
def test_check_not_exists(session, root, name, version, expected):
    check = request(Op.CHECK_NOT_EXISTS, root + name, version)
    assert session.call(check).error == expected
    assert errors(session.call(multi(check))) == [expected]


def test_check_not_exists_guards_a_multi_across_shards(session, children):
    lock, *others = children
    check = request(Op.CHECK_NOT_EXISTS, lock, -1)
    assert session.do(multi(check, create(others[0]))) == [
        Result(Op.CHECK_NOT_EXISTS, Error.OK),
        Result(Op.CREATE, Error.OK, others[0]),
    ]
    refused = session.call(multi(create(others[1]), create(lock), check, create(others[2])))
    assert errors(refused) == [Error.OK, Error.OK, Error.NODE_EXISTS, Error.RUNTIME_INCONSISTENCY]
    assert session.call(Op.EXISTS, others[1], False).error == Error.NO_NODE


def test_create_if_not_exists_changes_nothing_that_exists(session, root, children):
    old, new = children[:2], children[2:]
    assert session.do_all(create_if_missing(path, b"first") for path in old) == old
    before = session.do_all(request(Op.GET_DATA, path, False) for path in (root, *old))
    session.do(Op.ADD_WATCH, root, RECURSIVE)
    assert session.do_all(create_if_missing(path, b"second") for path in old) == old
    assert session.do_all(request(Op.GET_DATA, path, False) for path in (root, *old)) == before

    results = session.do(multi(*(create_if_missing(path) for path in children * 2)))
    assert results == [Result(Op.CREATE_IF_NOT_EXISTS, Error.OK, path) for path in children * 2]
    assert [event[1:] for event in session.take_events()] == [(EventType.CREATED, p) for p in new]
    assert session.do(Op.EXISTS, root, False).cversion == 4


def test_create_if_not_exists_needs_a_parent_and_a_fixed_name(session, root):
    assert session.call(create_if_missing(f"{root}/a/b")).error == Error.NO_NODE
    sequential = create_if_missing(f"{root}/a", flags=Flag.SEQUENTIAL)
    assert session.call(sequential).error == Error.BAD_ARGUMENTS


def test_remove_recursive_takes_a_subtree_on_all_shards_or_nothing(session, root, children):
    leaves = [f"{path}/leaf" for path in children]
    session.do_all([*map(create, children), *(create(p, flags=Flag.EPHEMERAL) for p in leaves)])
    session.do(Op.ADD_WATCH, root, RECURSIVE)
    for limit in (0, 3, 8):
        assert session.call(Op.REMOVE_RECURSIVE, root, limit).error == Error.NOT_EMPTY
    assert (size(session, root), session.take_events()) == (9, [])

    reply = session.call(Op.REMOVE_RECURSIVE, root, 9)
    events = session.take_events()
    assert reply.error == Error.OK
    assert sorted(events) == [
        (reply.zxid, EventType.DELETED, path) for path in sorted([root, *children, *leaves])
    ]
    assert events[-1].path == root
    assert session.do(Op.GET_EPHEMERALS, root) == []
    assert root[1:] not in session.do(Op.GET_CHILDREN, "/", False)
    for path in (root, *children, *leaves):
        assert session.call(Op.EXISTS, path, False).error == Error.NO_NODE


def test_remove_recursive_of_a_missing_path_succeeds(session, root):
    for path in (f"{root}/missing", f"{root}/missing/parent"):
        assert session.call(Op.REMOVE_RECURSIVE, path, 1).error == Error.OK


def test_remove_recursive_sees_and_shapes_its_multi(session, root, children):
    session.do_all(map(create, children[1:]))
    remove, late = request(Op.REMOVE_RECURSIVE, root, 5), create(children[0])
    over = session.call(multi(late, create(f"{children[0]}/x"), remove))
    assert errors(over) == [Error.OK, Error.OK, Error.NOT_EMPTY]
    undone = session.call(multi(remove, create(children[1])))
    assert errors(undone) == [Error.OK, Error.NO_NODE]
    assert size(session, root) == 4

    results = session.do(multi(late, remove, create(root), create(children[1])))
    assert results[1] == Result(Op.REMOVE_RECURSIVE, Error.OK)
    assert size(session, root) == 2


def test_remove_recursive_needs_delete_on_every_parent(session, root, children):
    guarded = [Acl(Perm.READ | Perm.CREATE, "world", "anyone")]
    session.do_all([create(children[0], acl=guarded), create(f"{children[0]}/x")])
    session.do_all(map(create, children[1:]))
    assert session.call(Op.REMOVE_RECURSIVE, root, 100).error == Error.NO_AUTH
    assert size(session, root) == 6
    for built_in in ("/", "/zookeeper"):
        assert session.call(Op.REMOVE_RECURSIVE, built_in, 2**32 - 1).error == Error.BAD_ARGUMENTS
