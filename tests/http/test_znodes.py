"""Reads, writes, transactions and the past."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from sidecar_api import Api, create, data_of, set_data


def test_a_znode_is_the_same_over_http_and_for_kazoo(api, truekeeper, root):
    data, zk = bytes(range(256)), truekeeper.client(2)
    written = api.put(root, data).ok(201)
    zk.sync(root)
    stored, stat = zk.get(root)
    assert (stored, str(stat.czxid), written["path"]) == (data, written["stat"]["czxid"], root)

    stat = zk.set(root, None)
    read = api.on(1).get(root).ok()
    assert (read["data"], read["stat"]["version"]) == (None, 1)
    assert (read["stat"]["mzxid"], read["stat"]["mtime"]) == (str(stat.mzxid), stat.mtime)
    assert int(read["at"]) >= stat.mzxid

    assert int(api.delete(root).ok()["zxid"]) > stat.mzxid
    assert root in api.on(2).get(root).refused(404, "no_node")["detail"]


def test_a_read_on_any_node_sees_the_write_just_before_it(api, root):
    for number in range(30):
        api.on(number % 3).put(root, b"%d" % number).ok()
        assert api.on((number + 1) % 3).get(f"{root}?raw").body == b"%d" % number


def test_a_version_makes_a_write_conditional(api, root):
    api.put(f"{root}?version=0").refused(404, "no_node")
    api.put(root, b"a").ok(201)
    assert api.put(f"{root}?version=0", b"b").ok(200)["stat"]["version"] == 1
    api.put(f"{root}?version=0", b"c").refused(409, "bad_version")
    api.delete(f"{root}?version=0").refused(409, "bad_version")
    assert "verison" in api.put(f"{root}?verison=0", b"c").refused(400, "bad_request")["detail"]
    assert data_of(api.get(root).ok()) == b"b"
    api.delete(f"{root}?version=1").ok()


def test_of_many_puts_at_once_one_creates_and_the_others_set(api, root):
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda n: api.on(n % 3).put(f"{root}/a/b?parents"), range(12)))
    assert sorted(answer.status for answer in answers) == [200] * 11 + [201]
    assert sorted(answer.ok()["stat"]["version"] for answer in answers) == list(range(12))


def test_subtrees_are_listed_and_deleted(api, root):
    assert "parent" in api.put(f"{root}/a/x").refused(404, "no_node")["detail"]
    for name in ("a/x", "a-b", "é ?"):
        api.put(f"{root}/{name.replace('?', '%3F')}?parents", name.encode()).ok(201)

    def listed(query):
        read = api.get(f"{root}?{query}").ok()
        assert read["children"] == ["a", "a-b", "é ?"]
        return [(it["path"].removeprefix(root), data_of(it)) for it in read.get("descendants", [])]

    assert listed("names") == []
    assert listed("children") == [("/a", b""), ("/a-b", b"a-b"), ("/é ?", "é ?".encode())]
    assert listed("recursive")[2] == ("/a/x", b"a/x")
    assert root[1:] in api.get("/?names").ok()["children"]

    api.delete(root).refused(409, "not_empty")
    api.delete(f"{root}?recursive&version=7").refused(409, "bad_version")
    api.delete(f"{root}?recursive").ok()
    api.delete(f"{root}?recursive").refused(404, "no_node")


@pytest.mark.parametrize(
    "rest", ["/", "//a", "/../a", "/%00", "/%ff", "?raw&children", "?names&at=-1s", "?at=soon"]
)
def test_a_bad_path_or_query_is_refused(api, root, rest):
    api.get(root + rest).refused(400, "bad_request")
    api.put(root + rest).refused(400, "bad_request")


def test_a_transaction_spans_shards_and_is_all_or_nothing(api, truekeeper, root):
    one, other = truekeeper.paths_on_different_shards(root, 2)
    done = api.txn(
        {"op": "check_absent", "path": one},
        create(one, b"1"),
        create(other),
        create(f"{other}/job-", sequential=True),
        set_data(other, b"2", version=0),
        {"op": "get", "path": other},
    ).ok()
    results = done["results"]
    assert {result["stat"]["mzxid"] for result in results[1:]} == {done["zxid"]}
    assert (results[3]["path"], data_of(results[5])) == (f"{other}/job-0000000000", b"2")

    for failing, code in [
        ({"op": "check", "path": other, "version": 0}, "bad_version"),
        ({"op": "check_absent", "path": other}, "node_exists"),
        ({"op": "delete", "path": other}, "not_empty"),
        ({"op": "get", "path": f"{other}/missing"}, "no_node"),
    ]:
        assert api.txn(set_data(one, b"lost"), failing).refused(409, code)["op"] == 1
    assert data_of(api.on(1).get(one).ok()) == b"1"


def test_a_transaction_that_reads_too_much_changes_nothing(api, root):
    api.put(root, bytes(1_000_000)).ok()
    gets = [{"op": "get", "path": root}] * 9
    assert len(api.txn(*gets[:8]).ok()["results"]) == 8
    assert api.txn(create(f"{root}/a"), *gets).refused(422, "answer_too_large")["op"] == 9
    api.get(f"{root}/a").refused(404, "no_node")
    api.delete(root).ok()


def test_a_malformed_transaction_is_refused_with_the_cause(api, root):
    for ops, cause in [
        ([], "at least one"),
        ([create(root, lifetime="ephemeral")], "needs a session"),
        ([create(root, lifetime={"ttl_ms": 0})], "ttl_ms"),
        ([set_data(root, b"", verison=1)], "verison"),
        ([{"op": "set", "path": root, "data": "?"}], "base64"),
        ([{"op": "get", "path": "/"}] * 129, "128"),
    ]:
        assert cause in api.txn(*ops).refused(400, "bad_request")["detail"]


def test_a_subtree_read_never_sees_half_a_transaction(start_truekeeper):
    cluster = start_truekeeper("--spread=/bank")
    api, accounts = Api(cluster), cluster.paths_on_different_shards("/bank/account", 3)
    api.txn(create("/bank"), *(create(path, b"0") for path in accounts)).ok()
    done = threading.Event()

    def write():
        try:
            for number in range(1, 21):
                api.txn(*(set_data(path, b"%d" % number) for path in accounts)).ok()
        finally:
            done.set()

    seen = []
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        while not done.is_set():
            seen.append(api.on(1).get("/bank?recursive").ok())
        writer.result()
    assert len({data_of(read["descendants"][0]) for read in seen}) > 1
    for read in seen[:: len(seen) // 8 + 1]:
        assert api.on(2).get(f"/bank?recursive&at={read['at']}").ok() == read
    assert all(len({data_of(it) for it in read["descendants"]}) == 1 for read in seen)


def test_the_past_is_read_by_zxid_by_time_and_by_span(api, root):
    zxid = int(api.put(root, b"old").ok()["stat"]["mzxid"])
    time.sleep(0.01)
    between = datetime.fromisoformat(api.call("GET", "/v1/time").ok()["latest"])
    time.sleep(0.3)
    api.put(root, b"new").ok()

    for when in (zxid, between.astimezone(timezone(timedelta(hours=2))).isoformat()):
        assert data_of(api.on(1).get(f"{root}?at={when}").ok()) == b"old"
    assert data_of(api.get(f"{root}?at=-0s").ok()) == b"new"
    api.get(f"{root}?at={zxid - 1}").refused(404, "no_node")
    api.get(f"{root}?at=2100-01-01T00:00:00Z").refused(400, "in_the_future")
    api.delete(root).ok()
    assert data_of(api.get(f"{root}?at={zxid}").ok()) == b"old"


def test_the_history_tells_what_each_write_did(api, root):
    anyone = [{"scheme": "world", "id": "anyone", "perms": ["read", "delete"]}]
    first = api.put(root, b"a").ok()["stat"]["czxid"]
    api.put(root, b"b").ok()
    api.put(f"{root}/child").ok()
    api.txn({"op": "set_acl", "path": root, "acl": anyone}).ok()
    assert api.on(1).call("GET", f"/v1/acls{root}").ok()["acl"] == anyone
    api.delete(f"{root}?recursive").ok()

    changes = api.on(1).history(root).ok()["changes"]
    assert [it["kind"] for it in changes] == ["created", "changed", "children", "acl", "deleted"]
    assert [data_of(it) for it in changes[:2]] == [b"a", b"b"]
    assert api.on(2).history(f"{root}?after={first}").ok()["changes"] == changes[1:]
    below = api.history(f"{root}?recursive").ok()["changes"]
    assert [it["kind"] for it in below if it["path"] != root] == ["created", "deleted"]


def test_what_the_history_has_dropped_is_gone(start_truekeeper):
    api = Api(start_truekeeper("--history-mib=1", "--shards=1", nodes=1))
    first = api.put("/big").ok()["stat"]["czxid"]

    def overflowed():
        api.put("/big", bytes(500_000)).ok()
        return api.get(f"/big?at={first}").status != 200

    assert any(overflowed() for _ in range(200))
    oldest = api.get(f"/big?at={first}").refused(410, "too_old")["oldest"]
    assert int(oldest) > int(first)
    api.history(f"/big?after={first}").refused(410, "too_old")
    api.call("GET", f"/v1/watch/big?after={first}").refused(410, "too_old")


def test_a_request_is_limited_as_on_the_zookeeper_port(api, root, start_truekeeper):
    api.put(root, bytes(1_000_000)).ok()
    assert "1048575" in api.put(root, bytes(1 << 20)).refused(413, "request_too_large")["detail"]

    roomy = Api(start_truekeeper("--max-frame=2000000", nodes=1))
    roomy.put("/big", bytes(1_900_000)).ok()
    roomy.txn(set_data("/big", bytes(2_000_000))).refused(413, "request_too_large")
    assert len(roomy.get("/big?raw").body) == 1_900_000


def test_a_request_that_is_abandoned_leaves_its_answer_to_nobody(api, root):
    api.txn(create(root), create(f"{root}/a", b"a"), create(f"{root}/b", b"b")).ok()
    for _ in range(30):
        api.send("POST", "/v1/txn", json.dumps({"ops": [set_data(f"{root}/a", b"a")]})).close()
        assert data_of(api.get(f"{root}/b").ok()) == b"b"
