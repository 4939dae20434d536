"""A real ptp4l and its grandmaster, on a veth pair in a network namespace of their own."""

from time_lab import POWERLESS, eventually

PTP4L = [*POWERLESS, "ptp4l", "-S", "-2", "-q", "-m", "-l", "5", "--free_running", "1"]
FAST = ["--logSyncInterval", "-3", "--logAnnounceInterval", "-2", "--logMinDelayReqInterval", "-3"]
LINK = "ip link add v0 type veth peer name v1 && ip link set v0 up && ip link set v1 up"


def network(lab, clock_class):
    """Returns the grandmaster's process and the follower's socket."""
    quality = "--clockClass", clock_class, "--clockAccuracy", "0x27"
    own, followers = lab.folder / "grandmaster", lab.folder / "follower"
    isolated = "unshare", "--net", "sh", "-c", LINK + ' && exec "$@"', "sh"
    grandmaster = lab.spawn(*isolated, *PTP4L, *FAST, *quality, "-i", "v0", "--uds_address", own)
    eventually(own.exists)
    beside = "nsenter", "--net", "--target", grandmaster.pid
    lab.spawn(*beside, *PTP4L, *FAST, "-s", "-i", "v1", "--uds_address", followers)
    return grandmaster, followers


def test_holds_the_grandmasters_time_and_widens_once_it_dies(lab):
    grandmaster, socket = network(lab, 6)
    sidecar = lab.sidecar(f"--ptp={socket}")
    sidecar.keeps_holding()
    assert sidecar.time()["width_ns"] >= 200_000, "the grandmaster admits 100 µs"
    grandmaster.kill()
    eventually(lambda: sidecar.states() == ["stale"])
    width = sidecar.time()["width_ns"]
    sidecar.keeps_holding()
    assert sidecar.time()["width_ns"] > width


def test_an_unlocked_grandmaster_and_a_wrong_domain_are_explained(lab):
    _, socket = network(lab, 248)
    sidecar = lab.sidecar(f"--ptp={socket}")
    lost = lab.sidecar(f"--ptp={socket}", "--ptp-domain=7")
    eventually(lambda: sidecar.refuses("class 248"))
    eventually(lambda: lost.refuses("--ptp-domain"))
