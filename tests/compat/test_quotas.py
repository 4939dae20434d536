"""Quotas, set as zkCli.sh's setquota sets them."""

import pytest
from clusters import TrueKeeper, ZooKeeper
from wire import Error, Op, create, multi, request

# With so many names, a subtree lies on every shard.
NAMES = "abcdefghijkl"


@pytest.fixture(scope="module", params=["truekeeper", "zookeeper"])
def enforcing(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quota")
    if request.param == "truekeeper":
        cluster = TrueKeeper(folder, "--spread=/*", "--enforce-quota")
    else:
        cluster = ZooKeeper(folder, nodes=1, settings={"enforceQuota": "true"})
    with cluster:
        yield cluster


def set_quota(session, path, soft_count=-1, hard_count=-1, hard_bytes=-1):
    limits = f"count={soft_count},bytes=-1=;byteHardLimit={hard_bytes};countHardLimit={hard_count}"
    folder = f"/zookeeper/quota{path}"
    session.do(create(folder))
    session.do(create(f"{folder}/zookeeper_limits", limits.encode()))
    session.do(create(f"{folder}/zookeeper_stats", b"count=0,bytes=0"))


def usage(session, path):
    session.do(Op.SYNC, path)
    data, stat = session.do(Op.GET_DATA, f"/zookeeper/quota{path}/zookeeper_stats", False)
    assert (stat.version, stat.data_length) == (0, len(data))
    return data.decode()


def test_the_stats_znode_follows_the_subtree(either, open_session, root):
    writer, reader = open_session(either, 0), open_session(either, 1)
    writer.do_all([create(root, b"top"), create(f"{root}/old", b"12")])
    set_quota(writer, root, soft_count=3, hard_count=3)
    assert usage(reader, root) == "count=2,bytes=5"
    # Without enforcement, neither kind of limit refuses a write.
    writer.do_all(create(f"{root}/{name}", b"x") for name in NAMES)
    assert usage(reader, root) == "count=14,bytes=17"
    writer.do(multi(request(Op.DELETE, f"{root}/old", -1), request(Op.SET_DATA, root, None, -1)))
    assert usage(reader, root) == "count=13,bytes=12"


def test_a_hard_limit_on_znodes(enforcing, open_session, root):
    session = open_session(enforcing)
    session.do(create(root))
    set_quota(session, root, hard_count=9)
    errors = [session.call(create(f"{root}/{name}")).error for name in NAMES]
    assert errors == [Error.OK] * 8 + [Error.QUOTA_EXCEEDED] * 4
    assert session.call(create(f"{root}/a")).error == Error.NODE_EXISTS
    refused = session.call(multi(request(Op.SET_DATA, root, b"x", -1), create(f"{root}/a/x")))
    assert [result.error for result in refused.value] == [Error.OK, Error.QUOTA_EXCEEDED]
    session.do(create(f"{root}-outside"))
    session.do(Op.DELETE, f"{root}/b", -1)
    session.do(create(f"{root}/a/x"))
    assert usage(session, root) == "count=9,bytes=0"


def test_a_hard_limit_on_bytes(enforcing, open_session, root):
    session = open_session(enforcing)
    session.do(create(root, b"12"))
    set_quota(session, root, hard_bytes=10)
    session.do(create(f"{root}/a", b"1234"))
    assert session.call(create(f"{root}/b", b"12345")).error == Error.QUOTA_EXCEEDED
    assert session.call(Op.SET_DATA, f"{root}/a", bytes(9), 7).error == Error.QUOTA_EXCEEDED
    session.do(Op.SET_DATA, f"{root}/a", bytes(8), -1)
    session.do(Op.SET_DATA, root, b"", -1)
    assert usage(session, root) == "count=2,bytes=8"


def test_a_limit_can_be_raised_and_removed(enforcing, open_session, root):
    session, limits = open_session(enforcing), f"/zookeeper/quota{root}/zookeeper_limits"
    session.do(create(root))
    set_quota(session, root, hard_count=1)
    assert session.call(create(f"{root}/a")).error == Error.QUOTA_EXCEEDED
    session.do(Op.SET_DATA, limits, b"count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=2", -1)
    session.do(create(f"{root}/a"))
    assert session.call(create(f"{root}/b")).error == Error.QUOTA_EXCEEDED
    session.do(Op.DELETE, limits, -1)
    session.do(create(f"{root}/b"))


def test_a_soft_limit_refuses_nothing(enforcing, open_session, root):
    session = open_session(enforcing)
    session.do(create(root))
    set_quota(session, root, soft_count=1)
    session.do(create(f"{root}/a"))
    assert usage(session, root) == "count=2,bytes=0"
