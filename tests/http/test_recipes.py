"""Sessions, locks, elections and groups."""

import time
from concurrent.futures import ThreadPoolExecutor

from clusters import eventually
from sidecar_api import create, data_of

CURRENT = "/v1/sessions/current"


def test_a_session_works_on_every_node_and_takes_its_ephemerals_along(api, truekeeper, root):
    session, paths = api.in_new_session(), sorted(truekeeper.paths_on_different_shards(root, 4))

    def make(index):
        return session.on(index % 3).txn(create(paths[index], lifetime="ephemeral")).ok()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(make, range(4)))
    assert session.on(1).call("GET", CURRENT).ok()["ephemerals"] == paths
    assert str(truekeeper.client().exists(paths[0]).ephemeralOwner) == session.session_id

    session.on(2).call("DELETE", CURRENT).ok(204)
    for path in paths:
        api.get(path).refused(404, "no_node")
    session.call("PUT", CURRENT).refused(410, "session_expired")
    session.put(root).refused(410, "session_expired")


def test_a_session_needs_its_secret(api):
    secret = api.in_new_session().headers["TrueKeeper-Session"]
    wrong = api.sending({"TrueKeeper-Session": secret[:-32] + "0" * 32})
    wrong.call("DELETE", CURRENT).refused(410, "session_expired")
    api.sending({"TrueKeeper-Session": "1"}).call("PUT", CURRENT).refused(400, "bad_request")
    api.call("PUT", CURRENT).refused(400, "bad_request")
    api.sending({"TrueKeeper-Session": secret}).call("PUT", CURRENT).ok(204)


def test_heartbeats_and_waiting_keep_a_session_and_silence_ends_it(api, root):
    holder, waiter = api.in_new_session("2s"), api.in_new_session("2s")
    first = holder.call("POST", f"/v1/locks{root}").ok()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(waiter.on(1).call, "POST", f"/v1/locks{root}?wait=30s")
        for beat in range(12):
            time.sleep(0.25)
            holder.on(beat % 3).call("PUT", CURRENT).ok(204)
        assert not waiting.done()
        assert int(waiting.result().ok()["token"]) > int(first["token"])
    holder.call("PUT", CURRENT).refused(410, "session_expired")
    stale = api.txn({"op": "check", "path": first["path"]}, create(f"{root}-fenced"))
    stale.refused(409, "no_node")


def test_a_lock_admits_one_at_a_time_with_rising_tokens(api, root):
    api.put(f"{root}/count?parents", b"0").ok()
    tokens = []

    def work(worker):
        session = api.in_new_session().on(worker % 3)
        for _ in range(5):
            tokens.append(int(session.call("POST", f"/v1/locks{root}/lock?wait=30s").ok()["token"]))
            count = int(session.get(f"{root}/count?raw").body)
            session.put(f"{root}/count", b"%d" % (count + 1)).ok()
            session.call("DELETE", f"/v1/locks{root}/lock").ok(204)

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(work, range(5)))
    assert api.get(f"{root}/count?raw").body == b"25"
    assert tokens == sorted(set(tokens))


def test_a_refused_contender_leaves_the_queue_unless_it_stays(api, root):
    holder, other, url = api.in_new_session(), api.in_new_session(), f"/v1/locks{root}/a/b"
    token = holder.call("POST", url, b"me").ok()["token"]
    held = holder.on(1).call("POST", url, b"me").ok()
    assert held["token"] == token == api.get(held["path"]).ok()["stat"]["czxid"]

    assert held["session"] in other.call("POST", f"{url}?wait=50ms").refused(409, "held")["detail"]
    state = api.call("GET", url).ok()
    assert (state["holder"], state["waiting"]) == (held, [])

    other.call("POST", f"{url}?stay").refused(409, "held")
    [place] = api.call("GET", url).ok()["waiting"]
    holder.call("DELETE", url).ok(204)
    assert other.call("POST", url).ok()["token"] == place["token"]
    api.call("POST", url).refused(400, "bad_request")
    other.call("POST", url, bytes(4097)).refused(413, "request_too_large")


def test_a_release_wakes_only_the_next_waiter(api, truekeeper, root):
    holder, url = api.in_new_session(), f"/v1/locks{root}"
    holder.call("POST", url).ok()
    waiters, waits = [api.on(1).in_new_session() for _ in range(4)], []
    with ThreadPoolExecutor(4) as pool:
        for waiter in waiters:
            waits.append(pool.submit(waiter.call, "POST", f"{url}?wait=30s"))
            api.waiters(root, len(waits))
        # Each watches its own znode and the one before it, so no znode has the herd on it.
        eventually(
            lambda: "4 connections watching 5 paths\nTotal watches:8" in truekeeper.word("wchs", 1),
            "two watches for each waiter",
        )
        waiters[1].on(2).call("DELETE", url).ok(204)
        waits.pop(1).result().refused(409, "withdrawn")
        waiters.pop(1)
        for index, waiter in enumerate(waiters):
            assert not any(wait.done() for wait in waits[index:])
            holder.call("DELETE", url).ok(204)
            waits[index].result().ok()
            holder = waiter


def test_kazoo_and_http_share_a_lock(api, truekeeper, root):
    session, theirs = api.in_new_session(), truekeeper.client(1).Lock(root, "kazoo")
    session.call("POST", f"/v1/locks{root}", b"http").ok()
    with ThreadPoolExecutor() as pool:
        acquired = pool.submit(theirs.acquire, timeout=30)
        assert data_of(api.waiters(root, 1)[0]) == b"kazoo"
        assert theirs.contenders() == ["http", "kazoo"] and not acquired.done()
        session.call("DELETE", f"/v1/locks{root}").ok(204)
        assert acquired.result()
    session.call("POST", f"/v1/locks{root}").refused(409, "held")
    theirs.release()
    session.call("POST", f"/v1/locks{root}").ok()


def test_an_election_names_its_leader_and_passes_on(api, root):
    one, other, url = api.in_new_session(), api.on(1).in_new_session(), f"/v1/elections{root}"
    assert api.call("GET", url).ok()["leader"] is None
    term = one.call("POST", url, b"one:1").ok()["token"]
    other.call("POST", f"{url}?stay", b"other:1").refused(409, "held")
    assert one.call("POST", url, b"one:2").ok()["token"] == term

    state = api.on(2).call("GET", url).ok()
    assert [data_of(it) for it in (state["leader"], *state["candidates"])] == [b"one:2", b"other:1"]
    with api.watch(f"{root}?recursive&after={state['at']}") as watch:
        one.call("DELETE", url).ok(204)
        assert watch.changes() == [("deleted", state["leader"]["path"])]
    assert api.call("GET", url).ok()["leader"] == state["candidates"][0]


def test_a_group_lists_its_live_members_and_kazoo_sees_them(api, truekeeper, root):
    one, other, url = api.in_new_session(), api.on(1).in_new_session(), f"/v1/groups{root}"
    for session, data in ((one, b"a"), (other, b"b"), (one, b"c")):
        session.call("PUT", url, data).ok()
    party = truekeeper.client().Party(root, "kazoo")
    party.join()
    assert sorted(party) == ["b", "c", "kazoo"]

    def members():
        return [data_of(member) for member in api.on(2).call("GET", url).ok()["members"]]

    assert members() == [b"c", b"b", b"kazoo"]
    one.call("DELETE", url).ok(204)
    other.call("DELETE", CURRENT).ok(204)
    assert members() == [b"kazoo"]
