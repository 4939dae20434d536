"""A client that passes a limit or misbehaves loses at most its own connection."""

import contextlib
import random
import socket

import pytest
from clusters import eventually
from clusters.ports import LOOPBACK
from memory import MIB, Memory
from wire import OPEN, Acl, Error, Flag, Op, Session, create, frame, multi, multi_read, request
from wire.jute import pack

MAX_FRAME = 1_048_575
HEADER_BYTES = 8
HUGE = pack("i32", [2**31 - 1])


@pytest.fixture
def cluster(truekeeper, open_session, root):
    """Checks afterwards that no process died, and that another client of node 0 was unharmed."""
    pids = [truekeeper.pids(node) for node in truekeeper.nodes]
    bystander = open_session(truekeeper, timeout_ms=120_000)
    bystander.do(create(root))
    yield truekeeper
    bystander.do(create(f"{root}/bystander"))
    assert [truekeeper.pids(node) for node in truekeeper.nodes] == pids


@pytest.fixture
def session(cluster, open_session):
    return open_session(cluster)


def assert_closed_in_silence(connection):
    with contextlib.suppress(ConnectionResetError):
        assert connection.recv(1) == b""


def set_data_in_a_frame_of(size, path):
    empty = request(Op.SET_DATA, path, b"", -1)
    return request(Op.SET_DATA, path, bytes(size - HEADER_BYTES - len(empty.body())), -1)


def assert_frame_limit(cluster, session, path, limit):
    session.do(create(path, flags=Flag.EPHEMERAL))
    largest = set_data_in_a_frame_of(limit, path)
    session.do(largest)
    with pytest.raises(ConnectionError):
        session.call(set_data_in_a_frame_of(limit + 1, path))
    with session.resume(cluster.connect(1)) as resumed:
        assert resumed.do(Op.GET_DATA, path, False)[0] == largest.fields[1]


def test_the_largest_frame_is_zookeepers(either, open_session, root):
    assert_frame_limit(either, open_session(either), root, MAX_FRAME)


@pytest.mark.parametrize("limit", [1024, 8 * MIB])
def test_max_frame_sets_it(start_truekeeper, open_session, root, limit):
    cluster = start_truekeeper(f"--max-frame={limit}")
    assert_frame_limit(cluster, open_session(cluster), root, limit)


def test_a_multi_is_limited_only_by_its_frame(session, root):
    creates = [create(f"{root}/{number:05}") for number in range(15_000)]
    assert len(session.do(multi(*creates))) == 15_000
    assert session.do(Op.EXISTS, root, False).children == 15_000


def test_a_multi_read_answers_at_most_64_mib(session, root):
    session.do(Op.SET_DATA, root, bytes(MIB // 2), -1)
    reads = [request(Op.GET_DATA, root, False)] * 129
    assert session.call(multi_read(*reads)).error == Error.MARSHALLING
    assert len(session.do(multi_read(*reads[:128]))) == 128


def test_a_path_has_at_most_1024_parts(session, root):
    paths = [root + "/d" * depth for depth in range(1, 1025)]
    session.do_all(map(create, paths[:-1]))
    assert session.call(create(paths[-1])).error == Error.BAD_ARGUMENTS
    assert session.call(Op.GET_DATA, "/d" * 400_000, False).error == Error.NO_NODE
    assert session.do(Op.GET_ALL_CHILDREN_NUMBER, root) == 1023
    session.do(Op.REMOVE_RECURSIVE, paths[0], 1023)


def test_an_acl_has_at_most_4096_entries(session, root):
    acl = [*OPEN, *(Acl(1, "digest", f"user{number}:hash") for number in range(4096))]
    assert session.call(Op.SET_ACL, root, acl, -1).error == Error.INVALID_ACL
    session.do(Op.SET_ACL, root, acl[:-1], -1)


def test_a_connection_has_at_most_256_identities(session):
    logins = [request(Op.AUTH, 0, "digest", b"user:%d" % number) for number in range(256)]
    session.do_all(logins[:-1])
    assert len(session.do(Op.WHO_AM_I)) == 256
    assert session.call(logins[-1]).error == Error.AUTH_FAILED
    assert_closed_in_silence(session.socket)


@pytest.mark.parametrize(("asked", "granted"), [(-1, 1000), (1001, 1001), (2**31 - 1, 120_000)])
def test_a_session_timeout_is_clamped(cluster, open_session, asked, granted):
    assert open_session(cluster, timeout_ms=asked).timeout_ms == granted


@pytest.mark.parametrize(
    "opening",
    [
        HUGE,
        pack("i32", [-1]),
        frame(b""),
        frame(bytes(10)),
        frame(bytes(2000)),
        frame(pack("i32 i64 i32 i64", [0, 0, 5000, 0]) + HUGE),
        b"GET / HTTP/1.1\r\n\r\n",
        b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc",
    ],
    ids=["huge", "negative", "empty", "short", "long", "huge password", "HTTP", "TLS"],
)
def test_a_bad_opening_is_closed(cluster, opening):
    with cluster.connect() as connection:
        connection.settimeout(5)
        connection.sendall(opening)
        assert_closed_in_silence(connection)


@pytest.mark.parametrize(
    "bad",
    [HUGE, pack("i32", [-1]), frame(b""), frame(bytes(7))],
    ids=["huge", "negative", "empty", "no header"],
)
def test_a_bad_frame_ends_the_connection_and_spares_the_session(cluster, session, root, bad):
    session.do(create(f"{root}/mine", flags=Flag.EPHEMERAL))
    session.socket.settimeout(5)
    session.socket.sendall(bad)
    assert_closed_in_silence(session.socket)
    with session.resume(cluster.connect()) as resumed:
        assert resumed.do(Op.GET_EPHEMERALS, "/") == [f"{root}/mine"]


def test_a_body_that_is_cut_short_or_overstates_a_length_fails_alone(cluster, session, root):
    memory, path = Memory(cluster), pack("str", [f"{root}/new"])
    whole = [
        create(f"{root}/new", b"data"),
        multi(create(f"{root}/new"), request(Op.CHECK, root, -1)),
        request(Op.GET_DATA, root, True),
        request(Op.SET_WATCHES2, 0, [root], [], [root], [], [root]),
    ]
    bodies = [(each.op, each.body()[:end]) for each in whole for end in range(len(each.body()))]
    bodies += [(Op.GET_DATA, HUGE), (Op.CREATE, path + HUGE), (Op.CREATE, path + bytes(4) + HUGE)]
    bodies += [(Op.SET_WATCHES, bytes(8) + HUGE), (Op.MULTI, multi(multi()).body())]
    for op, body in bodies:
        session.socket.sendall(session.encode(op, body))
        assert session.reply().error == Error.MARSHALLING, (op, body)
    assert session.do(Op.GET_CHILDREN, root, False) == []
    assert memory.growth() < 32 * MIB


def test_damaged_requests_are_each_answered(session, root):
    chance, path = random.Random(1), f"{root}/damaged"
    samples = [
        create(path, b"data", acl=[*OPEN, Acl(1, "ip", "127.0.0.0/8")]),
        request(Op.CREATE_TTL, path, b"", OPEN, Flag.SEQUENTIAL_TTL, 100),
        multi(create(path), request(Op.SET_DATA, path, b"x", 0), request(Op.DELETE, path, -1)),
        multi_read(request(Op.GET_DATA, path, False), request(Op.GET_CHILDREN, path, False)),
        request(Op.SET_WATCHES2, 0, [path], [path], [path], [path], [path]),
        request(Op.ADD_WATCH, path, 1),
        request(Op.REMOVE_WATCHES, path, 3),
        request(Op.FILTERED_LIST, path, True, 2),
        request(Op.REMOVE_RECURSIVE, path, 5),
    ]
    errors = set()
    for _ in range(10):
        for sample in chance.choices(samples, k=100):
            body = bytearray(sample.body())
            body[chance.randrange(len(body))] = chance.choice((0, 1, 0x2F, 0x7F, 0x80, 0xFF))
            session.socket.sendall(session.encode(sample.op, body))
        errors |= {session.reply().error for _ in range(100)}
    assert errors >= {Error.OK, Error.MARSHALLING, Error.BAD_ARGUMENTS, Error.NO_NODE}


def test_half_open_connections_take_little_memory_and_are_closed(cluster, open_session):
    memory = Memory(cluster)
    with contextlib.ExitStack() as opened:
        connections = []
        for start in (b"", b"\0\0", pack("i32", [45]) + bytes(20)) * 30:
            connections.append(opened.enter_context(cluster.connect()))
            connections[-1].sendall(start)
        for _ in range(200):
            connections.append(open_session(cluster, timeout_ms=10_000).socket)
            connections[-1].sendall(pack("i32", [MAX_FRAME]) + bytes(100))
        open_session(cluster).do(Op.SYNC, "/")
        assert memory.growth() < 32 * MIB
        for connection in connections:
            assert_closed_in_silence(connection)


@pytest.mark.parametrize("op", [Op.GET_DATA, Op.PING], ids=["reads", "pings"])
def test_a_client_that_never_reads_is_slowed_and_then_closed(cluster, open_session, root, op):
    observer, session = open_session(cluster), open_session(cluster, timeout_ms=4000)
    observer.do(Op.SET_DATA, root, bytes(MIB // 2), -1)
    session.do(create(f"{root}/deaf", flags=Flag.EPHEMERAL))
    memory = Memory(cluster)
    body = request(op, root, False).body() if op == Op.GET_DATA else b""
    flood = session.encode(op, body) * 10_000
    with pytest.raises(ConnectionError):
        while memory.growth() < 64 * MIB:
            session.socket.sendall(flood)
            observer.do(Op.GET_DATA, root, False)
    assert memory.growth() < 64 * MIB
    eventually(lambda: observer.call(Op.EXISTS, f"{root}/deaf", False).error, "its session to end")


def test_a_pipeline_may_be_longer_than_the_requests_in_flight(session, root):
    session.send(*(request(Op.SET_DATA, root, b"", version) for version in range(10_000)))
    assert [session.reply().value.version for _ in range(10_000)] == list(range(1, 10_001))


def test_connections_are_limited_by_address(start_truekeeper, open_session):
    cluster = start_truekeeper("--max-connections-per-address=5", nodes=1)
    sessions = [open_session(cluster) for _ in range(5)]
    with pytest.raises(ConnectionError):
        open_session(cluster)
    other = socket.create_connection((LOOPBACK, cluster.port()), 30, ("127.0.0.2", 0))
    with Session(other) as neighbour:
        assert neighbour.do(Op.WHO_AM_I) == [("ip", "127.0.0.2")]
    sessions.pop().drop()
    sessions.append(eventually(lambda: open_session(cluster), "the freed place"))
    assert all(session.do(Op.SYNC, "/") for session in sessions)
