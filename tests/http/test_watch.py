"""Watches as server-sent events."""

import threading
from concurrent.futures import ThreadPoolExecutor

from kazoo.exceptions import ConnectionLoss
from sidecar_api import Api, create, data_of, set_data


def test_a_watch_follows_a_znode_from_before_it_exists(api, truekeeper, root):
    zk = truekeeper.client(1)
    with api.watch(root) as watch:
        zk.create(root, b"a")
        zk.set(root, b"b")
        zk.create(f"{root}/child")
        zk.set(f"{root}/child", b"not watched")
        zk.delete(root, recursive=True)
        changes = [watch.event()["changes"][0] for _ in range(5)]
    assert [it["kind"] for it in changes] == ["created", "changed", *["children"] * 2, "deleted"]
    assert [data_of(it) for it in changes[:2]] == [b"a", b"b"]


def test_a_transaction_across_shards_is_one_message(api, truekeeper, root):
    paths = sorted(truekeeper.paths_on_different_shards(root, 3))
    with api.on(2).watch("/?recursive") as watch:
        zxid = api.txn(*map(create, paths)).ok()["zxid"]
        while (event := watch.event())["zxid"] != zxid:
            assert int(event["zxid"]) < int(zxid)
    assert [(it["kind"], it["path"]) for it in event["changes"]] == [("created", p) for p in paths]


def test_a_watch_starts_where_a_read_ended_or_at_a_time(api, root):
    api.put(root).ok()
    read = api.get(f"{root}?recursive").ok()
    time = api.call("GET", "/v1/time").ok()["earliest"]
    api.put(f"{root}/a").ok()
    for after in (read["at"], time):
        with api.on(1).watch(f"{root}?recursive&after={after}") as watch:
            assert watch.changes() == [("created", f"{root}/a")]
    bad = api.sending({"Last-Event-ID": "x"})
    bad.call("GET", f"/v1/watch{root}").refused(400, "bad_request")
    api.call("GET", f"/v1/watch{root}//a").refused(400, "bad_request")


def test_a_quiet_watch_outlasts_the_history_and_moves_its_id_on(start_truekeeper):
    api = Api(start_truekeeper("--history-mib=1", "--shards=1", nodes=1))
    with api.watch("/quiet") as watch:
        for round_ in (b"1", b"2"):
            start = api.put("/busy").ok()["stat"]["mzxid"]
            while api.get(f"/busy?at={start}").status == 200:
                api.put("/busy", bytes(500_000)).ok()
            written = api.put("/quiet", round_).ok()["stat"]["mzxid"]
            assert watch.event()["zxid"] == written
        progress = watch.message()
    assert list(progress) == ["id"] and int(progress["id"]) > int(written)


def test_a_watch_resumes_on_another_node_after_a_sigkill_without_a_gap(start_truekeeper):
    cluster = start_truekeeper()
    api, zk, done = Api(cluster), cluster.client(1), threading.Event()
    paths = cluster.paths_on_different_shards("/counter", 3)
    api.txn(*map(create, paths)).ok()

    def write():
        while not done.is_set():
            for path in paths:
                try:
                    zk.set(path, b"")
                except ConnectionLoss:
                    done.wait(0.05)
        api.on(1).txn(set_data(paths[0], b"end")).ok()

    with ThreadPoolExecutor() as pool, api.watch("/?recursive") as first:
        writer = pool.submit(write)
        try:
            events = [first.event() for _ in range(30)]
            cluster.crash(0)
            events += iter(first.event, None)
            cluster.wait_until_serving()
            resumed = api.on(2).sending({"Last-Event-ID": first.last_id}).watch("/?recursive")
        finally:
            done.set()
        before = len(events)
        with resumed:
            while data_of(events[-1]["changes"][0]) != b"end":
                events.append(resumed.event())
        writer.result()

    assert len(events) > before + 1
    zxids = [int(event["zxid"]) for event in events]
    assert zxids == sorted(set(zxids))
    changes = [change for event in events for change in event["changes"]]
    for path in paths:
        versions = [it["stat"]["version"] for it in changes if it["path"] == path]
        assert versions == list(range(1, api.get(path).ok()["stat"]["version"] + 1))
