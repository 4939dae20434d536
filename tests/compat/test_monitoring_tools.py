"""Four-letter words, held to the rules by which three tools parse them."""

import re
from datetime import datetime

from clusters import eventually
from wire import Op

CONS_KEYS = "queued recved sent sid lop est to lcxid lzxid lresp llat minlat avglat maxlat".split()


def pairs(text, separator):
    """Solr reports a line without a value as an error."""
    lines = [line for line in text.splitlines() if not line.startswith("membership:")]
    fields = dict(line.split(separator, 1) for line in lines)
    assert all(fields.values())
    return fields


def test_solr_finds_one_leader_that_counts_the_other_hosts(either):
    def is_green():
        hosts = [pairs(either.word("mntr", node), "\t") for node in either.nodes]
        roles = sorted((host["zk_server_state"], host.get("zk_synced_followers")) for host in hosts)
        return roles == [("follower", None), ("follower", None), ("leader", "2")]

    eventually(is_green, "Solr's status to be green")
    for node in either.nodes:
        assert either.word("ruok", node) == "imok"
        assert pairs(either.word("conf", node), "=")["clientPort"] == str(either.port(node))


def test_zookeeper_exporter_gets_a_number_for_each_metric(truekeeper):
    for node in truekeeper.nodes:
        metrics = pairs(truekeeper.word("mntr", node), "\t")
        assert metrics.pop("zk_server_state") in ("leader", "follower")
        assert metrics.pop("zk_version").startswith("3.9.")
        assert all(re.fullmatch(r"zk_[a-z_]+", name) for name in metrics)
        assert all(re.fullmatch(r"\d+(\.\d+)?", value) for value in metrics.values())
        assert {name.removeprefix("zk_") for name in metrics} >= {
            *("avg_latency", "min_latency", "max_latency", "packets_received", "packets_sent"),
            *("num_alive_connections", "outstanding_requests", "znode_count", "watch_count"),
            *("ephemerals_count", "approximate_data_size", "uptime"),
            *("open_file_descriptor_count", "max_file_descriptor_count"),
        }


def test_gos_client_parses_srvr(truekeeper):
    lines = [
        r"Zookeeper version: [A-Za-z0-9.-]+, built on (?P<built>.+) UTC",
        r"Latency min/avg/max: \d+/[\d.]+/\d+",
        *(rf"{name}: \d+" for name in ("Received", "Sent", "Connections", "Outstanding")),
        r"Zxid: (?P<zxid>0x[0-9a-f]+)",
        r"Mode: (leader|follower)",
        r"Node count: \d+",
    ]
    for node in truekeeper.nodes:
        found = re.match("\n".join(lines), truekeeper.word("srvr", node))
        assert datetime.strptime(found["built"], "%m/%d/%Y %H:%M")
        assert int(found["zxid"], 16) < 2**63


def test_gos_client_parses_cons(start_truekeeper, open_session):
    cluster = start_truekeeper("--four-letter-words=cons", nodes=1)
    session = open_session(cluster, timeout_ms=12_345)
    session.do(Op.EXISTS, "/", False)
    [line] = filter(None, cluster.word("cons").splitlines())
    address, listed = re.fullmatch(r" /([\d.]+:\d+)\[\d+\]\((.*)\)", line).groups()
    values = dict(pair.split("=") for pair in listed.split(","))
    assert address == "{}:{}".format(*session.socket.getsockname())
    assert list(values) == CONS_KEYS
    assert (int(values["sid"], 16), values["to"]) == (session.id, "12345")
    assert re.fullmatch(r"\w+", values.pop("lop"))
    for key, value in values.items():
        assert re.fullmatch(r"0x[0-9a-f]+" if key.endswith("id") else r"\d+", value), key


def test_a_word_may_end_in_a_newline(either):
    """As `echo ruok | nc` sends it."""
    assert either.word("ruok\n") == "imok"
