"""Scheduling, metadata, the Service and pausing. The tests share one Cluster, and run in order."""

import pytest
from kube import cluster, run, wait_for

ALLOWED = [{"podSelector": {"matchLabels": {"role": "client"}}}]


@pytest.fixture(scope="module")
def priority(apps):
    run("kubectl", "create", "priorityclass", apps.name, "--value=1", "--preemption-policy=Never")
    yield apps.name
    run("kubectl", "delete", "priorityclass", apps.name)


def test_the_pod_is_scheduled_and_marked_as_asked(apps, priority):
    host = apps.get("nodes")["items"][-1]["metadata"]["name"]
    on_host = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [host]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_host]}}
    as_in_a_pod = {
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "topologySpreadConstraints": [
            {"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
        ],
        "priorityClassName": priority,
        "imagePullSecrets": [{"name": "registry"}],
    }
    marks = {"labels": {"team": "shop"}, "annotations": {"example.net/note": "a b"}}
    spec = {
        "nodes": 1,
        "pods": {**as_in_a_pod, **marks, "affinity": {"nodeAffinity": required}},
        "service": {"type": "NodePort", **marks},
        "clients": {"allowFrom": ALLOWED},
    }
    apps.apply(cluster("placed", spec))
    wait_for("scheduling", lambda: any("nodeName" in pod["spec"] for pod in apps.pods("placed")))

    pod = apps.get("pod/placed-0")
    assert pod["spec"]["nodeName"] == host
    assert {field: pod["spec"][field] for field in as_in_a_pod} == as_in_a_pod
    for marked in pod, apps.get("service/placed"):
        for field, wanted in marks.items():
            assert wanted.items() <= marked["metadata"][field].items()


def test_the_policy_admits_only_the_named_clients(apps):
    for_clients, _ = apps.get("networkpolicy/placed")["spec"]["ingress"]
    assert for_clients["from"] == ALLOWED


def test_a_change_waits_while_the_cluster_is_paused(apps):
    before = apps.get("service/placed")
    assert before["spec"]["type"] == "NodePort"
    apps.patch("tkc/placed", {"paused": True, "service": None})
    apps.wait_for_reason("placed", "Progressing", "Paused")
    assert apps.get("service/placed") == before

    apps.patch("tkc/placed", {"paused": False})
    wait_for("the change", lambda: apps.get("service/placed")["spec"]["type"] == "ClusterIP")
    assert "team" not in apps.get("service/placed")["metadata"]["labels"]
