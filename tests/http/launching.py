"""Runs the client commands, on pipes or on a terminal."""

import os
import pty
import select
import subprocess


def start(cluster, name, *arguments, **options):
    # Under nohup, the command would inherit that SIGHUP is ignored.
    program = ["env", "--default-signal", cluster.binary]
    command = [*program, name, f"--server={cluster.url()}", *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, **pipes | options)


class Terminal:
    """A program with a terminal of its own, at which a test types."""

    def __init__(self, command, **variables):
        self.screen, device = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            env=os.environ | {"TERM": "xterm"} | variables,
            **dict.fromkeys(("stdin", "stdout", "stderr"), device),
        )
        os.close(device)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.screen)
        self.process.kill()
        self.process.wait()

    def type(self, keys):
        os.write(self.screen, keys.encode())

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.screen], [], [], 30)[0], f"no {text!r} in {self.unread}"
            self.unread += os.read(self.screen, 4096)
        self.unread = self.unread.split(text.encode(), 1)[1]
