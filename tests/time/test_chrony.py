"""A real chronyd, as an NTP server and as the host's daemon."""

import pytest
from time_lab import MILLISECOND, POWERLESS, eventually, free_port

AHEAD = 250 * MILLISECOND


class Chronyd:
    """With -x it only tracks how wrong the system's clock is."""

    def __init__(self, lab, source, port=None):
        self.port, command_port = port or free_port(), free_port()
        self.socket = lab.folder / f"chronyd-{self.port}.sock"
        self.flags = {
            "ntp": f"--ntp=127.0.0.1:{self.port}",
            "command port": f"--chrony=localhost:{command_port}",
            "socket": f"--chrony={self.socket}",
        }
        directives = [
            source,
            "allow 127.0.0.1",
            "bindaddress 127.0.0.1",
            "bindacqaddress 127.0.0.1",
            f"port {self.port}",
            f"cmdport {command_port}",
            f"bindcmdaddress {self.socket}",
            f"pidfile {lab.folder}/chronyd-{self.port}.pid",
        ]
        self.process = lab.spawn(*POWERLESS, "chronyd", "-x", "-d", "-4", "-u", "root", *directives)


def root(lab, port=None):
    return Chronyd(lab, "local stratum 1", port)


def follower(lab, port, ahead=AHEAD):
    return Chronyd(lab, f"server 127.0.0.1 port {port} minpoll -2 maxpoll -2 offset {ahead / 1e9}")


WAYS = pytest.mark.parametrize("way", ["ntp", "command port", "socket"])


@WAYS
def test_waits_for_chronyd_to_synchronize_then_holds_its_time_also_without_upstream(lab, way):
    port = free_port()
    sidecar = lab.sidecar(follower(lab, port).flags[way])
    eventually(lambda: sidecar.refuses("not synchronized"))
    upstream = root(lab, port)
    sidecar.keeps_holding(AHEAD)
    upstream.process.kill()
    sidecar.keeps_holding(AHEAD)
    if way != "ntp":
        # chronyd's own claim grows by a microsecond a second.
        width = sidecar.time()["width_ns"]
        eventually(lambda: sidecar.time()["width_ns"] > width + MILLISECOND)


@WAYS
def test_a_chronyd_that_runs_free_is_refused(lab, way):
    sidecar = lab.sidecar(root(lab).flags[way])
    eventually(lambda: sidecar.refuses("runs free"))


def test_a_false_chronyd_is_outvoted_and_a_dead_one_goes_stale(lab):
    port = root(lab).port
    servers = [follower(lab, port, ahead) for ahead in (AHEAD, AHEAD, -AHEAD)]
    sidecar = lab.sidecar(*(server.flags["ntp"] for server in servers))
    eventually(lambda: sidecar.states() == ["ok", "ok", "outvoted"])
    sidecar.keeps_holding(AHEAD)
    servers[0].process.kill()
    eventually(lambda: sidecar.states() == ["stale", "ok", "outvoted"])
    sidecar.keeps_holding(AHEAD)
