"""The cluster's own clock, as real processes."""

import shutil
import signal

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


def test_a_sidecar_with_another_key_is_not_heard(lab):
    stranger, *others = sidecars = [sidecar.start() for sidecar in lab.clocks(3)]
    all_run(sidecars)
    stranger.kill()
    lab.key.write_text("another key of sixteen bytes")
    stranger.start()
    eventually(lambda: stranger.refuses("waits to hear from a majority"))
    assert others[0].states() == ["failed", "ok", "ok"]
