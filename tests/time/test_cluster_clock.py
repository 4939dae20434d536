"""The cluster's own clock, as real processes."""

import shutil
import signal
import subprocess

import pytest
from time_lab import eventually, free_port


def all_run(sidecars):
    for sidecar in sidecars:
        eventually(lambda sidecar=sidecar: set(sidecar.states()) == {"ok"})


def in_order(sidecars, floor=0):
    """Reads the sidecars in turn, and returns the highest `earliest`."""
    for sidecar in sidecars * 30:
        earliest, latest = sidecar.interval()
        assert latest >= floor
        floor = max(floor, earliest)
    return floor


@pytest.mark.parametrize("count", [1, 3, 5])
def test_order_holds_across_a_crash_of_all(lab, count):
    sidecars = [sidecar.start() for sidecar in lab.clocks(count)]
    all_run(sidecars)
    floor = in_order(sidecars)
    for sidecar in sidecars:
        sidecar.kill()
    all_run([sidecar.start() for sidecar in sidecars])
    in_order(sidecars, floor)
    assert [sidecar.time()["faults"] for sidecar in sidecars] == [0] * count


def test_a_wiped_clock_rejoins_from_an_address_that_its_name_does_not_give(lab):
    moved, *others = sidecars = [sidecar.start() for sidecar in lab.clocks(3)]
    all_run(sidecars)
    moved.kill()
    shutil.rmtree(moved.state_dir)
    floor = in_order(others)
    eventually(lambda: others[0].states()[0] == "failed")
    moved.flags["--clock-listen"] = f"127.0.0.1:{free_port()}"
    moved.start()
    all_run(sidecars)
    in_order(sidecars, floor)


def test_a_minority_has_no_time_says_why_and_returns_by_itself(lab):
    alone, *others = sidecars = [sidecar.start() for sidecar in lab.clocks(3)]
    all_run(sidecars)
    for sidecar in others:
        sidecar.process.send_signal(signal.SIGSTOP)
    eventually(lambda: alone.refuses("1 of the cluster's 3 clocks"))
    for sidecar in others:
        sidecar.process.send_signal(signal.SIGCONT)
    all_run(sidecars)
    in_order(sidecars)


def relist(sidecar, peers):
    sidecar.flags["--clock-peers"] = ",".join(peers)
    return sidecar


def test_a_clock_is_added_and_removed_by_restarts(lab):
    sidecars = lab.clocks(4)
    peers, kept = sidecars[0].flags["--clock-peers"].split(","), sidecars[:3]
    all_run([relist(sidecar, peers[:3]).start() for sidecar in kept])
    added = sidecars[3].start()
    eventually(lambda: added.refuses("its --clock-peers lists 3 clocks, and this sidecar's 4"))

    floor = 0
    for count in 4, 3:
        for sidecar in kept:
            floor = in_order(kept, floor)
            sidecar.kill()
            relist(sidecar, peers[:count]).start()
            eventually(lambda sidecar=sidecar: sidecar.states()[:3] == ["ok"] * 3)
        for sidecar in sidecars[:count]:
            eventually(lambda sidecar=sidecar, count=count: sidecar.states() == ["ok"] * count)
        floor = in_order(sidecars[:count], floor)
    eventually(lambda: added.refuses("1 of the cluster's 4 clocks"))


@pytest.mark.parametrize("count, reason", [(5, "one clock at a time"), (2, "below 3")])
def test_a_list_that_is_not_safe_stops_a_sidecar_with_the_reason(lab, count, reason):
    sidecar, *_ = sidecars = [sidecar.start() for sidecar in lab.clocks(3)]
    all_run(sidecars)
    sidecar.kill()
    relist(sidecar, [f"localhost:{free_port()}" for _ in range(count)])
    result = subprocess.run(sidecar.command(), capture_output=True, text=True, timeout=30)
    assert result.returncode != 0 and reason in result.stderr


def test_a_sidecar_with_another_key_is_not_heard(lab):
    stranger, *others = sidecars = [sidecar.start() for sidecar in lab.clocks(3)]
    all_run(sidecars)
    stranger.kill()
    lab.key.write_text("another key of sixteen bytes")
    stranger.start()
    eventually(lambda: stranger.refuses("waits to hear from a majority"))
    assert others[0].states() == ["failed", "ok", "ok"]
