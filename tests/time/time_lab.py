"""Sidecars and time daemons as child processes, all stopped when a test ends."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from datetime import datetime
from pathlib import Path

BINARY = os.environ["TRUEKEEPER_BINARY"]
SECOND = 10**9
MILLISECOND = 10**6
# Whatever its flags say, a daemon under this cannot set the machine's clock.
POWERLESS = ["setpriv", "--bounding-set", "-sys_time"]
_ports = itertools.count(22000)


def free_port():
    for port in _ports:
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            with contextlib.suppress(OSError):
                tcp.bind(("127.0.0.1", port))
                udp.bind(("127.0.0.1", port))
                return port


def eventually(check):
    """Returns the first true result of `check`, which may also fail an assertion or a connect."""
    deadline = time.monotonic() + 30
    while True:
        try:
            result = check()
            assert result
            return result
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def nanoseconds(text):
    seconds, fraction = text.removesuffix("Z").split(".")
    assert len(fraction) == 9
    return int(datetime.fromisoformat(seconds + "Z").timestamp()) * SECOND + int(fraction)


def fetch(url, method="GET", context=None):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    request = urllib.request.Request(url, method=method)
    try:
        response = urllib.request.build_opener(*handlers).open(request, timeout=10)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.headers["Content-Type"], response.read().decode()


class Lab(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # Short, because Unix sockets live in it.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.key = self.folder / "key"
        self.key.write_text("a key of sixteen bytes or more\n")

    def spawn(self, *command):
        process = self.enter_context(subprocess.Popen(list(map(str, command))))
        self.callback(process.kill)
        return process

    def sidecar(self, *flags):
        return Sidecar(self, "--index=0", *flags).start()

    def clocks(self, count):
        """Sidecars on the cluster's own clock, not yet started."""
        ports = [free_port() for _ in range(count)]
        peers = ",".join(f"localhost:{port}" for port in ports)
        shared = f"--clock-peers={peers}", f"--clock-key-file={self.key}"
        return [
            Sidecar(self, f"--index={index}", f"--clock-listen=127.0.0.1:{port}", *shared)
            for index, port in enumerate(ports)
        ]


class Sidecar:
    def __init__(self, lab, *flags):
        port = free_port()
        self.lab, self.url = lab, f"http://127.0.0.1:{port}"
        self.run_dir, self.state_dir = lab.folder / f"run-{port}", lab.folder / f"state-{port}"
        self.flags = {
            "--run-dir": self.run_dir,
            "--state-dir": self.state_dir,
            "--http-listen": f"127.0.0.1:{port}",
        }
        self.more_flags = [flag for flag in flags if flag.startswith("--ntp=")]
        self.flags |= dict(flag.split("=", 1) for flag in flags if flag not in self.more_flags)

    def command(self):
        flags = [f"{flag}={value}" for flag, value in self.flags.items()]
        return [BINARY, "sidecar", *flags, *self.more_flags]

    def start(self):
        self.process = self.lab.spawn(*self.command())
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def time(self):
        status, _, body = fetch(self.url + "/v1/time")
        assert status == 200, body
        return json.loads(body)

    def interval(self):
        answer = self.time()
        return nanoseconds(answer["earliest"]), nanoseconds(answer["latest"])

    def states(self):
        return [source["state"] for source in self.time()["sources"]]

    def refuses(self, reason):
        status, _, body = fetch(self.url + "/v1/time")
        assert status == 503 and reason in json.loads(body)["detail"], body
        return True

    def holds(self, ahead=0):
        """Checks that the interval holds this machine's time of day, moved by `ahead`."""
        before = time.time_ns()
        earliest, latest = self.interval()
        assert earliest <= time.time_ns() + ahead and before + ahead <= latest
        return True

    def keeps_holding(self, ahead=0):
        eventually(self.time)
        for _ in range(50):
            self.holds(ahead)
            time.sleep(0.02)
