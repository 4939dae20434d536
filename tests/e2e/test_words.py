"""Four-letter words, as probes and monitoring tools read them."""

import re

from clusters import eventually


def fields(text, separator):
    return dict(line.split(separator, 1) for line in text.splitlines())


def test_ruok_and_isro(either):
    assert (either.word("ruok"), either.word("isro")) == ("imok", "rw")


def test_srvr_names_one_leader(either):
    def modes():
        return sorted(fields(either.word("srvr", node), ": ")["Mode"] for node in either.nodes)

    eventually(lambda: modes() == ["follower", "follower", "leader"], "one leader")


def test_srvr_has_its_lines_in_order(either):
    assert list(fields(either.word("srvr"), ": "))[:9] == [
        "Zookeeper version",
        "Latency min/avg/max",
        "Received",
        "Sent",
        "Connections",
        "Outstanding",
        "Zxid",
        "Mode",
        "Node count",
    ]


def test_mntr_counts_znodes_and_ephemerals(either, root):
    def counts():
        values = fields(either.word("mntr"), "\t")
        return int(values["zk_znode_count"]), int(values["zk_ephemerals_count"])

    client = either.client(0)
    client.create(root)
    for number in range(50):
        client.create(f"{root}/{number}", ephemeral=True)
    znodes, ephemerals = counts()
    assert znodes > 50 and ephemerals >= 50
    client.stop()
    eventually(lambda: counts()[0] <= znodes - 50, "the znode count to fall")
    eventually(lambda: counts()[1] <= ephemerals - 50, "the ephemeral count to fall")


def test_conf_names_the_client_port(either):
    assert f"clientPort={either.port(1)}" in either.word("conf", 1).splitlines()


def test_wchs_counts_watches(either):
    either.client(2).exists("/watched-by-wchs", watch=lambda event: None)
    answer = either.word("wchs", 2)
    assert re.fullmatch(
        r"[1-9]\d* connections watching \d+ paths\nTotal watches:[1-9]\d*\n", answer
    )


def test_envi_gives_a_version_that_kazoo_reads(truekeeper):
    assert re.search(r"^zookeeper\.version=3\.9\.\d+-truekeeper-", truekeeper.word("envi"), re.M)
    assert truekeeper.client().server_version()[:2] == (3, 9)


def test_words_that_list_clients_are_off_by_default(truekeeper):
    for word in ("stat", "cons"):
        assert "not in the whitelist" in truekeeper.word(word)


def test_the_flag_replaces_the_default_words(start_truekeeper):
    cluster = start_truekeeper("--four-letter-words=stat,cons", nodes=1)
    session = cluster.client().client_id[0]
    assert "Clients:" in cluster.word("stat")
    assert f"sid={session % 2**64:#x}" in cluster.word("cons")
    assert "not in the whitelist" in cluster.word("ruok")
