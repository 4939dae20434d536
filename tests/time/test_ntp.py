"""NTP servers that lie, step, fall silent or answer garbage."""

import select
import socket
import struct
import threading
import time

import pytest
from time_lab import MILLISECOND, SECOND, eventually, free_port

FROM_1900 = 2_208_988_800 * SECOND


class Server:
    """Serves this machine's time. A test may change the fields while it runs."""

    def __init__(self, lab, **fields):
        self.ahead = self.leap = self.held = self.requests = 0
        self.stratum, self.reference_id, self.reference_age = 2, b"TEST", SECOND
        self.precision, self.dispersion, self.mangle = -20, 1, lambda reply: reply
        vars(self).update(fields)
        port = free_port()
        self.flag = f"--ntp=127.0.0.1:{port}"
        self.socket = lab.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.socket.bind(("127.0.0.1", port))
        self.stopped = threading.Event()
        thread = threading.Thread(target=self.serve)
        thread.start()
        lab.callback(thread.join)
        lab.callback(self.stopped.set)

    def serve(self):
        while not self.stopped.is_set():
            if select.select([self.socket], [], [], 0.05)[0]:
                request, client = self.socket.recvfrom(48)
                self.requests += 1
                if reply := self.mangle(self.reply(request)):
                    self.socket.sendto(reply, client)

    def reply(self, request):
        now = time.time_ns() + self.ahead

        def stamp(ago):
            return struct.pack("!Q", ((now - ago + FROM_1900) << 32) // SECOND % 2**64)

        mode = self.leap << 6 | 4 << 3 | 4
        head = struct.pack("!BBbbII", mode, self.stratum, 0, self.precision, 0, self.dispersion)
        times = stamp(self.reference_age) + request[40:48] + stamp(self.held) + stamp(0)
        return head + self.reference_id + times


def follow(lab, *servers, flags=()):
    return lab.sidecar("--ntp-poll=100ms", *(server.flag for server in servers), *flags)


def test_two_true_servers_outvote_a_false_one(lab):
    sidecar = follow(lab, Server(lab, ahead=3600 * SECOND), Server(lab), Server(lab))
    eventually(lambda: sidecar.states() == ["outvoted", "ok", "ok"])
    sidecar.keeps_holding()


def test_two_servers_that_disagree_give_no_time(lab):
    sidecar = follow(lab, Server(lab, ahead=5 * SECOND), Server(lab))
    eventually(lambda: sidecar.refuses("disagree"))


def test_a_step_of_eight_hours_is_followed_and_counted(lab):
    server = Server(lab, ahead=8 * 3600 * SECOND)
    sidecar = follow(lab, server)
    sidecar.keeps_holding(server.ahead)
    server.ahead = 0
    eventually(sidecar.holds)
    assert eventually(lambda: sidecar.time()["faults"]) == 1


def test_silence_widens_the_interval_past_the_limit_until_the_server_returns(lab):
    server = Server(lab)
    sidecar = follow(lab, server, flags=["--extra-uncertainty=20ms", "--max-uncertainty=21ms"])
    assert eventually(sidecar.time)["width_ns"] >= 40 * MILLISECOND
    server.mangle = lambda reply: None
    eventually(lambda: sidecar.refuses("--max-uncertainty") and sidecar.refuses("does not answer"))
    server.mangle = lambda reply: reply
    sidecar.keeps_holding()


@pytest.mark.parametrize(
    "fields, reason",
    [
        ({"leap": 3}, "not synchronized"),
        ({"stratum": 16}, "not synchronized"),
        ({"stratum": 0, "reference_id": b"RATE"}, "less often"),
        ({"held": 5 * SECOND}, "longer than the round trip"),
        ({"held": -5 * SECOND, "reference_age": 9 * SECOND}, "before the request"),
        ({"dispersion": 2 << 16}, "admits an error"),
        ({"precision": 127}, "admits an error"),
        ({"reference_age": 48 * 3600 * SECOND}, "more than a day"),
        ({"mangle": lambda reply: reply[:20]}, "too short"),
        ({"mangle": lambda reply: reply[:24] + bytes(8) + reply[32:]}, "not valid"),
        ({"mangle": lambda reply: b"\xff" * 200}, "not valid"),
    ],
)
def test_a_bad_reply_is_refused_and_a_later_good_one_is_taken(lab, fields, reason):
    server = Server(lab)
    good = {name: getattr(server, name) for name in fields}
    vars(server).update(fields)
    sidecar = follow(lab, server)
    eventually(lambda: sidecar.refuses(reason))
    vars(server).update(good)
    eventually(sidecar.time)
    sidecar.holds()


def test_a_server_that_denies_access_is_not_asked_again(lab):
    denier, other = Server(lab, stratum=0, reference_id=b"DENY"), Server(lab)
    sidecar = follow(lab, denier, other)
    eventually(lambda: other.requests > 10)
    assert denier.requests == 1 and sidecar.states() == ["failed", "ok"]


def test_an_announced_leap_second_suspends_the_time_until_it_is_over(lab):
    new_year = 1_893_456_000 * SECOND
    server = Server(lab, leap=1, ahead=new_year - 4 * SECOND - time.time_ns())
    sidecar = follow(lab, server)
    eventually(lambda: sidecar.refuses("leap second"))
    vars(server).update(leap=0, ahead=server.ahead - SECOND)
    sidecar.keeps_holding(server.ahead)
    assert sidecar.time()["faults"] == 0


def test_utc_that_is_behind_the_clusters_clock_is_withheld_while_its_mark_stays(lab):
    (sidecar,), server = lab.clocks(1), Server(lab, ahead=-3600 * SECOND)
    eventually(sidecar.start().time)
    sidecar.kill()
    sidecar.more_flags = [server.flag]
    sidecar.start()
    eventually(lambda: sidecar.refuses("short of the time that the cluster's own clock reached"))
    sidecar.kill()
    (sidecar.state_dir / "clock.mark").unlink()
    sidecar.start().keeps_holding(server.ahead)
