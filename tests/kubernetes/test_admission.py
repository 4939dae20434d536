"""The API server fills in a spec, and refuses a bad one with the reason."""

import pytest
from kube import Refused, cluster

DRY_RUN = "--dry-run=server"


def ntp(*servers):
    return {"time": {"ntp": {"servers": list(servers)}}}


def timed(**time):
    return {"time": time}


@pytest.fixture(scope="module")
def existing(apps):
    """A Cluster that starts no pod, because a Secret holds one of its names."""
    apps.kubectl("create", "secret", "generic", "existing-admin")
    apps.apply(cluster("existing", {"spread": ["/a"]}))

    return lambda spec: apps.patch("tkc/existing", spec, DRY_RUN)


@pytest.mark.parametrize("spec", [None, {}, {"storage": {}, "time": {"ntp": None}}], ids=str)
def test_every_field_has_a_default(apps, spec):
    filled = apps.apply(cluster("demo", spec), DRY_RUN)["spec"]
    assert (filled["nodes"], filled["shards"], filled["storage"]) == (3, 4, {"size": "10Gi"})


@pytest.mark.parametrize(
    "spec",
    [
        {"nodes": 1},
        {"nodes": 5, "replicationFactor": 5, "shards": 256},
        {"spread": ["/", "/clickhouse/tables/*", "/a*b/.c/é"]},
        {"resources": {"requests": {"cpu": 1, "memory": "1.5Gi"}, "limits": {"cpu": "1500m"}}},
        {"storage": {"size": 2**31, "storageClassName": "fast"}},
        ntp("ntp.example.net", "192.0.2.1:65535", "[2001:db8::1]:123"),
        timed(chrony={}, ptp={}, extraUncertainty="1.5ms", maxUncertainty="1s"),
        timed(ptp={"socket": "/run/ptp/ptp4lro", "domain": 24, "device": "/dev/ptp1"}),
        timed(hardwareClock={"device": "/dev/ptp0", "errorFile": "/sys/0000:00:05.0/bound"}),
        {"clients": {"plaintext": False, "tls": {}, "fourLetterWords": ["stat"]}},
        {"clients": {"requireAuth": True, "tls": {"secretName": "pair"}}},
        {"pods": {"labels": {"example.net/team": "", "app.kubernetes.io/part-of": "shop"}}},
    ],
    ids=str,
)
def test_a_good_spec_is_accepted(apps, spec):
    assert apps.apply(cluster("a" * 52, spec), DRY_RUN)["metadata"]["generation"] == 1


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"nodes": 2}, "nodes must be 1, 3 or 5"),
        ({"nodes": 5, "replicationFactor": 3}, "replicationFactor must equal nodes"),
        ({"shards": 0}, "greater than or equal to 1"),
        ({"shards": 257}, "less than or equal to 256"),
        ({"spread": ["tables/*"]}, "must be an absolute path"),
        ({"spread": ["/tables/"]}, "must be an absolute path"),
        ({"spread": ["/a/../b"]}, "must be an absolute path"),
        ({"spread": ["/a\n"]}, "only characters that a znode's path may hold"),
        ({"storage": {"size": "10GB"}}, "spec.storage.size in body should match"),
        ({"storage": {"size": 10}}, "at least 1Gi"),
        ({"storage": {"storageClassName": "Fast!"}}, "name of a StorageClass"),
        ({"resources": {"requests": {"cpu": -1}}}, "greater than or equal to 0"),
        ({"resources": {"limits": {"memory": "512m"}}}, "at least 64Mi"),
        ({"resources": {"requests": {"cpu": 2}, "limits": {"cpu": "500m"}}}, "exceed its limit"),
        ({"resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "1G"}}}, "exceed its"),
        (ntp(), "at least 1 items"),
        (ntp("ntp://example.net"), "HOST or HOST:PORT"),
        (ntp("example.net:65536"), "HOST or HOST:PORT"),
        (timed(gps={}), 'unknown field "spec.time.gps"'),
        (timed(ntp={"servers": ["a"], "poll": "1ms"}), "from 100ms to 300s"),
        (timed(extraUncertainty="250ms"), "must be below maxUncertainty"),
        (timed(maxUncertainty="61s"), "from 1ms to 60s"),
        (timed(maxUncertainty="-1s"), "maxUncertainty in body should match"),
        (timed(chrony={"port": 323, "socket": "/run/chrony/a"}), "not both"),
        (timed(ptp={"socket": "/var/run/ptp4lro"}), "folder of its own"),
        (timed(chrony={"socket": "/run/chrony/../a"}), "socket in body should match"),
        (timed(ptp={"device": "/etc/ptp0"}), "under /dev"),
        (timed(hardwareClock={"device": "/dev/ptp0"}), "state its error"),
        ({"image": ""}, "must be an image reference"),
        ({"clients": {"plaintext": False}}, "false only with tls"),
        ({"clients": {"requireAuth": True}}, "requireAuth needs"),
        ({"clients": {"requireAuth": True, "tls": {}}}, "requireAuth needs"),
        ({"clients": {"tls": {"clientAuth": "Need"}}}, "clientAuth needs secretName"),
        ({"clients": {"tls": {"secretName": "a/b"}}}, "secretName in body should match"),
        ({"clients": {"saslUsers": {"secretName": "logins"}}}, "key: Required value"),
        ({"clients": {"saslUsers": {"secretName": "a", "key": "../b"}}}, "key in body should"),
        ({"clients": {"maxFrameBytes": 10}}, "greater than or equal to 1024"),
        ({"clients": {"fourLetterWords": ["kill"]}}, "should match"),
        ({"clients": {"fourLetterWords": []}}, "at least 1 items"),
        ({"clients": {"allowFrom": []}}, "at least 1 items"),
        ({"pods": {"labels": {"truekeeper.io/cluster": "other"}}}, "are reserved"),
        ({"pods": {"labels": {"team": "a b"}}}, "should match"),
        ({"pods": {"affinity": {"nodeAfinity": {}}}}, "unknown field"),
        ({"service": {"annotations": {"a b": "c"}}}, "a key must be a name"),
        ({"service": {"type": "ExternalName"}}, "Unsupported value"),
    ],
    ids=str,
)
def test_a_bad_spec_is_refused(apps, spec, reason):
    with pytest.raises(Refused, match=reason):
        apps.apply(cluster("demo", spec), DRY_RUN)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("a" * 53, "at most 52"), ("1st", "start with a letter"), ("a.b", "hold no dot")],
)
def test_a_name_that_its_objects_cannot_bear_is_refused(apps, name, reason):
    with pytest.raises(Refused, match=reason):
        apps.apply(cluster(name), DRY_RUN)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"nodes": 5}, "nodes"),
        ({"shards": 8}, "shards"),
        ({"spread": ["/b"]}, "spread"),
        ({"spread": None}, "spread"),
        (None, "spread"),
        ({"storage": {"size": "20Gi"}}, "size"),
        ({"storage": {"storageClassName": "fast"}}, "storageClassName"),
        (ntp("ntp.example.net"), "time"),
        (timed(chrony={}), "time"),
    ],
    ids=str,
)
def test_a_change_that_cannot_be_made_is_refused(existing, spec, field):
    with pytest.raises(Refused, match=f"{field} cannot change"):
        existing(spec)


def test_scaling_is_refused_too(apps, existing):
    with pytest.raises(Refused, match="nodes cannot change"):
        apps.kubectl("scale", "tkc/existing", "--replicas=5")
