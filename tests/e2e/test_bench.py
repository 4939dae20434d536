"""`truekeeper bench` does what it reports, against either server."""

import json
import subprocess

import pytest
from clusters import eventually

# The znode versions and the znodes that each request adds.
EFFECTS = {
    "set": (1, 0),
    "get": (0, 0),
    "mixed": (0.1, 0),
    "create-delete": (0, 0),
    "create": (0, 1),
    "multi": (3, 0),
    "cross-multi": (2, 0),
    "scatter": (1, 0),
}


@pytest.fixture
def bench(binary, either, root):
    either.client().create(root)
    command = [binary, "bench", f"--hosts={either.hosts()}", f"--under={root}", "--json"]

    def start(*flags):
        pipe = subprocess.PIPE
        return subprocess.Popen([*command, *flags], stdout=pipe, stderr=pipe, text=True)

    return start


def report_of(run):
    output, errors = run.communicate(timeout=120)
    assert run.returncode == 0, errors
    return json.loads(output)


def leaves(client, root):
    client.sync(root)
    subtrees = [f"{root}/{name}" for name in client.get_children(root)]
    return [f"{subtree}/{name}" for subtree in subtrees for name in client.get_children(subtree)]


@pytest.mark.parametrize("workload", EFFECTS)
def test_the_server_shows_the_work_that_was_reported(bench, either, root, workload):
    report = report_of(bench(f"--workload={workload}", "--sessions=1", "--requests=200", "--keep"))
    assert (report["requests"], report["errors"]) == (200, 0)
    assert 0 < report["latency_us"]["p50"] <= report["latency_us"]["p99"]

    client = either.client()
    stats = [client.exists(path) for path in leaves(client, root)]
    versions, znodes = EFFECTS[workload]
    planted = 0 if workload.startswith("create") else 16
    assert sum(stat.version for stat in stats) == 200 * versions
    assert len(stats) == planted + 200 * znodes
    assert all(stat.dataLength == 100 for stat in stats)


@pytest.mark.parametrize(
    ("workload", "versions", "child_changes"),
    [("hot", 20, 0), ("watch", 20, 0), ("lock", 0, 40), ("list", 0, 7)],
)
def test_the_shared_znode_shows_the_work(bench, either, root, workload, versions, child_changes):
    flags = ("--sessions=4", "--requests=20", "--children=7", "--keep")
    assert report_of(bench(f"--workload={workload}", *flags))["requests"] == 20
    client = either.client()
    client.sync(root)
    stat = client.exists(f"{root}/{min(client.get_children(root))}")
    assert (stat.version, stat.cversion) == (versions, child_changes)


def test_each_session_that_connects_counts(bench):
    assert report_of(bench("--workload=connect", "--sessions=30"))["requests"] == 30


def test_a_timed_run_leaves_nothing_behind(bench, either, root):
    report = report_of(bench("--workload=create-delete", "--duration=1s", "--warm-up=0s"))
    assert report["requests_per_second"] == report["requests"] > 0
    client = either.client()
    client.sync(root)
    assert client.get_children(root) == []


def test_an_error_reply_fails_the_run(bench, either, root):
    client = either.client()
    run = bench("--workload=get", "--sessions=1", "--in-flight=1", "--duration=3s", "--warm-up=0s")
    client.delete(eventually(lambda: leaves(client, root), "the znodes to be created")[0])
    output, errors = run.communicate(timeout=60)
    assert run.returncode == 1
    assert "NoNode" in errors
    assert json.loads(output)["errors_by_code"]["NoNode"] > 0
