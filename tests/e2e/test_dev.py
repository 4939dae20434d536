"""`truekeeper dev` itself: its processes, its folder and its refusals."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from clusters import TrueKeeper, eventually
from clusters.ports import LOOPBACK
from kazoo.exceptions import ConnectionLoss, NoAuthError
from kazoo.security import make_digest_acl, make_digest_acl_credential


def alive(pid):
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return False
    return state != "Z"


def all_pids(cluster):
    return [pid for node in cluster.nodes for pid in cluster.pids(node)]


def refusal(command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    assert "ready" not in result.stdout
    return result.stderr


@pytest.fixture
def unstarted(tmp_path):
    cluster = TrueKeeper(tmp_path)
    yield cluster
    cluster.close()


def test_the_ready_line_gives_the_addresses_and_a_command_that_works(truekeeper):
    assert truekeeper.hosts() in truekeeper.ready_line
    program, *arguments = truekeeper.ready_line.split("`")[1].split()
    assert program == "truekeeper"
    assert subprocess.check_output([truekeeper.binary, *arguments], timeout=30)


def test_each_node_and_sidecar_is_a_process_with_its_own_folder(truekeeper):
    assert len({pid for pid in all_pids(truekeeper) if alive(pid)}) == 6
    assert (truekeeper.folder / "admin-token").stat().st_mode & 0o077 == 0
    for node in truekeeper.nodes:
        assert any((truekeeper.folder / f"node-{node}/data").iterdir())


def test_it_listens_only_on_loopback(truekeeper):
    sockets = set()
    for pid in all_pids(truekeeper):
        sockets |= {
            os.path.basename(os.path.realpath(fd)) for fd in Path(f"/proc/{pid}/fd").iterdir()
        }
    tables = [Path("/proc/net", name) for name in ("tcp", "udp", "tcp6", "udp6")]
    rows = [row.split() for table in tables if table.exists() for row in table.open()]
    addresses = {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}
    assert addresses == {"0100007F"}


def test_a_killed_node_or_sidecar_is_restarted(start_truekeeper, root):
    cluster = start_truekeeper()
    node, sidecar = cluster.pids(0)[0], cluster.pids(1)[1]
    for pid in (node, sidecar):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not {node, sidecar} & set(all_pids(cluster)), "both to restart")
    cluster.wait_until_serving()
    for index in cluster.nodes:
        assert cluster.client(index).create(f"{root}-{index}")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda ending: ending.name)
def test_an_interrupt_ends_every_process(start_truekeeper, ending):
    cluster = start_truekeeper()
    pids = all_pids(cluster)
    cluster.dev.send_signal(ending)
    assert cluster.dev.wait(timeout=30) == 0
    assert not any(map(alive, pids))
    assert "killing it" not in (cluster.folder / "dev.log").read_text()
    assert not (cluster.folder / "node-0/pid").exists()


def test_no_process_outlives_a_killed_dev(start_truekeeper):
    cluster = start_truekeeper()
    pids = all_pids(cluster)
    cluster.dev.kill()
    eventually(lambda: not any(map(alive, pids)), "the children to end")


def test_five_nodes_serve(start_truekeeper, root):
    cluster = start_truekeeper("--shards=2", nodes=5)
    cluster.client(0).create(root, b"value")
    assert cluster.client(4).get(root)[0] == b"value"
    assert {cluster.shard_of(f"/path-{number}") for number in range(30)} == {0, 1}


def test_a_spread_point_places_its_children_by_hash(start_truekeeper):
    cluster = start_truekeeper("--spread=/apps/*", nodes=1)
    assert len({cluster.shard_of(f"/apps/child-{number}") for number in range(20)}) == 1
    client = cluster.client()
    paths = cluster.paths_on_different_shards("/apps/one/table", 4)
    for path in paths:
        client.create(path, makepath=True)
    assert {f"/apps/one/{name}" for name in client.get_children("/apps/one")} == set(paths)


def test_a_formed_cluster_keeps_its_shape(start_truekeeper):
    cluster = start_truekeeper("--shards=2", nodes=1)
    cluster.stop()
    cluster.flags = ["--shards=3"]
    assert "shards" in refusal(cluster.dev_command())
    three_nodes = [flag.replace("--nodes=1", "--nodes=3") for flag in cluster.dev_command()]
    assert "formed with --nodes 1" in refusal(three_nodes)
    cluster.flags = []
    cluster.start()
    assert {cluster.shard_of(f"/path-{number}") for number in range(30)} == {0, 1}


def test_a_folder_in_use_is_refused(truekeeper):
    assert "another `truekeeper dev` is using" in refusal(truekeeper.dev_command())


def test_a_port_in_use_is_refused(unstarted):
    with socket.create_server((LOOPBACK, unstarted.port(1))):
        assert f":{unstarted.port(1)} (choose another --port)" in refusal(unstarted.dev_command())


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--shards=0", "--shards"),
        ("--extra-uncertainty=2", "not a duration"),
        ("--client-auth=need", "--secure-port"),
        ("--spread=relative", "relative"),
        ("--superuser-file=no-such-file", "no-such-file"),
    ],
)
def test_a_bad_flag_is_refused_with_its_cause(unstarted, flag, cause):
    assert cause in refusal([*unstarted.dev_command(), flag])


def test_security_and_limit_flags_reach_the_nodes(start_truekeeper, tmp_path, monkeypatch, root):
    # A relative path must mean the same to the nodes, which run elsewhere.
    monkeypatch.chdir(tmp_path)
    Path("superusers").write_text(f"digest:{make_digest_acl_credential('root', 'secret')}\n")
    cluster = start_truekeeper("--superuser-file=superusers", "--max-frame=4096", nodes=1)
    client = cluster.client()
    client.create(root, b"private", acl=[make_digest_acl("owner", "password", all=True)])
    with pytest.raises(NoAuthError):
        client.get(root)
    client.add_auth("digest", "root:secret")
    assert client.get(root)[0] == b"private"
    with pytest.raises(ConnectionLoss):
        client.set(root, bytes(4096))
