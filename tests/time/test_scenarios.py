"""Whole clusters under wrong, stopped and late clocks. Only the sources lie, never the machine."""

import json
import time

import pytest
import test_chrony as chronyd
from clusters import TrueKeeper
from journal import SHARDS, Journal
from kazoo.exceptions import ConnectionLoss
from sourced_cluster import SourcedCluster
from test_ntp import Server
from time_lab import MILLISECOND, SECOND, eventually, fetch

HOURS = 3600 * SECOND
UNSYNCHRONIZED = 3


@pytest.fixture
def servers(lab):
    return [Server(lab) for _ in range(3)]


def start(lab, sources, *flags):
    sidecars = [lab.sidecar(source, *flags) for source in sources]
    return lab.enter_context(SourcedCluster(lab, sidecars))


@pytest.fixture
def cluster(lab, servers):
    cluster = start(lab, [server.flag for server in servers], "--ntp-poll=100ms")
    cluster.wait_until_serving()
    yield cluster
    assert cluster.all_alive()


def status(cluster, node=0):
    return json.loads(cluster.get("/v1/status", node))


def unready(cluster, node, reason):
    code, _, body = fetch(cluster.url(node) + "/readyz")
    assert code == 503 and reason in json.loads(body)["detail"], body
    return True


def leads(cluster, node):
    return cluster.metric("truekeeper_leader", node) > 0


def step(cluster, servers, ahead):
    """Moves every source, and waits until every node has followed."""
    for server in servers:
        server.ahead = ahead
    for sidecar in cluster.sidecars:
        eventually(lambda sidecar=sidecar: sidecar.holds(ahead))
    cluster.wait_until_serving()


def test_one_node_eight_hours_ahead_steps_aside_and_returns(cluster, servers):
    journal = Journal(cluster)
    eventually(lambda: leads(cluster, 0))
    servers[0].ahead = 8 * HOURS
    eventually(lambda: unready(cluster, 0, "within a second of theirs"))
    journal.write_all(cluster.client(1, 2))

    step(cluster, servers, 0)
    journal.write_all(cluster.client(0))
    journal.check_every_node()
    assert status(cluster)["time_offset_millis"] == 0, "the wrong time reached no shard"


def test_writes_go_on_after_all_nodes_are_set_back_by_eight_hours(cluster, servers):
    journal, client = Journal(cluster), cluster.client()
    client.create("/lock", ephemeral=True)
    step(cluster, servers, 8 * HOURS)
    journal.write_all(client, ahead=8 * HOURS)

    step(cluster, servers, 0)
    journal.write_all(client)
    journal.check_every_node()
    assert client.exists("/lock").ephemeralOwner == client.client_id[0]
    for node in cluster.nodes:
        offset = status(cluster, node)["time_offset_millis"]
        assert offset == pytest.approx(8 * HOURS / MILLISECOND, abs=60_000)
        reported = cluster.metric("truekeeper_time_offset_seconds", node)
        assert reported == pytest.approx(offset / 1000, abs=0.001)


def test_a_leader_whose_clocks_froze_loses_no_write_and_reports_the_gap(cluster, servers):
    """No test can stop a monotonic clock. It looks the same if the world skips 30 s instead."""
    gap, journal = 30 * SECOND, Journal(cluster)
    eventually(lambda: leads(cluster, 0))
    stale = cluster.client(0, timeout=30)
    journal.write_all(stale)
    stale.create("/late")

    # Its source stays silent for a while after it wakes, as between two polls.
    servers[0].mangle = lambda reply: None
    cluster.freeze(0)
    try:
        for server in servers:
            server.ahead = gap
        for node in 1, 2:
            eventually(lambda node=node: cluster.metric("truekeeper_time_jumps_total", node))
        journal.write_all(cluster.client(1, 2), ahead=gap)
        late = stale.set_async("/late", b"sent to the frozen node")
    finally:
        cluster.thaw(0)

    eventually(cluster.sidecars[0].holds)
    assert cluster.metric("truekeeper_time_jumps_total", 0) == 0, "it runs on the old time"
    journal.write_all(cluster.client(1, 2), ahead=gap)

    servers[0].mangle = lambda reply: reply
    assert eventually(lambda: cluster.metric("truekeeper_time_jumps_total", 0)) == 1
    step(cluster, servers, gap)
    journal.check_every_node()
    journal.write_all(stale, ahead=gap)
    try:
        acknowledged = late.get(timeout=30)
    except ConnectionLoss:
        assert stale.exists("/late").version <= 1
    else:
        assert stale.exists("/late") == acknowledged


def test_nodes_that_start_before_their_source_wait_say_why_and_then_serve(lab, servers):
    for server in servers:
        server.leap = UNSYNCHRONIZED
    cluster = start(lab, [server.flag for server in servers], "--ntp-poll=100ms")
    for node in cluster.nodes:
        eventually(lambda node=node: cluster.metric("truekeeper_node_up", node))
        eventually(lambda node=node: unready(cluster, node, "not synchronized"))

    servers[0].leap = servers[1].leap = 0
    eventually(lambda: cluster.get("/readyz", 0) and cluster.get("/readyz", 1))
    cluster.client(0).create("/early", b"while one node waits")
    assert unready(cluster, 2, "not synchronized")

    servers[2].leap = 0
    cluster.wait_until_serving()
    client = cluster.client(2)
    client.sync("/")
    assert client.get("/early")[0] == b"while one node waits"
    assert cluster.all_alive()


def test_a_setting_covers_the_error_that_chronyd_leaves_out(lab):
    """Each chronyd follows a clock that is off without saying so, as a PTP device may be."""
    upstream, error = chronyd.root(lab).port, 40 * MILLISECOND
    daemons = [chronyd.follower(lab, upstream, ahead) for ahead in (-error, 0, error)]
    sources = [daemon.flags["command port"] for daemon in daemons]
    cluster = start(lab, sources, "--extra-uncertainty=45ms")
    cluster.wait_until_serving()

    trusting = lab.sidecar(sources[2])
    eventually(lambda: trusting.interval()[0] > time.time_ns())
    for sidecar in cluster.sidecars:
        sidecar.holds()

    Journal(cluster).write_in_turn(rounds=3)


def test_zxids_keep_real_time_order_on_clocks_that_are_skewed_within_their_bounds(lab):
    """Without commit wait, a write on the slow node's shard gets a lower zxid than the last."""
    skew, admitted = 150 * MILLISECOND, 155 * 2**16 // 1000
    servers = [Server(lab, ahead=ahead, dispersion=admitted) for ahead in (-skew, 0, skew)]
    cluster = start(lab, [server.flag for server in servers], "--ntp-poll=100ms")
    cluster.wait_until_serving()
    eventually(lambda: all(leads(cluster, node) for node in cluster.nodes))
    for sidecar in cluster.sidecars:
        sidecar.holds()
    Journal(cluster).write_in_turn(rounds=3)


def test_past_the_limit_a_node_hands_over_its_shards_says_why_and_returns(lab, servers):
    # The first node is 1 ms short of the limit, which 5 s of silence use up.
    extras = [f"--extra-uncertainty={extra}ms" for extra in (249, 0, 0)]
    sources = zip(servers, extras, strict=True)
    sidecars = [lab.sidecar(server.flag, "--ntp-poll=100ms", extra) for server, extra in sources]
    cluster = lab.enter_context(SourcedCluster(lab, sidecars))
    cluster.wait_until_serving()
    journal, client = Journal(cluster), cluster.client(1)
    eventually(lambda: leads(cluster, 0))
    servers[0].mangle = lambda reply: None
    eventually(lambda: unready(cluster, 0, "above the --max-uncertainty"))
    eventually(lambda: not leads(cluster, 0))
    journal.write_all(client)

    servers[0].mangle = lambda reply: reply
    cluster.wait_until_serving()
    eventually(lambda: leads(cluster, 0))
    journal.write_all(cluster.client(0))
    assert cluster.all_alive()


@pytest.mark.parametrize("to_utc", [True, False], ids=["to UTC", "from UTC"])
def test_zxids_go_on_rising_after_a_change_to_a_reference_that_is_behind(lab, to_utc):
    utc = [Server(lab, ahead=(-3 if to_utc else 4) * SECOND).flag]
    old, new = ([], utc) if to_utc else (utc, [])

    def put(path):
        """Over HTTP, because a session would carry the last timestamp to other shards."""
        code, _, body = fetch(f"{cluster.url()}/v1/nodes{path}", "PUT")
        assert code in (200, 201), body
        return int(json.loads(body)["stat"]["mzxid"])

    with TrueKeeper(lab.folder / "cluster", *old) as cluster:
        *others, last = cluster.paths_on_different_shards("/path", SHARDS)
        for path in *others, last:
            put(path)
        # The other shards are to end well behind this one.
        time.sleep(2)
        before = put(last)
        cluster.stop()

        cluster.flags = new
        cluster.start()
        assert put(others[-1]) > before
