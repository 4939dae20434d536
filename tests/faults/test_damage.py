"""One node's damage heals by itself. A lost majority waits for `truekeeper recover`."""

import os
import shutil
import subprocess
import time

import pytest
from clusters import eventually
from clusters.raw import RawSession
from kazoo.protocol.serialization import Create
from kazoo.security import OPEN_ACL_UNSAFE
from nodes import (
    data,
    dump,
    fill,
    flip_bit,
    frozen_then_crashed,
    identity,
    log,
    status,
    wait_until_whole,
)

SEGMENT = "log-0000000001"
FIRST_RECORD = 600
# Well over what a damaged node waits for when the others have a majority.
LONG_ENOUGH_SECONDS = 4


def recover(cluster, node, *flags, answer=""):
    command = [cluster.binary, "recover", f"--data-dir={data(cluster, node)}", *flags]
    return subprocess.run(command, input=answer, text=True, capture_output=True, timeout=60)


def wait_until_refilled(cluster, node, old_identity):
    eventually(lambda: identity(cluster, node) != old_identity, f"node {node} to start afresh")
    wait_until_whole(cluster)


def files(cluster, node):
    return {file.name: file.read_bytes() for file in data(cluster, node).iterdir()}


def test_a_node_refills_itself_after_each_kind_of_damage(start_truekeeper):
    cluster = start_truekeeper()
    fill(cluster)
    expected, old = dump(cluster.client()), [identity(cluster, node) for node in cluster.nodes]

    # A running node finds it, and needs nobody to restart it.
    process = cluster.pids(0)[0]
    flip_bit(data(cluster, 0) / SEGMENT, FIRST_RECORD)
    wait_until_refilled(cluster, 0, old[0])
    assert cluster.pids(0)[0] == process
    assert f"{SEGMENT} in the data folder is damaged" in log(cluster, 0)
    assert (data(cluster, 0) / "aside-identity").read_bytes() == old[0]

    (data(cluster, 1) / SEGMENT).unlink()
    wait_until_refilled(cluster, 1, old[1])

    second = identity(cluster, 0)
    with frozen_then_crashed(cluster, 0):
        os.truncate(data(cluster, 0) / SEGMENT, 1000)
    wait_until_refilled(cluster, 0, second)
    assert (data(cluster, 0) / f"aside-{SEGMENT}").stat().st_size == 1000
    assert len(list(data(cluster, 0).glob("*identity*"))) == 2

    # The two refilled nodes are a majority by themselves.
    with frozen_then_crashed(cluster, 2):
        assert [dump(cluster.client(node)) for node in (0, 1)] == [expected] * 2


def test_the_first_node_loses_its_whole_volume(start_truekeeper):
    cluster = start_truekeeper()
    fill(cluster)
    expected, old = dump(cluster.client()), identity(cluster, 0)

    with frozen_then_crashed(cluster, 0):
        shutil.rmtree(data(cluster, 0))

    wait_until_refilled(cluster, 0, old)
    assert dump(cluster.client(0)) == expected
    joins = [line for line in log(cluster, 0).splitlines() if "joined the cluster" in line]
    first, second = (line.split("joined the cluster")[1].split() for line in joins)
    assert (first[0], first[1], second[1]) == (second[0], "founder=true", "founder=false")


def test_a_lost_majority_stays_down_until_it_is_recovered(start_truekeeper):
    cluster = start_truekeeper()
    tops = fill(cluster)
    expected = dump(cluster.client(2))
    with RawSession(cluster.connect(2), 60_000) as holder:
        assert holder.call(Create("/lock", b"", OPEN_ACL_UNSAFE, 1)).error == 0
    cluster.close_clients()

    with frozen_then_crashed(cluster, 0, 1):
        shutil.rmtree(data(cluster, 0))
        flip_bit(data(cluster, 1) / SEGMENT, FIRST_RECORD)
        damaged = files(cluster, 1)
    eventually(lambda: "is damaged" in status(cluster, 1)["reason"], "node 1 to say why")
    time.sleep(LONG_ENOUGH_SECONDS)
    assert not any(status(cluster, node)["serving"] for node in cluster.nodes)
    assert damaged.items() <= files(cluster, 1).items()

    old = identity(cluster, 2)
    refused = recover(cluster, 2, answer="y\n")
    assert refused.returncode == 1 and "not confirmed" in refused.stderr
    assert "ephemeral znodes (1)" in refused.stdout
    assert identity(cluster, 2) == old
    assert recover(cluster, 2, answer="recover\n").returncode == 0

    wait_until_whole(cluster)
    assert (data(cluster, 1) / f"aside-{SEGMENT}").read_bytes() == damaged[SEGMENT]
    with holder.resume(cluster.connect(0)) as resumed:
        assert resumed.timeout_ms == 0
    root = expected.pop("/")
    for node in cluster.nodes:
        found = dump(cluster.client(node))
        assert found.pop("/")[1].numChildren == root[1].numChildren
        assert found == expected
    assert cluster.client().set(tops[0], b"new").mzxid > holder.last_zxid


def test_three_damaged_nodes_wait_and_one_of_them_can_be_recovered(start_truekeeper):
    cluster = start_truekeeper()
    fill(cluster)
    expected, old = dump(cluster.client(1)), [identity(cluster, node) for node in cluster.nodes]
    cluster.close_clients()

    with frozen_then_crashed(cluster, *cluster.nodes):
        for node in cluster.nodes:
            flip_bit(data(cluster, node) / SEGMENT, 20)
    time.sleep(LONG_ENOUGH_SECONDS)
    for node in cluster.nodes:
        eventually(lambda node=node: "is damaged" in status(cluster, node)["reason"], "the reason")
        assert identity(cluster, node) == old[node]

    assert recover(cluster, 1, "--accept-data-loss").returncode == 0
    wait_until_whole(cluster)
    assert dump(cluster.client(0)) == expected


def test_a_folder_removed_under_a_lone_node_gives_no_empty_cluster(start_truekeeper):
    cluster = start_truekeeper(nodes=1)
    data(cluster, 0).rename(cluster.folder / "elsewhere")
    eventually(lambda: "is missing" in (status(cluster, 0)["reason"] or ""), "the reason")
    assert not (data(cluster, 0) / "identity").exists()


def test_recovery_is_refused_where_it_has_no_place(start_truekeeper, binary, tmp_path):
    cluster = start_truekeeper(nodes=1)
    refused = recover(cluster, 0, "--accept-data-loss")
    assert refused.returncode == 1 and "every shard has a leader" in refused.stderr
    assert "waiting until" not in log(cluster, 0)

    for folder, cause in (tmp_path / "absent", "No such file"), (tmp_path, "identity"):
        command = [binary, "recover", "--accept-data-loss", f"--data-dir={folder}"]
        refused = subprocess.run(command, text=True, capture_output=True)
        assert refused.returncode == 1 and cause in refused.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("behind", [0, 3], ids=["participant", "coordinator"])
def test_shards_that_end_at_different_points_become_one_tree(start_truekeeper, behind):
    cluster = start_truekeeper("--spread=/*", nodes=1)
    client = cluster.client()

    def path_on(shard, prefix):
        paths = (f"{prefix}-{number}" for number in range(200))
        return next(path for path in paths if cluster.shard_of(path) == shard)

    ahead = 3 - behind
    marker, kept = path_on(behind, "/marker"), path_on(ahead, "/kept")
    revived, deleted = path_on(behind, "/revived"), path_on(ahead, "/deleted")
    lost, late = path_on(behind, "/lost"), path_on(ahead, "/late")
    orphan = path_on(ahead, f"{lost}/orphan")
    for path in marker, kept, revived, deleted:
        client.create(path, b"before")
    time.sleep(0.5)
    client.set(marker, b"the log of this shard ends here")
    time.sleep(0.5)
    both = client.transaction()
    both.set_data(marker, b"after")
    both.set_data(kept, b"after")
    both.commit()
    for path in revived, deleted:
        client.delete(path)
    for path in lost, orphan, f"{orphan}/below", late:
        client.create(path, b"after")
    cluster.close_clients()
    cluster.stop()
    segment = data(cluster, 0) / SEGMENT
    flip_bit(segment, segment.read_bytes().index(b"ends here"))

    before = files(cluster, 0)
    report = recover(cluster, 0, "--dry-run").stdout
    assert files(cluster, 0) == before
    assert f'"{orphan}" and all below it' in report
    assert f"of group {behind} are lost" in report
    assert "Known to be partial: 0" not in report
    assert recover(cluster, 0, "--accept-data-loss").stdout.startswith(report)

    cluster.start()
    client = cluster.client()
    found = {path: content for path, (content, _) in dump(client).items() if content}
    assert found == {marker: b"before", revived: b"before", kept: b"after", late: b"after"}
    client.create(orphan, makepath=True)
    for path in orphan, lost, revived, late:
        client.delete(path)
    assert len(client.get_children("/")) == 3
