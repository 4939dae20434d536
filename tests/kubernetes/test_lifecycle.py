"""The life of one Cluster. The tests run in order, and each starts where the last one ended."""

import base64
import http.client
import json
import socket
import ssl
import time

import pytest
from kube import Refused, cluster, wait_for

PARTS = "statefulsets,services,secrets,poddisruptionbudgets,networkpolicies"
CLAIMS = {f"persistentvolumeclaim/data-demo-{index}" for index in range(3)}
ACCOUNTS = [f"/account-{letter}" for letter in "abcdefgh"]


def http_get(connection, path):
    connection.request("GET", path)
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return json.load(response)


def ask(apps, path):
    with apps.reach("demo", 8080) as address:
        return http_get(http.client.HTTPConnection(address, timeout=10), path)


def operator_metrics(operator):
    holder = operator.get("lease/truekeeper-operator")["spec"]["holderIdentity"]
    lines = operator.fetch(holder.partition("_")[0], "/metrics").splitlines()
    samples = (line.split() for line in lines if not line.startswith("#"))
    return {name.removeprefix("truekeeper_operator_"): float(value) for name, value in samples}


def assert_accounts_are_intact(apps):
    with apps.zookeeper("demo") as client:
        client.sync("/")
        assert [client.get(path)[0] for path in ACCOUNTS] == [path.encode() for path in ACCOUNTS]


def test_an_empty_spec_is_ready_within_30_seconds(apps):
    start = time.monotonic()
    apps.apply(cluster("demo", {}))
    apps.kubectl("wait", "tkc/demo", "--for=condition=Ready", "--timeout=30s")
    print(f"Ready {time.monotonic() - start:.1f} s after the apply")

    apps.wait_for_reason("demo", "Degraded", "Healthy")
    row = apps.kubectl("get", "tkc", "--no-headers").split()
    assert row[:6] == ["demo", "3", "3", "4", "True", "Healthy"]
    assert apps.get("tkc/demo", "--subresource=scale")["status"]["replicas"] == 3


def test_the_operators_metrics_show_the_cluster(apps, operator):
    series = f'{{namespace="{apps.name}",truekeeper_cluster="demo"}}'
    metrics = operator_metrics(operator)
    assert metrics["leader"] == 1 and metrics['passes_total{outcome="done"}'] > 0
    assert (metrics[f"cluster_ready{series}"], metrics[f"cluster_degraded{series}"]) == (1, 0)


def test_a_client_commits_across_shards_through_the_service(apps):
    with apps.zookeeper("demo") as client:
        transaction = client.transaction()
        for path in ACCOUNTS:
            transaction.create(path, path.encode())
        assert transaction.commit() == ACCOUNTS
        assert len({client.exists(path).czxid for path in ACCOUNTS}) == 1

    assert len({ask(apps, f"/v1/where{path}")["shard"] for path in ACCOUNTS}) > 1


def test_https_is_trusted_under_the_name_of_the_service(apps):
    authority = base64.b64decode(apps.get("secret", "demo-tls")["data"]["ca.crt"]).decode()
    context = ssl.create_default_context(cadata=authority)
    name = f"demo.{apps.name}.svc"
    with apps.reach("demo", 8443) as address:
        host, port = address.split(":")
        connection = http.client.HTTPConnection(name)
        plain = socket.create_connection((host, int(port)), timeout=10)
        connection.sock = context.wrap_socket(plain, server_hostname=name)
        assert http_get(connection, "/v1/status")["degraded"] is False


def test_the_data_outlives_the_deletion_of_all_pods(apps):
    old = {pod["metadata"]["uid"] for pod in apps.pods("demo")}
    start = time.monotonic()
    apps.kubectl("delete", "pods", "-l", "truekeeper.io/cluster=demo", "--wait=false")
    apps.wait_for_reason("demo", "Ready", "NoMajority")
    apps.wait_for_reason("demo", "Degraded", "Healthy")
    print(f"all nodes serve {time.monotonic() - start:.1f} s after the deletion")

    assert old.isdisjoint(pod["metadata"]["uid"] for pod in apps.pods("demo"))
    assert_accounts_are_intact(apps)


def test_a_node_whose_volume_is_deleted_catches_up(apps):
    apps.kubectl("delete", "pvc/data-demo-0", "pod/demo-0")
    apps.wait_for_reason("demo", "Degraded", "Healthy")
    wait_for("every shard's third voter", lambda: not ask(apps, "/v1/status")["degraded"])
    assert_accounts_are_intact(apps)


def test_a_session_outlives_a_change_of_resources(apps):
    with apps.zookeeper("demo", timeout=30) as client:
        client.create("/member", ephemeral=True)
        session = client.client_id[0]
        apps.patch("tkc/demo", {"resources": {"requests": {"cpu": "0.125"}}})
        apps.wait_for_reason("demo", "Progressing", "Settled")
        with apps.zookeeper("demo") as witness:
            assert witness.exists("/member").ephemeralOwner == session

    requests = [pod["spec"]["containers"][0]["resources"]["requests"] for pod in apps.pods("demo")]
    assert requests == [{"cpu": "125m", "memory": "256Mi"}] * 3


def test_a_bad_image_stops_at_one_pod_and_reverting_heals_it(apps):
    # No valid image has a capital in its name, so no registry is asked.
    apps.patch("tkc/demo", {"image": "No/Such/Image"})
    assert "demo-2" in apps.wait_for_reason("demo", "Degraded", "ContainerFailing")["message"]
    assert apps.get("tkc", "demo")["status"]["readyNodes"] == 2
    assert_accounts_are_intact(apps)

    apps.patch("tkc/demo", {"image": None})
    apps.wait_for_reason("demo", "Degraded", "Healthy")


def test_a_new_operator_writes_only_what_has_drifted(apps, operator):
    def versions():
        kept = apps.get("tkc,secrets")["items"]
        return [item["metadata"]["resourceVersion"] for item in kept]

    def budget():
        return apps.get("pdb", "demo")["spec"]["maxUnavailable"]

    before = versions()
    operator.kubectl("delete", "pods", "--all")
    operator.kubectl("rollout", "status", "deployment/truekeeper-operator")
    # The second repair starts after the whole pass that made the first.
    for _ in range(2):
        apps.patch("pdb/demo", {"maxUnavailable": 3})
        wait_for("the budget's repair", lambda: budget() == 1)

    log = operator.kubectl("logs", "deployment/truekeeper-operator").splitlines()
    writes = [line for line in log if "wrote" in line and apps.name in line]
    assert ["PodDisruptionBudget" in line for line in writes] == [True, True]
    assert versions() == before


def test_deleting_the_cluster_keeps_the_data_for_the_next(apps, operator):
    apps.kubectl("delete", "tkc/demo")
    wait_for("the parts to go", lambda: not apps.names(f"{PARTS},pods", "demo"))
    assert apps.names("persistentvolumeclaims", "demo") == CLAIMS
    assert not any(apps.name in series for series in operator_metrics(operator))

    apps.apply(cluster("demo", {"nodes": 5}))
    assert '"nodes":3' in apps.wait_for_reason("demo", "Degraded", "LayoutDiffers")["message"]
    apps.kubectl("delete", "tkc/demo")

    apps.apply(cluster("demo"))
    apps.wait_for_reason("demo", "Degraded", "Healthy")
    assert_accounts_are_intact(apps)


def test_one_namespace_needs_no_rights_in_others(apps, operator):
    operator.install_chart("--set", f"watchNamespace={apps.name}")
    account = f"--as=system:serviceaccount:{operator.name}:truekeeper-operator"
    with pytest.raises(Refused, match="no"):
        operator.kubectl("auth", "can-i", "get", "secrets", account)

    apps.kubectl("delete", "networkpolicy/demo")
    wait_for("the policy's return", lambda: apps.names("networkpolicies", "demo"))


def test_uninstalling_the_chart_keeps_the_cluster(apps, operator):
    operator.helm("uninstall", "truekeeper", "--wait")
    # The operator lost its rights before it could give up the Lease. The next need not wait.
    operator.kubectl("delete", "lease/truekeeper-operator")
    assert "deletionTimestamp" not in apps.get("crd", "clusters.truekeeper.io")["metadata"]
    assert "deletionTimestamp" not in apps.get("tkc", "demo")["metadata"]
    assert_accounts_are_intact(apps)
