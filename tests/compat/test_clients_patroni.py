"""Patroni's own ZooKeeper class, driven as its failover loop drives it."""

import pytest
from clusters import eventually
from patroni.dcs.zookeeper import ZooKeeper
from patroni.postgresql.mpp import get_mpp


@pytest.fixture
def start_member():
    started = []

    def start(hosts, name):
        settings = {"scope": "db", "ttl": 30, "loop_wait": 10, "retry_timeout": 10}
        member = ZooKeeper({**settings, "hosts": hosts, "name": name}, get_mpp({}))
        started.append(member)
        eventually(lambda: member.touch_member({"state": "running"}), f"{name} to register")
        return member

    yield start
    for member in started:
        member._client.stop()
        member._client.close()


def test_the_primary_outlives_its_node_and_a_standby_follows_it(start_truekeeper, start_member):
    store = start_truekeeper("--spread=/service/*", "--spread=/service/*/members")
    primary, standby = start_member(store.hosts(0), "a"), start_member(store.hosts(1), "b")
    assert primary.initialize(sysid="42") and not standby.initialize(sysid="43")
    assert primary.set_config_value('{"ttl": 30}')
    assert primary.attempt_to_acquire_leader() and not standby.attempt_to_acquire_leader()

    before = standby.get_cluster()
    assert (before.initialize, before.leader.name) == ("42", "a")
    assert sorted(member.name for member in before.members) == ["a", "b"]

    store.crash(0)
    store.wait_until_serving()
    eventually(lambda: primary._client.connected, "the primary to reconnect")
    # Were the session not the leader znode's owner any more, this would recreate the znode.
    assert primary.update_leader(primary.get_cluster(), last_lsn=100)
    assert standby.get_cluster().leader.session == before.leader.session

    # Patroni applies a configuration when its mzxid changes.
    assert primary.set_config_value('{"ttl": 20}')
    assert standby.watch(None, timeout=30)
    after = standby.get_cluster()
    assert after.config.data == {"ttl": 20}
    assert after.config.modify_version > before.config.modify_version

    assert primary.delete_leader(after.leader)
    assert standby.watch(after.leader.version, timeout=30)
    assert standby.get_cluster().is_unlocked()
    assert standby.attempt_to_acquire_leader()
    assert primary.get_cluster().leader.name == "b"
