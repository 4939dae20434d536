"""`lock` and `elect`: a command runs only while its turn is sure."""

import json
import os
import signal
from pathlib import Path

import pytest
from clusters import eventually
from launching import Terminal, start
from sidecar_api import Api

# Prints the id of a process that is not the command's own, but its child.
GRANDCHILD = ("--", "sh", "-c", "sleep 100 & echo $!; wait")


def runs(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_lock_runs_one_command_at_a_time(run, api, truekeeper, root):
    script = 'echo "$TRUEKEEPER_FENCING_TOKEN"; exec cat'
    with start(truekeeper, "lock", root, "--", "sh", "-c", script) as holder:
        token = holder.stdout.readline().decode().strip()
        assert api.call("GET", f"/v1/locks{root}").ok()["holder"]["token"] == token
        assert b"holds it" in run("lock", root, "--wait=10ms", "--", "true", fails=True)
        holder.stdin.close()
        assert holder.wait() == 0
    with start(truekeeper, "lock", root, "--wait=0s", "--", "sh", "-c", "exit 7") as failing:
        assert failing.wait() == 7
    assert b"cannot run" in run("lock", root, "--wait=0s", "--", "/missing", fails=True)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL", "SIGHUP", "SIGSTOP"])
def test_all_of_a_command_ends_before_its_lock_passes_on(api, truekeeper, root, name):
    with start(truekeeper, "lock", root, "--session-timeout=3s", *GRANDCHILD) as lock:
        try:
            grandchild = int(lock.stdout.readline())
            assert runs(grandchild)
            lock.send_signal(signal.Signals[name])
            api.in_new_session().call("POST", f"/v1/locks{root}?wait=30s").ok()
            assert not runs(grandchild)
        finally:
            lock.send_signal(signal.SIGCONT)
        assert lock.wait() != 0


def test_a_turn_that_passed_while_the_waiter_was_stopped_is_not_used(api, truekeeper, root):
    holder, url = api.in_new_session(), f"/v1/locks{root}"
    holder.call("POST", url).ok()
    with start(truekeeper, "lock", root, "--session-timeout=2s", "--", "echo", "ran") as lock:
        api.waiters(root, 1)
        lock.send_signal(signal.SIGSTOP)
        try:
            holder.call("DELETE", url).ok(204)
            holder.call("POST", f"{url}?wait=30s").ok()
        finally:
            lock.send_signal(signal.SIGCONT)
        output, error = lock.communicate()
    assert (output, lock.returncode) == (b"", 1) and b"may have passed" in error


@pytest.mark.parametrize("rest", ["", "| cat"])
def test_a_command_can_use_the_terminal_and_gives_it_back(truekeeper, root, rest):
    asking = "echo first?; read one; echo got-$one; read two; echo got-$two"
    script = f"""$0 lock {root} -- sh -c '{asking}' {rest}; echo last?; read it; echo got-$it"""
    command = ["sh", "-c", script, truekeeper.binary]
    with Terminal(command, TRUEKEEPER_SERVER=truekeeper.url()) as terminal:
        # The second answer starts with Ctrl-Z.
        for prompt, keys in (("first?", "a\n"), ("got-a", "\x1ab\n"), ("got-b", "c\n")):
            terminal.expect(prompt)
            terminal.type(keys)
        terminal.expect("got-c")


def test_elect_leads_until_interrupted_and_then_the_next_does(run, api, truekeeper, root):
    with start(truekeeper, "elect", root, "one:1") as one:
        try:
            token = one.stdout.readline().decode().strip()
            with start(truekeeper, "elect", root, "other:1", "--", "echo", "leading") as other:
                api.waiters(root, 1)
                leader, candidate = map(str.split, run("elect", root).decode().splitlines())
                one.terminate()
                assert (other.stdout.read(), other.wait(), one.wait()) == (b"leading\n", 0, 0)
        finally:
            one.kill()
    assert (leader, candidate[::2]) == (["leader", token, "one:1"], ["candidate", "other:1"])


def test_an_outage_ends_a_locked_command_while_a_waiter_and_a_watch_go_on(start_truekeeper):
    cluster = start_truekeeper(nodes=1)
    api = Api(cluster)
    first = api.put("/a", b"1").ok()["stat"]["mzxid"]
    with (
        start(cluster, "watch", "/a", "--json", f"--after={int(first) - 1}") as watch,
        start(cluster, "lock", "/lock", "--session-timeout=3s", *GRANDCHILD) as lock,
    ):
        try:
            assert json.loads(watch.stdout.readline())["zxid"] == first
            grandchild = int(lock.stdout.readline())
            waiter = start(cluster, "lock", "/lock", "--session-timeout=30s", "--", "echo", "next")
            api.waiters("/lock", 1)
            os.kill(cluster.pids(0)[0], signal.SIGSTOP)
            try:
                eventually(lambda: not runs(grandchild), "the command to be killed")
            finally:
                cluster.crash(0)
            assert b"may be lost" in lock.stderr.read()
            assert waiter.communicate() == (b"next\n", b"")
            second = api.put("/a", b"2").ok()["stat"]["mzxid"]
            assert json.loads(watch.stdout.readline())["zxid"] == second
        finally:
            watch.kill()
            lock.kill()
