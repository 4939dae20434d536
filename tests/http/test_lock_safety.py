"""Locks under requests that come late, overlap or are abandoned."""

import ctypes
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from clusters import eventually
from kazoo.exceptions import BadVersionError
from sidecar_api import create

SO_ATTACH_FILTER = 26
BPF_RETURN = 0x06


@pytest.mark.parametrize("method, call", [("POST", "locks"), ("PUT", "groups")])
def test_a_late_release_cannot_undo_a_later_request(api, truekeeper, root, method, call):
    session, url = api.in_new_session(), f"/v1/{call}{root}"
    first = session.call(method, url).ok()
    version = api.get(first["path"]).ok()["stat"]["version"]
    again = session.on(1).call(method, url).ok()

    # One that its sidecar has yet to read, and one that its node has yet to pass on.
    session.call("DELETE", f"{url}?claim={first['claim']}").refused(409, "claimed_again")
    with pytest.raises(BadVersionError):
        truekeeper.client().delete(first["path"], version)

    for _ in range(2):
        session.call("DELETE", f"{url}?claim={again['claim']}").ok(204)
    # This resets the counter in the names.
    api.delete(root)
    assert session.call(method, url).ok()["path"] != first["path"]
    session.call("DELETE", f"{url}?claim={again['claim']}").refused(409, "claimed_again")


def test_a_release_also_takes_the_place_that_a_late_request_left(api, root):
    session, url = api.in_new_session(), f"/v1/locks{root}"
    held = session.call("POST", url).ok()
    session.txn(create(f"{root}/late__lock__", lifetime="ephemeral")).ok()
    session.call("DELETE", f"{url}?claim={held['claim']}").ok(204)
    assert not api.call("GET", url).ok()["holder"]


def test_a_wait_that_ends_leaves_the_place_to_the_one_that_repeated_it(api, root):
    holder, waiter, url = api.in_new_session(), api.in_new_session(), f"/v1/locks{root}"
    holder.call("POST", url).ok()
    with ThreadPoolExecutor() as pool:
        earlier = pool.submit(waiter.call, "POST", f"{url}?wait=2s")
        api.waiters(root, 1)
        later = pool.submit(waiter.on(1).call, "POST", f"{url}?wait=30s")
        earlier.result().refused(409, "held")
        [place] = api.waiters(root, 1)
        holder.call("DELETE", url).ok(204)
        assert later.result().ok() == place == api.call("GET", url).ok()["holder"]


def test_requests_of_one_session_at_once_share_one_place(api, root):
    session, url = api.in_new_session(), f"/v1/locks{root}"
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: session.on(n % 3).call("POST", url).ok(), range(6)))
    state = api.call("GET", url).ok()
    assert ({it["token"] for it in answers}, state["waiting"]) == ({state["holder"]["token"]}, [])


def test_a_waiter_that_hangs_up_leaves_the_queue_unless_it_stays(api, root):
    url, staying = f"/v1/locks{root}", api.in_new_session("120s")
    api.in_new_session("120s").call("POST", url).ok()
    connections = [
        staying.send("POST", f"{url}?wait=1h&stay"),
        api.in_new_session("120s").send("POST", f"{url}?wait=1h"),
    ]
    api.waiters(root, 2)
    for connection in connections:
        connection.close()
    assert api.waiters(root, 1)[0]["session"] == staying.session_id


def test_a_waiter_whose_host_dies_loses_the_locks_that_it_holds(api, root):
    wanted, held = f"/v1/locks{root}/wanted", f"/v1/locks{root}/held"
    other = api.in_new_session("120s")
    other.call("POST", wanted).ok()
    dying = api.in_new_session("2s")
    dying.call("POST", held).ok()
    connection = dying.send("POST", f"{wanted}?wait=1h")
    api.waiters(f"{root}/wanted", 1)

    # The socket now drops all that comes, so not even the kernel answers for it.
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, 0))
    program = struct.pack("HP", 1, ctypes.addressof(drop_all))
    connection.sock.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
    other.call("POST", f"{held}?wait=35s").ok()
    connection.close()


def test_an_open_watch_does_not_keep_a_session_alive(api, root):
    session, url = api.in_new_session("2s"), f"/v1/locks{root}"
    session.call("POST", url).ok()
    with session.watch(root):
        eventually(lambda: not api.call("GET", url).ok()["holder"], "the session to expire")
