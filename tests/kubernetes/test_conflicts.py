"""The operator leaves other programs' objects alone, and says what is in its way."""

from kube import cluster, wait_for


def test_a_foreign_service_is_left_alone_until_it_goes(apps):
    apps.kubectl("create", "service", "clusterip", "taken", "--tcp=2181")
    before = apps.get("service", "taken")
    apps.apply(cluster("taken", {"nodes": 1}))

    degraded = apps.wait_for_reason("taken", "Degraded", "NameTaken")
    assert "Service taken exists" in degraded["message"]
    assert apps.get("service", "taken") == before
    assert apps.names("statefulsets,services,secrets", "taken") == set()

    apps.kubectl("delete", "service", "taken")
    wait_for("the StatefulSet", lambda: apps.names("statefulsets", "taken"))
    apps.kubectl("delete", "tkc/taken")


def test_a_foreign_claim_is_not_mounted(apps):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": "data-zk-1"}
    apps.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}
    )
    apps.apply(cluster("zk"))

    degraded = apps.wait_for_reason("zk", "Degraded", "NameTaken")
    assert "PersistentVolumeClaim data-zk-1 exists" in degraded["message"]
    assert apps.names("statefulsets", "zk") == set()


def test_a_pod_that_fits_nowhere_is_reported(apps):
    apps.apply(cluster("huge", {"nodes": 1, "resources": {"requests": {"memory": "1Pi"}}}))
    assert "pod huge-0" in apps.wait_for_reason("huge", "Degraded", "Unschedulable")["message"]


def test_a_missing_secret_is_named_in_the_status_and_in_an_event(apps):
    apps.apply(cluster("locked", {"clients": {"saslUsers": {"secretName": "logins", "key": "a"}}}))
    degraded = apps.wait_for_reason("locked", "Degraded", "SecretMissing")
    assert "Secret logins does not exist" in degraded["message"]
    assert apps.names("statefulsets", "locked") == set()

    warnings = "events", "--for=tkc/locked", "--types=Warning"
    wait_for("the Event", lambda: degraded["message"] in apps.kubectl(*warnings))


def test_an_object_that_the_api_server_refuses_is_reported(apps):
    apps.apply(cluster("walled", {"clients": {"allowFrom": [{"ipBlock": {"cidr": "near"}}]}}))
    degraded = apps.wait_for_reason("walled", "Degraded", "ApplyFailed")
    assert "cannot write NetworkPolicy walled" in degraded["message"]
    assert apps.names("statefulsets", "walled") == set()
