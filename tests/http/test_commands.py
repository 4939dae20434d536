"""The commands, and through them the Rust client."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from clusters import eventually
from sidecar_api import Api, create

BINARY_DATA = b"line\n\x1b[2J\xff\x00"


def start(cluster, name, *arguments, **options):
    command = [cluster.binary, name, f"--server={cluster.url()}", *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, **pipes | options)


@pytest.fixture
def run(truekeeper):
    """Gives the output of a command that succeeds, or the error of one that `fails`."""

    def run(*arguments, stdin=b"", fails=False):
        with start(truekeeper, *arguments) as process:
            output, error = process.communicate(stdin)
        assert (process.returncode != 0) == fails, error
        return error if fails else output

    return run


def test_znodes_are_written_read_and_removed(run, root):
    assert run("create", root, "top") == f"{root}\n".encode()
    assert b"exists" in run("create", root, fails=True)
    assert run("create", f"{root}/a-", "--sequential") == f"{root}/a-0000000000\n".encode()
    before = json.loads(run("set", "-p", f"{root}/a/x", "old", "--json"))["stat"]["mzxid"]
    assert b"version" in run("set", f"{root}/a/x", "new", "--version=5", fails=True)
    assert run("set", f"{root}/a/x", "new", "--version=0") == b""

    assert run("get", f"{root}/a/x", "--at", "-0s") == b"new"
    assert run("get", f"{root}/a/x", "--at", before) == b"old"
    assert run("ls", root) == run("ls", root, "--at", before) == b"a\na-0000000000\n"
    tree = [f"{root}  top", "  a", "    x           new", "  a-0000000000"]
    assert run("tree", root).decode().splitlines() == tree
    assert b"num_children     2\n" in run("stat", root)
    history = [line.split()[1::2] for line in run("history", f"{root}/a/x").splitlines()]
    assert history == [[b"created", b"old"], [b"changed", b"new"]]

    assert b"children" in run("rm", root, fails=True)
    run("rm", "-r", root)
    assert b"no such znode" in run("get", root, fails=True)


def test_binary_data_is_exact_in_a_pipe_and_escaped_on_a_terminal(run, truekeeper, root):
    run("set", root, "-", stdin=BINARY_DATA)
    assert run("get", root) == BINARY_DATA
    screen, terminal = pty.openpty()
    with start(truekeeper, "get", root, stdout=terminal) as process:
        assert process.wait() == 0
    assert os.read(screen, 1000) == b"line\r\n\\u{1b}[2J\\xff\\u{0}\r\n"
    os.close(screen)
    os.close(terminal)
    assert b"\x1b" not in run("tree", root) + run("history", root)


def test_a_transaction_runs_with_credentials(run, root, tmp_path):
    (tmp_path / "login").write_text("ann:secret\n")
    login, own = f"--credentials-file={tmp_path}/login", [{"scheme": "auth", "perms": ["read"]}]
    run("txn", login, stdin=json.dumps({"ops": [create(root, b"hers", acl=own)]}).encode())
    assert run("get", root, login) == b"hers"
    assert b"ACL" in run("get", root, fails=True)
    run("rm", root)


def test_lock_runs_one_command_at_a_time(run, api, truekeeper, root):
    script = 'echo "$TRUEKEEPER_FENCING_TOKEN"; exec cat'
    with start(truekeeper, "lock", root, "--", "sh", "-c", script) as holder:
        token = holder.stdout.readline().decode().strip()
        assert api.call("GET", f"/v1/locks{root}").ok()["holder"]["token"] == token
        assert b"holds it" in run("lock", root, "--wait=10ms", "--", "true", fails=True)
        holder.stdin.close()
        assert holder.wait() == 0
    assert b"exit status: 1" in run("lock", root, "--wait=0s", "--", "false", fails=True)


def test_an_outage_ends_a_locked_command_and_a_watch_goes_on_after_it(start_truekeeper):
    cluster = start_truekeeper(nodes=1)
    api = Api(cluster)
    first = api.put("/a", b"1").ok()["stat"]["mzxid"]
    command = ("--session-timeout=3s", "--", "sh", "-c", "echo $$; exec cat")
    with (
        start(cluster, "watch", "/a", "--json", f"--after={int(first) - 1}") as watch,
        start(cluster, "lock", "/lock", *command) as lock,
    ):
        try:
            assert json.loads(watch.stdout.readline())["zxid"] == first
            child = Path("/proc", lock.stdout.readline().decode().strip())
            assert child.exists()
            os.kill(cluster.pids(0)[0], signal.SIGSTOP)
            try:
                eventually(lambda: not child.exists(), "the command to be killed")
            finally:
                cluster.crash(0)
            assert b"may be lost" in lock.stderr.read()
            cluster.wait_until_serving()
            second = api.put("/a", b"2").ok()["stat"]["mzxid"]
            assert json.loads(watch.stdout.readline())["zxid"] == second
        finally:
            watch.kill()
            lock.kill()
