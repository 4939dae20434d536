"""Differences that docs/compatibility.md lists, shown on both servers."""

import pytest
from clusters import TrueKeeper
from wire import Error, Op, create, request


def outcome(cluster, truekeeper, zookeeper):
    return truekeeper if isinstance(cluster, TrueKeeper) else zookeeper


def test_the_empty_path_is_the_root_in_every_read(either, open_session, root):
    session = open_session(either)
    session.do(Op.GET_CHILDREN, "", True)
    session.do(create(root))
    assert [event.path for event in session.take_events()] == outcome(either, ["/"], [])

    def miscount():
        root_count, empty_count, again = session.do_all(
            request(Op.GET_ALL_CHILDREN_NUMBER, path) for path in ("/", "", "/")
        )
        # Another test's session may expire in between.
        return empty_count - root_count if root_count == again else miscount()

    assert miscount() == outcome(either, 0, 1)


def test_keeper_is_reserved(either, open_session):
    reply = open_session(either).call(create("/keeper/child"))
    assert reply.error == outcome(either, Error.BAD_ARGUMENTS, Error.NO_NODE)


def test_a_wrong_password_leaves_the_sessions_connection_open(either, open_session):
    owner = open_session(either)
    assert open_session(either, session_id=owner.id, password=b"x" * 16).id == 0
    if isinstance(either, TrueKeeper):
        owner.do(Op.SYNC, "/")
    else:
        with pytest.raises(ConnectionError):
            owner.do(Op.SYNC, "/")


def test_a_client_from_another_store_gets_an_answer(either, open_session):
    ahead = {"last_zxid": 2**63 - 1}
    if isinstance(either, TrueKeeper):
        assert open_session(either, session_id=12345, **ahead).id == 0
        assert open_session(either, **ahead).id != 0
    else:
        with pytest.raises(ConnectionError):
            open_session(either, session_id=12345, **ahead)
