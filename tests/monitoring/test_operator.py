"""The operator's metrics while it stands by. tests/kubernetes has those of its work."""

import json
import os
import subprocess
import urllib.request

import chart
import pytest
from clusters import eventually
from clusters.ports import LOOPBACK, PortBlock


@pytest.fixture
def metrics(binary, tmp_path, request):
    ports = PortBlock()
    request.addfinalizer(ports.release)
    nowhere = {"name": "none", "cluster": {"server": f"http://{LOOPBACK}:{ports.second}"}}
    context = {"name": "none", "context": {"cluster": "none"}}
    config = tmp_path / "kubeconfig"
    config.write_text(
        json.dumps({"clusters": [nowhere], "contexts": [context], "current-context": "none"})
    )
    address = f"{LOOPBACK}:{ports.first}"
    command = [binary, "operator", "--image=image", f"--metrics-listen={address}"]
    http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, env={"KUBECONFIG": os.fspath(config)}) as operator:
        try:
            scrape = f"http://{address}/metrics"
            yield eventually(lambda: http.open(scrape, timeout=10).read().decode(), "the metrics")
        finally:
            operator.kill()


def test_promtool_finds_no_fault_in_the_metrics(metrics):
    assert "\ntruekeeper_operator_leader 0\n" in metrics
    assert '\ntruekeeper_operator_passes_total{outcome="failed"} 0\n' in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


def test_the_monitor_finds_the_port_that_the_operator_serves():
    objects = chart.render()
    pod = objects["Deployment/tk-operator"]["spec"]["template"]
    monitor = objects["PodMonitor/tk-operator"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    (endpoint,), (container,) = monitor["podMetricsEndpoints"], pod["spec"]["containers"]
    (port,) = container["ports"]
    assert endpoint["port"] == port["name"] and endpoint["honorLabels"]
    assert f"--metrics-listen=0.0.0.0:{port['containerPort']}" in container["args"]
