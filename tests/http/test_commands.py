"""The commands about znodes, and through them the Rust client."""

import json
import os
import pty
import subprocess

from launching import Terminal, start
from sidecar_api import create

BINARY_DATA = b"line\n\x1b[2J\xff\x00"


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


def test_files_from_a_windows_editor_are_read_alike(run, root, tmp_path):
    login, own = tmp_path / "login", [{"scheme": "auth", "perms": ["read"]}]
    login.write_text("\ufeff# whose: ann's\r\nann:secret \r\n\r\n")
    transaction = json.dumps({"ops": [create(root, b"hers", acl=own)]})
    run("txn", f"--credentials-file={login}", stdin=f"\ufeff{transaction}\r\n".encode())
    login.write_text("ann:secret")
    assert run("get", root, f"--credentials-file={login}") == b"hers"
    login.write_text("bob:other\nann:secret\n")
    assert b"one line" in run("get", root, f"--credentials-file={login}", fails=True)
    run("rm", root)


def test_the_admin_token_is_checked(run, truekeeper, tmp_path):
    assert b"zookeeper" in run("ls", "/", f"--token-file={truekeeper.folder}/admin-token")
    (tmp_path / "token").write_text("guess")
    assert b"admin token" in run("status", f"--token-file={tmp_path}/token", fails=True)


def test_the_shell_runs_a_script_up_to_its_first_failure(run, api, root):
    script = f"# two znodes\ncreate {root}\nset '{root}/a b' \"c d\"\nget {root}/a\\ b\n"
    assert run("shell", stdin=script.encode()) == f"{root}\nc d".encode()
    for line, cause in ((f"create {root}", b"exists"), ("dev", b"no command"), ("ls '", b"quote")):
        assert cause in run("shell", stdin=f"{line}\nrm -r {root}\n".encode(), fails=True)
    api.get(root).ok()


def test_the_shell_completes_survives_ctrl_c_and_remembers(api, truekeeper, root, tmp_path):
    api.put(f"{root}/two words?parents", b"found").ok()
    shell = [truekeeper.binary, "shell", f"--server={truekeeper.url()}"]
    with Terminal(shell, HOME=str(tmp_path)) as terminal:
        terminal.expect("truekeeper> ")
        terminal.type(f"watch {root} --after=0\r")
        terminal.expect("created")
        terminal.type("\x03")
        terminal.expect("truekeeper> ")
        terminal.type(f"ge\t {root}/t\t\r")
        terminal.expect("found")
    with Terminal(shell, HOME=str(tmp_path)) as terminal:
        terminal.expect("truekeeper> ")
        terminal.type("\x1b[A\r")
        terminal.expect("found")
        terminal.expect("truekeeper> ")
        terminal.type("\x04")
        assert terminal.process.wait() == 0


def test_bash_completes_the_commands(binary):
    script = """source <("$0" completions bash)
        COMP_WORDS=(truekeeper hist) COMP_CWORD=1
        _truekeeper truekeeper hist truekeeper
        echo "${COMPREPLY[@]}"
    """
    assert subprocess.check_output(["bash", "-c", script, binary]) == b"history\n"
