"""What Kafka and Solr rely on, replayed with kazoo against TrueKeeper and ZooKeeper.

The patterns are those of Kafka's KafkaZkClient, and of Solr's ShardLeaderElectionContextBase and
ZookeeperStatusHandler.
"""

from queue import Queue

import pytest
from clusters import TrueKeeper, eventually
from kazoo.exceptions import (
    BadVersionError,
    NodeExistsError,
    NoNodeError,
    RolledBackError,
    RuntimeInconsistency,
)


@pytest.fixture
def tops(either, root):
    """Three top-level paths, as Kafka has without a chroot. In TrueKeeper no two share a shard."""
    if isinstance(either, TrueKeeper):
        return either.paths_on_different_shards(root, 3)
    return [f"{root}-{number}" for number in range(3)]


def multi(client, *operations):
    transaction = client.transaction()
    for name, *arguments in operations:
        getattr(transaction, name)(*arguments)
    return transaction.commit()


def ephemeral(path):
    return ("create", path, b"", None, True)


def kinds(results):
    return [type(result) for result in results]


def test_a_kafka_broker_gets_a_higher_epoch_at_each_registration(either, root):
    controller, changes, epochs = either.client(0), Queue(), []
    controller.create(root)
    for node in either.nodes:
        assert controller.get_children(root, watch=changes.put) == []
        broker = either.client(node)
        _, stat = multi(broker, ephemeral(f"{root}/1"), ("set_data", f"{root}/1", b"{}", 0))
        assert (stat.ephemeralOwner, stat.version) == (broker.client_id[0], 1)
        changes.get(timeout=30)
        assert controller.get(f"{root}/1", watch=changes.put) == (b"{}", stat)
        epochs.append(stat.czxid)
        broker.stop()
        assert changes.get(timeout=30).type == "DELETED"
    assert epochs == sorted(set(epochs))


def test_a_deposed_kafka_controller_writes_nothing(either, tops):
    controller, epoch, partitions = tops
    old, new = either.client(0), either.client(1)
    old.create(epoch, b"0")
    old.create(partitions)

    def elect(client, version):
        return multi(client, ephemeral(controller), ("set_data", epoch, b"next", version))

    assert elect(old, 0)[1].version == 1
    assert kinds(elect(new, 1)) == [NodeExistsError, RuntimeInconsistency]

    def fenced_create(partition):
        transaction = old.transaction()
        transaction.check(epoch, 1)
        transaction.create(f"{partitions}/{partition}")
        return transaction.commit_async()

    pending = [fenced_create(partition) for partition in range(30)]
    pending[0].wait()
    new.delete(controller)
    takeover = elect(new, 1)[1]
    pending += [fenced_create(partition) for partition in range(30, 40)]

    outcomes = [kinds(reply.get(timeout=60)) for reply in pending]
    written = outcomes.count([bool, str])
    assert 1 <= written <= 30
    assert outcomes[written:] == [[BadVersionError, RuntimeInconsistency]] * (40 - written)
    stat = old.exists(partitions)
    assert stat.numChildren == written and stat.pzxid < takeover.mzxid


def test_kafkas_notifications_are_numbered_in_order_even_after_a_purge(either, root):
    writer, names = either.client(), []
    for _ in range(3):
        names.append(writer.create(f"{root}/change_", sequence=True, makepath=True))
        writer.delete(names[-1])
    assert names == [f"{root}/change_{number:010}" for number in range(3)]


def test_a_former_solr_leader_cannot_remove_its_successor(either, tops):
    election, shard, _ = tops
    old, new, leader = either.client(0), either.client(1), f"{shard}/leader"
    old.create(shard)
    old_seat, new_seat = (
        client.create(f"{election}/n_", ephemeral=True, sequence=True, makepath=True)
        for client in (old, new)
    )

    def register(client, seat):
        return multi(client, ("check", seat, -1), ephemeral(leader), ("set_data", shard, b""))

    def resign(client, version):
        return multi(client, ("check", shard, version), ("delete", leader))

    old_version = register(old, old_seat)[2].version
    refused = kinds(register(new, new_seat))
    assert refused == [RolledBackError, NodeExistsError, RuntimeInconsistency]

    seen_at_wake = Queue()
    new.exists(old_seat, watch=lambda _: seen_at_wake.put(new.exists(leader)))
    old.stop()
    assert seen_at_wake.get(timeout=30) is None, "a session's ephemerals must go all at once"
    new_version = register(new, new_seat)[2].version

    old.start()
    assert kinds(register(old, old_seat))[0] is NoNodeError
    assert kinds(resign(old, old_version))[0] is BadVersionError
    assert resign(new, new_version) == [True, True]


def test_solrs_status_page_finds_a_healthy_ensemble(either):
    config, _ = either.client().get("/zookeeper/config")
    assert b";" not in config, "Solr and Curator would use these addresses in place of their own"

    def roles():
        found = []
        for node in either.nodes:
            assert either.word("ruok", node) == "imok"
            for line in either.word("conf", node).splitlines():
                assert line.partition("=")[2] or line.startswith("membership:")
            facts = dict(line.split("\t") for line in either.word("mntr", node).splitlines())
            found.append((facts["zk_server_state"], float(facts.get("zk_synced_followers", 0))))
        return sorted(found)

    eventually(lambda: roles() == [("follower", 0), ("follower", 0), ("leader", 2)], "one leader")
