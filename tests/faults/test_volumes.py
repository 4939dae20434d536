"""Volumes that hang or fill, and memory that runs short."""

import os
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clusters import eventually
from kazoo.exceptions import QuotaExceededError
from nodes import (
    MIB,
    data,
    dump,
    fill,
    flip_bit,
    frozen_then_crashed,
    identity,
    leaders,
    log,
    wait_until_whole,
)

LARGE = 1_000_000
HANG_SECONDS = int(os.environ.get("HANG_SECONDS", "12"))


def move_to_volume(cluster, node, mount, *arguments):
    folder = data(cluster, node)
    with frozen_then_crashed(cluster, node):
        old = folder.rename(folder.with_name("old-data"))
        folder.mkdir()
        mount(folder, *arguments)
        shutil.copytree(old, folder, dirs_exist_ok=True)
    wait_until_whole(cluster)


def tmpfs(mebibytes):
    return "-t", "tmpfs", "-o", f"size={mebibytes}m", "none"


def test_a_leaders_disk_hangs(start_truekeeper, mount, tmp_path):
    cluster, image = start_truekeeper(), tmp_path / "image"
    subprocess.run(["mkfs.ext4", "-q", image, "512M"], check=True, capture_output=True)
    move_to_volume(cluster, 0, mount, "-o", "loop", image)
    tops = fill(cluster)
    eventually(lambda: leaders(cluster, 1) == [0, 1, 2, 0], "node 0 to lead its shards")
    # Some start on the node that hangs. Their homes are spread over the shards at random.
    clients = [
        cluster.client(*[node, 1, 2], timeout=6, randomize_hosts=False) for node in [0, 2] * 6
    ]
    for number, client in enumerate(clients):
        client.create(f"{tops[number % 4]}/alive-{number}", ephemeral=True)
    sessions, writer = [client.client_id for client in clients], cluster.client(1, timeout=30)

    subprocess.run(["fsfreeze", "--freeze", data(cluster, 0)], check=True)
    try:
        wakes = time.monotonic() + HANG_SECONDS
        while time.monotonic() < wakes:
            for top in tops:
                writer.set_async(top, b"meanwhile").get(timeout=HANG_SECONDS / 2)
            time.sleep(0.1)
        assert set(leaders(cluster, 1)) <= {1, 2}
        # A client of the stuck node is served somewhere, if only after it has moved.
        clients[0].retry(lambda: clients[0].set_async(tops[0], b"moved").get(timeout=HANG_SECONDS))
    finally:
        subprocess.run(["fsfreeze", "--unfreeze", data(cluster, 0)], check=True)

    wait_until_whole(cluster)
    eventually(lambda: leaders(cluster, 1) == [0, 1, 2, 0], "node 0 to lead again")
    assert [client.client_id for client in clients] == sessions
    assert sum("alive" in path for path in dump(cluster.client(0))) == len(clients)


def test_a_leaders_disk_fills(start_truekeeper, mount):
    cluster = start_truekeeper()
    move_to_volume(cluster, 0, mount, *tmpfs(200))
    tops, old = fill(cluster), identity(cluster, 0)
    eventually(lambda: leaders(cluster, 1)[0] == 0, "node 0 to lead")
    client, ballast = cluster.client(1, timeout=30), data(cluster, 0) / "ballast"

    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - MIB)
    # More than the segments that the log has in store.
    for step in range(60):
        client.set(tops[step % 4], bytes([step]) * LARGE)
    eventually(lambda: "No space left on device" in log(cluster, 0), "node 0 to say why")
    ballast.unlink()

    wait_until_whole(cluster)
    assert identity(cluster, 0) == old
    assert dump(cluster.client(0)) == dump(client)

    # This volume has no room for two sets of files.
    with frozen_then_crashed(cluster, 0):
        flip_bit(data(cluster, 0) / "identity", 20)
    eventually(lambda: "removing the files that were set aside" in log(cluster, 0), "room")
    wait_until_whole(cluster)
    assert dump(cluster.client(0)) == dump(client)


def test_a_node_is_killed_while_it_writes_a_snapshot(start_truekeeper):
    cluster = start_truekeeper(nodes=1)
    client, process, caught = cluster.client(timeout=30), cluster.pids(0)[0], threading.Event()
    client.create("/large")

    def partial_snapshots():
        return list(data(cluster, 0).glob("snapshot-*.tmp"))

    def freeze_in_a_snapshot():
        while not caught.is_set():
            time.sleep(0.002)
            if partial_snapshots():
                os.kill(process, signal.SIGSTOP)
                time.sleep(0.1)
                caught.set() if partial_snapshots() else os.kill(process, signal.SIGCONT)

    acknowledged = 0
    with ThreadPoolExecutor() as threads:
        threads.submit(freeze_in_a_snapshot)
        try:
            while not caught.is_set():
                assert acknowledged < 250, "no snapshot was caught half written"
                write = client.create_async(f"/large/{acknowledged}", bytes([acknowledged]) * LARGE)
                while not (write.wait(0.01) or caught.is_set()):
                    pass
                acknowledged += write.successful()
        finally:
            caught.set()
    (partial,) = partial_snapshots()
    with partial.open("rb") as file:
        cluster.crash(0)
        wait_until_whole(cluster)
        assert os.fstat(file.fileno()).st_nlink == 0

    reader = cluster.client(timeout=30)
    for number in range(acknowledged):
        assert reader.get(f"/large/{number}")[0] == bytes([number]) * LARGE


def test_disk_use_levels_off_while_ten_volumes_are_written(start_truekeeper, mount):
    volume_mib = 384
    cluster = start_truekeeper(nodes=1)
    move_to_volume(cluster, 0, mount, *tmpfs(volume_mib))
    client, process, used = cluster.client(timeout=30), cluster.pids(0)[0], []
    client.create("/one", bytes(LARGE))

    for _ in range(10 * volume_mib * MIB // LARGE):
        client.set("/one", bytes(LARGE))
        used.append(shutil.disk_usage(data(cluster, 0)).used)

    assert cluster.pids(0)[0] == process
    assert max(used) < volume_mib * MIB


def test_growth_stops_short_of_the_memory_limit(start_truekeeper, mount):
    limit = 512 * MIB
    # The node reads its limit as it would in a container. Nothing enforces it here.
    mount("/sys/fs/cgroup", *tmpfs(1))
    Path("/sys/fs/cgroup/memory.max").write_text(f"{limit}\n")
    cluster = start_truekeeper(nodes=1)
    client, created = cluster.client(timeout=30), []
    client.create("/filler")

    with pytest.raises(QuotaExceededError):
        while len(created) * LARGE < limit:
            created.append(client.create("/filler/", bytes(LARGE), sequence=True))

    assert cluster.metric("truekeeper_growth_refused", 0) == 1
    newcomer = cluster.client(timeout=30)
    assert newcomer.get(created[0])[0] == bytes(LARGE)
    for path in created[::2]:
        newcomer.delete(path)
    eventually(lambda: cluster.metric("truekeeper_growth_refused", 0) == 0, "room")
    client.create("/filler/again", bytes(LARGE))
    report = Path(f"/proc/{cluster.pids(0)[0]}/status").read_text()
    assert int(report.split("VmHWM:")[1].split()[0]) << 10 < limit
