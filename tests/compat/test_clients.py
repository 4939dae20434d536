"""ZooKeeper's own Java and C clients, its shell, and Curator."""

import subprocess
from functools import partial

import pytest
from clients import Program, c, java, zk_cli
from clusters import TrueKeeper, eventually
from clusters.raw import CHILDREN_CHANGED, CREATED, DATA_CHANGED, DELETED


@pytest.fixture(scope="module")
def spread_cluster(tmp_path_factory):
    """The znodes of one chroot lie on several shards. Tests may crash its nodes."""
    flags = ["--spread=/*", "--spread=/*/*", "--four-letter-words=cons"]
    with TrueKeeper(tmp_path_factory.mktemp("spread"), *flags) as cluster:
        yield cluster


@pytest.fixture
def spread(spread_cluster):
    spread_cluster.wait_until_serving()
    yield spread_cluster
    spread_cluster.close_clients()
    print(spread_cluster.log_tails())


@pytest.mark.parametrize("tour", [partial(java, "Tour"), partial(c, "tour")], ids=["java", "c"])
def test_each_kind_of_request_works(either, tour, root):
    either.client().create(root)
    subprocess.run([*tour(), either.hosts() + root], check=True, timeout=120)


def test_the_shell_works(spread, root):
    answers = {
        f"create {root} hello": f"Created {root}",
        f"create -s -e {root}/n-": f"Created {root}/n-0000000000",
        f"create -c {root}/box": f"Created {root}/box",
        f"create -t 60000 {root}/ttl": f"Created {root}/ttl",
        f"get -w {root}": "hello",
        f"set {root} again": f"WatchedEvent state:SyncConnected type:NodeDataChanged path:{root}",
        f"stat {root}": "numChildren = 3",
        f"ls {root}": "[box, n-0000000000, ttl]",
        f"ls -R {root}": f"{root}/ttl",
        f"getAllChildrenNumber {root}": "3",
        f"getEphemerals {root}": f"[{root}/n-0000000000]",
        f"getAcl {root}": "'world,'anyone",
        f"sync {root}": "Sync is OK",
        "whoami": "ip: 127.0.0.1",
        f"delete {root}": f"Node not empty: {root}",
        f"setquota -n 10 {root}": None,
        f"listquota {root}": f"Output quota for {root} count=10,bytes=-1=;byteHardLimit=-1;"
        "countHardLimit=-1",
        f"delquota {root}": None,
        f"deleteall {root}": None,
        f"get {root}": f"Node does not exist: {root}",
    }
    printed = zk_cli(spread.hosts(), list(answers))
    assert [answer for answer in answers.values() if answer and answer not in printed] == [], (
        printed
    )


def node_of(cluster, session):
    def listing():
        return [node for node in cluster.nodes if f"={session:#x}," in cluster.word("cons", node)]

    (node,) = eventually(listing, "a node to list the session")
    return node


def change_watched_znodes(client, phase):
    """Returns the events that a survivor must then hear."""
    client.retry(client.set, f"/{phase}-changed", b"new")
    client.retry(client.delete, f"/{phase}-deleted")
    client.retry(client.create, f"/{phase}-parent/child")
    client.retry(client.create, f"/{phase}-created")
    kinds = {"changed": DATA_CHANGED, "deleted": DELETED, "parent": CHILDREN_CHANGED}
    return [f"{kind} /{phase}-{name}" for name, kind in {**kinds, "created": CREATED}.items()]


@pytest.mark.parametrize("language", ["java", "c"])
def test_a_session_keeps_its_ephemerals_watches_and_identity_when_its_node_dies(
    spread, language, root, tmp_path
):
    setup = spread.client()
    for phase in ("during", "after"):
        for name in ("changed", "deleted", "parent"):
            setup.ensure_path(f"{root}/{phase}-{name}")
    setup.create(f"{root}/untouched")
    setup.create(f"{root}/tree")
    command = java("Survivor") if language == "java" else c("survivor")

    with Program([*command, spread.hosts() + root], tmp_path) as survivor:
        (session,) = survivor.said("session")
        doomed = node_of(spread, int(session))
        other = spread.client(hosts=spread.hosts((doomed + 1) % 3) + root)
        # Frozen, it cannot reconnect before the changes, so it must learn of them afterwards.
        with survivor.frozen():
            spread.crash(doomed)
            missed = change_watched_znodes(other, "during")
        survivor.said("SyncConnected", times=2)
        assert sorted(survivor.said("event", times=4)) == sorted(missed)

        later = change_watched_znodes(other, "after")
        if language == "java":
            other.create("/tree/leaf")
            later.append(f"{CREATED} /tree/leaf")
        survivor.said("event", times=4 + len(later))

        survivor.finish()
        assert survivor.said("event")[4:] == later
        assert survivor.said("owner") == [session]
        assert survivor.said("session") == [session, session]
    assert other.exists("/alive") is None


def test_curators_recipes_hold_while_each_node_dies_in_turn(spread, tmp_path):
    with Program([*java("Recipes"), spread.hosts()], tmp_path) as recipes:

        def see_progress():
            recipes.said("turn", times=len(recipes.said("turn")) + 10)

        for node in spread.nodes:
            see_progress()
            spread.crash(node)
            spread.wait_until_serving()
        see_progress()
        recipes.finish()
