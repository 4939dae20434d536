"""Time sources on the pods' hosts. They need ./lab, whose hosts share this machine's files."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile

import pytest
from kube import cluster, run, wait_for

pytestmark = pytest.mark.skipif(
    "KUBE_LAB_DIR" not in os.environ, reason="it cannot start daemons on another cluster's hosts"
)

# Whatever its flags say, a daemon under this cannot set the machine's clock.
CHRONYD = "setpriv --bounding-set -sys_time chronyd -x -d -4 -u nobody".split()


@pytest.fixture(scope="module")
def chrony_socket():
    """Of a synchronized chronyd, in a folder that only its user may enter."""
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        shutil.chown(folder, "nobody", "nogroup")
        socket = f"{folder}/chronyd.sock"
        upstream = "local stratum 1", "allow 127.0.0.1", "bindaddress 127.0.0.1", "port 22123"
        follower = "server 127.0.0.1 port 22123 minpoll -1 maxpoll -1", f"bindcmdaddress {socket}"
        for name, directives in ("a", [*upstream, "bindcmdaddress /"]), ("b", follower):
            command = [*CHRONYD, "cmdport 0", f"pidfile {folder}/{name}.pid", *directives]
            cleanup.callback(cleanup.enter_context(subprocess.Popen(command)).kill)
        yield socket


def single(name, **time):
    return cluster(name, {"nodes": 1, "time": time})


def test_chronyds_port_is_asked_at_the_hosts_address_from_a_restricted_pod(apps):
    apps.apply(single("port", chrony={}))

    def asks_its_host():
        status = next((pod["status"] for pod in apps.pods("port")), {})
        started = any(each.get("started") for each in status.get("initContainerStatuses", []))
        source = f"chrony {status.get('hostIP')}:323"
        return started and source in apps.kubectl("logs", "port-0", "--container=sidecar")

    wait_for("the sidecar to ask", asks_its_host)
    apps.kubectl("delete", "tkc/port")


def test_chronyds_socket_needs_the_privileged_level_and_then_gives_the_time(apps, chrony_socket):
    apps.apply(single("socket", chrony={"socket": chrony_socket}, extraUncertainty="1ms"))
    assert (
        "StatefulSet's events" in apps.wait_for_reason("socket", "Degraded", "Forming")["message"]
    )
    wait_for("the refusal", lambda: "violates PodSecurity" in apps.kubectl("events"))

    level = "pod-security.kubernetes.io/enforce=privileged"
    run("kubectl", "label", "--overwrite", "namespace", apps.name, level)
    apps.wait_for_reason("socket", "Degraded", "Healthy")
    time = json.loads(apps.fetch("socket-0", "/v1/time"))
    assert time["reference"] == "utc" and time["width_ns"] >= 2_000_000
    assert [source["name"] for source in time["sources"]] == [f"chrony {chrony_socket}"]
    with apps.zookeeper("socket") as client:
        assert client.create("/written") == "/written"
    apps.kubectl("delete", "tkc/socket")


def test_a_device_is_refused_with_the_reason_where_no_container_may_be_privileged(apps):
    apps.apply(single("device", hardwareClock={"device": "/dev/ptp0", "error": "50us"}))
    message = apps.wait_for_reason("device", "Degraded", "ApplyFailed")["message"]
    assert "privileged: Forbidden" in message
